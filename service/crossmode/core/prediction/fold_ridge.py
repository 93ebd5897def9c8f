"""Ridge regression in an inner fold, from its own principal axes or from the whole set's."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.inner import InnerFeatures
from crossmode.core.prediction.regression import Principal, Regression, transposed
from crossmode.core.tiles import spans

BATCH_CELLS = 2**17


@dataclass(frozen=True, eq=False)
class FoldRidge:
    """The fits for a penalties and k targets, along r principal axes."""

    principal: Principal  # its `cross` is the fold's ZᵀY
    weights: Floats  # (a, r, k)
    predicted: Floats  # (a, m, k), for the held-out rows
    # (a, m, k): the held-out rows' scores, if the axes' eigenvalues count those rows.
    removed: Floats | None = None

    def score_gram(self, mixing: Floats) -> Floats:
        """TᵀT on the fold's training rows, for the scores T = Z W `mixing`."""
        weights = self.weights @ mixing
        gram = transposed(weights) @ (self.principal.eigenvalues[:, None] * weights)
        if self.removed is not None:
            gram -= transposed(self.removed @ mixing) @ (self.predicted @ mixing)
        return cast(Floats, gram)


def by_decomposing(
    features: InnerFeatures, own: Principal, alphas: Floats, directions: Floats
) -> FoldRidge:
    principal = own.of_targets(directions)
    weights = principal.ridge(alphas[:, None, None])
    return FoldRidge(principal, weights, features.own_scores @ weights)


def by_downdating(
    features: InnerFeatures, whole: Regression, alphas: Floats, directions: Floats
) -> FoldRidge:
    """By Woodbury's identity, in which only the m held-out rows take a system of equations.

    With H their scores, the fold's ZᵀZ is Λ − HᵀM⁻¹H. For D = (Λ + αI)⁻¹ and its cross C,
    W = D (C + HᵀU), where (M − H D Hᵀ) U = H D C.
    """
    split, scores = features.split, features.whole_scores
    principal = whole.principal.of_targets(directions)
    principal.cross[...] -= scores.T @ (whole.y[split.test] @ directions)
    inverse = 1 / (principal.eigenvalues + alphas[:, None])
    weights = inverse[..., None] * principal.cross
    removed, refit = scores @ weights, split.refitted(np.eye(len(scores)))
    for batch in spans(len(alphas), 1 + BATCH_CELLS // max(scores.size, 1)):
        roots = scores * np.sqrt(inverse[batch, None])
        removed[batch] = np.linalg.solve(refit - roots @ transposed(roots), removed[batch])
    weights += inverse[..., None] * (scores.T @ removed)
    return FoldRidge(principal, weights, split.refitted(removed), removed)
