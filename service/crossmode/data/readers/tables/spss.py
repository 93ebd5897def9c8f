"""SPSS .sav files, with their declared missing values and value labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from crossmode.data.dataset import Dataset
from crossmode.data.readers.missing import own_markers
from crossmode.data.readers.sizes import OBJECT_COST, check_objects, check_shape
from crossmode.data.readers.tables.labelling import label
from crossmode.data.readers.tables.table import written
from crossmode.data.readers.tables.typed import TypedColumns
from crossmode.data.readers.upload import Upload


def read_spss(upload: Upload) -> Dataset:
    import pyreadstat

    path, limits = str(upload.file.path), upload.limits
    _, about = pyreadstat.read_sav(path, metadataonly=True, output_format="dict")
    width = about.number_columns
    check_shape(about.number_rows or 0, width, limits)
    check_objects((about.number_rows or 0) * width, "SPSS", limits)
    # Some programs do not say how many rows they wrote.
    most = limits.max_cells // OBJECT_COST // width + 1
    stored, about = pyreadstat.read_sav(
        path, user_missing=True, output_format="dict", row_limit=0 if about.number_rows else most
    )
    check_objects(about.number_rows * width, "SPSS", limits)

    table = TypedColumns(list(stored), about.number_rows, limits)
    codes = {}
    for place, (name, cells) in enumerate(stored.items()):
        declared = about.missing_ranges.get(name, [])
        if own_markers(name, upload.options.missing_values) is not None:
            declared = []
        if set(map(type, cells)) <= {float, type(None)}:
            numbers = np.array(cells, dtype=np.float64)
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


def _blank_declared(numbers: np.ndarray, declared: list[dict[str, Any]]) -> list[float]:
    found: set[float] = set()
    for span in declared:
        inside = (numbers >= span["lo"]) & (numbers <= span["hi"])
        found.update(numbers[inside].tolist())
        numbers[inside] = np.nan
    return sorted(found)
