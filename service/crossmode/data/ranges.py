"""The count, minimum and maximum of each column, in one pass over the values."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossmode.core.arrays import Floats
from crossmode.core.tiles import spans

TILE_CELLS = 2**18
# Memory, not arithmetic, sets the pace, so more threads would gain little.
THREADS, THREADED_CELLS = 2, 2**21


def column_ranges(values: NDArray[Any]) -> Floats:
    """(3, columns). A column without numbers has NaN as its minimum and maximum."""
    if values.size < THREADED_CELLS:
        return _ranges(values)
    with ThreadPoolExecutor(THREADS) as pool:
        count, low, high = np.stack([*pool.map(_ranges, np.array_split(values, THREADS))], axis=1)
    return np.array([count.sum(axis=0), np.fmin.reduce(low), np.fmax.reduce(high)])


def _ranges(values: NDArray[Any]) -> Floats:
    n_rows, n_columns = values.shape
    ranges = np.full((3, n_columns), np.nan)
    count, low, high = ranges
    count[:] = n_rows
    for rows in spans(n_rows, max(16, TILE_CELLS // max(n_columns, 1))):
        tile = values[rows]
        lowest = tile.min(axis=0)
        if np.isnan(lowest).any():
            count -= np.isnan(tile).sum(axis=0, dtype=np.int32)
            lowest = np.fmin.reduce(tile)
        np.fmin(low, lowest, out=low)
        np.fmax(high, np.fmax.reduce(tile), out=high)
    return ranges
