"""Columns that come with types, as Parquet and SPSS files store them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from crossmode.data.readers.sizes import check_objects, check_shape
from crossmode.data.readers.tables.table import Table, Words, written
from crossmode.limits import Limits


class TypedColumns:
    """A table that is filled a few columns at a time."""

    def __init__(self, names: list[str], n_rows: int, limits: Limits) -> None:
        check_shape(n_rows, len(names), limits)
        self._names, self._limits = names, limits
        self._numbers = np.empty((n_rows, len(names)))
        self._words: list[Words] = []

    def put_numbers(self, columns: Sequence[int], numbers: ArrayLike) -> None:
        """`numbers` has a row for each of the columns."""
        in_a_row = columns[-1] - columns[0] + 1 == len(columns)
        chosen = slice(columns[0], columns[-1] + 1) if in_a_row else columns
        self._numbers[:, chosen] = np.transpose(numbers)

    def put_cells(self, column: int, cells: Sequence[object]) -> None:
        check_objects((len(self._words) + 1) * len(cells), "text", self._limits)
        self._numbers[:, column] = np.nan
        self._words.append(Words.in_column(column, [written(cell) for cell in cells]))

    def table(self) -> Table:
        return Table(self._names, self._numbers, Words.joined(self._words))
