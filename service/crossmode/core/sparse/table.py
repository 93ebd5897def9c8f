"""Products of sparse weights with a table and its covariances, in every fold at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.sparse.folds import Folds

Operator = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Weights:
    """k weight vectors a fold, which are zero outside a working set of m variables."""

    working: Indices  # (folds, m), in increasing order
    values: Floats  # (folds, k, m)

    @classmethod
    def zeros(cls, n_folds: int, rank: int) -> Self:
        return cls(np.empty((n_folds, 0), dtype=np.intp), np.empty((n_folds, rank, 0)))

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
    return np.ascontiguousarray(stack[fold_index(stack), :, working].mT)


class Table:
    """One side of the problem, in units of its root mean variance.

    Its metric is G + ridge · I, where G is a fold's covariance matrix. With no ridge given, as in
    PLS, the metric is I.
    """

    def __init__(self, values: Floats, folds: Folds, ridge: float | None = None) -> None:
        self.folds, self.ridge, self.covaries = folds, ridge or 0.0, ridge is not None
        self.n_rows, self.n_variables = values.shape
        variance = np.einsum("ij,ij->j", values, values) / (self.n_rows - 1)
        self.unit = float(np.sqrt(variance[variance > 0].mean())) if variance.any() else 1.0
        self.columns = np.divide(values.T, self.unit, order="C")
        self.test_columns = folds.held_out(self.columns)
        # The metric's diagonal, near enough to scale the solver's steps.
        self.diagonal = np.where(variance > 0, variance / self.unit**2, 1) + self.ridge
        self.grams = self._grams() if self.covaries and self.n_variables <= self.n_rows else None

    def _grams(self) -> Floats:
        """Subtract each fold's test rows, mean and confounds from one Gram matrix."""
        total = self.columns @ self.columns.T
        grams = np.empty((len(self.folds.tests), *total.shape))
        for fold, effects in enumerate(self.folds.effects(self.columns)):
            test = self.columns[:, self.folds.tests[fold]]
            grams[fold] = (total - test @ test.T) * self.folds.train[fold].max() ** 2
            grams[fold] -= effects @ effects.T
        return grams

    def cross(self, training: Floats) -> Floats:
        """Covariances (folds, k, p) of the variables with (folds, k, n) from `Folds.training`."""
        rows = (training * self.folds.train).reshape(-1, self.n_rows)
        return (rows @ self.columns.T).reshape(len(training), -1, self.n_variables)

    def is_saturated(self, weights: Weights) -> bool:
        """Whether the weights select as many variables as there are rows, or nearly all."""
        return bool(weights.n_selected >= min(self.n_rows, 0.9 * self.n_variables))

    def training_scores(self, weights: Weights) -> Floats:
        return self.folds.training(self._combine(weights, self.columns[None]))

    def test_scores(self, weights: Weights) -> Floats:
        return self._combine(weights, self.test_columns)

    def metric(self, weights: Weights) -> Floats:
        """The weights times the metric, (folds, k, p)."""
        if self.grams is not None:
            product = self._combine(weights, self.grams)
        else:
            product = self.cross(self.training_scores(weights))
        product[fold_index(product), :, weights.working] += self.ridge * weights.values.mT
        return product

    def within(self, working: Indices, shift: Floats) -> tuple[Operator, Operator]:
        """Products with a working set's metric M, and with (M + diag(shift))⁻¹."""
        ridge, shifted = self.ridge, self.ridge + shift
        if self.grams is not None:
            gram = np.stack(
                [g.take(w, 0).take(w, 1) for g, w in zip(self.grams, working, strict=True)]
            )
        else:
            columns = self.folds.training(self.columns[working])
            if working.shape[1] > self.n_rows:
                return _through_rows(columns, ridge, shifted)
            gram = columns @ columns.mT
        inverse = _inverse(gram + shifted * np.eye(working.shape[1]))
        return lambda values: values @ gram + ridge * values, lambda values: values @ inverse

    def _combine(self, weights: Weights, stack: Floats) -> Floats:
        """Weighted sums of the rows of (folds or 1, p, columns)."""
        if 4 * weights.working.shape[1] > self.n_variables:  # copying would cost more
            return weights.dense(self.n_variables) @ stack
        return weights.values @ stack[fold_index(stack), weights.working]


def _through_rows(columns: Floats, ridge: float, shifted: Floats) -> tuple[Operator, Operator]:
    """With more variables than rows, Woodbury's identity leaves an n × n matrix to invert."""
    root = np.sqrt(shifted)
    columns /= root.mT
    rows = np.ascontiguousarray(columns.mT)  # thin products are twice as fast untransposed
    inverse = _inverse(rows @ columns + np.eye(columns.shape[2]))

    def solve(values: Floats) -> Floats:
        values = values / root
        return (values - values @ columns @ inverse @ rows) / root

    return lambda values: (values * root) @ columns @ rows * root + ridge * values, solve


def _inverse(matrices: Floats) -> Floats:
    """Of positive definite matrices, as the square of their inverse Cholesky factors."""
    factor = _inverse_factor(matrices)
    return factor.mT @ factor


def _inverse_factor(matrices: Floats) -> Floats:
    """By halves, since products are several times faster than LAPACK at these sizes."""
    half = matrices.shape[1] // 2
    if half <= 16:
        return np.linalg.inv(np.linalg.cholesky(matrices))
    factor = np.zeros_like(matrices)
    first = factor[:, :half, :half] = _inverse_factor(matrices[:, :half, :half])
    link = matrices[:, half:, :half] @ first.mT
    second = factor[:, half:, half:] = _inverse_factor(matrices[:, half:, half:] - link @ link.mT)
    factor[:, half:, :half] = -second @ (link @ first)
    return factor
