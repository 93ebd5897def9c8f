"""What a dataset holds, for its owner to check: a line for each column, and the first cells."""

from collections import Counter

import numpy as np
import pyarrow as pa

from crossmode.data.dataset import Cells, Dataset, number_text
from crossmode.data.ids import natural_order

MOST_LEVELS = 30
PREVIEW_ROWS, PREVIEW_COLUMNS = 10, 30


def describe_columns(dataset: Dataset) -> pa.Table:
    """One row for each key, then one for each column.

    `kind` is a key's role, `number`, `text`, `mixed` (numbers with some text cells) or `empty`.
    `levels` lists a column's categories, or its text cells if it is mixed.
    """
    labels = dataset.labels
    n_keys = len(labels.keys)
    names = dataset.names
    count, low, high = np.pad(dataset.ranges, ((0, 0), (n_keys, 0)), constant_values=np.nan)
    missing = dataset.n_rows - np.nan_to_num(count).astype(np.int64)
    kinds = np.array(["empty", "number"], dtype=object)[(count > 0).astype(np.intp)]
    levels, codes, notes = (np.full(len(names), None) for _ in range(3))

    for place, (role, key) in enumerate(labels.keys.items()):
        kinds[place], missing[place] = role, key.values.count(None)
        levels[place] = None if role == "id" else _levels(key.values)
    for name, cells in labels.text.items():
        place = n_keys + dataset.positions[name]
        missing[place] = cells.count(None)
        unread = np.isnan(dataset.values[:, place - n_keys]).tolist()
        words: Cells = [cell for cell, nan in zip(cells, unread, strict=True) if cell and nan]
        if len(words) > count[place]:
            kinds[place], levels[place] = "text", _levels(cells)
            low[place] = high[place] = np.nan
        elif words:
            kinds[place], levels[place] = "mixed", _levels(words)
    for name, named in labels.levels.items():
        if name in dataset.positions:
            levels[n_keys + dataset.positions[name]] = ", ".join(map(" = ".join, named.items()))
    for name, own in labels.missing_codes.items():
        if name in dataset.positions:
            codes[n_keys + dataset.positions[name]] = ", ".join(str(number_text(c)) for c in own)
    for name, reason in labels.bookkeeping.items():
        notes[n_keys + dataset.positions[name]] = reason
    return pa.table(
        {
            "name": pa.array(names, pa.string()),
            "kind": pa.array(kinds, pa.string()),
            "n_missing": missing,
            "minimum": pa.array(low, mask=np.isnan(low)),
            "maximum": pa.array(high, mask=np.isnan(high)),
            "levels": pa.array(levels, pa.string()),
            "missing_codes": pa.array(codes, pa.string()),
            "bookkeeping": pa.array(notes, pa.string()),
        }
    )


def preview(
    dataset: Dataset, n_rows: int = PREVIEW_ROWS, n_columns: int = PREVIEW_COLUMNS
) -> pa.Table:
    """The keys and first columns of the first rows, as they were read."""
    labels = dataset.labels
    shown = {key.column: pa.array(key.values[:n_rows], pa.string()) for key in labels.keys.values()}
    for place, name in enumerate(labels.columns[:n_columns]):
        if name in labels.text:
            shown[name] = pa.array(labels.text[name][:n_rows], pa.string())
        else:
            numbers = np.array(dataset.values[:n_rows, place])
            shown[name] = pa.array(numbers, mask=np.isnan(numbers))
    return pa.table(shown)


def _levels(cells: Cells) -> str:
    """The commonest values, with a count of the rest."""
    counts = Counter(cell for cell in cells if cell is not None)
    common = sorted((cell for cell, _ in counts.most_common(MOST_LEVELS)), key=natural_order)
    rest = len(counts) - len(common)
    return ", ".join(cell[:80] for cell in common) + (f" and {rest:,} more" if rest else "")
