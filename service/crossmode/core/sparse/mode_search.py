"""Tune sparse PLS and CCA on inner folds, one mode at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.sparse.descent import Point
from crossmode.core.sparse.modes import Coupling, Penalties
from crossmode.core.sparse.solver import ROUGH_TOLERANCE, Lasso
from crossmode.core.sparse.table import Table
from crossmode.core.sparse.tuning import PENALTIES, RANK_GAIN, Patience, best_on_path
from crossmode.core.sparse.weights import Weights, inner
from crossmode.core.statistics import ratio

# A mode's direction matters and its size does not, so low penalties differ little.
X_PENALTIES: Sequence[float] = (*PENALTIES[:6], *PENALTIES[6:21:2])
Y_PENALTIES: Sequence[float] = (0.8, 0.6, 0.4, 0.25, 0.1)
# A weak, widespread mode shows only late, so nothing but a saturated model ends a path.
FOR_ASSOCIATION = Patience(steps=len(X_PENALTIES), least_gain=0.01, slack=0.005)
FOR_PREDICTION = replace(FOR_ASSOCIATION, slack=0)


def tune_association(
    coupling: Coupling, x_penalty: float | None = None, y_penalty: float | None = None
) -> Iterator[Penalties]:
    """Each mode's penalties, by the held-out correlation of its scores: X's first, then Y's."""
    while not coupling.exhausted.all():
        x_choice, solution = _best_x(
            coupling, x_penalty, partial(_discord, coupling), FOR_ASSOCIATION
        )
        y_choice, v = _best_y(coupling, y_penalty, solution)
        yield Penalties(x_choice, y_choice)
        coupling = coupling.deflated(coupling.pair(solution)[0], v)


def tune_prediction(
    coupling: Coupling, rank: int | None = None, penalty: float | None = None
) -> list[Penalties]:
    """Each mode's penalty, and the rank if none is given, by the held-out error in Y.

    There may be no mode that helps.
    """
    readout = _Readout.of(coupling)
    chosen: list[Penalties] = []
    while len(chosen) != rank and not coupling.exhausted.all():
        choice, solution = _best_x(coupling, penalty, readout.error_with, FOR_PREDICTION)
        before, readout = readout.error, readout.extended(solution.weights)
        if rank is None and readout.error > before * (1 - RANK_GAIN):
            break
        chosen.append(Penalties(choice))
        coupling = coupling.deflated(*coupling.pair(solution))
    return chosen


def _best_x(
    coupling: Coupling, given: float | None, error: Callable[[Point], float], patience: Patience
) -> tuple[float, Point]:
    lasso = coupling.dense_y()
    if given is not None:
        return given, lasso.fit(lasso.start(1), given, ROUGH_TOLERANCE)
    solutions = []

    def trials() -> Iterator[tuple[float, bool]]:
        for solution in lasso.path(1, X_PENALTIES):
            solutions.append(Point(solution.weights, solution.directions))
            yield error(solution), coupling.x.is_saturated(solution.weights)

    best = best_on_path(trials(), patience)
    return X_PENALTIES[best], solutions[best]


def _best_y(coupling: Coupling, given: float | None, solution: Point) -> tuple[float, Floats]:
    u, dense_v = coupling.pair(solution)
    if given == 0 or coupling.y.n_variables == 1:
        return 0.0, dense_v
    penalties = Y_PENALTIES if given is None else [given]
    path = Lasso(coupling.y, u @ coupling.cross.mT).path(1, penalties)
    options = [step.weights.dense(coupling.y.n_variables) for step in path]
    if given is None:
        penalties, options = [*penalties, 0.0], [*options, dense_v]
    trials = ((_discord(coupling, solution, v), False) for v in options)
    best = best_on_path(trials, FOR_ASSOCIATION)
    return penalties[best], options[best]


def _discord(coupling: Coupling, solution: Point, v: Floats | None = None) -> float:
    """1 − the folds' mean correlation of the two held-out scores."""
    x_scores = coupling.x.test_scores(solution.weights)
    y_scores = (coupling.pair(solution)[1] if v is None else v) @ coupling.y_test
    lengths = np.sqrt(inner(x_scores, x_scores) * inner(y_scores, y_scores))
    return 1 - float(ratio(inner(x_scores, y_scores), lengths, undefined=0).mean())


@dataclass(frozen=True, eq=False)
class _Readout:
    """Each fold's regression of Y on the X scores so far."""

    table: Table
    targets: Floats  # (folds, q, n)
    scores: Floats  # (folds, k, n), orthonormal
    test_scores: Floats  # (folds, k, test rows), under the same rotation
    residuals: Floats  # (folds, q, test rows)

    @classmethod
    def of(cls, coupling: Coupling) -> Self:
        targets, observed = coupling.y.folds.training(coupling.y.columns), coupling.y.test_columns
        return cls(coupling.x, targets, targets[:, :0], observed[:, :0], observed)

    @property
    def error(self) -> float:
        return float(np.vdot(self.residuals, self.residuals))

    def error_with(self, solution: Point) -> float:
        return self.extended(solution.weights).error

    def extended(self, weights: Weights) -> Self:
        whole, test = self.table.training_scores(weights), self.table.test_scores(weights)
        overlap = whole @ self.scores.mT
        score, test = whole - overlap @ self.scores, test - overlap @ self.test_scores
        length = np.sqrt(inner(score, score))
        length *= length > 1e-7 * np.sqrt(inner(whole, whole))  # it repeats earlier scores
        score, test = ratio(score, length, undefined=0), ratio(test, length, undefined=0)
        return replace(
            self,
            scores=np.concatenate([self.scores, score], axis=1),
            test_scores=np.concatenate([self.test_scores, test], axis=1),
            residuals=self.residuals - self.targets @ score.mT * test,
        )
