"""Several training sets of the same rows, without a copy of the data for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.confounds import ConfoundCoding, Confounds
from crossmode.core.sparse.weights import times


@dataclass(frozen=True, eq=False)
class Folds:
    """Each fold removes the mean and the confounds anew, as fitted on its own training rows.

    Otherwise its test rows would be sums of its training rows, and overfitting would pay.
    """

    train: Floats  # (folds, 1, n): 1 / √(training rows − 1) on training rows, else 0
    basis: Floats  # (folds, c, n): intercept and confounds, orthonormal once times `train`
    fitting: Floats  # (folds, n, c): rows times this give their effects on `basis`
    tests: Sequence[Indices]

    @classmethod
    def of(cls, tests: Sequence[Indices], confounds: Floats) -> Self:
        n_rows, n_confounds = confounds.shape
        train = np.ones((len(tests), 1, n_rows))
        basis = np.zeros((len(tests), 1 + n_confounds, n_rows))
        terms = Confounds.numeric(confounds)
        for fold, test in enumerate(tests):
            train[fold, 0, test] = 0
            rows = np.flatnonzero(train[fold, 0])
            coding = ConfoundCoding.fit(terms.take(rows))
            basis[fold, 0] = len(rows) ** -0.5
            basis[fold, 1 : 1 + coding.rank] = coding.basis(terms).T
        scale = np.sqrt(np.maximum(train.sum(axis=2, keepdims=True) - 1, 1))
        return cls(train / scale, basis * scale, (basis * train / scale).mT, tests)

    @classmethod
    def whole(cls, n_rows: int) -> Self:
        """One training set of all rows, which are centred already."""
        train, basis = np.full((1, 1, n_rows), (n_rows - 1) ** -0.5), np.empty((1, 0, n_rows))
        return cls(train, basis, basis.mT, [np.empty(0, dtype=np.intp)])

    @classmethod
    def resampled(cls, counts: Floats, nuisance: Floats) -> Self:
        """Rows count as often as `counts` (folds, n) say, which makes `nuisance` orthonormal."""
        train = np.sqrt(counts / (counts.sum(axis=1, keepdims=True) - 1))[:, None]
        none = [np.empty(0, dtype=np.intp)] * len(counts)
        return cls(train, np.ascontiguousarray(nuisance.mT), nuisance * counts[..., None], none)

    def training(self, values: Floats) -> Floats:
        """Residuals, scaled so that their products are covariances over the training rows."""
        residuals = times(values @ self.fitting, self.basis)
        np.subtract(values, residuals, out=residuals)
        residuals *= self.train
        return residuals

    def transposed(self, scores: Floats) -> Floats:
        """The weights that do to raw rows what `scores` do to those from `training`."""
        weights = scores * self.train
        weights -= times(weights @ self.basis.mT, self.fitting.mT)
        return weights

    def held_out(self, values: Floats) -> Floats:
        """Residuals of the test rows: (…, k, n) gives (folds, k, most test rows), padded with 0."""
        padded = np.zeros((len(self.tests), values.shape[-2], max(map(len, self.tests))))
        for fold, test in enumerate(self.tests):
            own = values[fold] if values.ndim == 3 else values
            fitted = np.dot(own @ self.fitting[fold], self.basis[fold][:, test])
            np.subtract(own.take(test, axis=1), fitted, out=padded[fold, :, : len(test)])
        return padded
