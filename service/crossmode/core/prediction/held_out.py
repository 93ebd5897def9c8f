"""All the test rows of a cross-validation, end to end, and their summary over splits."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.prediction.metrics import (
    FEWEST_SCORED_ROWS,
    Metrics,
    defined_mean,
    defined_spread,
    score,
    squared_errors,
)
from crossmode.core.prediction.problem import Problem
from crossmode.core.prediction.validation import SplitOutcome, Validation
from crossmode.core.splits import Split
from crossmode.core.statistics import ratio

CONFIDENCE = 0.95
# Of the variance of the training means. Where X adds less, pooled predictions have no r.
LEAST_ADDED_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Estimate:
    """A mean over splits, with its corrected interval and the two-sided p-value of a zero mean."""

    mean: Floats
    low: Floats
    high: Floats
    p_value: Floats


@dataclass(frozen=True, eq=False)
class HeldOut:
    problem: Problem
    splits: Sequence[Split]
    validation: Validation
    leave_one_out: bool = False

    @property
    def outcomes(self) -> list[SplitOutcome]:
        return self.validation.outcomes

    @cached_property
    def sizes(self) -> Indices:
        return np.array([len(split.test) for split in self.splits])

    @property
    def pooled(self) -> bool:
        """Whether the predictions of all splits are scored together."""
        return self.leave_one_out or bool(self.sizes.max() < FEWEST_SCORED_ROWS)

    @property
    def confounded(self) -> bool:
        return bool(self.problem.confounds.values.size)

    @cached_property
    def rows(self) -> Indices:
        return np.concatenate([split.test for split in self.splits])

    @cached_property
    def observed(self) -> Floats:
        return self.problem.y[self.rows]

    @property
    def predicted(self) -> Floats:
        """(methods, rows, q)."""
        return self.validation.predicted

    @cached_property
    def baseline(self) -> Floats:
        baselines = np.concatenate([outcome.baseline for outcome in self.outcomes])
        return baselines if self.confounded else baselines.repeat(self.sizes, axis=0)

    @cached_property
    def metrics(self) -> Metrics:
        """Each is (splits, methods, q), or (splits, 1, q) if the methods share it."""
        shape = len(self.splits), -1, self.problem.y.shape[1]
        stacks = (
            np.stack([getattr(outcome.metrics, field.name) for outcome in self.outcomes])
            for field in fields(Metrics)
        )
        return Metrics(*(stack.reshape(shape) for stack in stacks))

    @cached_property
    def pooled_metrics(self) -> Metrics:
        if self.confounded:
            return score(self.observed, self.predicted, self.baseline)
        metrics = score(self.observed, self.predicted)
        # Each training mean moves away from its test rows, so by themselves they give r = −1.
        added = np.square(self.predicted - self.baseline).mean(axis=1)
        ignores_x = added < LEAST_ADDED_SHARE * self.baseline.var(axis=0)
        return replace(metrics, r=np.where(ignores_x, np.nan, metrics.r))

    def summary(self, metric: str) -> Floats:
        """(methods, q)."""
        if self.pooled:
            pooled: Floats = getattr(self.pooled_metrics, metric)
            return pooled
        return defined_mean(getattr(self.metrics, metric))

    def confounds_r2(self) -> Floats:
        """(q,): how much of Y the baseline predicts by itself."""
        if self.pooled:
            return score(self.observed, self.baseline).r2
        pairs = zip(self.splits, self.outcomes, strict=True)
        return defined_mean(
            np.array([score(self.problem.y[s.test], o.baseline).r2 for s, o in pairs])
        )

    def r2_shares(self, errors: Floats) -> Floats:
        """From squared errors (splits, m, q), values whose mean over splits is the summary's R².

        They are each split's own R² or, when pooled, its linearised share in the pooled one.
        """
        if not self.pooled:
            return 1 - ratio(errors, self.metrics.total_squares[: len(errors)])
        totals = self._pooled_totals[: len(errors), None]
        unexplained = ratio(errors.sum(axis=0), totals.sum(axis=0))
        return 1 - unexplained - ratio(errors - unexplained * totals, totals.mean(axis=0))

    @cached_property
    def _pooled_totals(self) -> Floats:
        values = self.observed - self.baseline if self.confounded else self.observed
        mean, defined = defined_mean(values), self.pooled_metrics.total_squares > 0
        parts = np.split(values, np.cumsum(self.sizes)[:-1])
        totals: Floats = np.array([squared_errors(part, mean) for part in parts]) * defined
        return totals

    def estimate(self, values: Floats) -> Estimate:
        """The corrected resampled t of Nadeau and Bengio (2003), for values (splits, …).

        Training sets overlap, so the variance of the mean is s² (1/J + n_test/n_train), not s²/J.
        """
        from scipy.special import stdtr, stdtrit

        overlap = self.sizes.sum() / sum(len(split.train) for split in self.splits)
        count = (~np.isnan(values)).sum(axis=0)
        # However often a few clusters are shuffled, they tell no more than there are of them.
        independent = np.minimum(count, self.problem.units.max() + 1)
        mean, dof = defined_mean(values), np.maximum(independent - 1, 1)
        error = defined_spread(values) * np.sqrt(1 / np.maximum(count, 1) + overlap)
        distinct, inverse = np.unique(dof, return_inverse=True)
        margin = stdtrit(distinct, (1 + CONFIDENCE) / 2)[inverse].reshape(dof.shape) * error
        p_value = 2 * stdtr(dof, -ratio(np.abs(mean), error))
        return Estimate(mean, mean - margin, mean + margin, p_value)
