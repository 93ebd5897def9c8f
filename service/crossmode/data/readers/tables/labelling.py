"""The one step that makes a dataset of any format's table: keys, text and missing values."""

import re
from itertools import compress, filterfalse

import numpy as np

from crossmode.core.arrays import Floats, Indices, Mask
from crossmode.core.tiles import spans
from crossmode.data.connectivity import to_fisher_z
from crossmode.data.dataset import Dataset, Key, KeyRole, Labels
from crossmode.data.geometry import EDGE_SEPARATOR, infer_geometry
from crossmode.data.ranges import TILE_CELLS, column_ranges
from crossmode.data.readers.missing import blank_codes, describe_codes, for_columns
from crossmode.data.readers.options import MissingValues
from crossmode.data.readers.sizes import check_shape
from crossmode.data.readers.tables import freesurfer, keys, redcap
from crossmode.data.readers.tables.columns import Columns, resolve
from crossmode.data.readers.tables.dictionary import Dictionary, read_dictionary
from crossmode.data.readers.tables.names import SESSION_NAMES, columns_named
from crossmode.data.readers.tables.table import Table
from crossmode.data.readers.upload import Upload
from crossmode.errors import InvalidInputError, listing

_SESSIONS_FILE = re.compile(r"(sub-[a-zA-Z0-9+]+)_sessions\.tsv")


def label(table: Table, upload: Upload) -> Dataset:
    """The table's numbers are changed in place, so that a large matrix is never copied."""
    if table.numbers.size == 0:
        raise InvalidInputError(
            f"'{upload.file.name}' has no rows of data. If its only row is not a header, set "
            "options.header to 0.",
            "file",
        )
    if upload.options.transpose or freesurfer.has_regions_in_rows(table):
        check_shape(1, len(table.numbers), upload.limits)
        table = table.transposed()
    columns = resolve(table, upload.options, upload.limits)
    companion = upload.companions.get("dictionary")
    dictionary = read_dictionary(companion, upload.limits) if companion else Dictionary()
    row_keys = _find_keys(columns, dictionary, upload)
    missing_values = for_columns(upload.options.missing_values, columns.names)
    codes = table.missing_codes | freesurfer.blank_absent_regions(columns, missing_values)
    blanked, ranges = _blank_codes(columns, missing_values)
    for name, found in blanked.items():
        codes[name] = sorted({*codes.get(name, ()), *found})

    kept = _kept_columns(columns, row_keys)
    if upload.options.fisher_z:
        to_fisher_z(columns.values, _correlations(columns, kept))
        ranges = column_ranges(columns.values)
    names = list(compress(columns.names, kept.tolist()))
    bookkeeping = {
        columns.names[c]: why for c, why in sorted(columns.bookkeeping.items()) if kept[c]
    }
    levels = table.levels | dictionary.levels
    labels = Labels.model_construct(
        columns=names,
        keys=row_keys,
        text={columns.names[c]: columns.written[c] for c in sorted(columns.text) if kept[c]},
        bookkeeping=bookkeeping,
        missing_codes=codes,
        levels={name: levels[name] for name in names if name in levels} if levels else {},
        geometry=infer_geometry(list(filterfalse(bookkeeping.__contains__, names))),
    )
    notices = (*columns.notices, *_describe_bookkeeping(bookkeeping), *describe_codes(codes))
    width = len(names) + _n_other_keys(columns, row_keys, upload)
    return Dataset(
        labels, _compact(columns.values, kept), ranges.compress(kept, 1), notices, file_width=width
    )


def _n_other_keys(columns: Columns, row_keys: dict[KeyRole, Key], upload: Upload) -> int:
    """How many of the file's columns became keys, less the one that lists the ids."""
    lists_ids = "id" in row_keys and row_keys["id"].values[0] != _subject_in_name(upload)
    return sum(key.column in columns.names for key in row_keys.values()) - lists_ids


def _subject_in_name(upload: Upload) -> str:
    found = _SESSIONS_FILE.search(upload.file.name)
    return found[1] if found else ""


def _find_keys(columns: Columns, dictionary: Dictionary, upload: Upload) -> dict[KeyRole, Key]:
    """The keys of the rows. On the way, columns that are no measurements are marked."""
    from_redcap = dictionary.id_column is not None or redcap.is_export(columns)
    named = keys.conventional_ids(columns)
    choices = (
        keys.named_column(columns, upload.options.id_column) if upload.options.id_column else None,
        columns.find(dictionary.id_column) if dictionary.id_column else None,
        redcap.id_column(columns) if from_redcap else None,
        freesurfer.id_column(columns),
        *named,
    )
    id_column = next((column for column in choices if column is not None), None)
    keys.drop_summaries(columns, id_column)
    keys.mark_counters(columns)
    if from_redcap:
        redcap.mark_bookkeeping(columns)
    for name in dictionary.identifiers.intersection(columns.names):
        columns.bookkeeping[columns.names.index(name)] = "flagged as identifying"

    found: dict[KeyRole, Key] = {}
    if id_column is None and (subject := _subject_in_name(upload)):
        found["id"] = Key(column="participant_id", values=[subject] * len(columns.values))
    elif id_column is None and (id_column := keys.likely_ids(columns)) is not None:
        columns.notices.append(f"'{columns.names[id_column]}' was taken as the subjects' ids.")
    if id_column is not None:
        found["id"] = _key(columns, id_column)
        keys.mark_other_ids(columns, id_column, named)
    if not found:
        return found
    if longitudinal := freesurfer.longitudinal_keys(found["id"]):
        assert id_column is not None
        columns.bookkeeping[id_column] = "another id"
        return longitudinal
    for column in columns_named(columns.headings, SESSION_NAMES):
        if column != id_column and _holds_sessions(columns, column):
            found.setdefault("session", _key(columns, column))
    if from_redcap and (run := redcap.run_key(columns, list(found.values()))):
        found["run"] = run
    return found


def _key(columns: Columns, column: int) -> Key:
    cells = columns.cells(column)
    if column not in columns.text and "." in "".join(filter(None, cells)):
        # A data frame writes whole numbers as 12.0 once one of them is missing.
        cells = [cell and cell.removesuffix(".0") for cell in cells]
    return Key.model_construct(column=columns.names[column], values=cells)


def _holds_sessions(columns: Columns, column: int) -> bool:
    cells = columns.cells(column)
    # SES is more often socio-economic status.
    if columns.names[column].lower() == "ses":
        return all(cell and cell.startswith("ses-") for cell in cells)
    return any(cells)


def _blank_codes(
    columns: Columns, missing_values: MissingValues
) -> tuple[dict[str, list[float]], Floats]:
    numeric = {c: np.flatnonzero(~np.isnan(columns.values[:, c])) for c in columns.text}
    codes, ranges = blank_codes(columns.values, columns.names, missing_values)
    for column, rows in numeric.items():
        for row in rows[np.isnan(columns.values[rows, column])].tolist():
            columns.written[column][row] = None
    return codes, ranges


def _kept_columns(columns: Columns, row_keys: dict[KeyRole, Key]) -> Mask:
    """All but the keys, and the empty columns without a name that spreadsheets leave."""
    kept = np.ones(len(columns.names), dtype=bool)
    for key in row_keys.values():
        if (column := columns.find(key.column)) is not None:
            kept[column] = False
    if not columns.has_header:
        while kept.any() and columns.is_empty(last := int(np.flatnonzero(kept)[-1])):
            kept[last] = False
    elif "" in columns.headings:
        for column in (place for place, heading in enumerate(columns.headings) if not heading):
            kept[column] &= not columns.is_empty(column)
            columns.bookkeeping.setdefault(column, "without a name")
    return kept


def _correlations(columns: Columns, kept: Mask) -> Indices:
    """The columns named `a~b`, or else all measurements."""
    measured = sorted({*np.flatnonzero(kept).tolist()} - columns.bookkeeping.keys() - columns.text)
    edges = [column for column in measured if EDGE_SEPARATOR in columns.names[column]]
    return np.array(edges or measured, dtype=np.intp)


def _describe_bookkeeping(bookkeeping: dict[str, str]) -> list[str]:
    return [
        f"Left out of jobs unless named, each being {reason}: "
        f"{listing(name for name in bookkeeping if bookkeeping[name] == reason)}."
        for reason in dict.fromkeys(bookkeeping.values())
    ]


def _compact(values: Floats, kept: Mask) -> Floats:
    """The kept columns: a view if they stand together, else moved up within the same memory."""
    places = np.flatnonzero(kept)
    n_rows, width = len(values), len(places)
    if width and places[-1] - places[0] + 1 == width:
        return values[:, places[0] : places[-1] + 1]
    compact = values.reshape(-1)[: n_rows * width].reshape(n_rows, width)
    for rows in spans(n_rows, max(1, TILE_CELLS // 4 // len(kept))):
        compact[rows] = values[rows].take(places, axis=1)
    return compact
