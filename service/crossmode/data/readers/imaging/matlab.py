"""MATLAB files. Version 7.3 is HDF5; the earlier ones are read by SciPy."""

import io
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
from crossmode.data.readers.imaging.variables import Array, Variable, check_values, mapped
from crossmode.data.readers.sizes import check_members
from crossmode.limits import Limits

HEADER_BYTES = 128
START_BYTES = 4096
COMPRESSED = 15
OBJECT = 17
COMPLEX = 0x800
# For the classes double and single: the code of the same type on disk, and its bytes.
FLOATS = {6: (9, 8), 7: (7, 4)}
NUMBER_TYPES = {"double": "f8", "single": "f4", "logical": "u1", "sparse": "f8"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def matlab_variables(path: Path, limits: Limits) -> list[Variable]:
    with path.open("rb") as file:
        version = matfile_version(file)[0]
    if version == 2:
        return hdf5_variables(path, limits)
    variables, containers = [], []
    # Where the numbers of uncompressed arrays begin.
    offsets: dict[str, int] = {}
    contents = _contents(path, offsets, limits) if version else whosmat(str(path), False)
    for name, shape, kind in contents:
        if name.startswith("__"):
            continue
        if kind in NUMBER_TYPES:
            dtype = np.dtype(NUMBER_TYPES[kind])
            load = partial(_numbers, path, name, dtype)
            if name in offsets:
                load = partial(mapped, path, dtype, offsets[name], shape, "F")
            variables.append(Variable(name, shape, dtype, load))
        elif kind == "opaque":
            variables.append(Variable.unreadable(name, MATLAB_OBJECT))
        else:
            check_members(math.prod(shape), 0, limits)
            containers.append(name)
    for name, value in (_load(path, containers) if containers else {}).items():
        variables += _unpacked(name, value)
    return variables


def _contents(
    path: Path, offsets: dict[str, int], limits: Limits
) -> Iterator[tuple[str, tuple[int, ...], str]]:
    """Each variable's name, shape and class, from its first bytes.

    SciPy is shown one variable at a time, since it fails on a file that has an object in it, and
    does not tell how far a struct or a cell array will expand.
    """
    count = total = 0
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
        order = "<" if header.endswith(b"IM") else ">"
        while start := file.read(START_BYTES):
            kind, size = struct.unpack_from(f"{order}II", start)
            file.seek(8 + size - len(start), 1)
            if kind == COMPRESSED:
                start = zlib.decompressobj().decompress(start[8 : 8 + size], START_BYTES)
            _, size, _, _, flags, _, name_tag, name_size = struct.unpack_from(f"{order}8I", start)
            count, total = count + 1, total + size
            check_members(count, total, limits)
            check_values("A variable", (size // 8,), np.dtype(float), limits)
            if flags & 0xFF != OBJECT:
                [(name, shape, class_)] = whosmat(io.BytesIO(header + start[: 8 + size]))
                if kind != COMPRESSED and (place := _place(start, size, flags, shape)):
                    offsets[name] = file.tell() - 8 - size + place
                yield name, shape, class_
            else:
                # A name of up to four bytes is packed into its tag.
                place, length = (28, name_tag >> 16) if name_tag >> 16 else (32, name_size)
                yield start[place : place + length].decode(), (), "opaque"


def _place(start: bytes, size: int, flags: int, shape: tuple[int, ...]) -> int | None:
    """Where a variable's numbers begin, if they are real floats that lie as numpy's do."""
    if (stored := FLOATS.get(flags & (COMPLEX | 0xFF))) is None:
        return None
    # They come last, after a tag with their type and length, and are padded to eight bytes.
    n_bytes = math.prod(shape) * stored[1]
    place = 8 + size - n_bytes - -n_bytes % 8
    if not 0 < n_bytes < size:
        return None
    return place if start[place - 8 : place] == struct.pack("=II", stored[0], n_bytes) else None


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
