"""The one way to make a table: arrays over named axes become one row per cell."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

# Names or numbers along one axis, or a table of several columns that vary together.
type Axis = Sequence[str] | range | NDArray[Any] | pa.Table


def tidy(axes: Mapping[str, Axis], values: Mapping[str, ArrayLike]) -> pa.Table:
    """Each of `values` broadcasts to the axes' lengths; the last axis varies fastest.

    Text is dictionary-encoded, so a name repeated over many rows is stored once, and NaN is null.
    """
    shape = [len(axis) for axis in axes.values()]
    columns: dict[str, pa.Array] = {}
    for depth, (name, axis) in enumerate(axes.items()):
        around = math.prod(shape[:depth]), math.prod(shape[depth + 1 :])
        table = axis if isinstance(axis, pa.Table) else pa.table({name: _array(axis)})
        for label, column in zip(table.column_names, table.columns, strict=True):
            columns[label] = spread(encoded(column.combine_chunks()), *around)
    for name, array in values.items():
        columns[name] = cells(np.broadcast_to(array, shape))
    return pa.table(columns)


def cells(values: NDArray[Any]) -> pa.Array:
    """A column of all the values, in which NaN is null."""
    values = values.ravel()
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        return pa.array(values, mask=~finite)
    return pa.array(values)


def spread(column: pa.Array, before: int, after: int) -> pa.Array:
    """Each value `after` times, and all of that `before` times."""
    if pa.types.is_dictionary(column.type):
        indices = spread(column.indices, before, after)
        return pa.DictionaryArray.from_arrays(indices, column.dictionary, safe=False)
    # Plain integers are copied straight to their places, several times sooner than by `take`.
    plain = pa.types.is_integer(column.type) and not column.null_count
    values = column.to_numpy() if plain else np.arange(len(column))
    copies = np.broadcast_to(values[:, None], (before, len(column), after)).ravel()
    return pa.array(copies) if plain else column.take(copies)


def encoded(column: pa.Array) -> pa.Array:
    return column.dictionary_encode() if pa.types.is_string(column.type) else column


def _array(values: Sequence[str] | range | NDArray[Any]) -> pa.Array:
    if isinstance(values, range):
        values = np.arange(values.start, values.stop, values.step)
    return cells(values) if isinstance(values, np.ndarray) else pa.array(values, pa.string())
