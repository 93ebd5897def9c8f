"""Which of a table's first rows are titles, the header, descriptions and data."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest

from crossmode.data.readers.options import TableOptions
from crossmode.data.readers.tables.names import heads_ids
from crossmode.data.readers.tables.spelling import has_digit, kind_of, readings
from crossmode.errors import InvalidInputError, listing

Row = list[str]
# The layout is told from this corner of a table.
SAMPLE_ROWS, SAMPLE_COLUMNS = 60, 40
BODY_ROWS = 8
MOST_DESCRIPTIONS = 2


@dataclass(frozen=True)
class Layout:
    """Rows count from 0, blank ones included."""

    header: int | None
    first: int
    notices: tuple[str, ...] = ()


class _Sample:
    """The first rows, and what the last few of them say of each column."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.kind = cache(kind_of)
        self.filled = [index for index, row in enumerate(rows) if any(row)]
        last = self.filled[len(self.filled) // 2 :][-BODY_ROWS:]
        self.body = [rows[index] for index in last]
        self.columns = [
            [cell for cell in column if self.kind(cell) in ("number", "word")]
            for column in zip_longest(*self.body, fillvalue="")
        ]
        self.used = [place for place, column in enumerate(self.columns) if column]
        self.numeric = {
            place
            for place in self.used
            if 2 * self.count(self.columns[place], "number") >= len(self.columns[place])
        }

    def count(self, cells: Row, kind: str) -> int:
        return sum(self.kind(cell) == kind for cell in cells)

    def over_numbers(self, row: Row) -> Row:
        return [cell for place, cell in enumerate(row) if place in self.numeric]

    def is_numeric(self, row: Row) -> bool:
        cells = self.over_numbers(row)
        return (
            self.count(cells, "number") > 0
            and self.count(cells, "word") == 0
            and _n_filled(row) + (row[0] == "") >= min(3, len(self.used))
        )

    def is_title(self, row: Row) -> bool:
        if row[0].startswith("#") and not self._names_all(row):
            return True
        return _n_filled(row) <= min(2, len(self.used) / 2) and not (
            len(self.used) == 2 and row[0] == "" and any(self.over_numbers(row))
        )

    def _names_all(self, row: Row) -> bool:
        return _n_filled(row) - (row[0] == "#") == len(self.columns)

    def has_a_subject(self, row: Row) -> bool:
        """Whether the first column holds ids such as sub-01, and this row has one."""
        cells = self.columns[self.used[0]] if self.used else []
        first = row[self.used[0]] if cells and self.used[0] < len(row) else ""
        return has_digit(first) and _pattern(first) in {_pattern(cell) for cell in cells}


def find_layout(rows: list[Row], options: TableOptions) -> Layout:
    sample = _Sample(rows)
    if not sample.filled:
        raise InvalidInputError("The table has no cells with anything in them.", "file")
    if options.header is None:
        header, top = _find_header(sample)
    else:
        header, top = (options.header - 1 if options.header else None), max(options.header - 1, 0)
        if header is not None and header not in sample.filled:
            raise InvalidInputError(f"Row {options.header} of the file is empty.", "options.header")
    notices = []
    if titles := [next(filter(None, rows[index])) for index in sample.filled if index < top]:
        notices.append(f"Rows above the table were left out: {listing(titles, 3)}.")
    if header is None:
        notices.append("The table has no header, so its columns are named column_1, column_2, ….")
        return Layout(None, top, tuple(notices))
    first = header + 1
    below = [index for index in sample.filled[:-1] if index > header]
    for index in [] if options.transpose else below[:MOST_DESCRIPTIONS]:
        if not _describes(sample, rows[index]):
            break
        first = index + 1
        cells = listing(filter(None, rows[index]), 3)
        notices.append(f"Row {first} describes the columns, and was left out: {cells}.")
    return Layout(header, first, tuple(notices))


def _find_header(sample: _Sample) -> tuple[int | None, int]:
    """The header, if there is one, and the row where the table begins."""
    rows = sample.rows
    numeric = next((index for index in sample.filled if sample.is_numeric(rows[index])), len(rows))
    above = [index for index in sample.filled if index < numeric]
    if candidates := [index for index in above if not sample.is_title(rows[index])]:
        best = candidates[0]
        for index in candidates[1:]:
            if _supersedes(sample, index, best):
                best = index
        return (best if _is_header(sample, best) else None), best
    if numeric == len(rows):
        return sample.filled[0], sample.filled[0]
    if _numbers_are_names(sample, numeric):
        return numeric, numeric
    # With no header, the first rows of data may be as sparse as titles.
    sparse = [
        i for i in above if sample.has_a_subject(rows[i]) or not sample.count(rows[i], "word")
    ]
    return None, min([*sparse, numeric])


def _supersedes(sample: _Sample, later: int, earlier: int) -> bool:
    """Whether a row is the header, and the one above it only names groups or the export."""
    row, rival = sample.rows[later], sample.rows[earlier]
    if sample.count(row, "number") > sample.count(row, "word") or sample.has_a_subject(row):
        return False
    if any(map(heads_ids, rival)) and _n_filled(rival) >= _n_filled(row):
        return False
    if any(map(heads_ids, row)) and not any(map(heads_ids, rival)):
        return _n_filled(row) >= _n_filled(rival)
    if not sample.count(sample.over_numbers(row), "word"):
        return _n_filled(row) > _n_filled(rival) + 1 and not sample.numeric
    set_apart = not any(sample.rows[later - 1]) and sample.count(rival, "number") > 0
    return set_apart or len(set(row) - {""}) > len(set(rival) - {""}) + (rival[0] == "")


def _is_header(sample: _Sample, index: int) -> bool:
    row = sample.rows[index]
    if any(map(heads_ids, row)):
        return True
    cells = sample.over_numbers(row)
    words, numbers = sample.count(cells, "word"), sample.count(cells, "number")
    if sample.used and sample.used[0] not in sample.numeric and sample.has_a_subject(row):
        return words > max(numbers, 1)
    return (
        words >= numbers
        or all(cell.isdigit() for cell in cells if sample.kind(cell) == "number")
        or sample.kind(row[0]) == "word"
    ) and (words > 0 or not any(cells))


def _numbers_are_names(sample: _Sample, index: int) -> bool:
    """Whether a row of numbers is a header: of region numbers, years or subjects."""
    row = sample.rows[index][sample.used[0] :]
    below = [sample.rows[later][sample.used[0] :] for later in sample.filled if later > index]
    if not below:
        return False
    if any(map(heads_ids, row)):
        return True
    firsts = [other[0] if other else "" for other in below]
    if sample.kind(row[0]) == "word" and not has_digit(row[0]) and all(map(has_digit, firsts)):
        return True
    has_corner = sample.kind(row[0]) != "number"
    names = list(filter(None, row[has_corner:]))
    if not re.fullmatch("[0-9]+", "".join(names)) or len(set(names)) < len(names):
        return False
    if has_corner and row[0] == "":
        return len(set(firsts) - {""}) == len(firsts)
    if has_corner and sample.has_a_subject(sample.rows[index]):
        return False
    numbers = [int(name) for name in names]
    counts_up = numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    values = [readings(cell).point for other in below[-3:] for cell in other[has_corner:] if cell]
    fractions = sum(value is None or value % 1 > 0 for value in values)
    if 2 * fractions > len(values):
        return len(names) >= (2 if counts_up else 5)
    # An index table may begin with the identity, and then every row reorders the first.
    reorders = all(len(set(other)) == len(other) for other in below) and (
        len(row) == SAMPLE_COLUMNS or all(set(other) == set(row) for other in below)
    )
    return counts_up and len(names) >= 4 and not reorders


def _describes(sample: _Sample, row: Row) -> bool:
    """A row of descriptions or units has words where numbers belong, and no number."""
    words = [cell for cell in sample.over_numbers(row) if sample.kind(cell) == "word"]
    return (
        any(not re.match(r"[<>≤≥~]? ?\d|#", word) for word in words)
        and sample.count(row, "number") == 0
        and not sample.has_a_subject(row)
    )


def _n_filled(row: Row) -> int:
    return len(row) - row.count("")


def _pattern(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)
