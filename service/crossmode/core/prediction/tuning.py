"""Inner folds: choose parameters by holding out rows of the training set."""

from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.features import Features, InnerFeatures
from crossmode.core.prediction.regression import Regression, transposed

# Errors that differ by less than this share are tied, and the simpler model wins.
TIE = 1e-9


@dataclass(frozen=True, eq=False)
class Fold(Regression):
    """The regression on a fold's training rows, with its held-out rows."""

    features: InnerFeatures  # shared by every permuted Y
    held_out_y: Floats  # (m, q)

    @property
    def held_out(self) -> Floats:
        return self.features.held_out

    @property
    def held_out_scores(self) -> Floats:
        return self.features.held_out_scores

    def errors_by_rank(self, scores: Floats, loadings: Floats, most: int) -> Floats:
        """Held-out squared error of the first 0, 1, … `most` components: (…, most + 1).

        `scores` (…, m, k) are of the held-out rows, and `loadings` are (…, k, q).
        """
        overlap = (transposed(scores) @ scores) * (loadings @ transposed(loadings))
        match = ((transposed(scores) @ self.held_out_y) * loadings).sum(axis=-1)
        changes = 2 * (np.tril(overlap).sum(axis=-1) - match) - overlap.diagonal(0, -1, -2)
        steps = np.zeros((*changes.shape[:-1], most + 1))
        steps[..., 0] = np.vdot(self.held_out_y, self.held_out_y)
        steps[..., 1 : changes.shape[-1] + 1] = changes[..., :most]
        return steps.cumsum(axis=-1)


def inner_folds(regression: Regression, features: Features) -> list[Fold]:
    folds = []
    for split, inner in zip(features.inner_splits, features.inner_features, strict=True):
        residuals = split.residualise(regression.y)
        y = cross = residuals[split.train]
        if not inner.gram.dual:
            cross = regression.cross - inner.held_out.T @ regression.y[split.test]
        folds.append(Fold(inner.gram, y, cross, inner, residuals[split.test]))
    return folds


def first_best(errors: Floats) -> tuple[int, ...]:
    """The index of the least error. Candidates are listed from the simplest."""
    first = np.argmax(errors <= errors.min() + TIE * np.abs(errors.flat[0]))
    return tuple(int(index) for index in np.unravel_index(first, errors.shape))
