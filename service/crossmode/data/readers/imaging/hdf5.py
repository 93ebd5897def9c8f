"""HDF5 files, and MATLAB v7.3, which is HDF5 with its axes reversed.

Only data inside the file is read. External links are not followed, and a dataset whose values
lie in other files is refused.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from crossmode.data.readers.imaging.variables import MAX_LABEL_BYTES, Array, Variable, mapped
from crossmode.data.readers.sizes import check_members
from crossmode.errors import InvalidInputError, TooLargeError, listing
from crossmode.limits import Limits

MATLAB_OBJECT = (
    "is a MATLAB object, such as a table or a string array, which only MATLAB can read. "
    "Convert it with table2array or cellstr, or save it with writetable"
)
ELSEWHERE = "keeps its values in other files, which are never read. Save the values themselves"
TEXT = np.dtype("U1")


def hdf5_variables(path: Path, limits: Limits) -> list[Variable]:
    variables: list[Variable] = []

    def visit(key: str, node: Any) -> None:
        # MATLAB keeps the contents of cells and objects under #refs# and #subsystem#.
        if key.startswith("#") or "MATLAB_sparse" in node.parent.attrs:
            return
        if isinstance(node, h5py.Dataset) or "MATLAB_sparse" in node.attrs:
            variables.append(_variable(path, key, node))
            check_members(len(variables), 0, limits)

    with h5py.File(path, locking=False) as file:
        file.visititems(visit)  # It follows hard links alone.
    return variables


def _variable(path: Path, key: str, node: Any) -> Variable:
    name = key.replace("/", ".")

    def lazy(read: Callable[[Any], Array]) -> Array:
        with h5py.File(path, locking=False) as file:
            return read(file[key])

    if "MATLAB_sparse" in node.attrs:
        shape = int(node.attrs["MATLAB_sparse"]), len(_part(node, "jc")) - 1
        return Variable(name, shape, np.dtype(float), partial(lazy, partial(_dense, shape)))
    if _is_elsewhere(node):
        return Variable.unreadable(name, ELSEWHERE)
    if "MATLAB_object_decode" in node.attrs:
        return Variable.unreadable(name, MATLAB_OBJECT)
    if node.shape is None or "MATLAB_empty" in node.attrs or not node.size:
        return Variable.of(name, np.empty(0))
    match _matlab_class(node):
        case "char":
            return Variable(name, node.shape[1:], np.dtype(f"U{len(node)}"), partial(lazy, _lines))
        case "cell":
            first = node.file[node[(0,) * node.ndim]]
            if _matlab_class(first) == "char":
                return Variable(name, (node.size,), TEXT, partial(lazy, _text_cells))
            if isinstance(first, h5py.Dataset) and first.dtype.kind in "biuf":
                shape = (node.size, *(length for length in first.shape[::-1] if length != 1))
                load = partial(lazy, partial(_stacked_cells, first.shape))
                return Variable(name, shape, first.dtype, lambda: load().reshape(shape))
            return Variable.unreadable(name, "is a cell array of neither text nor matrices")
        case "":
            return Variable(name, node.shape, node.dtype, partial(lazy, _values))
    return Variable(name, node.shape[::-1], node.dtype, lambda: lazy(_values).T)


def _matlab_class(node: Any) -> str:
    return str(np.asarray(node.attrs.get("MATLAB_class", ""), dtype=str))


def _is_elsewhere(dataset: Any) -> bool:
    return bool(dataset.is_virtual or dataset.external)


def _values(dataset: Any) -> Array:
    if _is_elsewhere(dataset):
        raise InvalidInputError(f"{listing([dataset.name])} {ELSEWHERE}.")
    start = dataset.id.get_offset() if dataset.id.get_storage_size() else None
    if start is None or dataset.dtype.kind != "f" or not dataset.shape:
        return np.asarray(dataset[()])
    return mapped(dataset.file.filename, dataset.dtype, start, dataset.shape, "C")


def _lines(dataset: Any, most_bytes: int = MAX_LABEL_BYTES) -> Array:
    """The rows of a MATLAB character matrix."""
    if "MATLAB_empty" in dataset.attrs:
        return np.array([""])
    if dataset.nbytes > most_bytes:
        raise TooLargeError("The file holds text that is too long to be a label.")
    return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in _values(dataset).T])


def _cells(dataset: Any) -> list[Any]:
    return [dataset.file[reference] for reference in _values(dataset).ravel()]


def _text_cells(dataset: Any) -> Array:
    most_bytes = MAX_LABEL_BYTES // dataset.size
    return np.array([_lines(cell, most_bytes)[0] for cell in _cells(dataset)], dtype=object)


def _stacked_cells(shape: tuple[int, ...], dataset: Any) -> Array:
    cells = _cells(dataset)
    if any(cell.shape != shape for cell in cells):
        raise InvalidInputError(f"The cells of {listing([dataset.name])} differ in size.")
    return np.stack([np.array(_values(cell)).T for cell in cells])


def _part(group: Any, name: str) -> Any:
    if not isinstance(group.get(name, getlink=True), h5py.HardLink):
        raise InvalidInputError(f"The sparse matrix {listing([group.name])} has no '{name}'.")
    return group[name]


def _dense(shape: tuple[int, int], group: Any) -> Array:
    dense = np.zeros(shape)
    if "data" in list(group):
        parts = [_part(group, name) for name in ("data", "ir", "jc")]
        if max(part.size for part in parts[:2]) > dense.size:
            raise InvalidInputError(f"{listing([group.name])} has more values than places.")
        values, rows, starts = map(_values, parts)
        entries = np.arange(len(rows), dtype=starts.dtype)
        dense[rows, np.searchsorted(starts, entries, side="right") - 1] = values
    return dense
