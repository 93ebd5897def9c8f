"""The count, minimum and maximum of each column, in one pass over the values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossmode.core.arrays import Floats
from crossmode.core.tiles import spans
from crossmode.data.threads import map_ahead

TILE_CELLS = 2**18
# Threads pay from this many cells on.
THREADED_CELLS = 2**21
# numpy is slow along rows that are much shorter than this.
ROW_CELLS = 1024


def column_ranges(values: NDArray[Any]) -> Floats:
    """(3, columns). A column without numbers has NaN as its minimum and maximum."""
    n_rows, n_columns = values.shape
    side_by_side = ROW_CELLS // max(n_columns, 1)
    if side_by_side > 1 and values.size > TILE_CELLS and values.flags.c_contiguous:
        folded, rest = np.split(values, [n_rows - n_rows % side_by_side])
        ranges = column_ranges(folded.reshape(-1, side_by_side * n_columns))
        parts = [*np.hsplit(ranges, side_by_side), _ranges(rest)]
    elif values.size >= THREADED_CELLS:
        parts = [*map_ahead(_ranges, np.array_split(values, 2))]
    else:
        return _ranges(values)
    count, low, high = np.stack(parts, axis=1)
    return np.array([count.sum(axis=0), np.fmin.reduce(low), np.fmax.reduce(high)])


def _ranges(values: NDArray[Any]) -> Floats:
    n_rows, n_columns = values.shape
    ranges = np.full((3, n_columns), np.nan)
    ranges[0] = n_rows
    for columns in spans(n_columns, TILE_CELLS // 16):
        count, low, high = ranges[:, columns]
        for rows in spans(n_rows, TILE_CELLS // len(count)):
            tile = values[rows, columns]
            lowest, highest = tile.min(axis=0), tile.max(axis=0)
            if len(gappy := np.flatnonzero(np.isnan(lowest))):
                chosen = gappy if 8 * len(gappy) < len(count) else slice(None)
                tile = tile[:, chosen]
                count[chosen] -= np.isnan(tile).sum(axis=0, dtype=np.int32)
                lowest[chosen], highest[chosen] = np.fmin.reduce(tile), np.fmax.reduce(tile)
            np.fmin(low, lowest, out=low)
            np.fmax(high, highest, out=high)
    return ranges
