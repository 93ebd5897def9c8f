"""REDCap's flat exports: events, repeating instruments, checkboxes and form statuses."""

import numpy as np

from crossmode.data.dataset import Key
from crossmode.data.readers.tables.columns import Columns
from crossmode.data.readers.tables.names import heads_ids
from crossmode.errors import listing

EVENT = "redcap_event_name"
INSTRUMENT = "redcap_repeat_instrument"
INSTANCE = "redcap_repeat_instance"


def is_export(columns: Columns) -> bool:
    return (
        columns.names[0] == "record_id"
        or _is_status(columns, len(columns.names) - 1)
        or not {EVENT, INSTRUMENT, INSTANCE}.isdisjoint(columns.names)
    )


def id_column(columns: Columns) -> int | None:
    """A project's first field is its id, whatever it is called."""
    names = columns.names
    leads = len(names) > 1 and names[1].startswith("redcap_") and not names[0].startswith("redcap_")
    return 0 if leads or heads_ids(names[0]) or names[0].endswith("_id") else None


def mark_bookkeeping(columns: Columns) -> None:
    forms = set()
    for column, name in enumerate(columns.names):
        if _is_status(columns, column):
            columns.bookkeeping[column] = "a REDCap form's status"
            forms.add(name.removesuffix("_complete"))
        elif name.startswith("redcap_"):
            columns.bookkeeping[column] = "a field of REDCap's own"
    for form in forms:
        if (stamp := columns.find(f"{form}_timestamp")) is not None:
            columns.bookkeeping[stamp] = "a field of REDCap's own"
    if boxes := dict.fromkeys(name.split("___")[0] for name in columns.names if "___" in name):
        columns.notices.append(
            f"In the checkboxes {listing(boxes)}, 0 means either unticked or unanswered."
        )


def run_key(columns: Columns, keys: list[Key]) -> Key | None:
    """Number each repeat, and give it the values of the row that does not repeat."""
    instance = columns.find(INSTANCE)
    if instance is None or not any(runs := columns.cells(instance)):
        return None
    owners = list(zip(*(key.values for key in keys), strict=True))
    bases = {owner: row for row, owner in enumerate(owners) if runs[row] is None}
    pairs = [
        (row, bases[owner]) for row, owner in enumerate(owners) if runs[row] and owner in bases
    ]
    if pairs:
        _fill_repeats(columns, pairs)
        columns.notices.append("Values that do not repeat were copied to each repeat's row.")
    return Key(column=INSTANCE, values=list(runs))


def _fill_repeats(columns: Columns, pairs: list[tuple[int, int]]) -> None:
    for repeat, base in pairs:
        row = columns.values[repeat]
        np.copyto(row, columns.values[base], where=np.isnan(row))
    for cells in columns.written.values():
        for repeat, base in pairs:
            cells[repeat] = cells[repeat] or cells[base]


def _is_status(columns: Columns, column: int) -> bool:
    return columns.names[column].endswith("_complete") and set(columns.cells(column)) <= {
        *(None, "0", "1", "2"),
        *("Incomplete", "Unverified", "Complete"),
    }
