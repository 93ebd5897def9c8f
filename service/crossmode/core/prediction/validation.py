"""Cross-validate several methods on the same splits, and fit each on all rows beside them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from threading import Lock
from typing import Any

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.parallel import Work
from crossmode.core.prediction.metrics import FEWEST_SCORED_ROWS, Metrics, score, squared_errors
from crossmode.core.prediction.model import LinearModel, linear_model
from crossmode.core.prediction.problem import PreparedSplit, Problem, Trial
from crossmode.core.prediction.training import Fit, Method
from crossmode.core.splits import Split
from crossmode.core.statistics import paired_correlation

# Threads that all take small steps would hand the interpreter over at each one, which is slow.
_TURN = Lock()


@dataclass(frozen=True, eq=False)
class SplitOutcome:
    """Lists, and the first axis of `predicted` and of the metrics, run over the methods."""

    predicted: Floats  # (methods, test rows, q), in Y's units
    baseline: Floats  # (test rows, q), or (1, q) without confounds
    training_mean: Floats  # (q,)
    metrics: Metrics
    parameters: list[dict[str, Any]]
    modes: list[Floats]  # each (2, k): the training and the test correlations
    selected: list[Indices | None]
    sweep_errors: Floats  # (cells, q): squared errors
    unseen: Indices  # rows with a level of a confound that the training rows lack


@dataclass(frozen=True, eq=False)
class Validation:
    outcomes: list[SplitOutcome]
    predicted: Floats  # (methods, all test rows end to end, q): the outcomes hold views of it
    models: list[LinearModel]


@dataclass(frozen=True, eq=False)
class _Task:
    problem: Problem
    methods: Sequence[Method]
    sweep: Sequence[Method]


def cross_validate(
    problem: Problem,
    splits: Sequence[Split],
    methods: Sequence[Method],
    work: Work,
    sweep: Sequence[Method] = (),
) -> Validation:
    """`problem` is prepared. Of the methods in `sweep`, only the errors are kept."""
    batches = problem.batches([problem.everyone, *splits])
    task = _Task(problem, methods, sweep)
    shape = len(methods), sum(len(split.test) for split in splits), problem.y.shape[1]
    predicted, outcomes, start = np.empty(shape), [], 0
    for result in chain.from_iterable(problem.footprint.map(work, _run, task, batches)):
        if isinstance(result, list):
            models = result
            continue
        # Moved as they arrive, the predictions are never held twice.
        place = predicted[:, start : (start := start + result.predicted.shape[1])]
        place[...] = result.predicted
        outcomes.append(replace(result, predicted=place))
    return Validation(outcomes, predicted, models)


def _run(task: _Task, splits: Sequence[Split]) -> list[SplitOutcome | list[LinearModel]]:
    if not task.problem.footprint.fits_are_brief:
        return [_fit(task, task.problem.prepare_split(split)) for split in splits]
    batch = [task.problem.prepare_split(split) for split in splits]
    _ = [prepared.features.gram.spectrum for prepared in batch]
    with _TURN:
        return [_fit(task, prepared) for prepared in batch]


def _fit(task: _Task, prepared: PreparedSplit) -> SplitOutcome | list[LinearModel]:
    return (_validate if len(prepared.split.test) else _refit)(task, prepared)


def _refit(task: _Task, prepared: PreparedSplit) -> list[LinearModel]:
    trial = prepared.with_targets(task.problem.y)
    return [linear_model(prepared, trial, method.fit(trial.training)) for method in task.methods]


def _validate(task: _Task, prepared: PreparedSplit) -> SplitOutcome:
    problem, split = task.problem, prepared.split
    trial = prepared.with_targets(problem.y)
    fits = [method.fit(trial.training) for method in task.methods]
    scores = [trial.test_scores(fit) for fit in fits]
    predicted = trial.restore(np.stack([f.read_out(s) for f, s in zip(fits, scores, strict=True)]))
    observed, baseline = problem.y[split.test], trial.baseline
    confounded = bool(problem.confounds.values.size)
    return SplitOutcome(
        predicted=predicted,
        baseline=baseline if confounded else baseline[:1].copy(),
        training_mean=trial.coding.standardiser.mean,
        metrics=score(observed, predicted, baseline if confounded else None),
        parameters=[fit.parameters for fit in fits],
        modes=_modes(trial, fits, scores, observed),
        selected=[None if f.selected is None else np.flatnonzero(f.selected) for f in fits],
        sweep_errors=np.array([squared_errors(observed, trial.predict(m)) for m in task.sweep]),
        unseen=split.test[prepared.confounds.unseen(problem.confounds.take(split.test))],
    )


def _modes(trial: Trial, fits: list[Fit], scores: list[Floats], observed: Floats) -> list[Floats]:
    found = [(fit.modes, x) for fit, x in zip(fits, scores, strict=True) if fit.modes]
    if not found:
        return [np.empty((2, 0))] * len(fits)
    train = np.concatenate([modes.correlations for modes, _ in found])
    test = np.full_like(train, np.nan)
    if len(observed) >= FEWEST_SCORED_ROWS:
        y = trial.coding.apply(observed, trial.training.features.test.basis)
        y_weights = np.hstack([modes.y_weights for modes, _ in found])
        test = paired_correlation(np.hstack([x for _, x in found]), y @ y_weights)
    counts = [len(fit.modes.correlations) if fit.modes else 0 for fit in fits]
    return np.split(np.stack([train, test]), np.cumsum(counts)[:-1], axis=1)
