"""Readers turn an uploaded file into a dataset."""

from dataclasses import replace

import numpy as np

from crossmode.data.connectivity import Connectivity
from crossmode.data.dataset import Dataset
from crossmode.data.readers.formats import format_of, readable
from crossmode.data.readers.missing import declared_codes, for_columns
from crossmode.data.readers.upload import Upload
from crossmode.errors import InvalidInputError, TooLargeError, listing


def read_dataset(upload: Upload) -> Dataset:
    """Read a file of any known format, or raise InvalidInputError or TooLargeError."""
    name, size = upload.file.name, upload.file.size
    if size == 0:
        raise InvalidInputError(f"'{name}' is empty. Check that it was saved in full.", "file")
    if size > upload.limits.max_upload_bytes:
        raise TooLargeError(
            f"'{name}' has {size:,} bytes, and the limit is {upload.limits.max_upload_bytes:,}. "
            "Compress it, or ask the operator to raise CROSSMODE_MAX_UPLOAD_BYTES."
        )
    with readable(name):
        dataset = format_of(upload.file).read(upload)
    if dataset.n_rows == 0:
        raise InvalidInputError(f"'{name}' has no rows of data. Check the export.", "file")
    _refuse_infinities(dataset)
    codes = declared_codes(for_columns(upload.options.missing_values, dataset.columns))
    known = dataset.labels.connectivity
    if upload.options.fisher_z or upload.options.already_z:
        known = Connectivity(measure=known.measure, scale="z")
    labels = dataset.labels.model_copy(update={"declared_codes": codes, "connectivity": known})
    return replace(dataset, labels=labels)


def _refuse_infinities(dataset: Dataset) -> None:
    columns = np.flatnonzero(np.isinf(dataset.ranges).any(axis=0)).tolist()
    if not columns:
        return
    row = int(np.isinf(dataset.values[:, columns[0]]).argmax())
    ids = dataset.labels.keys.get("id")
    owner = f" ('{ids.values[row]}')" if ids else ""
    raise InvalidInputError(
        f"Row {row + 1}{owner} of the data has {dataset.values[row, columns[0]]} in column "
        f"'{dataset.columns[columns[0]]}'. Columns with infinite values: "
        f"{listing(dataset.columns[column] for column in columns)}. Correct those cells, or list "
        '"inf" and "-inf" in options.missing_values.',
        "file",
    )
