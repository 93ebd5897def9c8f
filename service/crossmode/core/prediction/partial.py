"""Partial least squares: by one SVD of ZᵀY, or by deflation. Neither decomposes ZᵀZ."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.components import Readout, orthonormaliser, scored_fit
from crossmode.core.prediction.regression import Regression, leading_eigenpairs
from crossmode.core.prediction.training import Fit, TrainingSet
from crossmode.core.prediction.tuning import Fold, first_best
from crossmode.core.statistics import ratio

# Tuning adds components until this many in a row have not helped.
PATIENCE = 6
MOST_TUNED_COMPONENTS = 100
# Deflation stops once this little is left of ZᵀY, in squares, or of a score's variance.
EXHAUSTED = 1e-22
NULL_VARIANCE = 1e-13


@dataclass(frozen=True)
class PartialSvd:
    rank: int | None = None
    readout: Readout = "regression"

    def fit(self, training: TrainingSet) -> Fit:
        rank = _tuned_svd_rank(training) if self.rank is None else self.rank
        weights, y_weights, score_gram, score_cross = _svd(training, max(rank, 1))
        loadings = y_weights.T
        if self.readout == "regression":
            upper = orthonormaliser(score_gram)
            loadings = upper @ (upper.T @ score_cross)
        fit = Fit(weights, training.gram.dual, loadings, {"rank": rank, "readout": self.readout})
        return scored_fit(training, fit, y_weights, score_gram.diagonal(), score_cross)


def _svd(regression: Regression, rank: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Unit-length U and V, and for the scores T = ZU, TᵀT and TᵀY."""
    gram, y_axes = regression.gram, regression.related_axes
    cross = regression.cross @ y_axes
    lowered = gram.lowered(cross)
    squares, directions = leading_eigenpairs(cross.T @ lowered, rank)
    singular = np.sqrt(np.abs(squares))
    mixing = ratio(directions, singular, 0)
    weights, y_weights, scores = cross @ mixing, y_axes @ directions, lowered @ mixing
    score_gram = scores.T @ (scores if gram.dual else gram.times(weights))
    return weights, y_weights, score_gram, singular[:, None] * y_weights.T


def _tuned_svd_rank(training: TrainingSet) -> int:
    most = training.most_components
    errors = np.zeros(most + 1)
    for fold in training.folds:
        weights, _, score_gram, score_cross = _svd(fold, most)
        upper = orthonormaliser(score_gram)
        errors += fold.errors_by_rank(
            fold.features.scores(weights @ upper), upper.T @ score_cross, most
        )
    return first_best(errors)[0]


@dataclass(frozen=True)
class PartialRegression:
    rank: int | None = None

    def fit(self, training: TrainingSet) -> Fit:
        rank = _tuned_rank(training.folds) if self.rank is None else self.rank
        found = list(islice(deflate(training, rank), max(rank, 1)))
        weights = np.reshape([w for w, _ in found], (len(found), len(training.cross))).T
        loadings = np.reshape([a for _, a in found], (len(found), training.y.shape[1]))
        fit = Fit(weights, training.gram.dual, loadings, {"rank": rank})
        return scored_fit(training, fit, loadings.T, np.ones(len(found)), loadings)


def deflate(
    regression: Regression, expected: int = MOST_TUNED_COMPONENTS
) -> Iterator[tuple[Floats, Floats]]:
    """Each component's weights (d,), which give a unit-length score, and Y loadings (q,).

    This is the second kernel algorithm of Dayal and MacGregor (1997): only ZᵀY is deflated.
    """
    gram, y_axes = regression.gram, regression.related_axes
    # YᵀZ, so that the long side is the one that numpy's inner loops run along.
    cross = y_axes.T @ regression.cross.T
    times, side = partial(gram.times, repeats=expected * (1 + gram.dual)), cross.shape[1]
    lowered = times(cross.T).T.copy() if gram.dual else cross
    earlier, earlier_loadings = np.empty((2, 0, side))
    size = np.vdot(cross, lowered)
    for _ in range(min(gram.dof, side) if size > 0 else 0):
        squares, directions = np.linalg.eigh(cross @ lowered.T)
        if squares[-1] <= EXHAUSTED * size:
            return
        weights = directions[:, -1] @ cross / np.sqrt(squares[-1])
        weights -= (earlier_loadings @ weights) @ earlier
        x_loadings = times(weights)
        lowered_loadings = gram.lowered(x_loadings)
        if (square := weights @ lowered_loadings) <= NULL_VARIANCE * gram.trace:
            return
        length = np.sqrt(square)
        weights /= length
        loadings = lowered @ weights
        cross -= np.outer(loadings, x_loadings / length)
        if gram.dual:
            lowered -= np.outer(loadings, lowered_loadings / length)
        earlier = np.vstack([earlier, weights])
        earlier_loadings = np.vstack([earlier_loadings, lowered_loadings / length])
        yield weights, y_axes @ loadings


def _tuned_rank(folds: list[Fold]) -> int:
    residuals = [fold.held_out_y.copy() for fold in folds]
    components = [deflate(fold) for fold in folds]
    errors: list[float] = []
    while len(errors) <= MOST_TUNED_COMPONENTS:
        errors.append(sum(float(np.vdot(residual, residual)) for residual in residuals))
        (best,) = first_best(np.array(errors))
        if len(errors) > best + PATIENCE:
            break
        for fold, residual, remaining in zip(folds, residuals, components, strict=True):
            for weights, loadings in islice(remaining, 1):
                residual -= np.outer(fold.features.scores(weights), loadings)
    return best
