"""Reduced-rank regression: Ŷ = Z B A, with B = W Γ^½ H and A = Hᵀ Γ^-½.

H holds the leading eigenvectors of Γ^½ YᵀZ W Γ^½, and W is the ridge solution.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.components import component_fit, fitted_directions
from crossmode.core.prediction.regression import Principal, transposed
from crossmode.core.prediction.training import Fit, TrainingSet
from crossmode.core.prediction.tuning import Fold, first_best
from crossmode.core.prediction.whitening import Whitening, whitening_roots
from crossmode.core.statistics import ratio

TUNED_WHITENINGS: tuple[Whitening, ...] = ("identity", "shrinkage")
# Dropping the noisy directions leaves less to penalise, so try fractions of ridge's own α.
PENALTY_FRACTIONS = np.array([1, 1 / 4, 1 / 16])
# With more targets a row than this, some directions fit Z by chance and would call for no penalty.
FEW_TARGETS = 0.25


@dataclass(frozen=True)
class ReducedRank:
    rank: int | None = None
    alpha: float | None = None
    whitening: Whitening | None = "identity"

    def fit(self, training: TrainingSet) -> Fit:
        path = training.ridge_path if self.alpha is None else None
        alpha = float(path.best(path.errors().sum(axis=1))) if path else self.alpha or 0.0
        rank, whitening = self.rank, self.whitening
        if rank is None or whitening is None:
            rank, whitening, alpha = self._tuned(training, alpha)
        elif path and len(training.y_spectrum.eigenvalues) <= FEW_TARGETS * training.gram.dof:
            # Only the residuals along the kept directions count toward α.
            _, y_weights, loadings = _factors(training, training.principal, alpha, whitening, rank)
            alpha = float(path.best(path.errors(y_weights @ loadings).sum(axis=1)))
        principal, count = training.principal_for(alpha), max(rank, 1)
        weights, y_weights, loadings = _factors(training, principal, alpha, whitening, count)
        parameters = {"rank": rank, "alpha": alpha, "whitening": whitening}
        return component_fit(training, principal, weights, y_weights, loadings, parameters)

    def _tuned(self, training: TrainingSet, alpha: float) -> tuple[int, Whitening, float]:
        alphas = alpha * PENALTY_FRACTIONS if self.alpha is None else np.array([alpha])
        whitenings = TUNED_WHITENINGS if self.whitening is None else (self.whitening,)
        most = self.rank or training.most_components
        errors = np.sum(
            [_errors(fold, alphas, whitenings, most) for fold in training.folds], axis=0
        )
        least = self.rank or 0
        rank, whitening, penalty = first_best(np.moveaxis(errors, -1, 0)[least:])
        return least + rank, whitenings[whitening], float(alphas[penalty])


def _factors(
    training: TrainingSet, principal: Principal, alpha: float, whitening: Whitening, rank: int
) -> tuple[Floats, Floats, Floats]:
    """B along the principal axes (r, k), Γ^½ H (q, k) and A (k, q)."""
    y_axes = training.y_spectrum.axes
    principal = principal.of_targets(y_axes)
    ridge = principal.ridge(alpha)
    roots = whitening_roots(training, whitening)
    mixing, loadings = _directions(principal.cross, ridge, roots, y_axes, rank)
    return ridge @ mixing, y_axes @ mixing, loadings


def _directions(
    cross: Floats, weights: Floats, roots: Floats, y_axes: Floats, rank: int
) -> tuple[Floats, Floats]:
    """Γ^½ H (…, l, k) and A (…, k, q), from ZᵀY, W and Γ^½ along Y's l axes."""
    directions, roots = fitted_directions(cross, weights, roots, rank), roots[..., None]
    return roots * directions, transposed(y_axes @ ratio(directions, roots, 0))


def _errors(fold: Fold, alphas: Floats, whitenings: Sequence[Whitening], most: int) -> Floats:
    """(whitenings, alphas, most + 1)."""
    ridge = fold.ridge_of_axes(alphas)
    roots = np.array([[whitening_roots(fold, whitening)] for whitening in whitenings])
    y_axes = fold.y_spectrum.axes
    mixing, loadings = _directions(ridge.principal.cross, ridge.weights, roots, y_axes, most)
    return fold.errors_by_rank(ridge.predicted @ mixing, loadings, most)
