"""Sparse weights, and arithmetic on arrays that have the folds first and the variables last."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from crossmode.core.arrays import Floats, Indices

# Up to this many vectors, BLAS multiplies a matrix by each sooner than by all at once.
FEW_VECTORS = 4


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
        dense = np.zeros((*self.values.shape[:2], n_variables), self.values.dtype)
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


def top(stack: Floats, axis: int | tuple[int, int] = (1, 2)) -> Floats:
    """The largest absolute value; by default each fold's, (folds, 1, 1)."""
    largest: Floats = np.maximum(stack.max(axis, keepdims=True), -stack.min(axis, keepdims=True))
    return largest


def times(vectors: Floats, matrix: Floats) -> Floats:
    """(folds, k, a) times (a, b) or (folds, a, b), in the matrix's precision."""
    vectors = vectors.astype(matrix.dtype, copy=False)
    n_folds, k, length = vectors.shape
    if matrix.ndim == 2:
        return cast(
            Floats,
            (vectors.reshape(n_folds * k, length) @ matrix).reshape(n_folds, k, matrix.shape[1]),
        )
    if length == 1:  # numpy would loop over such outer products by itself, and slowly
        return vectors * matrix
    if 1 < k <= FEW_VECTORS:
        return cast(Floats, (vectors[:, :, None] @ matrix[:, None])[:, :, 0])
    return cast(Floats, vectors @ matrix)
