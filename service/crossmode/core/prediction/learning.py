"""The learning curve: held-out error, and the stability of the weights, by training size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.parallel import Work, generator
from crossmode.core.prediction.features import leading
from crossmode.core.prediction.metrics import squared_errors
from crossmode.core.prediction.problem import Problem, Trial
from crossmode.core.prediction.training import Fit, Method
from crossmode.core.splits import Split
from crossmode.core.statistics import ratio

# Splits are drawn on until each row has been tested this often.
TESTS_PER_ROW = 5


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """Each is (splits, sizes, methods, q), for the leading splits."""

    squared_errors: Floats
    # The cosine between the coefficients from two samples that share no subject. Overlapping
    # samples would agree even on noise, so it is NaN for sizes above half of all rows.
    stability: Floats


@dataclass(frozen=True, eq=False)
class _Task:
    problem: Problem
    methods: Sequence[Method]


def learning_curve(
    problem: Problem,
    splits: Sequence[Split],
    methods: Sequence[Method],
    sizes: Sequence[int],
    work: Work,
) -> LearningCurve:
    splits = leading(splits, TESTS_PER_ROW * len(problem.y))
    points = [(number, split, size) for number, split in enumerate(splits) for size in sizes]
    batches = problem.footprint.map(work, _points, _Task(problem, methods), problem.batches(points))
    values = np.concatenate(list(batches)).reshape(len(splits), len(sizes), 2, len(methods), -1)
    return LearningCurve(values[:, :, 0], values[:, :, 1])


def _points(task: _Task, points: Sequence[tuple[int, Split, int]]) -> Floats:
    return np.array([_point(task, *point) for point in points])


def _point(task: _Task, number: int, split: Split, size: int) -> Floats:
    problem, n_rows = task.problem, len(task.problem.y)
    # One order of the units for all sizes, so that each sample holds the smaller ones.
    turn = generator(problem.seed, "learning", number).permutation(n_rows)[problem.units]
    sample = _first(split.train, turn, size)
    others = np.flatnonzero(~np.isin(problem.units, problem.units[sample]))
    # Whole clusters seldom halve evenly, so the second sample may fall a little short.
    paired = 2 * size <= n_rows and len(others) >= 0.8 * size
    predicted, first = _fitted(task, Split(sample, split.test), paired)
    errors = squared_errors(problem.y[split.test], predicted)
    if not paired:
        return np.stack([errors, np.full_like(errors, np.nan)])
    _, second = _fitted(task, Split(_first(others, turn, size), split.test[:0]), paired)
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return np.stack([errors, ratio(np.einsum("mpq,mpq->mq", first, second), lengths, 0)])


def _first(rows: Indices, turn: Indices, size: int) -> Indices:
    """The `size` rows whose units come first, so that at most one cluster is cut short."""
    return np.sort(rows[np.argsort(turn[rows], kind="stable")[:size]])


def _fitted(task: _Task, split: Split, with_coefficients: bool) -> tuple[Floats, Floats]:
    trial = task.problem.prepare_split(split).with_targets(task.problem.y)
    fits = [method.fit(trial.training) for method in task.methods]
    predicted = trial.restore(np.stack([fit.read_out(trial.test_scores(fit)) for fit in fits]))
    return predicted, np.array([_coefficients(trial, fit) for fit in fits if with_coefficients])


def _coefficients(trial: Trial, fit: Fit) -> Floats:
    return fit.read_out(trial.training.in_features(fit.x_weights, fit.dual))
