"""Turn the pairs of weights that a low-rank method finds into a fit, with its modes."""

from typing import Any, Literal

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.regression import Principal, leading_eigenpairs, transposed
from crossmode.core.prediction.training import Fit, Modes, TrainingSet
from crossmode.core.statistics import ratio

Readout = Literal["regression", "rescale"]
# Lets the Cholesky factor exist for scores that are null or collinear.
JITTER = 1e-13


def component_fit(
    training: TrainingSet,
    principal: Principal,
    weights: Floats,
    y_weights: Floats,
    loadings: Floats,
    parameters: dict[str, Any],
) -> Fit:
    """For `weights` (r, k) along the principal axes."""
    return scored_fit(
        training,
        Fit(principal.axes @ weights, principal.dual, loadings, parameters),
        y_weights,
        score_squares=principal.eigenvalues @ np.square(weights),
        score_cross=weights.T @ principal.cross,
    )


def scored_fit(
    training: TrainingSet, fit: Fit, y_weights: Floats, score_squares: Floats, score_cross: Floats
) -> Fit:
    """Add the modes, from the X scores' sums of squares (k,) and products with Y (k, q).

    Null components go, and `rank` becomes the effective one. A model of rank 0 predicts the
    baseline alone, but keeps its first mode to report.
    """
    kept, rank = score_squares > 0, fit.parameters["rank"]
    y_weights, spectrum = y_weights[:, kept], training.y_spectrum
    y_squares = spectrum.eigenvalues @ np.square(spectrum.axes.T @ y_weights)
    covariances = np.einsum("kq,qk->k", score_cross[kept], y_weights)
    correlations = ratio(covariances, np.sqrt(score_squares[kept] * y_squares))
    return Fit(
        fit.x_weights[:, kept],
        fit.dual,
        None if fit.loadings is None else fit.loadings[kept] * (rank > 0),
        fit.parameters | {"rank": min(rank, int(kept.sum()))},
        Modes(y_weights, np.minimum(correlations, 1)),
    )


def fitted_directions(cross: Floats, weights: Floats, roots: Floats, rank: int) -> Floats:
    """H (…, l, k), the leading eigenvectors of Γ^½ YᵀZ W Γ^½.

    ZᵀY is (r, l), W is (…, r, l), and the diagonal of Γ^½ is (…, l).
    """
    left, right = transposed(cross * roots[..., None, :]), weights * roots[..., None, :]
    if not 0 < 2 * len(cross) < cross.shape[1]:
        return leading_eigenpairs(left @ right, rank)[1]
    # With far more targets than features, they lie in a much smaller space.
    span, left = np.linalg.qr(left)
    directions: Floats = span @ leading_eigenpairs(left @ (right @ span), rank)[1]
    return directions


def orthonormaliser(score_gram: Floats) -> Floats:
    """Upper-triangular R (…, k, k) such that the scores T R are orthonormal, given TᵀT.

    The first j new scores span the first j old ones, so regressions on them nest. Y's regression
    on T is then R RᵀTᵀY.
    """
    inverse_length = ratio(np.ones(1), np.sqrt(np.abs(score_gram.diagonal(0, -1, -2))), 0)
    unit = score_gram * inverse_length[..., None] * inverse_length[..., None, :]
    diagonal = np.arange(unit.shape[-1])
    unit[..., diagonal, diagonal] = 1 + JITTER * len(diagonal)
    return inverse_length[..., None] * transposed(np.linalg.inv(np.linalg.cholesky(unit)))
