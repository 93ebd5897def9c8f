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

from crossmode.core.arrays import Floats, Mask
from crossmode.core.sparse.descent import MOST_STEPS, Point, Turn, shrunk
from crossmode.core.sparse.folds import Folds
from crossmode.core.sparse.solver import FINAL_TOLERANCE, ROUGH_TOLERANCE, Lasso
from crossmode.core.sparse.table import Table
from crossmode.core.sparse.weights import Weights, inner, times, top
from crossmode.core.statistics import ratio

# What is left of the covariance below this share of its size is rounding error.
EXHAUSTED = 1e-9
# So, in single precision, is this share of each target's own.
ROUGHLY_EXHAUSTED = 1e-5
# However light the penalty, `follow` eases its tolerance no more than this.
MOST_EASING = 30
# Its first step assumes this many times the curvature along the starting weights.
CAUTION = 4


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
    y_metric: Floats  # (folds, q, q)
    whitener: Floats  # the inverse root of `y_metric`
    y_test: Floats  # (folds, q, test rows), less the earlier modes
    floor: Floats  # of each target's covariances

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
        """`ridge` is X's in CCA."""
        x_table = Table(z, folds, default_ridge(z, canonical) if ridge is None else ridge, rough)
        y_table = Table(y, folds, default_ridge(y, canonical))
        return cls.between(x_table, y_table, folds.training(y_table.columns), y_table.test_columns)

    @classmethod
    def between(cls, x: Table, y: Table, targets: Floats, y_test: Floats) -> Self:
        """`targets` (folds, q, n) are Y's columns as from `Folds.training`, and are overwritten."""
        metric = whitener = np.eye(y.n_variables)[None]
        if y.covaries:
            metric = targets @ targets.mT + y.ridge * metric
            variances, axes = np.linalg.eigh(metric)
            whitener = axes / np.sqrt(variances[:, None]) @ axes.mT
        cross = x.cross(targets)
        floor = EXHAUSTED * top(cross)
        if x.precision == np.float32:
            floor = np.maximum(floor, ROUGHLY_EXHAUSTED * top(cross, axis=2))
        return cls(x, y, cross, metric, whitener, y_test, floor)

    @property
    def exhausted(self) -> Mask:
        """For each fold, whether no covariance is left."""
        return np.asarray((top(self.cross, axis=2) <= self.floor).all(axis=(1, 2)))

    def dense_y(self) -> Lasso:
        """With no penalty on v, a mode is a rank-one regression of the whitened Y."""
        return Lasso(self.x, times(self.whitener, self.cross) if self.y.covaries else self.cross)

    def pair(self, solution: Point) -> tuple[Floats, Floats]:
        """u (folds, 1, p) and v (folds, 1, q), from a solution of `dense_y`."""
        return solution.weights.dense(self.x.n_variables), solution.directions @ self.whitener

    def deflated(self, u: Floats, v: Floats) -> Self:
        """Wedderburn's step: the covariance loses one rank, however sparse u and v are."""
        x_side, y_side = times(v, self.cross), times(u, self.cross.mT)
        effect = ratio(y_side, inner(y_side, v), undefined=0).mT
        cross = times(effect, x_side)
        np.subtract(self.cross, cross, out=cross)
        return replace(self, cross=cross, y_test=self.y_test - effect * (v @ self.y_test))

    def mode(self, penalties: Penalties, tolerance: float) -> Mode:
        """The next mode of a single fold. A sparse v is sought from the mode with a dense one."""
        lasso = self.dense_y()
        start = lasso.start(1)
        u, v = self.pair(lasso.fit(start, penalties.x, tolerance))
        share = penalties.x * (top(start.pull) / top(v @ self.cross)).item()
        if penalties.y:
            u, v = self.follow(Mode(u.ravel(), v.ravel(), penalties, share), tolerance)
        sign = np.sign(u.flat[np.abs(u).argmax()])
        return Mode(
            sign * _unit_length(u).ravel(), sign * _unit_length(v).ravel(), penalties, share
        )

    def follow(self, near: Mode, tolerance: float) -> tuple[Floats, Floats]:
        """Each fold's next u and v, from the v of `near` and from the best multiple of its u.

        The weights grow with the top covariance less λ, so here `tolerance` is a share of that.
        """
        easing = min(1 / near.penalties.x - 1, MOST_EASING)
        tolerance = min(tolerance * easing, ROUGH_TOLERANCE)
        u, v = (np.tile(side, (len(self.cross), 1, 1)) for side in (near.u, near.v))
        if sparse_y := near.penalties.y and len(near.v) > 1:
            lasso = Lasso(self.x, self.cross, self._sparse_turn(v, near.penalties.y, tolerance))
        else:
            # With one target, the solver takes A to be 1.
            whitened = v @ self.y_metric @ self.whitener if len(near.v) > 1 else np.abs(v)
            lasso, v = self.dense_y(), _unit_length(whitened)
        start = lasso.start_along(v)
        threshold = near.share * top(start.pull)
        if self.x.covaries:
            start = lasso.at(_best_multiple(lasso, u, v, threshold))
        solution = lasso.solve(start, threshold, tolerance)
        u, v = self.pair(solution)
        return u, solution.directions if sparse_y else v

    def _sparse_turn(self, start: Floats, penalty: float, tolerance: float) -> Turn:
        """v follows u. It is scaled so that X's λ stays the same share of the top covariance."""
        regress, reach = self._regression(penalty, tolerance), top(times(start, self.cross))

        def turn(directions: Floats, values: Floats, cross: Floats) -> Floats:
            covariances = times(values, cross.mT)
            v = regress(ratio(covariances, top(covariances), undefined=0))
            scale = ratio(reach, top(times(v, self.cross)), undefined=0)
            return np.where(scale > 0, scale * v, directions)

        return turn

    def _regression(self, penalty: float, tolerance: float) -> Callable[[Floats], Floats]:
        """Y's weights for covariances whose largest is 1. CCA's: by ADMM, from its last answer."""
        if not self.y.covaries:
            return lambda covariances: shrunk(covariances, np.array(penalty))
        v = dual = np.zeros((1, 1, self.y.n_variables))
        metric, shift = self.y_metric, self.y.diagonal
        inverse, cut = np.linalg.inv(metric + np.diag(shift)), penalty / shift
        allowed = tolerance * penalty * (1 - penalty)

        def regress(covariances: Floats) -> Floats:
            nonlocal v, dual
            for _ in range(MOST_STEPS):
                free = dual + (covariances + shift * (v - dual)) @ inverse
                v = shrunk(free, cut)
                dual = free - v
                if np.abs(v @ metric - covariances + shift * dual).max() <= allowed:
                    break
            return v

        return regress


def _best_multiple(lasso: Lasso, u: Floats, directions: Floats, threshold: Floats) -> Point:
    """The curvature comes too, since a first step that overshoots can land in another mode."""
    gain = shrunk(inner(u, times(directions, lasso.cross)), threshold * np.abs(u[0]).sum())
    bend = inner(u, lasso.table.metric(Weights.of(u)))
    curvature = CAUTION * ratio(bend, inner(u, u * lasso.table.diagonal), undefined=1)
    weights = Weights.of(ratio(gain, bend, undefined=0) * u)
    return Point(weights, directions, curvature.astype(lasso.cross.dtype))


@dataclass(frozen=True, eq=False)
class SparseModes:
    x_weights: Floats  # (p, k), columns of unit length
    y_weights: Floats  # (q, k)
    modes: tuple[Mode, ...] = ()

    def first(self, count: int) -> Self:
        return type(self)(self.x_weights[:, :count], self.y_weights[:, :count], self.modes[:count])


def growing_modes(
    coupling: Coupling, wanted: Iterable[Penalties], tolerance: float = FINAL_TOLERANCE
) -> Iterator[SparseModes]:
    """No mode, then one more for each of `wanted` while covariance is left. One fold only."""
    found = SparseModes(
        np.empty((coupling.x.n_variables, 0)), np.empty((coupling.y.n_variables, 0))
    )
    yield found
    for penalties in wanted:
        if coupling.exhausted.all():
            return
        mode = coupling.mode(penalties, tolerance)
        found = SparseModes(
            np.column_stack([found.x_weights, mode.u]),
            np.column_stack([found.y_weights, mode.v]),
            (*found.modes, mode),
        )
        yield found
        coupling = coupling.deflated(mode.u[None, None], mode.v[None, None])


def sparse_modes(coupling: Coupling, wanted: Iterable[Penalties]) -> SparseModes:
    return deque(growing_modes(coupling, wanted), maxlen=1).pop()


def followed_modes(
    coupling: Coupling, modes: Iterable[Mode], tolerance: float = FINAL_TOLERANCE
) -> tuple[Floats, Floats]:
    """Modes of other rows, as each fold has them: (folds, k, p) and (folds, k, q).

    They have unit length, or are zeros once a fold has no covariance left.
    """
    pairs: list[tuple[Floats, Floats]] = []
    for mode in modes:
        if pairs:
            coupling = coupling.deflated(*pairs[-1])
        exhausted = coupling.exhausted
        coupling.cross[exhausted] = 0
        u, v = coupling.follow(mode, tolerance)
        pairs.append((_unit_length(u), _unit_length(v) * ~exhausted[:, None, None]))
    u, v = (np.concatenate(side, axis=1) for side in zip(*pairs, strict=True))
    return u, v


def default_ridge(values: Floats, canonical: bool) -> float | None:
    """In CCA, p / (n + p) for a side with p variables."""
    n_variables = max(int(values.any(axis=0).sum()), 1)
    return n_variables / (len(values) + n_variables) if canonical else None


def _unit_length(weights: Floats) -> Floats:
    return ratio(weights, np.sqrt(inner(weights, weights)), undefined=0)
