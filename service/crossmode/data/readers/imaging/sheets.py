"""One subject's file of plain numbers: a matrix, a time series or a row of features."""

from fnmatch import fnmatchcase

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.data.dataset import Cells
from crossmode.data.readers.imaging.contents import family
from crossmode.data.readers.imaging.measurements import distinct_names
from crossmode.data.readers.imaging.repeats import MatrixReader
from crossmode.data.readers.imaging.scans import Form, Scan
from crossmode.data.readers.imaging.variables import (
    choose,
    dimensions,
    labels_beside,
    list_variables,
)
from crossmode.data.readers.options import TableOptions
from crossmode.data.readers.sizes import check_shape
from crossmode.data.readers.tables.matrix import Matrix
from crossmode.data.readers.upload import File, Upload
from crossmode.errors import InvalidInputError, listing

DIALECT_OPTIONS = {"header", "sheet", "delimiter", "decimal", "encoding"}
FEWEST_STEPS = 9
# fMRIPrep's files offer hundreds of candidates, which are not meant to be used together.
CANDIDATE_CONFOUNDS = {"framewise_displacement", "a_comp_cor_00"}


def text_reader(upload: Upload) -> MatrixReader:
    dialect = TableOptions(**upload.options.model_dump(include=DIALECT_OPTIONS))
    return MatrixReader(dialect, upload.limits)


def read_sheet(file: File, upload: Upload, read_text: MatrixReader) -> Scan:
    options = upload.options
    sheet = _numbers(file, options.variable, upload, read_text)
    values, header, row_labels = sheet.values, sheet.header, sheet.row_labels
    if options.transpose != (options.content == "signals"):
        values, header, row_labels = values.T, row_labels, header
    # Time points have no names, and regions may.
    unnamed = not row_labels or all(label.replace(".", "", 1).isdigit() for label in row_labels)
    timed = values.shape[0] > values.shape[1] or (bool(header) and not row_labels)
    form = _form(file.name, values.shape, unnamed and timed, upload)
    notices: tuple[str, ...] = ()
    if form == "series" and _is_clock(values[:, 0]):
        values, header = values[:, 1:], header and header[1:]
        notices = ("The first column of the series rises in equal steps, and was taken for time.",)
    if form == "map":
        header = header if len(values) == 1 else row_labels if values.shape[1] == 1 else None
        values = values.reshape(1, -1)
    elif form == "matrix" and header and row_labels and set(header) == set(row_labels):
        place = {name: index for index, name in enumerate(row_labels)}
        values = values[[place[name] for name in header]]
    elif form == "matrix":
        header = header or row_labels
    if header and len(header) != values.shape[1]:
        raise InvalidInputError(
            f"{listing([file.name])} has {len(header):,} names for {values.shape[1]:,} columns."
        )
    # AFNI heads each column with # and the region's label.
    cells: Cells = [name.lstrip("# ") for name in header or ()]
    names = distinct_names(cells, "region", listing([file.name]))
    return Scan(file.name, form, values, names=names or None, notices=notices)


def _is_clock(column: Floats) -> bool:
    steps = np.diff(column)
    return len(steps) >= FEWEST_STEPS and steps[0] > 0 and np.allclose(steps, steps[0], 0.02, 0)


def read_confounds(file: File, upload: Upload, read_text: MatrixReader) -> Floats:
    sheet = _numbers(file, None, upload, read_text)
    header, patterns = sheet.header or [], upload.options.confound_columns
    if patterns is None and CANDIDATE_CONFOUNDS & set(header):
        raise InvalidInputError(
            f"{listing([file.name])} offers {len(header):,} candidate confounds. Choose some with "
            "options.confound_columns, such as ['trans_?', 'rot_?', 'csf', 'white_matter'].",
            "options.confound_columns",
        )
    if patterns is None:
        return np.array(sheet.values, dtype=np.float64)
    found = {
        pattern: [i for i, own in enumerate(header) if own == pattern or fnmatchcase(own, pattern)]
        for pattern in patterns
    }
    # A pattern may find nothing: a still subject has no motion_outlier* columns.
    absent = [pattern for pattern in patterns if not found[pattern] and "*" not in pattern]
    if absent or not any(found.values()):
        raise InvalidInputError(
            f"{listing([file.name])} has no column {listing(absent or patterns)}. "
            f"It has {listing(header) or 'no header'}.",
            "options.confound_columns",
        )
    return sheet.values[:, sorted(set().union(*found.values()))].astype(np.float64)


def _numbers(file: File, variable: str | None, upload: Upload, read_text: MatrixReader) -> Matrix:
    if family(file.name) != "array":
        return read_text(file.read_bytes(), file.name)
    variables = list_variables(file, upload.limits)
    chosen = choose(variables, variable)
    shape = [length for length in chosen.shape if length != 1]
    if len(shape) > 2:
        raise InvalidInputError(
            f"{listing([file.name])} is {dimensions(chosen.shape)}, but each file of an archive "
            "holds one matrix. Upload a stack of matrices by itself."
        )
    n_rows, n_columns = (*shape, 1, 1)[:2]
    check_shape(n_rows, n_columns, upload.limits)
    labels = labels_beside(chosen, variables)
    named = labels.get("regions") or labels.get("columns")
    names = named and [cell or "" for cell in named.cells(upload.limits)]
    values = chosen.numbers(upload.limits).reshape(n_rows, n_columns)
    header, row_labels = (names if names and len(names) == n else None for n in values.shape[::-1])
    return Matrix(header, row_labels, values)


def _form(name: str, shape: tuple[int, ...], timed: bool, upload: Upload) -> Form:
    options = upload.options
    if options.connectivity or options.content in ("time_series", "signals"):
        return "series"
    if options.content == "table" or (options.content is None and min(shape) == 1):
        return "map"
    if shape[0] == shape[1]:
        return "matrix"
    if options.content is None and timed:
        return "series"
    raise InvalidInputError(
        f"{listing([name])} is {dimensions(shape)}, which is not a square matrix. For time series, "
        "set options.content to 'time_series', with options.transpose if regions are in rows; "
        "for channels × time, set it to 'signals'. Upload tables of subjects one by one.",
        "options.content",
    )
