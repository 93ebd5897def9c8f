"""A file's cells, before any meaning is given to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from crossmode.core.arrays import Floats, Indices
from crossmode.data.dataset import number_text
from crossmode.data.readers.options import DecimalMark
from crossmode.data.readers.tables.names import heads_ids
from crossmode.data.readers.tables.spelling import has_digit, tidy

# Whole numbers from here on may be ids, whose last digits a float would lose.
LONGEST_EXACT = 10**15


@dataclass(frozen=True, eq=False)
class Words:
    """The cells that are kept as written, and where each stands."""

    rows: Indices
    columns: Indices
    text: NDArray[np.object_]

    @classmethod
    def in_column(cls, column: int, cells: Sequence[str | None]) -> Self:
        rows = np.array([row for row, cell in enumerate(cells) if cell], dtype=np.intp)
        text = np.array([tidy(cell) for cell in cells if cell], dtype=object)
        return cls(rows, np.full(len(rows), column), text)

    @classmethod
    def joined(cls, parts: Sequence["Words"]) -> Self:
        parts = parts or [cls.in_column(0, [])]
        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.text for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, chosen: NDArray[Any]) -> "Words":
        return Words(self.rows[chosen], self.columns[chosen], self.text[chosen])

    def by_column(self) -> Iterator[tuple[int, Indices, list[str]]]:
        order = np.argsort(self.columns, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(self.columns[order])) + 1):
            if len(group):
                yield int(self.columns[group[0]]), self.rows[group], self.text[group].tolist()


@dataclass(frozen=True, eq=False)
class Table:
    # One for each column, and blank where the header has none. None if there is no header.
    names: list[str] | None
    # (rows, columns), NaN where a cell is missing or was not read as a number.
    numbers: Floats
    words: Words
    # The decimal mark that most of the file shows, and that `numbers` was read with.
    decimal: DecimalMark | None = None
    notices: tuple[str, ...] = ()
    # What the file declares, by column name: the codes that it left out of `numbers`, and levels.
    missing_codes: dict[str, list[float]] = field(default_factory=dict)
    levels: dict[str, dict[str, str]] = field(default_factory=dict)

    def first_cells(self) -> list[str]:
        cells = [number_text(number) or "" for number in self.numbers[:, 0].tolist()]
        first = self.words.where(self.words.columns == 0)
        for row, word in zip(first.rows.tolist(), first.text, strict=True):
            cells[row] = word
        return cells

    def transposed(self) -> "Table":
        """The table with subjects in rows. The header becomes the first column, and the reverse."""
        n_rows, width = self.numbers.shape
        corner = None if self.names is None else self.names[0]
        # The first column holds numbers of a subject's if its heading looks like an id.
        has_labels = bool(np.isnan(self.numbers[:, 0]).all()) or not has_digit(corner or "0")
        has_labels |= corner == ""
        skip, lead = int(has_labels), int(corner is not None)
        numbers = np.full((width - skip, lead + n_rows), np.nan)
        numbers[:, lead:] = self.numbers[:, skip:].T
        body = self.words.where(self.words.columns >= skip)
        words = [Words(body.columns - skip, body.rows + lead, body.text)]
        names = self.first_cells() if has_labels else None
        if self.names is not None:
            words.append(Words.in_column(0, self.names[skip:]))
            heading = corner if corner and has_labels and heads_ids(corner) else "id"
            names = [heading, *(names or (f"column_{row + 1}" for row in range(n_rows)))]
        return replace(self, names=names, numbers=numbers, words=Words.joined(words))


def written(cell: object) -> str:
    """A typed cell as text."""
    if isinstance(cell, float):
        return number_text(cell) or ""
    return "" if cell is None else str(cell)


def split_cells(rows: Sequence[Sequence[object]], width: int) -> tuple[Floats, Words]:
    """The numbers and words of rows of Python values, as workbooks and JSON give them."""
    numbers = np.full((len(rows), width), np.nan)
    found: list[tuple[int, int, str]] = []
    types: list[type] = []
    others: list[int] = []
    for index, row in enumerate(rows):
        if types != (types := list(map(type, row))):
            others = [place for place, kind in enumerate(types) if kind is not float]
        cells = list(row)
        for place in others:
            cell, cells[place] = cells[place], np.nan
            if type(cell) is int and abs(cell) < LONGEST_EXACT:
                cells[place] = cell
            elif word := tidy(written(cell)):
                found.append((index, place, word))
        numbers[index, : len(cells)] = cells
    places = np.array([cell[:2] for cell in found], dtype=np.intp).reshape(-1, 2)
    return numbers, Words(places[:, 0], places[:, 1], np.array([cell[2] for cell in found], object))
