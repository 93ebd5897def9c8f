"""Accuracy on held-out rows. Only observed values are scored, and NaN stands for undefined."""

from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats, Mask
from crossmode.core.standardise import CONSTANT_TOLERANCE, EXPLAINED_TOLERANCE
from crossmode.core.statistics import ratio

# With two rows r is always ±1, and R² has no finite mean.
FEWEST_SCORED_ROWS = 3


@dataclass(frozen=True, eq=False)
class Metrics:
    """The last axis is the targets."""

    count: Floats
    total_squares: Floats  # of the observed values about their mean; 0 if R² is undefined
    squared_error: Floats
    r: Floats
    mae: Floats

    @property
    def r2(self) -> Floats:
        return 1 - ratio(self.squared_error, self.total_squares)

    @property
    def rmse(self) -> Floats:
        return np.sqrt(ratio(self.squared_error, self.count))


def score(observed: Floats, predicted: Floats, baseline: Floats | None = None) -> Metrics:
    """`observed` (m, q) against `predicted` (…, m, q), both less the confounds' `baseline`."""
    seen = ~np.isnan(observed)
    count = seen.sum(axis=0, dtype=np.float64)
    errors = predicted - observed
    if not seen.all():
        errors[..., ~seen] = 0
    actual, total = _deviations(observed, seen, count)
    if baseline is not None:
        floor = EXPLAINED_TOLERANCE**2 * total
        actual, total = _deviations(observed - baseline, seen, count)
        total, predicted = total * (total > floor), predicted - baseline
    total *= count >= FEWEST_SCORED_ROWS
    forecast, squares = _deviations(predicted, seen, count)
    r = ratio(_column_products(forecast, actual), np.sqrt(squares * total)).clip(-1, 1)
    squared_error = _column_products(errors, errors)
    return Metrics(count, total, squared_error, r, ratio(np.abs(errors).sum(axis=-2), count))


def squared_errors(observed: Floats, predicted: Floats) -> Floats:
    errors = predicted - observed
    errors[np.isnan(errors)] = 0
    return _column_products(errors, errors)


def _column_products(left: Floats, right: Floats) -> Floats:
    products: Floats = np.einsum("...ij,...ij->...j", left, right)
    return products


def _deviations(values: Floats, seen: Mask, count: Floats) -> tuple[Floats, Floats]:
    """From the mean, and their sums of squares, which are 0 for a constant column."""
    complete = seen.all()
    values = values if complete else np.where(seen, values, 0)
    mean = values.sum(axis=-2) / np.maximum(count, 1)
    deviations = values - mean[..., None, :]
    if not complete:
        deviations *= seen
    squares = _column_products(deviations, deviations)
    return deviations, squares * (squares > count * np.square(CONSTANT_TOLERANCE * mean))


def defined_mean(values: Floats, axis: int = 0) -> Floats:
    """The mean of the values that are not NaN."""
    defined = ~np.isnan(values)
    return ratio(np.where(defined, values, 0).sum(axis), defined.sum(axis, dtype=np.float64))


def defined_spread(values: Floats) -> Floats:
    """The standard deviation along the first axis of the values that are not NaN."""
    count = (~np.isnan(values)).sum(axis=0, dtype=np.float64)
    return np.sqrt(ratio(np.nansum(np.square(values - defined_mean(values)), axis=0), count - 1))
