"""A dataset on disk: immutable files named by its SHA-256, which jobs map into memory."""

import hashlib
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from pydantic_core import to_json

from crossmode.core.tiles import spans
from crossmode.data.dataset import Dataset, Labels
from crossmode.limits import available_cores

Array = NDArray[Any]
# A piece of this size is still in the processor's cache when it has been hashed.
PIECE_BYTES = 2**18
STRETCH_BYTES = 2**23


def digest_of(dataset: Dataset) -> str:
    """The SHA-256 of the values, keys and column names."""
    return _digest(dataset, lambda stretch, _: _hash(stretch))[0]


def _digest(dataset: Dataset, hash_of: Callable[[Array, int], bytes]) -> tuple[str, bytes]:
    """Stretches of rows, each with its offset, are hashed side by side, and then their hashes.

    Meanwhile the labels are made into JSON, which is returned too.
    """
    stretches = _cut(values := dataset.values, STRETCH_BYTES)
    offsets = accumulate((stretch.nbytes for stretch in stretches), initial=0)
    with ThreadPoolExecutor(available_cores()) as pool:
        hashes = pool.map(hash_of, stretches, offsets)
        hashed = hashlib.sha256(labels := to_json(dataset.labels))
        hashed.update(f"{values.dtype.str}{values.shape}".encode() + b"".join(hashes))
    return hashed.hexdigest(), labels


def _hash(rows: Array, write: Callable[[memoryview], object] = len) -> bytes:
    hashed = hashlib.sha256()
    for piece in map(np.ascontiguousarray, _cut(rows, PIECE_BYTES)):
        hashed.update(piece.data)
        write(piece.data)
    return hashed.digest()


def save_dataset(dataset: Dataset, folder: Path) -> str:
    """Write the dataset into a folder that nobody else writes to, and return its files' digest.

    Each file is whole and synced before it gets its name.
    """
    partial = {suffix: folder / f"partial{suffix}" for suffix in (".npy", ".ranges.npy", ".json")}
    header = _header(dataset.values)
    partial[".npy"].write_bytes(header)
    partial[".ranges.npy"].write_bytes(_header(dataset.ranges) + dataset.ranges.tobytes())

    def save(stretch: Array, offset: int) -> bytes:
        with partial[".npy"].open("r+b") as file:
            start = file.seek(len(header) + offset)
            hashed = _hash(stretch, file.write)
        # Pages that are not on disk yet stay cached, and the disk gets to work on them meanwhile.
        uncache(partial[".npy"], start, stretch.nbytes)
        return hashed

    digest, labels = _digest(dataset, save)
    partial[".json"].write_bytes(labels)
    for suffix, path in partial.items():
        sync(path)
        path.replace(folder / f"{digest}{suffix}")
    sync(folder)
    return digest


def _header(array: Array) -> bytes:
    """`np.save` is not used, since its error does not tell a full disk from any other fault."""
    fields = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
    npy.write_array_header_1_0(header := BytesIO(), fields)
    return header.getvalue()


def _cut(array: Array, n_bytes: int) -> list[Array]:
    return [array[rows] for rows in spans(len(array), max(1, n_bytes // max(array[:1].nbytes, 1)))]


def open_dataset(folder: Path, digest: str) -> Dataset:
    return Dataset(
        labels=Labels.model_validate_json((folder / f"{digest}.json").read_bytes()),
        values=np.load(folder / f"{digest}.npy", mmap_mode="r"),
        ranges=np.load(folder / f"{digest}.ranges.npy"),
        digest=digest,
    )


def sync(path: Path) -> None:
    """Return once a file's contents, or a folder's names, would outlive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def uncache(path: Path, start: int = 0, length: int = 0) -> None:
    """Give up the memory that caches a synced file. It is quicker to reuse than fresh memory."""
    if hasattr(os, "posix_fadvise"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), start, length, os.POSIX_FADV_DONTNEED)
