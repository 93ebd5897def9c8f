"""SPSS .sav files, with their declared missing values and value labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from crossmode.data.dataset import Dataset
from crossmode.data.readers.missing import for_columns, own_markers
from crossmode.data.readers.sizes import OBJECT_COST, check_objects, check_shape
from crossmode.data.readers.tables.labelling import label
from crossmode.data.readers.tables.table import TypedColumns, written
from crossmode.data.readers.upload import Upload


def read_spss(upload: Upload) -> Dataset:
    from pyreadstat import read_sav

    path, limits = str(upload.file.path), upload.limits
    _, about = read_sav(path, metadataonly=True, output_format="dict")
    names, width = about.column_names, about.number_columns
    check_shape(about.number_rows or 0, width, limits)
    # Some programs do not say how many rows they wrote, so one column is read to count them.
    most = limits.max_cells // OBJECT_COST // width + 1
    n_rows = about.number_rows or len(read_sav(path, usecols=names[:1], row_limit=most)[0])
    check_objects(n_rows * width, "SPSS", limits)
    frame, about = read_sav(path, user_missing=True)
    table = TypedColumns(names, n_rows, limits)
    codes, markers = {}, for_columns(upload.options.missing_values, names)
    numeric = frame.dtypes.map(lambda dtype: dtype.kind == "f").to_numpy(bool)
    table.put_numbers(np.flatnonzero(numeric).tolist(), frame.loc[:, numeric].to_numpy().T)
    for place, name in enumerate(names):
        declared = about.missing_ranges.get(name, []) if own_markers(name, markers) is None else []
        if not numeric[place]:
            column = frame[name]
            missing = column.isna() | column.isin([span["lo"] for span in declared])
            table.put_text(place, [*map(written, column.astype(object).mask(missing, "").tolist())])
        elif found := _blank_declared(table.numbers[:, place], declared):
            codes[name] = found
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
