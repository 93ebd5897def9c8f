"""Inner folds: choose parameters by holding out rows of the training set."""

from dataclasses import dataclass, field

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.features import Features
from crossmode.core.prediction.fold_ridge import FoldRidge, by_decomposing, by_downdating
from crossmode.core.prediction.inner import InnerFeatures
from crossmode.core.prediction.regression import Regression, transposed
from crossmode.core.tiles import ALL

# Errors that differ by less than this share are tied, and the simpler model wins.
TIE = 1e-9
# Decomposing a d × d matrix takes as long as this many d³ operations in matrix products.
DECOMPOSITION_COST = 10
# Downdating is too inexact for a weaker penalty than this share of the largest eigenvalue.
WEAKEST_PENALTY = 1e-11
LARGEST_KEPT_CELLS = 2**17


@dataclass(frozen=True, eq=False)
class Fold(Regression):
    """The regression on a fold's training rows, with its held-out rows."""

    features: InnerFeatures  # shared by every permuted Y
    held_out_y: Floats  # (m, q)
    whole: Regression
    reused: bool  # so many Ys will follow that the fold's own decomposition pays
    _ridges: dict[bytes, FoldRidge] = field(default_factory=dict)

    def ridge(self, alphas: Floats, directions: Floats) -> FoldRidge:
        """For each α, and the targets Y `directions`."""
        m, d = self.features.rows.shape
        dear = len(alphas) * m * m * (m + d) > DECOMPOSITION_COST * d**3
        if self.reused or dear or alphas.min() <= WEAKEST_PENALTY * self.whole.gram.trace:
            return by_decomposing(self.features, self.principal, alphas, directions)
        return by_downdating(self.features, self.whole, alphas, directions)

    def solved(self, alpha: float, directions: Floats) -> tuple[Floats, Floats]:
        """For one α: W in the form of the whole set's weights (d, k), and YᵀZ W (k, k)."""
        m, d = self.features.rows.shape
        if m > d and not self.gram.dual:
            # Solving takes a seventh of the time of an eigendecomposition.
            cross = self.cross @ directions
            weights = np.linalg.solve(self.gram.matrix + alpha * np.eye(d), cross).astype(float)
            return weights, cross.T @ weights
        ridge = self.ridge(np.array([alpha]), directions)
        weights = np.zeros((len(self.whole.cross), directions.shape[1]))
        # In the dual form, a fold's own axes have only its own rows.
        rows = ALL if len(ridge.principal.axes) == len(weights) else self.features.split.train
        weights[rows] = ridge.principal.axes @ ridge.weights[0]
        return weights, ridge.principal.cross.T @ ridge.weights[0]

    def ridge_of_axes(self, alphas: Floats) -> FoldRidge:
        """For the principal axes of the fold's Y. A sweep asks for it again and again."""
        key = alphas.tobytes()
        ridge = self._ridges.get(key) or self.ridge(alphas, self.y_spectrum.axes)
        if ridge.weights.size + ridge.predicted.size <= LARGEST_KEPT_CELLS:
            self._ridges[key] = ridge
        return ridge

    def errors_by_rank(self, scores: Floats, loadings: Floats, most: int) -> Floats:
        """Held-out squared error of the first 0, 1, … `most` components: (…, most + 1).

        `scores` (…, m, k) are of the held-out rows, and `loadings` are (…, k, q).
        """
        overlap = (transposed(scores) @ scores) * (loadings @ transposed(loadings))
        match = ((transposed(scores) @ self.held_out_y) * loadings).sum(axis=-1)
        with_earlier = np.vecdot(overlap, np.tri(overlap.shape[-1]))
        changes = 2 * (with_earlier - match) - overlap.diagonal(0, -1, -2)
        steps = np.zeros((*changes.shape[:-1], most + 1))
        steps[..., 0] = np.vdot(self.held_out_y, self.held_out_y)
        steps[..., 1 : changes.shape[-1] + 1] = changes[..., :most]
        return steps.cumsum(axis=-1)


def inner_folds(training: Regression, features: Features) -> list[Fold]:
    # A copy, since a cycle of references would keep each training set until the collector ran.
    whole, folds = Regression(training.gram, training.y, training.cross), []
    for inner in features.inner_features:
        residuals = inner.split.residualise(training.y)
        y, held_out_y = residuals[inner.split.train], residuals[inner.split.test]
        cross = y if inner.gram.dual else training.cross - inner.rows.T @ held_out_y
        folds.append(Fold(inner.gram, y, cross, inner, held_out_y, whole, features.reused))
    return folds


def first_best(errors: Floats) -> tuple[int, ...]:
    """The index of the least error. Candidates are listed from the simplest."""
    first = np.argmax(errors <= errors.min() + TIE * np.abs(errors.flat[0]))
    return tuple(int(index) for index in np.unravel_index(first, errors.shape))
