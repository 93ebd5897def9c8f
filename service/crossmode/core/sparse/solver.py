"""The one solver of the family: a group lasso of limited rank, on all folds at once.

    minimise ½ tr(B M Bᵀ) − tr(A C Bᵀ) + λ Σⱼ ‖Bⱼ‖   over B (k × p) and A (k × q), with A Aᵀ = I

M is a table's metric, C (q × p) its covariance with the targets, and Bⱼ one variable's weights.
The alternating direction method of multipliers (ADMM) runs on a working set, which grows until no
variable outside it breaks the optimality conditions. Unlike gradient steps, it is not slowed by
the few strong factors that imaging data have.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.sparse.table import Table, Weights, fold_index, gather
from crossmode.core.statistics import ratio

# How far the optimality conditions may be off, as a share of λ.
TUNING_TOLERANCE = 0.05
FINAL_TOLERANCE = 1e-6
MOST_STEPS = 5_000
MOST_ROUNDS = 50
STEPS_PER_CHECK = 4
# A working set grows to at most twice the selected variables, and this many more.
LEAST_GROWTH = 48
RELAXATION = 1.7
LEAST_SHIFT = 1e-5
TINY = 1e-150


def lengths(stack: Floats) -> Floats:
    """(folds, k, m) gives each variable's length, (folds, 1, m)."""
    if stack.shape[1] == 1:
        return np.abs(stack)
    squares: Floats = np.einsum("fkm,fkm->fm", stack, stack)
    return np.sqrt(squares)[:, None]


def inner(left: Floats, right: Floats) -> Floats:
    """Each fold's inner product, (folds, 1, 1)."""
    return left.reshape(len(left), 1, -1) @ right.reshape(len(right), -1, 1)


@dataclass(frozen=True, eq=False)
class Solution:
    weights: Weights  # B
    directions: Floats  # A, (folds, k, q)
    pull: Floats  # (folds, 1, p): the length of each variable's gradient


@dataclass(frozen=True, eq=False)
class Lasso:
    table: Table
    cross: Floats  # C, (folds, q, p)

    def start(self, rank: int) -> Solution:
        """No weights, and the directions in which the strongest variables point."""
        n_folds, n_targets, _ = self.cross.shape
        if rank == n_targets:
            return self.start_along(np.tile(np.eye(n_targets), (n_folds, 1, 1)))
        strongest = gather(self.cross, _largest(lengths(self.cross), 2 * rank + 8))
        return self.start_along(np.linalg.eigh(strongest @ strongest.mT)[1].mT[:, : -rank - 1 : -1])

    def start_along(self, directions: Floats) -> Solution:
        pull = lengths(_aimed(directions, self.cross))
        return Solution(Weights.zeros(*directions.shape[:2]), directions, pull)

    def path(self, rank: int, penalties: Sequence[float], tolerance: float) -> Iterator[Solution]:
        """Each solution starts from the last. A penalty of 1 is the least λ that selects none."""
        solution = self.start(rank)
        ceiling = solution.pull.max(axis=2, keepdims=True)
        for penalty in penalties:
            solution = self.solve(solution, penalty * ceiling, tolerance)
            yield solution

    def fit(self, start: Solution, penalty: float, tolerance: float = FINAL_TOLERANCE) -> Solution:
        """One solution, approached by halving λ."""
        solution = start
        threshold = penalty * solution.pull.max(axis=2, keepdims=True)
        for halvings in range(int(-np.log2(penalty)), 0, -1):
            solution = self.solve(solution, threshold * 2**halvings, TUNING_TOLERANCE)
        solution = self.solve(solution, threshold, TUNING_TOLERANCE)
        return (
            self.solve(solution, threshold, tolerance) if tolerance < TUNING_TOLERANCE else solution
        )

    def solve(self, solution: Solution, threshold: Floats, tolerance: float) -> Solution:
        """`threshold` is each fold's λ, (folds, 1, 1)."""
        if not self.table.covaries:
            return self._threshold(solution.directions, threshold, tolerance)
        for _ in range(MOST_ROUNDS):
            start = _widened(solution, threshold)
            weights, directions = self._descend(start, solution.directions, threshold, tolerance)
            gradient = self.table.metric(weights)
            gradient -= _aimed(directions, self.cross)
            solution = Solution(weights, directions, lengths(gradient))
            outside = solution.pull.copy()
            outside[fold_index(outside), :, weights.working] = 0
            if (outside <= threshold * (1 + tolerance)).all():
                break
        return solution

    def _threshold(self, directions: Floats, threshold: Floats, tolerance: float) -> Solution:
        """With M = I, the best B for a given A is a soft threshold."""
        target = _aimed(directions, self.cross)
        for _ in range(MOST_STEPS):
            values = _shrunk(target, threshold + TINY)
            if directions.shape[1] == self.cross.shape[1]:
                break
            directions = _turned(directions, values @ self.cross.mT)
            target, last = directions @ self.cross, target
            if (lengths(target - last) <= tolerance * threshold).all():
                break
        everything = np.broadcast_to(np.arange(values.shape[2]), values.shape[::2])
        return Solution(Weights(everything, values), directions, lengths(target - values))

    def _descend(
        self, start: Weights, directions: Floats, threshold: Floats, tolerance: float
    ) -> tuple[Weights, Floats]:
        """ADMM on a working set, with A turned to suit B between runs of steps."""
        values, cross = start.values, gather(self.cross, start.working)
        shift = _shift(values, self.table.diagonal[start.working][:, None], threshold)
        metric, solve = self.table.within(start.working, shift)
        cut = threshold / shift + TINY
        target = _aimed(directions, cross)
        dual = (target - metric(values)) / shift
        dual -= _shrunk(dual, cut)
        for _ in range(MOST_STEPS // STEPS_PER_CHECK):
            for _ in range(STEPS_PER_CHECK):
                dual += RELAXATION * solve(target + shift * (values - dual))
                dual += (1 - RELAXATION) * values
                values = _shrunk(dual, cut)
                dual -= values
            if directions.shape[1] < cross.shape[1]:
                directions = _turned(directions, values @ cross.mT)
                target = directions @ cross
            # shift · dual is a subgradient of the penalty, so this bounds the violation.
            if (lengths(metric(values) - target + shift * dual) <= tolerance * threshold).all():
                break
        return Weights(start.working, values), directions


def _shrunk(values: Floats, cut: Floats) -> Floats:
    """Each variable's weights, shortened by `cut` or to zero."""
    return values * (1 - cut / np.maximum(lengths(values), cut))


def _shift(values: Floats, diagonal: Floats, threshold: Floats) -> Floats:
    """ADMM's ρ for each variable: near the penalty's own curvature, λ / ‖Bⱼ‖."""
    count = values.any(axis=1, keepdims=True).sum(axis=2, keepdims=True)
    size = inner(lengths(values), diagonal)
    return np.clip(ratio(threshold * count, 2 * size, undefined=1), LEAST_SHIFT, 1) * diagonal


def _largest(priority: Floats, count: int) -> Indices:
    count = min(count, priority.shape[2])
    return np.sort(np.argpartition(priority[:, 0], -count)[:, -count:])


def _widened(solution: Solution, threshold: Floats) -> Weights:
    """The same weights, on the selected variables and those likeliest to join them."""
    old, priority = solution.weights, solution.pull.copy()
    folds = fold_index(priority)
    priority[folds, 0, old.working] += np.where(old.values.any(axis=1), np.inf, 0)
    wanted = int((priority > threshold).sum(axis=2).max())
    working = _largest(priority, min(max(wanted, 1), 2 * old.n_selected + LEAST_GROWTH))
    return Weights(working, gather(old.dense(priority.shape[2]), working))


def _aimed(directions: Floats, cross: Floats) -> Floats:
    """A C. At full rank A stays the identity."""
    return cross if directions.shape[1] == cross.shape[1] else directions @ cross


def _turned(directions: Floats, covariance: Floats) -> Floats:
    """The best A for given weights: the orthonormal matrix nearest to B Cᵀ."""
    # A trace of the old directions settles those that the weights leave free.
    covariance = covariance + (1e-8 * np.sqrt(inner(covariance, covariance)) + TINY) * directions
    if directions.shape[1] == 1:
        return covariance / np.sqrt(inner(covariance, covariance))
    left, _, right = np.linalg.svd(covariance, full_matrices=False)
    nearest: Floats = left @ right
    return nearest
