"""MATLAB files. Version 7.3 is HDF5; the earlier ones are read by SciPy."""

import math
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatlabOpaque, matfile_version

from crossmode.data.readers.imaging.hdf5 import MATLAB_OBJECT, hdf5_variables
from crossmode.data.readers.imaging.members import check_members
from crossmode.data.readers.imaging.variables import Array, Variable, check_values
from crossmode.limits import Limits

HEADER_BYTES = 128
COMPRESSED = 15
NUMBER_TYPES = {"double": "f8", "single": "f4", "logical": "u1", "sparse": "f8"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def matlab_variables(path: Path, limits: Limits) -> list[Variable]:
    with path.open("rb") as file:
        version = matfile_version(file)[0]
    if version == 2:
        return hdf5_variables(path, limits)
    if version == 1:
        sizes = list(_expanded_sizes(path))
        check_members(len(sizes), sum(sizes), limits)
        check_values("The largest variable", (max(sizes, default=0) // 8,), np.dtype(float), limits)
    variables, containers = [], []
    for name, shape, kind in whosmat(str(path), appendmat=False):
        if name.startswith("__"):
            continue
        if kind in NUMBER_TYPES:
            dtype = np.dtype(NUMBER_TYPES[kind])
            variables.append(Variable(name, shape, dtype, partial(_numbers, path, name, dtype)))
        else:
            check_members(math.prod(shape), 0, limits)
            containers.append(name)
    for name, value in (_load(path, containers) if containers else {}).items():
        variables += _unpacked(name, value)
    return variables


def _expanded_sizes(path: Path) -> Iterator[int]:
    """Each variable's size in bytes, from its tag, so that nothing large is expanded unseen."""
    with path.open("rb") as file:
        tag = struct.Struct("<II" if file.read(HEADER_BYTES).endswith(b"IM") else ">II")
        while start := file.read(tag.size):
            kind, size = tag.unpack(start)
            following = file.tell() + size
            if kind == COMPRESSED:
                size = tag.unpack(zlib.decompressobj().decompress(file.read(1024), tag.size))[1]
            yield size
            file.seek(following)


def _load(path: Path, names: list[str]) -> dict[str, Any]:
    loaded = loadmat(str(path), appendmat=False, variable_names=names, spmatrix=False)
    return {name: value for name, value in loaded.items() if not name.startswith("__")}


def _numbers(path: Path, name: str, dtype: np.dtype[Any]) -> Array:
    value = _load(path, [name])[name]
    dense = value if isinstance(value, np.ndarray) else value.toarray()
    if np.iscomplexobj(dense):
        return Variable.unreadable(name, "holds complex numbers. Save abs() or real() of it").load()
    return np.asarray(dense, dtype=dtype)


def _unpacked(name: str, value: Any) -> Iterator[Variable]:
    """Text, the fields of a struct, or a cell array of text or of equal matrices."""
    if isinstance(value, MatlabOpaque):
        yield Variable.unreadable(name, MATLAB_OBJECT)
    elif not isinstance(value, np.ndarray):
        if hasattr(value, "toarray"):
            yield Variable(name, value.shape, value.dtype, value.toarray)
    elif value.dtype.names:
        for field in value.dtype.names:
            inner = value[field]
            yield from _unpacked(f"{name}.{field}", inner.item() if inner.size == 1 else inner)
    elif not value.dtype.hasobject:
        yield Variable.of(name, value)
    else:
        cells = [np.asarray(cell) for cell in value.ravel(order="F")]
        if all(cell.dtype.kind == "U" for cell in cells):
            yield Variable.of(name, np.array(["".join(cell.ravel()) for cell in cells], object))
        elif all(cell.dtype.kind in "biuf" and cell.shape == cells[0].shape for cell in cells):
            yield Variable.of(name, np.stack([cell.squeeze() for cell in cells]))
        else:
            yield Variable.unreadable(name, "is a cell array of neither text nor equal matrices")
