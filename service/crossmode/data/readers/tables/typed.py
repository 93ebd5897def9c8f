"""Columns that come with types, as Parquet and SPSS files store them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from crossmode.core.arrays import Indices
from crossmode.data.readers.sizes import check_objects, check_shape
from crossmode.data.readers.tables.spelling import tidied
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

    def put_cells(self, column: int, cells: list[object], codes: Indices | None = None) -> None:
        """With `codes`, each row has the cell that its code picks."""
        check_objects((len(self._words) + 1) * len(self._numbers), "text", self._limits)
        self._numbers[:, column] = np.nan
        rows = np.arange(len(self._numbers))
        spellings = tidied([c if type(c) is str else written(c) for c in cells])
        codes = rows if codes is None else codes
        words = Words(rows, np.full(len(rows), column), codes, spellings)
        self._words.append(words)

    def table(self) -> Table:
        return Table(self._names, self._numbers, Words.joined(self._words))
