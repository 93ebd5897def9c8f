"""Which columns name subjects, and which only keep the books."""

import re
from difflib import get_close_matches

import numpy as np

from crossmode.data.dataset import ROW_COUNTER, Cells
from crossmode.data.readers.tables.columns import Columns, has_fraction
from crossmode.data.readers.tables.names import COUNTER_NAME, ID_NAMES, columns_named
from crossmode.data.readers.tables.spelling import has_digit, tidy
from crossmode.data.spellings import DATE, respelt_names
from crossmode.errors import InvalidInputError, listing

# A column with no telling name must count this many rows to be taken for a counter.
FEWEST_COUNTED = 10
MOSTLY = 0.9
_SUMMARY = re.compile(r"(?i)(grand )?(totals?|sum|mean|average|median|sd|std|min|max):?")
_NOT_AN_ID = re.compile(r"\s|^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|^\d\d?:\d\d|[/\\]|^[#<>]|^[\d.,]+%")
_PLAINLY_ID = re.compile(r"(?i).{3,}id")
_INDEX = re.compile(r"|Unnamed: .*|\.\.\.\d+")
# What R calls a nameless index when it reads its own file back.
_R_INDEX = re.compile(r"X(\.(\d+|x|y))?")
_NDA_RECORDS = ("collection_id", "dataset_id", "collection_title")


def named_column(columns: Columns, name: str) -> int:
    if (found := columns.find(respelt_names([tidy(name)], columns.names)[0])) is not None:
        return found
    nearest = get_close_matches(name, columns.names[:2000], 3)
    raise InvalidInputError(
        f"id_column is '{name}', but the columns are {listing(columns.names)}."
        + (f" The nearest are {listing(nearest)}." if nearest else ""),
        "options.id_column",
    )


def conventional_ids(columns: Columns) -> list[int]:
    """The columns that are named as ids are and could hold them, the likeliest first."""
    named = columns_named(columns.headings, ID_NAMES)
    return [column for column in named if _could_be_ids(columns, column)]


def _could_be_ids(columns: Columns, column: int) -> bool:
    cells = columns.cells(column)
    filled = list(filter(None, cells))
    # `participant_id` may be 101.2, a family and its member, but `sub` may be a volume.
    if column not in columns.text and not _PLAINLY_ID.fullmatch(columns.headings[column]):
        return 2 * int(has_fraction(columns.values[:, column]).sum()) < len(filled)
    # `Subject` may be what somebody teaches.
    return any(map(has_digit, filled)) or len(filled) in (len(cells), len(set(filled)))


def likely_ids(columns: Columns) -> int | None:
    """The first column of distinct text, else an unnamed index that does not count rows."""
    first = next((c for c in range(len(columns.names)) if c not in columns.bookkeeping), None)
    for column in sorted(columns.text - columns.bookkeeping.keys()):
        if _is_distinct_text(columns, column, strict=column != first):
            return column
    if first == 0 and columns.has_header and not columns.headings[0] and not columns.is_empty(0):
        return 0 if _is_whole(columns.values[:, 0]) or 0 in columns.text else None
    return None


def _is_distinct_text(columns: Columns, column: int, strict: bool) -> bool:
    """Further along a table, dates, paths and remarks are distinct too, so `strict` shuns them."""
    cells, numbers = columns.cells(column), columns.values[:, column]
    filled = list(filter(None, cells))
    if len(set(filled)) <= MOSTLY * len(cells) or has_fraction(numbers).any():
        return False
    if all(map(DATE.match, filled)):
        return False
    # In a few rows, categories are distinct too: M and F, or some sites.
    if len(cells) < (FEWEST_COUNTED if strict else 2) and not all(map(has_digit, filled)):
        return False
    if strict:
        padded = all(map(str.isdigit, filled)) and len(set(map(len, filled))) == 1
        return padded or (bool(np.isnan(numbers).all()) and not any(map(_NOT_AN_ID.search, filled)))
    # A score with a stray <5 in it is no id.
    return 2 * int(np.isnan(numbers).sum()) > len(cells) or all(map(str.isalnum, filled))


def mark_counters(columns: Columns) -> None:
    values = columns.values
    n_rows = len(values)
    found = set()
    if n_rows >= 2:
        counts = (values[0] <= 1) & (values[0] >= 0) & (values[-1] == values[0] + n_rows - 1)
        for column in np.flatnonzero(counts).tolist():
            if np.array_equal(values[:, column], np.arange(n_rows) + int(values[0, column])):
                found.add(column)
    named = {c for c in found if columns.has_header and COUNTER_NAME.fullmatch(columns.headings[c])}
    if found - named and (n_rows < FEWEST_COUNTED or _is_index_table(values)):
        found = named
    # A data frame's index keeps the old row numbers when rows are dropped or sorted.
    for column, heading in enumerate(columns.headings[:3] if columns.has_header else ()):
        numbers = values[:, column]
        from_r = _R_INDEX.fullmatch(heading) and "Y" not in columns.headings
        is_index = _INDEX.fullmatch(heading) or (from_r and n_rows >= FEWEST_COUNTED)
        if is_index and _is_whole(numbers):
            small = 0 <= numbers.min() <= max(n_rows, 2) and numbers.max() <= 20 * n_rows
            if small and len(np.unique(numbers)) == n_rows:
                found.add(column)
    columns.bookkeeping.update(dict.fromkeys(found - columns.text, ROW_COUNTER))


def mark_other_ids(columns: Columns, id_column: int, others: list[int]) -> None:
    """Numeric ids under a second name would pass for a measurement."""
    ids = columns.values[:, id_column]
    for column in set(others) - {id_column}:
        if 2 * len(set(columns.cells(column))) > len(set(columns.cells(id_column))):
            columns.bookkeeping[column] = "another id"
    if len(ids) >= FEWEST_COUNTED:
        for column in np.flatnonzero(columns.values[0] == ids[0]).tolist():
            if np.array_equal(columns.values[:, column], ids):
                columns.bookkeeping.setdefault(column, "a copy of the ids")
    if "subjectkey" in columns.headings[:10]:
        for column, name in enumerate(columns.headings):
            if name in _NDA_RECORDS or (column == 1 and name.endswith("_id")):
                columns.bookkeeping[column] = "a record of the NDA's"


def drop_summaries(columns: Columns, id_column: int | None) -> None:
    """Leave out totals below the data, and the headers of files that were pasted together."""
    dropped: dict[int, str | None] = {}
    for column in columns.text.intersection([0, id_column]):
        cells = columns.cells(column)
        rows = [*_repeated_headers(columns, column), *_totals(columns, cells)]
        dropped |= {row: cells[row] for row in rows}
    if dropped:
        columns.drop_rows(sorted(dropped))
        columns.notices.append(f"Rows that are no data were left out: {listing(dropped.values())}.")


def _repeated_headers(columns: Columns, column: int) -> list[int]:
    heading = columns.headings[column]
    if heading not in (cells := columns.cells(column)):
        return []
    rows = [row for row, cell in enumerate(cells) if cell == heading]
    return [row for row in rows if np.isnan(columns.values[row]).all()]


def _totals(columns: Columns, cells: Cells) -> list[int]:
    end = len(cells)
    while end and _SUMMARY.fullmatch(cells[end - 1] or ""):
        end -= 1
    if end < 2 or end == len(cells):
        return []
    # `Max` may be a name, and `total` the last of a table's measures.
    below_ids = all(has_digit(cell) for cell in cells[:end] if cell)
    return [row for row in range(end, len(cells)) if below_ids or _sums_the_rest(columns, row, end)]


def _sums_the_rest(columns: Columns, row: int, end: int) -> bool:
    filled = np.flatnonzero(np.isfinite(columns.values[row]))[:20]
    totals = np.nansum(columns.values[:end, filled], axis=0)
    return len(filled) > 0 and np.allclose(totals, columns.values[row, filled], rtol=1e-3)


def _is_whole(numbers: np.ndarray) -> bool:
    return bool(np.isfinite(numbers).all() and (numbers == np.floor(numbers)).all())


def _is_index_table(values: np.ndarray) -> bool:
    """Whether every column could number the rows, as those of a permutation table do."""
    corner = values[:, :50]
    return _is_whole(corner) and bool(
        corner.min() >= 0
        and corner.max() <= len(values)
        and (2 * corner.max(axis=0) >= len(values) - 1).all()
    )
