"""NumPy's .npy and .npz files. Arrays are mapped, and nothing is ever unpickled."""

import math
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from crossmode.data.readers.imaging.members import COPY_BYTES
from crossmode.data.readers.imaging.variables import Array, Variable, dimensions, mapped
from crossmode.data.readers.sizes import check_members
from crossmode.errors import InvalidInputError
from crossmode.limits import Limits

PICKLED = (
    "holds Python objects, which only pickle can read, and pickles are never loaded. "
    "Save text with .astype(str) and numbers with .astype(float)"
)


def npy_variables(path: Path, limits: Limits) -> list[Variable]:
    def load() -> Array:
        with path.open("rb") as file:
            return _mapped(file)

    with path.open("rb") as file:
        return [_variable("values", file, load)]


def npz_variables(path: Path, limits: Limits) -> list[Variable]:
    variables = []
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        check_members(len(members), sum(member.file_size for member in members), limits)
        for member in members:
            name = member.filename.removesuffix(".npy").replace("/", ".")
            with archive.open(member) as file:
                variables.append(_variable(name, file, partial(_member, path, member)))
    return variables


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The array's shape, whether it is in Fortran's order, and its type."""
    first_version = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(file)


def _variable(name: str, file: IO[bytes], load: Callable[[], Array]) -> Variable:
    shape, _, dtype = _header(file)
    if dtype.hasobject:
        return Variable.unreadable(name, PICKLED)
    if dtype.names:
        return Variable.unreadable(name, "is a record array. Save it as a CSV or a plain array")
    return Variable(name, shape, dtype, load)


def _member(path: Path, member: zipfile.ZipInfo) -> Array:
    """Mapped where it lies, or else expanded into a file without a name."""
    with zipfile.ZipFile(path) as archive, archive.open(member) as file:
        if member.compress_type != zipfile.ZIP_STORED:
            with tempfile.TemporaryFile() as spool:
                shutil.copyfileobj(file, spool, COPY_BYTES)
                spool.seek(0)
                return _mapped(spool)
    with path.open("rb") as whole:
        whole.seek(member.header_offset)
        # The entry's header ends with the lengths of the two fields that follow it.
        start = whole.seek(sum(struct.unpack("<26x2H", whole.read(30))), 1)
        if zlib.crc32(np.memmap(path, np.uint8, "r", start, member.file_size).data) != member.CRC:
            raise zipfile.BadZipFile("its checksum is wrong")
        return _mapped(whole, start + member.file_size)


def _mapped(file: IO[bytes], end: int | None = None) -> Array:
    shape, fortran_order, dtype = _header(file)
    start = file.tell()
    if (end or file.seek(0, 2)) - start < math.prod(shape) * dtype.itemsize:
        raise InvalidInputError(
            f"The file ends before the {dimensions(shape)} values that its header announces. "
            "It may have been cut short: upload it again."
        )
    return mapped(file, dtype, start, shape, "F" if fortran_order else "C")
