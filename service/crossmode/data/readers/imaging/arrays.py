"""A dataset from one file of arrays: .npy, .npz, .mat or HDF5."""

from dataclasses import replace
from typing import get_args

import numpy as np

from crossmode.core.tiles import spans
from crossmode.data.dataset import Dataset, Key, KeyRole, number_texts
from crossmode.data.geometry import infer_geometry
from crossmode.data.readers.imaging.archives import read_one_subject
from crossmode.data.readers.imaging.companions import (
    check_rows,
    name_regions,
    ordered_subjects,
    refuse_volumes,
)
from crossmode.data.readers.imaging.conn import is_conn, read_conn
from crossmode.data.readers.imaging.connectomes import check_edges, is_symmetric
from crossmode.data.readers.imaging.measurements import Keys, Measurements, distinct_names, numbered
from crossmode.data.readers.imaging.members import Member
from crossmode.data.readers.imaging.scans import Form, Scan, recoded, stacked
from crossmode.data.readers.imaging.time_series import correlated
from crossmode.data.readers.imaging.variables import (
    Array,
    Variable,
    choose,
    dimensions,
    find,
    float_type,
    labels_beside,
    list_variables,
)
from crossmode.data.readers.sizes import check_shape
from crossmode.data.readers.tables.names import heads_ids
from crossmode.data.readers.upload import Upload
from crossmode.data.spellings import respelt_names
from crossmode.errors import InvalidInputError, listing

TILE = 256
# Smaller tables may be symmetric by chance.
MIN_LONE_CONNECTOME = 4


def read_arrays(upload: Upload) -> Dataset:
    options = upload.options
    refuse_volumes(upload)
    variables = list_variables(upload.file, upload.limits)
    if options.variable in (None, "Z") and is_conn(variables):
        return read_conn([Member.of(upload.file)], upload)
    chosen = choose(variables, options.variable, options.id_column)
    labels = labels_beside(chosen, variables)
    if options.id_column and (ids := find(variables, options.id_column)):
        labels["id"] = ids
    own: Keys = {
        role: Key(column=labels[role].name, values=labels[role].cells(upload.limits))
        for role in get_args(KeyRole)
        if role in labels
    }
    keys = _merged(own, ordered_subjects(upload))
    unused = [each.name for each in variables if each not in (chosen, *labels.values())]
    notices = [f"Read {listing([chosen.name])}, and not {listing(unused)}."] if unused else []
    if len(chosen.shape) > 3:
        raise InvalidInputError(
            f"{listing([chosen.name])} is {dimensions(chosen.shape)}. An array has up to three "
            "axes: save images as NIfTI, or put each condition in rows of its own."
        )
    if len(chosen.shape) == 3:
        stack = _stack(chosen, labels.get("regions") or labels.get("columns"), keys, upload)
        return stack.keyed(check_rows(keys, len(stack.values)), notices)
    if options.connectivity or options.content not in (None, "table"):
        return read_one_subject(upload)
    return _table(chosen, labels.get("columns") or labels.get("regions"), keys, notices, upload)


def _merged(own: Keys, listed: Keys) -> Keys:
    """The `subjects` companion may rename a file's subjects, but never swap them."""
    if "id" in own and listed:
        old, new = own["id"].values, listed["id"].values
        if old != new and set(old) & set(new):
            raise InvalidInputError(
                f"The file has ids of its own, {listing(old, 3)}, and `subjects` lists them "
                f"differently: {listing(new, 3)}. Leave `subjects` out.",
                "subjects",
            )
    return own | listed


def _table(
    chosen: Variable, header: Variable | None, keys: Keys, notices: list[str], upload: Upload
) -> Dataset:
    options = upload.options
    shape = (*chosen.shape, 1, 1)[:2]
    transpose = options.transpose
    if not transpose and shape[0] != shape[1] == _count(keys):
        transpose = True
        notices.append("The array has one column for each id, so its columns are the subjects.")
    n_rows, n_columns = shape[::-1] if transpose else shape
    check_shape(n_rows, n_columns, upload.limits)
    check_rows(keys, n_rows)
    if header is None and "regions" in upload.companions:
        columns = name_regions(None, n_columns, upload, "column").names
    elif header is None:
        columns = numbered("column", n_columns)
    else:
        columns = distinct_names(header.cells(upload.limits), "column", listing([header.name]))
    if len(columns) != n_columns:
        raise InvalidInputError(
            f"The file names {len(columns):,} columns, but its array is {dimensions(shape)}. "
            "If subjects are in columns, set options.transpose."
        )
    array = chosen.numbers(upload.limits).reshape(shape)
    if not keys and options.content is None and _is_connectome(array):
        return read_one_subject(upload)
    array = array.T if transpose else array
    if "id" not in keys and (place := _id_place(columns, options.id_column)) is not None:
        ids = number_texts(array[:, place])
        keys = {"id": Key(column=columns.pop(place), values=ids), **keys}
        array = np.delete(array, place, axis=1)
    table = Measurements(_c_ordered(array), columns, infer_geometry(columns), [])
    return recoded(table, options).keyed(keys, notices)


def _id_place(columns: list[str], id_column: str | None) -> int | None:
    if id_column is None:
        return 0 if heads_ids(columns[0]) else None
    [id_column] = respelt_names([id_column], columns)
    if id_column not in columns:
        raise InvalidInputError(
            f"The file has no variable or column {listing([id_column])}. "
            f"Its columns are {listing(columns)}.",
            "options.id_column",
        )
    return columns.index(id_column)


def _is_connectome(array: Array) -> bool:
    # A corner is tried first, which spares a large table the full comparison.
    corner = array[:TILE, :TILE]
    if not MIN_LONE_CONNECTOME <= len(array) == array.shape[1] or not is_symmetric(corner):
        return False
    return len(np.unique(corner[np.tril_indices(len(corner), -1)])) > 1 and is_symmetric(array)


def _c_ordered(array: Array) -> Array:
    """The array itself if it can be; else a copy made in tiles, which suits the cache."""
    dtype = float_type(array.dtype)
    if array.flags.c_contiguous:
        return array.astype(dtype, copy=False)
    copy = np.empty(array.shape, dtype)
    for rows in spans(len(array), 8 * TILE):
        for columns in spans(array.shape[1], TILE):
            copy[rows, columns] = array[rows, columns]
    return copy


def _stack(chosen: Variable, regions: Variable | None, keys: Keys, upload: Upload) -> Measurements:
    options, limits = upload.options, upload.limits
    axis = _subject_axis(chosen, _count(keys), upload)
    n_rows = chosen.shape[axis]
    height, width = (length for index, length in enumerate(chosen.shape) if index != axis)
    content = options.content or (
        "time_series" if options.connectivity else "connectomes" if height == width else "signals"
    )
    if content == "connectomes" and height != width:
        raise InvalidInputError(f"The matrices are {height:,} × {width:,}, which is not square.")
    # Signals are channels × time, and a scan is time × places.
    flipped = (content == "signals") != options.transpose
    if content in ("connectomes", "time_series"):
        check_edges(n_rows, height if flipped else width, limits)
    else:
        check_shape(n_rows, height * width, limits)
    names = regions and distinct_names(regions.cells(limits), "region", listing([regions.name]))
    if names and content != "table" and len(names) != (height if flipped else width):
        raise InvalidInputError(
            f"The file names {len(names):,} regions, but each subject's array is "
            f"{height:,} × {width:,}. If its axes are the other way round, set options.transpose."
        )
    array = np.moveaxis(chosen.numbers(limits), axis, 0)
    form: Form = "matrix" if content == "connectomes" else "series"

    def scan(row: int) -> Scan:
        source, values = f"subject {row + 1}", array[row].T if flipped else array[row]
        if content == "table":
            return Scan(source, "map", values.reshape(1, -1))
        each = Scan(source, form, values, names=names or None)
        if content == "time_series":
            return correlated(each, options.connectivity or "pearson", None)
        return each

    stack = stacked(((row, scan(row)) for row in range(n_rows)), n_rows, upload)
    notice = (
        f"The {dimensions(chosen.shape)} array was read as the {content.replace('_', ' ')} of "
        f"{n_rows:,} subjects; options.content and options.subject_axis say otherwise."
    )
    return replace(stack, notices=[notice, *stack.notices])


def _subject_axis(chosen: Variable, n_ids: int | None, upload: Upload) -> int:
    options, shape = upload.options, chosen.shape
    if options.subject_axis is not None:
        return options.subject_axis
    if n_ids is not None and shape.count(n_ids) == 1:
        return shape.index(n_ids)
    if options.content not in (None, "connectomes") or options.connectivity:
        return 0
    if len(set(shape)) == 1:
        check_edges(shape[0], shape[0], upload.limits)
        cube = chosen.numbers(upload.limits)
        return 2 if is_symmetric(cube[:, :, 0]) and not is_symmetric(cube[0]) else 0
    if shape[0] != shape[1]:
        return 0
    # MATLAB users stack matrices along the last axis, but as many subjects as channels looks alike.
    check_edges(shape[2], shape[0], upload.limits)
    if options.content or is_symmetric(chosen.numbers(upload.limits)[:, :, 0]):
        return 2
    raise InvalidInputError(
        f"The array is {dimensions(shape)}, and may hold {shape[2]:,} asymmetric matrices or the "
        f"signals of {shape[0]:,} subjects. Set options.subject_axis to 2 or 0.",
        "options.subject_axis",
    )


def _count(keys: Keys) -> int | None:
    return len(keys["id"].values) if "id" in keys else None
