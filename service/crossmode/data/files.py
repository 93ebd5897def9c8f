"""A dataset on disk: immutable files named by its SHA-256, which jobs map into memory."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from crossmode.core.tiles import spans
from crossmode.data.dataset import Dataset, Labels

# A piece of this size is still in the processor's cache when it is hashed or written.
PIECE_BYTES = 2**18
STRETCH_BYTES = 2**23


def digest_of(dataset: Dataset) -> str:
    """The SHA-256 of the values, keys and column names."""
    return _digest(dataset.labels.model_dump_json().encode(), dataset.values)


def _digest(labels: bytes, values: NDArray[Any]) -> str:
    """Stretches of rows are hashed side by side, and then their hashes."""
    hashed = hashlib.sha256(labels + f"{values.dtype.str}{values.shape}".encode())
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        hashed.update(b"".join(pool.map(_hash, _cut(values, STRETCH_BYTES))))
    return hashed.hexdigest()


def _hash(rows: NDArray[Any]) -> bytes:
    hashed = hashlib.sha256()
    for piece in _cut(rows, PIECE_BYTES):
        hashed.update(np.ascontiguousarray(piece).data)
    return hashed.digest()


def save_dataset(dataset: Dataset, folder: Path) -> str:
    """Write the dataset into a folder that nobody else writes to, and return its files' digest.

    Each file is whole and synced before it gets its name.
    """
    partial = {suffix: folder / f"partial{suffix}" for suffix in (".npy", ".ranges.npy", ".json")}
    labels = dataset.labels.model_dump_json().encode()
    with ThreadPoolExecutor(1) as background:
        digest = background.submit(_digest, labels, dataset.values)
        _save_array(partial[".npy"], dataset.values)
        _save_array(partial[".ranges.npy"], dataset.ranges)
        partial[".json"].write_bytes(labels)
        for path in partial.values():
            sync(path)
    for suffix, path in partial.items():
        path.replace(folder / f"{digest.result()}{suffix}")
    sync(folder)
    return digest.result()


def _save_array(path: Path, array: NDArray[Any]) -> None:
    """As `np.save`, whose error does not tell a full disk from any other fault."""
    with path.open("wb") as file:
        header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
        npy.write_array_header_1_0(file, header)
        file.writelines(np.ascontiguousarray(piece).data for piece in _cut(array, PIECE_BYTES))


def _cut(array: NDArray[Any], n_bytes: int) -> list[NDArray[Any]]:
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


def uncache(path: Path) -> None:
    """Give up the memory that caches a synced file. It is quicker to reuse than fresh memory."""
    if hasattr(os, "posix_fadvise"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
