"""A file's cells, before any meaning is given to them."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossmode.core.arrays import Floats, Indices
from crossmode.data.dataset import number_text
from crossmode.data.readers.options import DecimalMark
from crossmode.data.readers.sizes import check_objects, check_shape
from crossmode.data.readers.tables.names import heads_ids
from crossmode.data.readers.tables.spelling import has_digit, tidied
from crossmode.limits import Limits

# Whole numbers from here on may be ids, whose last digits a float would lose.
LONGEST_EXACT = 10**15


@dataclass(frozen=True, eq=False)
class Words:
    """The cells that are kept as written, and where each stands."""

    rows: Indices
    columns: Indices
    # Each cell's place among the spellings, so that work on a word is not done for every cell.
    codes: Indices
    spellings: list[str]

    @classmethod
    def of(cls, rows: ArrayLike, columns: ArrayLike, cells: list[str]) -> Self:
        place = {cell: index for index, cell in enumerate(dict.fromkeys(cells))}
        codes = np.fromiter(map(place.__getitem__, cells), np.intp, len(cells))
        return cls(np.asarray(rows, np.intp), np.asarray(columns, np.intp), codes, tidied([*place]))

    @classmethod
    def joined(cls, parts: Sequence[Words]) -> Self:
        parts = parts or [cls.of([], [], [])]
        starts = accumulate((len(part.spellings) for part in parts), initial=0)
        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.columns for part in parts]),
            np.concatenate(
                [part.codes + start for part, start in zip(parts, starts, strict=False)]
            ),
            list(chain.from_iterable(part.spellings for part in parts)),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, chosen: NDArray[Any]) -> Words:
        return Words(self.rows[chosen], self.columns[chosen], self.codes[chosen], self.spellings)

    @classmethod
    def by_column(cls, parts: Sequence[Words]) -> list[Words]:
        """Each column's own, with just the spellings that it uses. They may repeat."""
        return list(cls.joined(parts)._columns())

    def _columns(self) -> Iterator[Words]:
        spellings, place = objects(self.spellings), np.empty(len(self.spellings), np.intp)
        counts = np.bincount(self.columns)
        # numpy sorts short integers in linear time.
        order = np.argsort(self.columns.astype(np.min_scalar_type(len(counts))), kind="stable")
        for group in np.split(order, np.cumsum(counts[counts > 0]))[:-1]:
            codes, steps = self.codes[group], np.arange(len(group))
            place[codes] = steps
            used = codes[place[codes] == steps]
            place[used] = steps[: len(used)]
            columns = np.broadcast_to(self.columns[group[0]], len(group))
            yield Words(self.rows[group], columns, place[codes], spellings[used].tolist())


@dataclass(frozen=True, eq=False)
class Table:
    # One for each column, and blank where the header has none. None if there is no header.
    names: list[str] | None
    # (rows, columns), NaN where a cell is missing or was not read as a number.
    numbers: Floats
    # One for each column that has any, from the left.
    words: list[Words]
    # The decimal mark that most of the file shows, and that `numbers` was read with.
    decimal: DecimalMark | None = None
    notices: tuple[str, ...] = ()
    # What the file declares, by column name: the codes that it left out of `numbers`, and levels.
    missing_codes: dict[str, list[float]] = field(default_factory=dict)
    levels: dict[str, dict[str, str]] = field(default_factory=dict)

    def first_cells(self, most: int | None = None) -> list[str]:
        cells = [number_text(number) or "" for number in self.numbers[:most, 0].tolist()]
        for words in self.words[:1]:
            first = words.where((words.columns == 0) & (words.rows < len(cells)))
            for row, code in zip(first.rows.tolist(), first.codes.tolist(), strict=True):
                cells[row] = first.spellings[code]
        return cells

    def transposed(self) -> Table:
        """The table with subjects in rows. The header becomes the first column, and the reverse."""
        n_rows, width = self.numbers.shape
        corner = None if self.names is None else self.names[0]
        # The first column holds numbers of a subject's if its heading looks like an id.
        has_labels = bool(np.isnan(self.numbers[:, 0]).all()) or not has_digit(corner or "0")
        has_labels |= corner == ""
        skip, lead = int(has_labels), int(corner is not None)
        numbers = np.full((width - skip, lead + n_rows), np.nan)
        numbers[:, lead:] = self.numbers[:, skip:].T
        body = Words.joined([words for words in self.words if words.columns[0] >= skip])
        words = [replace(body, rows=body.columns - skip, columns=body.rows + lead)]
        names = self.first_cells() if has_labels else None
        if self.names is not None:
            words.append(Words.of(range(width - skip), [0] * (width - skip), self.names[skip:]))
            heading = corner if corner and has_labels and heads_ids(corner) else "id"
            names = [heading, *(names or (f"column_{row + 1}" for row in range(n_rows)))]
        return replace(self, names=names, numbers=numbers, words=Words.by_column(words))


class TypedColumns:
    """A table that is filled a few columns at a time."""

    def __init__(self, names: list[str], n_rows: int, limits: Limits) -> None:
        check_shape(n_rows, len(names), limits)
        self._names, self._limits = names, limits
        self.numbers = np.empty((n_rows, len(names)))
        self._words: list[Words] = []

    def put_numbers(self, columns: Sequence[int], numbers: ArrayLike) -> None:
        """`numbers` has a row for each of the columns."""
        in_a_row = columns and columns[-1] - columns[0] + 1 == len(columns)
        chosen = slice(columns[0], columns[-1] + 1) if in_a_row else columns
        self.numbers[:, chosen] = np.transpose(numbers)

    def put_text(self, column: int, cells: list[str], codes: Indices | None = None) -> None:
        """With `codes`, each row has the cell that its code picks."""
        check_objects((len(self._words) + 1) * len(self.numbers), "text", self._limits)
        self.numbers[:, column] = np.nan
        rows = np.arange(len(self.numbers))
        codes = rows if codes is None else codes
        self._words.append(Words(rows, np.broadcast_to(column, len(rows)), codes, tidied(cells)))

    def table(self) -> Table:
        return Table(self._names, self.numbers, sorted(filter(len, self._words), key=_column_of))


def objects(cells: Sequence[object]) -> NDArray[np.object_]:
    """`np.array` would first ask each cell whether it is a sequence."""
    return np.fromiter(cells, object, len(cells))


def _column_of(words: Words) -> int:
    return int(words.columns[0])


def written(cell: object) -> str:
    """A typed cell as text."""
    if isinstance(cell, float):
        return number_text(cell) or ""
    return "" if cell is None else str(cell)


def split_cells(rows: Sequence[Iterable[Any]], width: int) -> tuple[Floats, Words]:
    """The numbers and words of rows of Python values, as workbooks and JSON give them."""
    numbers = np.full((len(rows), width), np.nan)
    places: list[tuple[int, int]] = []
    words: list[str] = []
    types: list[type] = []
    others: list[int] = []
    for index, row in enumerate(rows):
        cells = list(row)
        if types != (types := list(map(type, cells))):
            others = [place for place, kind in enumerate(types) if kind is not float]
        for place in others:
            cell, cells[place] = cells[place], np.nan
            if type(cell) is int and abs(cell) < LONGEST_EXACT:
                cells[place] = cell
            elif cell not in (None, ""):
                places.append((index, place))
                words.append(str(cell))
        # This takes half the time of numpy's own conversion.
        struct.pack_into(f"{len(cells)}d", numbers[index].data, 0, *cells)
    in_rows, in_columns = np.reshape(places, (-1, 2)).T
    return numbers, Words.of(in_rows, in_columns, words)
