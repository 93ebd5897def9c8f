"""SPSS .sav files, with their declared missing values and value labels."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from crossmode.core.tiles import spans
from crossmode.data.dataset import Dataset
from crossmode.data.readers.missing import for_columns, own_markers
from crossmode.data.readers.sizes import OBJECT_COST, check_objects, check_shape
from crossmode.data.readers.tables.labelling import label
from crossmode.data.readers.tables.table import written
from crossmode.data.readers.tables.typed import BATCH_CELLS, TypedColumns
from crossmode.data.readers.upload import Upload

# Each batch of columns takes a pass over the whole file.
MOST_PASSES = 5


def read_spss(upload: Upload) -> Dataset:
    import pyreadstat

    path, limits = str(upload.file.path), upload.limits
    _, about = pyreadstat.read_sav(path, metadataonly=True, output_format="dict")
    width = about.number_columns
    check_shape(about.number_rows or 0, width, limits)
    # Some programs do not say how many rows they wrote, so one column is read to count them.
    most = limits.max_cells // OBJECT_COST // width + 1
    names = about.column_names
    n_rows = about.number_rows or len(_read(path, names[:1], most)[0][names[0]])
    check_objects(n_rows * width, "SPSS", limits)
    table = TypedColumns(names, n_rows, limits)
    codes, markers = {}, for_columns(upload.options.missing_values, names)
    for place, (name, cells, declared) in enumerate(_columns(path, names, n_rows)):
        if own_markers(name, markers) is not None:
            declared = []
        # A column's cells are all of one type.
        if isinstance(next((cell for cell in cells if cell is not None), 0.0), float):
            numbers = np.fromiter(cells, np.float64, len(cells))
            if found := _blank_declared(numbers, declared):
                codes[name] = found
            table.put_numbers([place], [numbers])
        else:
            words = [span["lo"] for span in declared]
            table.put_cells(place, [None if cell in words else cell for cell in cells])
    levels = {
        name: {written(code): text for code, text in labels.items()}
        for name, labels in about.variable_value_labels.items()
    }
    return label(replace(table.table(), missing_codes=codes, levels=levels), upload)


def _columns(
    path: str, names: list[str], n_rows: int
) -> Iterator[tuple[str, list[Any], list[dict[str, Any]]]]:
    """Each column's name, cells and missing ranges. Cells come as objects, so a few at a time."""
    for span in spans(len(names), len(names) // MOST_PASSES + 1 + BATCH_CELLS // max(n_rows, 1)):
        stored, about = _read(path, names[span])
        for name in names[span]:
            yield name, stored.pop(name), about.missing_ranges.get(name, [])


def _read(path: str, names: list[str], most_rows: int = 0) -> tuple[dict[str, list[Any]], Any]:
    import pyreadstat

    stored, about = pyreadstat.read_sav(
        path, usecols=names, user_missing=True, output_format="dict", row_limit=most_rows
    )
    return stored, about


def _blank_declared(numbers: np.ndarray, declared: list[dict[str, Any]]) -> list[float]:
    found: set[float] = set()
    for span in declared:
        inside = (numbers >= span["lo"]) & (numbers <= span["hi"])
        found.update(numbers[inside].tolist())
        numbers[inside] = np.nan
    return sorted(found)
