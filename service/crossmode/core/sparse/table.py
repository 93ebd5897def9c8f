"""Products of sparse weights with a table and its covariances, in every fold at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.sparse.folds import Folds
from crossmode.core.sparse.weights import Weights, fold_index, times
from crossmode.core.standardise import spread
from crossmode.core.tiles import spans

# From this many cells, rough fits multiply in single precision, which halves their time.
SINGLE_PRECISION_FROM = 2**16
# Copies of working sets may take as many cells as the table, or this many.
COPIED_CELLS = 2**23
TILE_CELLS = 2**19
# From so many rows a variable, products with a Gram matrix cost far less than those with the rows.
TALL = 4


@dataclass(frozen=True, eq=False)
class Columns:
    """Variables as each fold adjusts them. Only their products are ever adjusted."""

    values: Floats  # (p, n), or each fold's own (folds, m, n)
    folds: Folds

    def take(self, working: Indices) -> Self:
        return replace(self, values=self.values[working])

    def scores(self, weights: Floats) -> Floats:
        """(folds, k, m) gives (folds, k, n), as from `Folds.training`."""
        return self.folds.training(times(weights, self.values))

    def covariances(self, scores: Floats) -> Floats:
        """(folds, k, n) gives (folds, k, m)."""
        return times(scores * self.folds.train, self.values.mT)


def rough_precision(values: Floats) -> type[Any]:
    return np.float32 if values.size >= SINGLE_PRECISION_FROM else np.float64


class Table:
    """One side of the problem, in units of its root mean variance.

    Its metric is G + ridge · I, where G is a fold's covariance matrix. With no ridge given, as in
    PLS, the metric is I.
    """

    def __init__(
        self,
        values: Floats,
        folds: Folds,
        ridge: float | None = None,
        rough: bool = False,
        variance: Floats | None = None,
    ) -> None:
        self.values, self.folds = values, folds
        self.ridge, self.covaries = ridge or 0.0, ridge is not None
        self.n_rows, self.n_variables = values.shape
        self.tall = self.n_rows >= TALL * self.n_variables
        if variance is None:
            variance = np.square(spread(values), dtype=np.float64)
        self.unit = float(np.sqrt(variance[variance > 0].mean())) if variance.any() else 1.0
        # The metric's diagonal, near enough to scale the solver's steps.
        self.diagonal = np.where(variance > 0, variance / self.unit**2, 1) + self.ridge
        self.precision = rough_precision(values) if rough else np.float64

    @cached_property
    def columns(self) -> Floats:
        """(p, n). The transpose of another table's `columns` needs no copy."""
        ready = self.values.flags.f_contiguous and self.values.dtype == self.precision
        if ready and abs(self.unit - 1) < 1e-5:
            return self.values.T
        return self._transposed(self.values)

    def _transposed(self, values: Floats) -> Floats:
        return np.multiply(values.T, 1 / self.unit, out=np.empty(values.T.shape, self.precision))

    @cached_property
    def test_columns(self) -> Floats:
        """(folds, p, most test rows), a tile at a time: a tall table has no need of `columns`."""
        tests = self.folds.tests
        padded = np.empty((len(tests), self.n_variables, max(map(len, tests))), self.precision)
        for span in spans(self.n_variables, max(16, TILE_CELLS // self.n_rows)):
            padded[:, span] = self.folds.held_out(self._transposed(self.values[:, span]))
        return padded

    @cached_property
    def grams(self) -> Floats | None:
        """One Gram matrix less each fold's test rows, mean and confounds. None for a wide table."""
        if self.n_variables > self.n_rows:
            return None
        total = self.values.T @ self.values
        grams = np.empty((len(self.folds.tests), *total.shape))
        for fold, effects in enumerate(times(self.folds.fitting.mT, self.values)):
            test = self.values[self.folds.tests[fold]]
            scale = self.folds.train[fold].max()
            removed = np.vstack([test, effects / float(scale)])
            np.subtract(total, removed.T @ removed, out=grams[fold])
            grams[fold] *= (scale / self.unit) ** 2
        return grams

    def cross(self, targets: Floats) -> Floats:
        """Covariances (folds, q, p) with targets (folds, q, n) from `Folds.training`.

        The targets are overwritten. The solver steps in the precision of the result, which for a
        tall table must be double, since its ridge is slight.
        """
        cross = self._cross(targets)
        return cross.astype(np.float64, copy=False) if self.tall else cross

    def _cross(self, targets: Floats) -> Floats:
        targets *= self.folds.train / self.unit
        return times(targets, self.values)

    def suits_admm(self, n_working: int) -> bool:
        return self.covaries and not self.ridge and n_working <= self.n_rows

    def is_saturated(self, weights: Weights) -> bool:
        """Whether the weights select as many variables as there are rows, or nearly all."""
        return bool(weights.n_selected >= min(self.n_rows, 0.9 * self.n_variables))

    @cached_property
    def adjusted(self) -> Columns:
        return Columns(self.columns, self.folds)

    @cached_property
    def largest_working_set(self) -> float:
        """Past this size, a copy for each fold costs more than products with all variables."""
        n_folds = len(self.folds.train)
        # A product that many folds share runs faster for each of them.
        paying: float = min(0.7, 0.2 + 2.5 / n_folds) * self.n_variables
        held: float = max(self.n_variables, COPIED_CELLS / self.n_rows) / n_folds
        return min(paying, held) if self.grams is None else paying

    def training_scores(self, weights: Weights) -> Floats:
        if 3 * weights.working.shape[1] > self.largest_working_set:
            return self.adjusted.scores(weights.dense(self.n_variables))
        return self.adjusted.take(weights.working).scores(weights.values)

    def test_scores(self, weights: Weights) -> Floats:
        if self.grams is not None:
            return self._combine(weights, self.test_columns).astype(np.float64)
        return self.folds.held_out(self._combine(weights, self.columns).astype(np.float64))

    def metric(self, weights: Weights) -> Floats:
        """The weights times the metric, (folds, k, p)."""
        if self.grams is not None:
            product = self._combine(weights, self.grams)
        else:
            product = self.adjusted.covariances(self.training_scores(weights))
        return product + self.ridge * weights.dense(self.n_variables)

    def gram(self, working: Indices) -> Floats:
        """G among each fold's working set."""
        if self.grams is None:
            columns = self.folds.training(self.columns[working])
            return cast(Floats, columns @ columns.mT)
        if working.shape[1] == self.n_variables:
            return self.grams
        return np.stack([g.take(w, 0).take(w, 1) for g, w in zip(self.grams, working, strict=True)])

    def within(self, working: Indices) -> Callable[[Floats], Floats]:
        """The product with the metric among each fold's working set."""
        if self.grams is not None:
            gram = self.gram(working).astype(self.precision, copy=False)
            return lambda values: times(values, gram) + self.ridge * values
        own = self.adjusted if working.shape[1] == self.n_variables else self.adjusted.take(working)
        return lambda values: own.covariances(own.scores(values)) + self.ridge * values

    def _combine(self, weights: Weights, rows: Floats) -> Floats:
        """Weighted sums of (p, columns), or of each fold's own (folds, p, columns)."""
        if 3 * weights.working.shape[1] > self.largest_working_set:  # copying would cost more
            return times(weights.dense(self.n_variables), rows)
        own = rows[weights.working] if rows.ndim == 2 else rows[fold_index(rows), weights.working]
        return times(weights.values, own)
