"""The one solver of the family: a group lasso of limited rank, on all folds at once.

    minimise ½ tr(B M Bᵀ) − tr(A C Bᵀ) + λ Σⱼ ‖Bⱼ‖   over B (k × p) and A (k × q), with A Aᵀ = I

M is a table's metric, C (q × p) its covariance with the targets, and Bⱼ one variable's weights.
It is solved on a working set, which grows until no variable outside it breaks the optimality
conditions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.sparse.descent import MOST_STEPS, Descent, Point, Turn, aimed, shrunk, turned
from crossmode.core.sparse.table import Table
from crossmode.core.sparse.weights import Weights, fold_index, gather, lengths, top
from crossmode.core.statistics import ratio

# How far the optimality conditions may be off, as a share of λ.
PATH_TOLERANCE = 0.15
ROUGH_TOLERANCE = 0.05
FINAL_TOLERANCE = 1e-6
# In single precision they cannot be met more closely than this share of the top covariance.
ROUNDING = 2e-5
MOST_ROUNDS = 50
# A working set grows to at most twice the selected variables, and this many more.
LEAST_GROWTH = 48
# Variables this close to λ come along, since each late arrival would cost another round.
NEARLY = 0.95
# With so few variables, a short run of ADMM on them all is worth a try before any working set.
FEW_VARIABLES, QUICK_STEPS = 64, 60


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution(Point):
    pull: Floats  # (folds, 1, p): the length of each variable's gradient


@dataclass(frozen=True, eq=False)
class Lasso:
    table: Table
    cross: Floats  # C, (folds, q, p)
    turn: Turn = turned

    def start(self, rank: int) -> Solution:
        """No weights, and the directions in which the strongest variables point."""
        n_folds, n_targets, _ = self.cross.shape
        if rank == n_targets:
            return self.start_along(np.tile(np.eye(n_targets), (n_folds, 1, 1)))
        strongest = gather(self.cross, _largest(lengths(self.cross), 2 * rank + 8))
        return self.start_along(np.linalg.eigh(strongest @ strongest.mT)[1].mT[:, : -rank - 1 : -1])

    def start_along(self, directions: Floats) -> Solution:
        pull = lengths(aimed(directions, self.cross))
        return Solution(Weights.zeros(*directions.shape[:2]), directions, pull=pull)

    def at(self, point: Point) -> Solution:
        gradient = self.table.metric(point.weights)
        gradient -= aimed(point.directions, self.cross)
        return Solution(point.weights, point.directions, point.curvature, pull=lengths(gradient))

    def path(self, rank: int, penalties: Sequence[float]) -> Iterator[Solution]:
        """Each solution starts from the last. A penalty of 1 is the least λ that selects none."""
        solution = self.start(rank)
        ceiling = top(solution.pull)
        for penalty in penalties:
            solution = self.solve(solution, penalty * ceiling, PATH_TOLERANCE)
            yield solution

    def fit(self, start: Solution, penalty: float, tolerance: float = FINAL_TOLERANCE) -> Solution:
        """One solution, approached by halving λ unless the problem is small and easy."""
        solution, table = start, self.table
        threshold = penalty * top(start.pull)
        convex = start.directions.shape[1] == self.cross.shape[1]
        if convex and table.suits_admm(table.n_variables) and table.n_variables <= FEW_VARIABLES:
            guess = Weights.of(shrunk(self.cross, threshold) / table.diagonal)
            descent = Descent(table, self.turn, self.cross, threshold, tolerance)
            point, settled = descent.admm(Point(guess, start.directions), QUICK_STEPS)
            if settled:
                return self.at(point)
        for halvings in range(int(-np.log2(penalty)), 0, -1):
            solution = self.solve(solution, threshold * 2**halvings, ROUGH_TOLERANCE)
        solution = self.solve(solution, threshold, ROUGH_TOLERANCE)
        if tolerance < ROUGH_TOLERANCE:
            solution = self.solve(solution, threshold, tolerance)
        return solution

    def solve(self, solution: Solution, threshold: Floats, tolerance: float) -> Solution:
        """`threshold` is each fold's λ, (folds, 1, 1)."""
        if self.cross.dtype == np.float32:
            tolerance = max(tolerance, float(ratio(self._rounding, threshold, undefined=0).max()))
        if not self.table.covaries:
            return self._threshold(solution.directions, threshold, tolerance)
        for _ in range(MOST_ROUNDS):
            start = replace(solution, weights=_widened(solution, threshold, self.table))
            cross = gather(self.cross, start.weights.working)
            descent = Descent(self.table, self.turn, cross, threshold, tolerance)
            solution = self.at(descent.solve(start))
            outside = solution.pull.copy()
            outside[fold_index(outside), :, solution.weights.working] = 0
            if (outside <= threshold * (1 + tolerance)).all():
                break
        return solution

    @cached_property
    def _rounding(self) -> Floats:
        return ROUNDING * top(self.cross)

    def _threshold(self, directions: Floats, threshold: Floats, tolerance: float) -> Solution:
        """With M = I, the best B for a given A is a soft threshold."""
        target = aimed(directions, self.cross)
        for _ in range(MOST_STEPS):
            values = shrunk(target, threshold)
            directions = self.turn(directions, values, self.cross)
            target, last = aimed(directions, self.cross), target
            if (lengths(target - last) <= tolerance * threshold).all():
                break
        return Solution(Weights.of(values), directions, pull=lengths(target - values))


def _largest(priority: Floats, count: int) -> Indices:
    count = min(count, priority.shape[2])
    return np.sort(np.argpartition(priority[:, 0], -count)[:, -count:])


def _widened(solution: Solution, threshold: Floats, table: Table) -> Weights:
    """The same weights, on the selected variables and those likeliest to join them."""
    old, priority = solution.weights, solution.pull.copy()
    folds = fold_index(priority)
    priority[folds, 0, old.working] += np.where(old.values.any(axis=1), np.inf, 0)
    wanted = int((priority > NEARLY * threshold).sum(axis=2).max())
    count, n_variables = min(max(wanted, 1), 2 * old.n_selected + LEAST_GROWTH), priority.shape[2]
    if count > table.largest_working_set:
        return Weights.of(old.dense(n_variables))
    working = _largest(priority, count)
    return Weights(working, gather(old.dense(n_variables), working))
