"""A table's columns as numbers or text, with missing words, booleans and notations resolved."""

import re
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from crossmode.core.arrays import Floats, Indices, Mask
from crossmode.data.dataset import Cells, number_texts
from crossmode.data.readers.missing import USUAL_WORDS, for_columns, own_markers
from crossmode.data.readers.options import DecimalMark, TableOptions
from crossmode.data.readers.sizes import check_objects
from crossmode.data.readers.tables.spelling import (
    BOOLEANS,
    MISSPELT,
    OTHER_MARK,
    Readings,
    notable_among,
    readings,
)
from crossmode.data.readers.tables.table import Table, Words, objects
from crossmode.errors import InvalidInputError, listing
from crossmode.limits import Limits

_MISSPELT = re.compile(MISSPELT)
_COMMA_AS_MARK = "The comma was read as the decimal mark"


@dataclass(eq=False)
class Columns:
    """The working copy that the labelling steps change. Columns go by their position."""

    # As the header has them, and made distinct with the blanks filled in.
    headings: list[str]
    names: list[str]
    values: Floats
    has_header: bool
    # The cells as written, for columns of text and for those that may become keys.
    written: dict[int, Cells] = field(default_factory=dict)
    # The columns whose numbers do not say all that was written.
    text: set[int] = field(default_factory=set)
    bookkeeping: dict[int, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def cells(self, column: int) -> Cells:
        if column not in self.written:
            self.written[column] = number_texts(self.values[:, column])
        return self.written[column]

    def find(self, name: str) -> int | None:
        return self.names.index(name) if name in self.names else None

    def is_empty(self, column: int) -> bool:
        return column not in self.text and bool(np.isnan(self.values[:, column]).all())

    def drop_rows(self, rows: list[int]) -> None:
        kept = np.delete(np.arange(len(self.values)), rows).tolist()
        for target, source in enumerate(kept):
            if target != source:
                self.values[target] = self.values[source]
        self.values = self.values[: len(kept)]
        for column, cells in self.written.items():
            self.written[column] = [cells[row] for row in kept]
        self.text = {column for column in self.text if self._needs_text(column)}

    def _needs_text(self, column: int) -> bool:
        return any(
            cell is not None and (number != number or _MISSPELT.fullmatch(cell))
            for cell, number in zip(self.written[column], self.values[:, column], strict=True)
        )


@dataclass(frozen=True, eq=False)
class _Column:
    """The words of one column that do not mean "missing"."""

    place: int
    rows: Indices
    # Each row's place among the words.
    codes: Indices
    words: list[str]
    # The words that are numbers, and those that are true or false.
    readings: dict[str, Readings]
    booleans: dict[str, float]
    # Whether it has any other word.
    is_text: bool
    # The decimal marks that its cells prove.
    marks: set[DecimalMark]

    @property
    def is_numeric(self) -> bool:
        return not (self.is_text or self.booleans)


def has_fraction(numbers: Floats) -> Mask:
    fractions: Mask = np.abs(np.modf(numbers)[0]) > 0
    return fractions


def resolve(table: Table, options: TableOptions, limits: Limits) -> Columns:
    n_rows, width = table.numbers.shape
    headings = table.names if table.names is not None else [""] * width
    names, notices = _distinct_names(headings)
    columns = Columns(headings, names, table.numbers, table.names is not None)
    columns.notices += [*table.notices, *notices]
    markers = for_columns(options.missing_values, names)
    found = [
        _without_missing(words, own_markers(names[words.columns[0]], markers))
        for words in table.words
    ]
    found = [column for column in found if column.words]
    check_objects(n_rows * len(found), "text", limits)
    proven = {mark for column in found if column.is_numeric for mark in column.marks}
    proven |= {table.decimal} if table.decimal else set()
    assumed: dict[str, list[str]] = {}
    for column in found:
        mark = options.decimal or _mark(column, columns, table.decimal or ".", proven)
        _fill(column, mark, columns)
        if assumption := _assumption(column, mark):
            assumed.setdefault(assumption, []).append(names[column.place])
    if table.decimal == ",":
        assumed.pop(_COMMA_AS_MARK, None)
        columns.notices.append(f"{_COMMA_AS_MARK}.")
    columns.notices += [f"{what} in {listing(where)}." for what, where in assumed.items()]
    return columns


def _assumption(column: _Column, mark: DecimalMark) -> str | None:
    if not column.is_numeric:
        return None
    if any(OTHER_MARK[mark] in word and each.in_doubt for word, each in column.readings.items()):
        return f"'{OTHER_MARK[mark]}' was read as grouping thousands"
    commas = any("," in word and each.point is None for word, each in column.readings.items())
    return _COMMA_AS_MARK if commas else None


def _distinct_names(headings: list[str]) -> tuple[list[str], list[str]]:
    taken = set(headings)
    if len(taken) == len(headings) and "" not in taken:
        return list(headings), []
    names: list[str] = []
    copies: dict[str, int] = {}
    renamed = []
    for number, heading in enumerate(headings, start=1):
        name = stem = heading or f"column_{number}"
        if stem in copies or (not heading and stem in taken):
            while name in taken:
                copies[stem] = copies.get(stem, 1) + 1
                name = f"{stem}_{copies[stem]}"
            renamed.append(name)
        copies.setdefault(stem, 1)
        taken.add(name)
        names.append(name)
    return names, [f"Repeated column names were numbered: {listing(renamed)}."] if renamed else []


def _without_missing(cells: Words, markers: list[str | float] | None) -> _Column:
    rows, codes, words = cells.rows, cells.codes, cells.spellings
    own = {""} | {marker.strip().lower() for marker in markers or () if isinstance(marker, str)}
    notable = notable_among(words, USUAL_WORDS.union(own, BOOLEANS))
    read = {word: each for word in set(notable) if (each := readings(word)).is_number}
    folded = {word: word.lower() for word in notable if word not in read}
    missing = {word for word, fold in folded.items() if fold in own or fold in USUAL_WORDS}
    has_others = len(notable) < len(words)
    # With the user's own markers, NA can be a category (North America), but never among numbers.
    if markers is not None and (has_others or len(missing) < len(folded)):
        missing = {word for word in missing if folded[word] in own}
    if missing:
        kept = ~np.fromiter(map(missing.__contains__, words), bool, len(words))
        rows, codes = rows[kept[codes]], (np.cumsum(kept) - 1)[codes[kept[codes]]]
        words = list(compress(words, kept.tolist()))
    left = folded.keys() - missing
    booleans = {word: BOOLEANS[folded[word]] for word in left if folded[word] in BOOLEANS}
    is_text = has_others or len(booleans) < len(left)
    marks = {mark for each in read.values() if (mark := each.mark)}
    return _Column(int(cells.columns[0]), rows, codes, words, read, booleans, is_text, marks)


def _mark(
    column: _Column, columns: Columns, usual: DecimalMark, proven: set[DecimalMark]
) -> DecimalMark:
    """The decimal mark under which to read cells such as 1,234: the column's, else the file's."""
    in_doubt = {word for word, each in column.readings.items() if each.in_doubt}
    if not in_doubt:
        return next(iter(column.marks)) if len(column.marks) == 1 else usual
    if not column.is_numeric or not ("," in proven or any("," in word for word in column.words)):
        return usual
    first = np.array([word in in_doubt for word in column.words])[column.codes].argmax()
    doubtful = column.words[column.codes[first]]
    others = np.delete(columns.values[:, column.place], column.rows)
    marks = column.marks | ({usual} if has_fraction(others).any() else set()) or proven
    if len(marks) == 1:
        mark = next(iter(marks))
        certain = [each.under(mark) for each in column.readings.values() if not each.in_doubt]
        sizes = np.abs(np.append(others, np.array(certain, dtype=np.float64)))
        # Among values below 100, 2.345 is likelier a slip of the hand than two thousand.
        if not (OTHER_MARK[mark] in doubtful and np.fmax.reduce(sizes, initial=np.nan) < 100):
            return mark
    raise InvalidInputError(
        f"'{doubtful}', in row {column.rows[first] + 1} of the data and "
        f"column '{columns.names[column.place]}', may have a decimal mark or a thousands "
        'separator. Set options.decimal to "." or ",".',
        "options.decimal",
    )


def _fill(column: _Column, mark: DecimalMark, columns: Columns) -> None:
    numbers: dict[str, float | None] = {} if column.is_text else {**column.booleans}
    for word, each in column.readings.items():
        number = each.under(mark)
        numbers[word] = each.under(OTHER_MARK[mark]) if number is None else number
    values = columns.values[:, column.place]
    cells = objects(column.words).take(column.codes)
    if len(cells) < len(values):
        words, cells = cells, objects(number_texts(values))
        cells[column.rows] = words
    if numbers:
        values[column.rows] = np.array([*map(numbers.get, column.words)], float)[column.codes]
    columns.written[column.place] = cells.tolist()
    if column.is_text or any(map(_MISSPELT.fullmatch, numbers)):
        columns.text.add(column.place)
