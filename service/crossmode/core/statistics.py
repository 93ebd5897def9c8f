"""Small statistics that both analyses use. NaN stands for a number that is undefined."""

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.standardise import CONSTANT_TOLERANCE

# A null value that equals the observed one but for rounding counts as a tie.
TIE_TOLERANCE = 1e-10


def ratio(
    numerator: Floats | float, denominator: Floats | float, undefined: float = np.nan
) -> Floats:
    """numerator / denominator, and `undefined` where the denominator is not positive."""
    quotient = np.empty(np.broadcast(numerator, denominator).shape)
    quotient.fill(undefined)
    return np.divide(numerator, denominator, out=quotient, where=denominator > 0)


def paired_correlation(left: Floats, right: Floats) -> Floats:
    """Pearson's r of each column with its counterpart: (…, n, k) twice gives (…, k)."""
    (left, left_length), (right, right_length) = _deviations(left), _deviations(right)
    return np.clip(ratio((left * right).sum(axis=-2), left_length * right_length), -1, 1)


def _deviations(values: Floats) -> tuple[Floats, Floats]:
    mean = values.mean(axis=-2, keepdims=True)
    deviations = values - mean
    length = np.sqrt(np.square(deviations).sum(axis=-2))
    floor = CONSTANT_TOLERANCE * np.abs(mean[..., 0, :]) * np.sqrt(values.shape[-2])
    return deviations, np.where(length > floor, length, 0)


def permutation_p(observed: Floats, null: Floats) -> Floats:
    """(1 + count of null values ≥ observed) / (1 + draws), with draws on the first axis."""
    count = (null >= observed - TIE_TOLERANCE * np.abs(observed)).sum(axis=0)
    return np.where(np.isnan(observed), np.nan, (1 + count) / (1 + len(null)))


def benjamini_hochberg(p_values: Floats) -> Floats:
    """q-values of one family of tests. NaNs are no part of the family."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    q_values = np.full_like(p_values, np.nan)
    q_values[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q_values
