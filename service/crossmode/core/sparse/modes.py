"""Sparse PLS and CCA, one pair of weights u, v at a time.

Each of u and v is the ℓ1-penalised regression of the other side's score on its own side. PLS takes
both covariance matrices as I, which makes that a soft threshold (Witten, Tibshirani and Hastie
2009); CCA adds a ridge to them, which makes it an elastic net.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.sparse.descent import MOST_STEPS, Point, Turn, shrunk
from crossmode.core.sparse.folds import Folds
from crossmode.core.sparse.solver import FINAL_TOLERANCE, ROUGH_TOLERANCE, Lasso, Solution
from crossmode.core.sparse.table import Table, Weights, inner
from crossmode.core.statistics import ratio

# What is left of the covariance below this share of its size is rounding error.
EXHAUSTED = 1e-9
# However light the penalty, `follow` eases its tolerance no more than this.
MOST_EASING = 30


@dataclass(frozen=True)
class Penalties:
    """One mode's, as shares of the least penalty that selects nothing. 0 leaves Y dense."""

    x: float
    y: float = 0.0


@dataclass(frozen=True, eq=False)
class Mode:
    u: Floats  # (p,)
    v: Floats  # (q,)
    penalties: Penalties
    # X's λ as a share of the largest covariance with this v, by which other rows can match it.
    share: float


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
        return cls(x_table, y_table, cross, whitener, y_table.test_columns, EXHAUSTED * _top(cross))

    @property
    def exhausted(self) -> bool:
        return _top(self.cross) <= self.floor

    def dense_y(self) -> Lasso:
        """With no penalty on v, a mode is a rank-one regression of the whitened Y."""
        return Lasso(self.x, self.whitener @ self.cross if self.y.covaries else self.cross)

    def pair(self, solution: Solution) -> tuple[Floats, Floats]:
        """u (folds, 1, p) and v (folds, 1, q), from a solution of `dense_y`."""
        return solution.weights.dense(self.x.n_variables), solution.directions @ self.whitener

    def deflated(self, u: Floats, v: Floats) -> Self:
        """Wedderburn's step: the covariance loses one rank, however sparse u and v are."""
        x_side, y_side = v @ self.cross, u @ self.cross.mT
        effect = ratio(y_side, inner(y_side, v), undefined=0).mT
        return replace(
            self,
            cross=self.cross - effect * x_side,
            y_test=self.y_test - effect * (v @ self.y_test),
        )

    def mode(self, penalties: Penalties, tolerance: float) -> Mode:
        """The next mode of a single fold. A sparse v is sought from the mode with a dense one."""
        lasso = self.dense_y()
        start = lasso.start(1)
        u, v = self.pair(lasso.fit(start, penalties.x, tolerance))
        share = penalties.x * _top(start.pull) / _top(v @ self.cross)
        mode = Mode(u.ravel(), v.ravel(), penalties, share)
        return self.follow(mode, tolerance) if penalties.y else mode

    def follow(self, near: Mode, tolerance: float) -> Mode:
        """The next mode, starting from the v of `near` and from the best multiple of its u.

        The weights grow with the top covariance less λ, so here `tolerance` is a share of that.
        """
        easing = min(1 / near.penalties.x - 1, MOST_EASING)
        tolerance = min(tolerance * easing, ROUGH_TOLERANCE)
        u, directions = near.u[None, None], near.v[None, None]
        if sparse_y := near.penalties.y and len(near.v) > 1:
            lasso = Lasso(self.x, self.cross, self._sparse_turn(near, tolerance))
        else:
            lasso, whitened = self.dense_y(), np.linalg.solve(self.whitener[0], near.v)
            # With one target, the solver takes A to be 1.
            directions = _unit_length(whitened if len(near.v) > 1 else np.ones(1))[None, None]
        start = lasso.start_along(directions)
        threshold = near.share * start.pull.max(keepdims=True)
        if self.x.covaries:
            gain = shrunk(inner(u, directions @ lasso.cross), threshold * np.abs(u).sum())
            size = ratio(gain, inner(u, self.x.metric(Weights.of(u))), undefined=0)
            start = lasso.at(Point(Weights.of(size * u), directions))
        solution = lasso.solve(start, threshold, tolerance)
        u, v = self.pair(solution)
        return replace(near, u=u.ravel(), v=(solution.directions if sparse_y else v).ravel())

    def _sparse_turn(self, near: Mode, tolerance: float) -> Turn:
        """v follows u. It is scaled so that X's λ stays the same share of the top covariance."""
        regress, top = _regression(self.y, near.penalties.y, tolerance), _top(near.v @ self.cross)

        def turn(directions: Floats, values: Floats, cross: Floats) -> Floats:
            covariances = values @ cross.mT
            v = regress(covariances / (_top(covariances) or 1))
            return v * (top / reach) if (reach := _top(v @ self.cross)) else directions

        return turn


def _regression(y: Table, penalty: float, tolerance: float) -> Callable[[Floats], Floats]:
    """Y's weights for covariances whose largest is 1. CCA's are by ADMM, from its last answer."""
    if not y.covaries:
        return lambda covariances: shrunk(covariances, np.array(penalty))
    v = dual = np.zeros((1, 1, y.n_variables))
    metric, shift = y.gram(Weights.of(v).working) + y.ridge * np.eye(y.n_variables), y.diagonal
    inverse, cut = np.linalg.inv(metric + np.diag(shift)), penalty / shift

    def regress(covariances: Floats) -> Floats:
        nonlocal v, dual
        for _ in range(MOST_STEPS):
            free = dual + (covariances + shift * (v - dual)) @ inverse
            v = shrunk(free, cut)
            dual = free - v
            if _top(v @ metric - covariances + shift * dual) <= tolerance * penalty * (1 - penalty):
                break
        return v

    return regress


@dataclass(frozen=True, eq=False)
class SparseModes:
    x_weights: Floats  # (p, k), columns of unit length
    y_weights: Floats  # (q, k)
    modes: tuple[Mode, ...] = ()

    def first(self, count: int) -> Self:
        return type(self)(self.x_weights[:, :count], self.y_weights[:, :count], self.modes[:count])


def growing_modes(
    coupling: Coupling, wanted: Iterable[Penalties | Mode], tolerance: float = FINAL_TOLERANCE
) -> Iterator[SparseModes]:
    """No mode, then one more for each of `wanted` while covariance is left. One fold only.

    A mode that is wanted was found in other rows, and is followed into these.
    """
    found = SparseModes(
        np.empty((coupling.x.n_variables, 0)), np.empty((coupling.y.n_variables, 0))
    )
    yield found
    for each in wanted:
        if coupling.exhausted:
            return
        if isinstance(each, Mode):
            mode = coupling.follow(each, tolerance)
        else:
            mode = coupling.mode(each, tolerance)
        sign = np.sign(mode.u[np.abs(mode.u).argmax()])
        u, v = sign * _unit_length(mode.u), sign * _unit_length(mode.v)
        found = SparseModes(
            np.column_stack([found.x_weights, u]),
            np.column_stack([found.y_weights, v]),
            (*found.modes, replace(mode, u=u, v=v)),
        )
        yield found
        coupling = coupling.deflated(u[None, None], v[None, None])


def sparse_modes(coupling: Coupling, wanted: Iterable[Penalties | Mode]) -> SparseModes:
    return deque(growing_modes(coupling, wanted), maxlen=1).pop()


def _unit_length(weights: Floats) -> Floats:
    return weights / (float(np.linalg.norm(weights)) or 1)


def _top(covariances: Floats) -> float:
    return float(np.abs(covariances).max())


def _default_ridge(values: Floats) -> float:
    n_variables = max(int(values.any(axis=0).sum()), 1)
    return n_variables / (len(values) + n_variables)
