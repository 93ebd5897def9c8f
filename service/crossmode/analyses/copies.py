"""Find one subject's measurements under two ids, which would be tested on themselves."""

import numpy as np

from crossmode.analyses.splitting import independent_units
from crossmode.data.subjects import Subjects
from crossmode.errors import listing

SAMPLED_COLUMNS = 16
# Two subjects do not agree by chance in this many different values.
TELLING_VALUES = 8
MOST_COMPARED = 20


def copied_rows(subjects: Subjects) -> list[str]:
    """A notice, if rows that the job takes to be independent have the same X."""
    x, units = subjects.x, independent_units(subjects)
    first = max(x.shape[1] - SAMPLED_COLUMNS, 0) // 2
    sample = x.read(columns=slice(first, first + SAMPLED_COLUMNS))
    sums = np.nansum(sample, axis=1) if x.has_missing else sample.sum(axis=1)
    order = sums.argsort()
    pairs = np.column_stack([order[:-1], order[1:]])[np.diff(sums[order]) == 0]
    one_unit, other_unit = units[pairs.T]
    pairs = np.sort(pairs[one_unit != other_unit])
    for pair in pairs[:MOST_COMPARED]:
        one, other = x.read(pair)
        if np.array_equal(one, other, equal_nan=True) and len(np.unique(one)) >= TELLING_VALUES:
            return [
                f"Some subjects have exactly the same X, such as "
                f"{listing(subjects.keys['id'].take(pair))}. One person's data under two ids "
                "overstates accuracy and significance. Remove the copies, or tie them with "
                "`clusters`."
            ]
    return []
