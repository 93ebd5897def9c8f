"""Sparse PLS and CCA, one pair of weights u, v at a time.

Each of u and v is the ℓ1-penalised regression of the other side's score on its own side. PLS takes
both covariance matrices as I, which makes that a soft threshold (Witten, Tibshirani and Hastie
2009); CCA adds a ridge to them, which makes it an elastic net.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.sparse.descent import Point, shrunk
from crossmode.core.sparse.folds import Folds
from crossmode.core.sparse.solver import FINAL_TOLERANCE, ROUGH_TOLERANCE, Lasso, Solution
from crossmode.core.sparse.table import Table, Weights, inner
from crossmode.core.statistics import ratio

MOST_ALTERNATIONS = 200
# What is left of the covariance below this share of its size is rounding error.
EXHAUSTED = 1e-9


@dataclass(frozen=True)
class Penalties:
    """One mode's, as shares of the least penalty that selects nothing. 0 leaves Y dense."""

    x: float
    y: float = 0.0


@dataclass(frozen=True, eq=False)
class Coupling:
    """X, Y and the part of their covariance that earlier modes have left, in every fold."""

    x: Table
    y: Table
    cross: Floats  # (folds, q, p)
    whitener: Floats  # (folds, q, q): the inverse root of Y's metric
    y_test: Floats  # (folds, q, test rows), less the earlier modes
    floor: float

    @classmethod
    def of(
        cls,
        z: Floats,
        y: Floats,
        folds: Folds,
        canonical: bool,
        ridge: float | None = None,
        rough: bool = False,
    ) -> Self:
        """`ridge` is X's in CCA. By default a side with p variables has p / (n + p)."""
        x_ridge = (_default_ridge(z) if ridge is None else ridge) if canonical else None
        x_table = Table(z, folds, x_ridge, rough)
        y_table = Table(y, folds, _default_ridge(y) if canonical else None)
        targets = folds.training(y_table.columns)
        whitener = np.eye(y.shape[1])[None]
        if canonical:
            variances, axes = np.linalg.eigh(targets @ targets.mT)
            whitener = axes / np.sqrt(variances[:, None] + y_table.ridge) @ axes.mT
        cross = x_table.cross(targets)
        floor = EXHAUSTED * float(np.abs(cross).max())
        return cls(x_table, y_table, cross, whitener, y_table.test_columns, floor)

    @property
    def exhausted(self) -> bool:
        return bool(np.abs(self.cross).max() <= self.floor)

    def dense_y(self) -> Lasso:
        """With no penalty on v, a mode is a rank-one regression of the whitened Y."""
        return Lasso(self.x, self.whitener @ self.cross if self.y.covaries else self.cross)

    def pair(self, solution: Solution) -> tuple[Floats, Floats]:
        """u (folds, 1, p) and v (folds, 1, q), from a solution of `dense_y`."""
        return solution.weights.dense(self.x.n_variables), solution.directions @ self.whitener

    def regression_of(self, u: Floats) -> Lasso:
        """The problem that v solves."""
        return Lasso(self.y, u @ self.cross.mT)

    def deflated(self, u: Floats, v: Floats) -> Self:
        """Wedderburn's step: the covariance loses one rank, however sparse u and v are."""
        x_side, y_side = v @ self.cross, u @ self.cross.mT
        effect = ratio(y_side, inner(y_side, v), undefined=0).mT
        return replace(
            self,
            cross=self.cross - effect * x_side,
            y_test=self.y_test - effect * (v @ self.y_test),
        )

    def mode(
        self, penalties: Penalties, tolerance: float, near: tuple[Floats, Floats] | None = None
    ) -> tuple[Floats, Floats]:
        """The next u and v, of unit length. The search may be told to start `near` a pair."""
        lasso = self.dense_y()
        if near is None:
            solution = lasso.fit(lasso.start(1), penalties.x, tolerance)
        else:
            solution = self._follow(lasso, *near, penalties.x, tolerance)
        u, v = self.pair(solution)
        if penalties.y and self.y.n_variables > 1:
            share = ratio(solution.pull.max(axis=2, keepdims=True), _top(v @ self.cross), 0)
            u, v = self._alternate(solution.weights, share, penalties.y, tolerance)
        return unit_length(u), unit_length(v)

    def _follow(
        self, lasso: Lasso, u: Floats, v: Floats, penalty: float, tolerance: float
    ) -> Solution:
        """Start from the direction of v, and from the best multiple of u."""
        whitened = np.asarray(np.linalg.solve(self.whitener, v), dtype=np.float64)
        directions = unit_length(whitened[:, None]) if len(v) > 1 else np.ones((1, 1, 1))
        start = lasso.start_along(directions)
        threshold = penalty * _top(start.pull)
        if self.x.covaries:
            weights = Weights.of(u[None, None])
            gain = inner(weights.values, directions @ lasso.cross)
            gain = shrunk(gain, threshold * np.abs(u).sum())
            size = ratio(gain, inner(weights.values, self.x.metric(weights)), undefined=0)
            start = lasso.at(Point(Weights.of(size * u), directions))
        return lasso.solve(start, threshold, tolerance)

    def _alternate(
        self, x_weights: Weights, x_share: Floats, y_share: float, tolerance: float
    ) -> tuple[Floats, Floats]:
        """Each threshold is a share of the largest covariance, so neither side can empty."""
        u = x_weights.dense(self.x.n_variables)
        y_weights, change = Weights.zeros(len(u), 1), 1.0
        for _ in range(MOST_ALTERNATIONS):
            # While u still moves, exact regressions would be wasted.
            last, slack = unit_length(u), max(tolerance, min(change / 10, ROUGH_TOLERANCE))
            y_weights = _regress(self.regression_of(last), y_weights, y_share, slack)
            v = unit_length(y_weights.dense(self.y.n_variables))
            x_weights = _regress(Lasso(self.x, v @ self.cross), x_weights, x_share, slack)
            u = x_weights.dense(self.x.n_variables)
            change = float(np.linalg.norm(unit_length(u) - last))
            if max(change, slack) <= tolerance:
                break
        return u, v


@dataclass(frozen=True, eq=False)
class SparseModes:
    x_weights: Floats  # (p, k), columns of unit length
    y_weights: Floats  # (q, k)
    penalties: tuple[Penalties, ...] = ()


def growing_modes(
    coupling: Coupling,
    penalties: Iterable[Penalties],
    tolerance: float = FINAL_TOLERANCE,
    near: SparseModes | None = None,
) -> Iterator[SparseModes]:
    """No mode, then one more for each of `penalties` while covariance is left. One fold only.

    `near` holds modes to start from, to follow them into other rows.
    """
    modes = SparseModes(
        np.empty((coupling.x.n_variables, 0)), np.empty((coupling.y.n_variables, 0))
    )
    yield modes
    for number, penalty in enumerate(penalties):
        if coupling.exhausted:
            return
        pair = (near.x_weights[:, number], near.y_weights[:, number]) if near else None
        u, v = coupling.mode(penalty, tolerance, pair)
        sign = np.sign(u.flat[np.abs(u).argmax()])
        modes = SparseModes(
            np.column_stack([modes.x_weights, sign * u.ravel()]),
            np.column_stack([modes.y_weights, sign * v.ravel()]),
            (*modes.penalties, penalty),
        )
        yield modes
        coupling = coupling.deflated(u, v)


def sparse_modes(coupling: Coupling, penalties: Iterable[Penalties]) -> SparseModes:
    return deque(growing_modes(coupling, penalties), maxlen=1).pop()


def unit_length(weights: Floats) -> Floats:
    return ratio(weights, np.sqrt(inner(weights, weights)), undefined=0)


def _top(covariances: Floats) -> Floats:
    top: Floats = np.abs(covariances).max(axis=2, keepdims=True)
    return top


def _regress(lasso: Lasso, start: Weights, share: Floats | float, tolerance: float) -> Weights:
    solution = lasso.start(1)
    if lasso.table.covaries:
        solution = lasso.at(Point(start, solution.directions))
    return lasso.solve(solution, share * _top(lasso.cross), tolerance).weights


def _default_ridge(values: Floats) -> float:
    n_variables = max(int(values.any(axis=0).sum()), 1)
    return n_variables / (len(values) + n_variables)
