"""NumPy's .npy and .npz files. Arrays are mapped, and nothing is ever unpickled."""

import math
import shutil
import tempfile
import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from crossmode.data.readers.imaging.members import COPY_BYTES, check_members
from crossmode.data.readers.imaging.variables import Array, Variable, dimensions
from crossmode.errors import InvalidInputError
from crossmode.limits import Limits

PICKLED = (
    "holds Python objects, which only pickle can read, and pickles are never loaded. "
    "Save text with .astype(str) and numbers with .astype(float)"
)


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]


def npy_variables(path: Path, limits: Limits) -> list[Variable]:
    def load() -> Array:
        with path.open("rb") as file:
            return _mapped(file)

    with path.open("rb") as file:
        return [_variable("values", _header(file), load)]


def npz_variables(path: Path, limits: Limits) -> list[Variable]:
    variables = []
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        check_members(len(members), sum(member.file_size for member in members), limits)
        for member in members:
            name = member.filename.removesuffix(".npy").replace("/", ".")
            with archive.open(member) as file:
                variables.append(_variable(name, _header(file), partial(_spooled, path, member)))
    return variables


def _header(file: IO[bytes]) -> Header:
    first_version = npy.read_magic(file) == (1, 0)
    return Header(
        *(npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(file)
    )


def _variable(name: str, header: Header, load: Any) -> Variable:
    if header.dtype.hasobject:
        return Variable.unreadable(name, PICKLED)
    if header.dtype.names:
        return Variable.unreadable(name, "is a record array. Save it as a CSV or a plain array")
    return Variable(name, header.shape, header.dtype, load)


def _spooled(path: Path, member: zipfile.ZipInfo) -> Array:
    """Expanded into a file without a name, which lasts as long as its map."""
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryFile() as spool:
        with archive.open(member) as file:
            shutil.copyfileobj(file, spool, COPY_BYTES)
        spool.seek(0)
        return _mapped(spool)


def _mapped(file: IO[bytes]) -> Array:
    shape, fortran_order, dtype = _header(file)
    start = file.tell()
    if file.seek(0, 2) - start < math.prod(shape) * dtype.itemsize:
        raise InvalidInputError(
            f"The file ends before the {dimensions(shape)} values that its header announces. "
            "It may have been cut short: upload it again."
        )
    # Copy on write: missing codes are blanked in place, and the file stays as it came.
    return np.asarray(np.memmap(file, dtype, "c", start, shape, "F" if fortran_order else "C"))
