"""The few ways in which a report reads a tidy table."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossmode.core.arrays import Floats, Indices
from crossmode.report.table_files import records

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Rows:
    table: pa.Table

    def __len__(self) -> int:
        return len(self.table)

    def has(self, column: str) -> bool:
        """Whether the column exists and holds a value."""
        return column in self.table.column_names and self.table[column].null_count < len(self)

    def where(self, **values: Any) -> Self:
        """The rows with these values. None finds nulls, and a list finds any of its items."""
        table = self.table
        for name, value in values.items():
            wanted = pa.array(value if isinstance(value, list) else [value], _kind(table[name]))
            table = table.filter(pc.is_in(table[name], wanted))
        return type(self)(table)

    def take(self, places: Indices) -> Self:
        return type(self)(self.table.take(places))

    def numbers(self, column: str) -> Floats:
        """NaN where there is no value."""
        if not self.has(column):
            return np.full(len(self), np.nan)
        return np.asarray(self.table[column].to_numpy(), dtype=np.float64)

    def values(self, column: str) -> list[Any]:
        return list(self.table[column].cast(_kind(self.table[column])).to_pylist())

    def distinct(self, column: str) -> list[Any]:
        """In order of appearance."""
        return list(self.table[column].unique().to_pylist())

    def records(self) -> list[Row]:
        return records(self.table)


def _kind(column: pa.ChunkedArray) -> pa.DataType:
    return column.type.value_type if pa.types.is_dictionary(column.type) else column.type
