"""Two ways to solve the problem of `solver` on one working set.

Gradient steps cost one product each, and a few dozen usually suffice. Collinear variables with no
ridge can need thousands, so there ADMM takes over once the steps have cost as much as its inverse.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.sparse.table import Table
from crossmode.core.sparse.weights import Weights, inner, lengths, times
from crossmode.core.statistics import ratio

# ADMM waits for LEAST_STEPS gradient steps, and for one more for every two variables.
LEAST_STEPS, MOST_STEPS = 10, 20_000
# Above rank one, a check turns A by an SVD, which costs more than a step.
STEPS_PER_CHECK = 3
# The curvature that a gradient step assumes is a little above the last step's, and falls slowly.
CURVATURE_MARGIN, CURVATURE_DECAY, LEAST_CURVATURE = 1.05, 0.85, 0.5
RELAXATION = 1.7
LEAST_SHIFT = 1e-5
TINY = 1e-150

# Given A, B and C on a working set, the next A.
Turn = Callable[[Floats, Floats, Floats], Floats]


@dataclass(frozen=True, eq=False)
class Point:
    weights: Weights  # B
    directions: Floats  # A, (folds, k, q)
    curvature: Floats | float = 1.0  # of the loss, relative to the metric's diagonal


@dataclass(frozen=True, eq=False)
class Descent:
    table: Table
    turn: Turn
    cross: Floats  # (folds, q, m)
    threshold: Floats
    tolerance: float

    def solve(self, start: Point) -> Point:
        size = start.weights.working.shape[1]
        if not self.table.suits_admm(size):
            return self.gradient_steps(start, MOST_STEPS)[0]
        point, settled = self.gradient_steps(start, LEAST_STEPS + size // 2)
        return point if settled else self.admm(point, MOST_STEPS)[0]

    def gradient_steps(self, start: Point, most: int) -> tuple[Point, bool]:
        """FISTA with adaptive restarts and step sizes. Also, whether it has converged."""
        working, directions, precision = start.weights.working, start.directions, self.cross.dtype
        values, curvature = start.weights.values.astype(precision), start.curvature
        diagonal = self.table.diagonal[working][:, None].astype(precision)
        metric, target = self.table.within(working), aimed(directions, self.cross)
        product, age, settled = metric(values), np.zeros_like(self.threshold), False
        ahead, product_ahead = values, product
        # A fold that has settled moves by rounding errors, which must not steer its later steps.
        slight = np.square(1e-4 * self.tolerance * self.threshold) + np.finfo(precision).tiny
        for count in range(most):
            stiffness = curvature * diagonal
            free = ahead + (target - product_ahead) / stiffness
            new = shrunk(free, self.threshold / stiffness)
            # The product grows by that of each move, so its rounding error fades with the moves.
            moved = new - values
            gained = metric(moved)
            values, product = new, product + gained
            step, bend = values - ahead, product - product_ahead
            push = stiffness * step
            seen = (CURVATURE_MARGIN * inner(step, bend) + slight) / (inner(step, push) + slight)
            curvature = np.maximum(curvature * np.maximum(seen, CURVATURE_DECAY), LEAST_CURVATURE)
            age = (age + 1) * (inner(push, moved) >= -slight)
            momentum = age / (age + 1)
            ahead, product_ahead = values + momentum * moved, product + momentum * gained
            if values.shape[1] == 1 or count % STEPS_PER_CHECK == 0:
                directions, last = self.turn(directions, ahead, self.cross), target
                target = aimed(directions, self.cross)
                if settled := self._allows(bend - push + last - target):
                    break
        return Point(Weights(working, values), directions, curvature), settled

    def admm(self, start: Point, most: int) -> tuple[Point, bool]:
        """The alternating direction method of multipliers, for a table with no ridge."""
        working, values, directions = start.weights.working, start.weights.values, start.directions
        gram, shift = self.table.gram(working), self._shift(start.weights)
        identity = np.eye(working.shape[1])
        inverse = RELAXATION * np.linalg.inv(gram + shift * identity)
        # A step is linear in the weights before their threshold, and in what that takes away.
        from_free = shift.mT * inverse + (1 - RELAXATION) * identity
        from_dual = RELAXATION * identity - 2 * shift.mT * inverse
        cut, target = self.threshold / shift + TINY, aimed(directions, self.cross)
        dual = (target - values @ gram) / shift
        dual -= shrunk(dual, cut)
        free = values + dual
        # At full rank A never turns, so checks can be rarer.
        steps = STEPS_PER_CHECK * (2 if target is self.cross else 1)
        for _ in range(most // steps):
            from_target = target @ inverse
            for _ in range(steps):
                free = free @ from_free + dual @ from_dual + from_target
                dual = free * (cut / np.maximum(lengths(free), cut))
            values = free - dual
            directions = self.turn(directions, values, self.cross)
            target = aimed(directions, self.cross)
            # shift · dual is a subgradient of the penalty.
            if settled := self._allows(values @ gram - target + shift * dual):
                break
        return Point(Weights(working, values), directions, start.curvature), settled

    def _allows(self, violation: Floats) -> bool:
        return bool((lengths(violation) <= self.tolerance * self.threshold).all())

    def _shift(self, weights: Weights) -> Floats:
        """ADMM's ρ for each variable: near the penalty's own curvature, λ / ‖Bⱼ‖."""
        values, diagonal = weights.values, self.table.diagonal[weights.working][:, None]
        count = values.any(axis=1, keepdims=True).sum(axis=2, keepdims=True)
        share = ratio(self.threshold * count, inner(lengths(values), diagonal), 1)
        return np.clip(share, LEAST_SHIFT, 1) * diagonal


def shrunk(values: Floats, cut: Floats) -> Floats:
    """Each variable's weights, shortened by `cut` or to zero."""
    if values.shape[1] == 1:
        return values - np.minimum(np.maximum(values, -cut), cut)
    cut = cut + TINY
    return values * (1 - cut / np.maximum(lengths(values), cut))


def aimed(directions: Floats, cross: Floats) -> Floats:
    """A C. At full rank A stays the identity."""
    return cross if directions.shape[1] == cross.shape[1] else times(directions, cross)


def turned(directions: Floats, values: Floats, cross: Floats) -> Floats:
    """The best A for given weights: the orthonormal matrix nearest to B Cᵀ."""
    if directions.shape[1] == cross.shape[1]:
        return directions
    covariance = times(values, cross.mT).astype(np.float64)
    if directions.shape[1] == 1:
        covariance += TINY * directions
        return covariance / np.sqrt(inner(covariance, covariance))
    # A trace of the old directions settles those that the weights leave free.
    covariance += (1e-8 * np.sqrt(inner(covariance, covariance)) + TINY) * directions
    left, _, right = np.linalg.svd(covariance, full_matrices=False)
    nearest: Floats = left @ right
    return nearest
