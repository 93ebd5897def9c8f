"""The one way to make a table: arrays over named axes become one row per cell."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

# Names or numbers along one axis, or a table of several columns that vary together.
Axis: TypeAlias = Sequence[str] | range | NDArray[Any] | pa.Table


def tidy(axes: Mapping[str, Axis], values: Mapping[str, ArrayLike]) -> pa.Table:
    """Each of `values` broadcasts to the axes' lengths; the last axis varies fastest.

    Text is dictionary-encoded, so a name repeated over many rows is stored once, and NaN is null.
    """
    shape = [len(axis) for axis in axes.values()]
    columns: dict[str, pa.Array] = {}
    for depth, (name, axis) in enumerate(axes.items()):
        index = np.arange(shape[depth], dtype=np.int32).repeat(math.prod(shape[depth + 1 :]))
        index = np.tile(index, math.prod(shape[:depth]))
        table = axis if isinstance(axis, pa.Table) else pa.table({name: _array(axis)})
        for label, column in zip(table.column_names, table.columns, strict=True):
            columns[label] = encoded(column.combine_chunks()).take(index)
    for name, array in values.items():
        columns[name] = _array(np.broadcast_to(array, shape).ravel())
    return pa.table(columns)


def encoded(column: pa.Array) -> pa.Array:
    return column.dictionary_encode() if pa.types.is_string(column.type) else column


def _array(values: Sequence[str] | range | NDArray[Any]) -> pa.Array:
    if isinstance(values, range):
        values = np.arange(values.start, values.stop, values.step)
    if not isinstance(values, np.ndarray):
        return pa.array(values, pa.string())
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        return pa.array(values, mask=~finite)
    return pa.array(values)
