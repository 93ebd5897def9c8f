"""A permutation test of prediction, in which every permuted Y is tuned and fitted afresh."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.confounds import confound_basis
from crossmode.core.parallel import Work
from crossmode.core.prediction.features import leading
from crossmode.core.prediction.metrics import defined_mean, squared_errors
from crossmode.core.prediction.problem import Problem
from crossmode.core.prediction.targets import TargetCoding
from crossmode.core.prediction.training import Method
from crossmode.core.resampling import Draws
from crossmode.core.splits import Split
from crossmode.core.statistics import permutation_p, ratio
from crossmode.core.tiles import spans

# Once each row has been tested this often, more splits add cost and next to no power.
TESTS_PER_ROW = 3
BATCH_DRAWS = 50


@dataclass(frozen=True, eq=False)
class Significance:
    by_target: Floats  # (methods, q): p-values
    overall: Floats  # (methods,): for the mean over targets


@dataclass(frozen=True, eq=False)
class _Task:
    problem: Problem
    methods: Sequence[Method]
    permutations: Draws
    basis: Floats
    coding: TargetCoding
    residuals: Floats  # Y less the confounds' part, as fitted on all rows

    def permuted(self, order: Indices) -> Floats:
        """Freedman and Lane (1983): the confounds keep their part of Y, and the rest moves."""
        y = self.coding.restore(self.residuals[order], self.basis)
        y[np.isnan(self.problem.y[order])] = np.nan
        return y


def permutation_test(
    problem: Problem,
    splits: Sequence[Split],
    methods: Sequence[Method],
    permutations: Draws,
    work: Work,
) -> Significance:
    """The statistic is the share of the baseline's held-out squared error that a model removes.

    Plain R² would favour the true Y wherever the splits were stratified by it.
    """
    splits = leading(splits, TESTS_PER_ROW * len(problem.y))
    basis = confound_basis(problem.confounds)
    coding, residuals = TargetCoding.fit_apply(problem.y.copy(), basis, True, problem.rank_normal)
    task = _Task(problem, methods, permutations, basis, coding, residuals)
    # Draw 0 is Y as it is.
    errors = np.zeros((1 + len(permutations), 1 + len(methods), problem.y.shape[1]))
    batches = [(split, draws) for draws in spans(len(errors), BATCH_DRAWS) for split in splits]
    for (_, draws), batch in zip(
        batches, problem.footprint.map(work, _errors, task, batches), strict=True
    ):
        errors[draws] += batch
    gains = 1 - ratio(errors[:, 1:], errors[:, :1] * (coding.standardiser.weight > 0))
    overall = defined_mean(gains, axis=-1)
    return Significance(permutation_p(gains[0], gains[1:]), permutation_p(overall[0], overall[1:]))


def _errors(task: _Task, batch: tuple[Split, slice]) -> Floats:
    """(draws, 1 + methods, q): the squared errors of the baseline, then of each method."""
    split, draws = batch
    prepared = task.problem.prepare_split(split, reused=True)
    orders = list(task.permutations.take(slice(max(draws.start - 1, 0), draws.stop - 1)))
    if draws.start == 0:
        orders.insert(0, np.arange(len(task.basis)))
    errors = []
    for y in map(task.permuted, orders):
        trial = prepared.with_targets(y)
        predicted = [trial.baseline, *map(trial.predict, task.methods)]
        errors.append(squared_errors(y[split.test], np.stack(predicted)))
    return np.array(errors)
