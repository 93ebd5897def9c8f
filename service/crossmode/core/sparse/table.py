"""Products of sparse weights with a table and its covariances, in every fold at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.lazy import Lazy
from crossmode.core.sparse.folds import Folds
from crossmode.core.tiles import spans

# From this many cells, rough fits multiply in single precision, which halves their time.
SINGLE_PRECISION_FROM = 2**16
# Up to this many vectors, BLAS multiplies a matrix by each sooner than by all at once.
FEW_VECTORS = 4
TILE_CELLS = 2**19


@dataclass(frozen=True, eq=False)
class Weights:
    """k weight vectors a fold, which are zero outside a working set of m variables."""

    working: Indices  # (folds, m), in increasing order
    values: Floats  # (folds, k, m)

    @classmethod
    def zeros(cls, n_folds: int, rank: int) -> Self:
        return cls(np.empty((n_folds, 0), dtype=np.intp), np.empty((n_folds, rank, 0)))

    @classmethod
    def of(cls, dense: Floats) -> Self:
        return cls(np.broadcast_to(np.arange(dense.shape[2]), dense.shape[::2]), dense)

    @property
    def n_selected(self) -> int:
        """In the fold that selects most."""
        return int(self.values.any(axis=1).sum(axis=1).max())

    def dense(self, n_variables: int) -> Floats:
        if self.working.shape[1] == n_variables:
            return self.values
        dense = np.zeros((*self.values.shape[:2], n_variables))
        dense[fold_index(dense), :, self.working] = self.values.mT
        return dense


def fold_index(stack: Floats) -> Indices:
    return np.arange(len(stack))[:, None]


def gather(stack: Floats, working: Indices) -> Floats:
    """Each fold's own variables: (folds, k, p) gives (folds, k, m)."""
    if working.shape[1] == stack.shape[2]:
        return stack
    return np.ascontiguousarray(stack[fold_index(stack), :, working].mT)


def lengths(stack: Floats) -> Floats:
    """(folds, k, m) gives each variable's length, (folds, 1, m)."""
    if stack.shape[1] == 1:
        return np.abs(stack)
    squares: Floats = np.einsum("fkm,fkm->fm", stack, stack)
    return np.sqrt(squares)[:, None]


def inner(left: Floats, right: Floats) -> Floats:
    """Each fold's inner product, (folds, 1, 1)."""
    return left.reshape(len(left), 1, -1) @ right.reshape(len(right), -1, 1)


class Table:
    """One side of the problem, in units of its root mean variance.

    Its metric is G + ridge · I, where G is a fold's covariance matrix. With no ridge given, as in
    PLS, the metric is I.
    """

    def __init__(
        self, values: Floats, folds: Folds, ridge: float | None = None, rough: bool = False
    ) -> None:
        self.values, self.folds = values, folds
        self.ridge, self.covaries = ridge or 0.0, ridge is not None
        self.n_rows, self.n_variables = values.shape
        variance = np.einsum("ij,ij->j", values, values) / (self.n_rows - 1)
        self.unit = float(np.sqrt(variance[variance > 0].mean())) if variance.any() else 1.0
        # The metric's diagonal, near enough to scale the solver's steps.
        self.diagonal = np.where(variance > 0, variance / self.unit**2, 1) + self.ridge
        single = rough and values.size >= SINGLE_PRECISION_FROM
        self.precision: type[Any] = np.float32 if single else np.float64

    @Lazy
    def columns(self) -> Floats:
        return self._transposed(self.values)

    def _transposed(self, values: Floats) -> Floats:
        return np.multiply(values.T, 1 / self.unit, out=np.empty(values.T.shape, self.precision))

    @Lazy
    def test_columns(self) -> Floats:
        if self.n_variables > self.n_rows:
            return self.folds.held_out(self.columns)
        # A tall table works from its Gram matrices, and never needs all of its columns at once.
        tests = self.folds.tests
        padded = np.empty((len(tests), self.n_variables, max(map(len, tests))), self.precision)
        for span in spans(self.n_variables, max(16, TILE_CELLS // self.n_rows)):
            padded[:, span] = self.folds.held_out(self._transposed(self.values[:, span]))
        return padded

    @Lazy
    def grams(self) -> Floats | None:
        """One Gram matrix less each fold's test rows, mean and confounds. None for a wide table."""
        if self.n_variables > self.n_rows:
            return None
        total = self.values.T @ self.values
        grams = np.empty((len(self.folds.tests), *total.shape))
        for fold, effects in enumerate(self.folds.effects(self.values.T)):
            test = self.values[self.folds.tests[fold]]
            scale = self.folds.train[fold].max()
            removed = np.vstack([test, effects.T / scale])
            np.subtract(total, removed.T @ removed, out=grams[fold])
            grams[fold] *= (scale / self.unit) ** 2
        return grams

    def cross(self, targets: Floats) -> Floats:
        """Exact covariances (folds, q, p) with targets (folds, q, n) from `Folds.training`.

        The targets are overwritten.
        """
        targets *= self.folds.train / self.unit
        return _times(targets, self.values)

    def is_saturated(self, weights: Weights) -> bool:
        """Whether the weights select as many variables as there are rows, or nearly all."""
        return bool(weights.n_selected >= min(self.n_rows, 0.9 * self.n_variables))

    def training_scores(self, weights: Weights) -> Floats:
        return self.folds.training(self._combine(weights, self.columns))

    def test_scores(self, weights: Weights) -> Floats:
        return self._combine(weights, self.test_columns)

    def metric(self, weights: Weights) -> Floats:
        """The weights times the metric, (folds, k, p)."""
        if self.grams is not None:
            product = self._combine(weights, self.grams)
        else:
            product = _times(self.training_scores(weights) * self.folds.train, self.columns.T)
        product[fold_index(product), :, weights.working] += self.ridge * weights.values.mT
        return product

    def gram(self, working: Indices) -> Floats:
        """G among each fold's working set."""
        if self.grams is None:
            columns = self.folds.training(self.columns[working])
            return columns @ columns.mT
        if working.shape[1] == self.n_variables:
            return self.grams
        return np.stack([g.take(w, 0).take(w, 1) for g, w in zip(self.grams, working, strict=True)])

    def within(self, working: Indices) -> Callable[[Floats], Floats]:
        """The product with the metric among each fold's working set."""
        if self.grams is not None:
            gram = self.gram(working).astype(self.precision, copy=False)
            return lambda values: _times(values, gram) + self.ridge * values
        columns = self.columns if working.shape[1] == self.n_variables else self.columns[working]

        def product(values: Floats) -> Floats:
            scores = self.folds.training(_times(values, columns))
            return _times(scores * self.folds.train, columns.mT) + self.ridge * values

        return product

    def _combine(self, weights: Weights, rows: Floats) -> Floats:
        """Weighted sums of (p, columns), or of each fold's own (folds, p, columns)."""
        if 4 * weights.working.shape[1] > self.n_variables:  # copying would cost more
            return _times(weights.dense(self.n_variables), rows)
        own = rows[weights.working] if rows.ndim == 2 else rows[fold_index(rows), weights.working]
        return _times(weights.values, own)


def _times(vectors: Floats, matrix: Floats) -> Floats:
    """(folds, k, a) times (a, b) or (folds, a, b), in the matrix's precision."""
    vectors = vectors.astype(matrix.dtype, copy=False)
    n_folds, k, length = vectors.shape
    if matrix.ndim == 2:
        vectors = vectors.reshape(n_folds * k, length)
    elif k <= FEW_VECTORS:
        vectors, matrix = vectors[:, :, None], matrix[:, None]
    return (vectors @ matrix).reshape(n_folds, k, -1).astype(np.float64, copy=False)
