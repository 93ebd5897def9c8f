"""A dataset on disk: immutable files named by its SHA-256, which jobs map into memory."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from crossmode.data.dataset import Dataset, Labels


def digest_of(dataset: Dataset) -> str:
    """The SHA-256 of the values, keys and column names."""
    values = np.ascontiguousarray(dataset.values)
    hashed = hashlib.sha256(dataset.labels.model_dump_json().encode())
    hashed.update(f"{values.dtype.str}{values.shape}".encode())
    hashed.update(values.data)
    return hashed.hexdigest()


def save_dataset(dataset: Dataset, folder: Path) -> str:
    """Write the dataset into a folder that nobody else writes to, and return its files' digest.

    Each file is whole and synced before it gets its name.
    """
    partial = {suffix: folder / f"partial{suffix}" for suffix in (".npy", ".ranges.npy", ".json")}
    with ThreadPoolExecutor(1) as background:
        digest = background.submit(digest_of, dataset)
        _save_array(partial[".npy"], dataset.values)
        _save_array(partial[".ranges.npy"], dataset.ranges)
        partial[".json"].write_bytes(dataset.labels.model_dump_json().encode())
        for path in partial.values():
            sync(path)
    for suffix, path in partial.items():
        path.replace(folder / f"{digest.result()}{suffix}")
    sync(folder)
    return digest.result()


def _save_array(path: Path, array: NDArray[Any]) -> None:
    """As `np.save`, whose error does not tell a full disk from any other fault."""
    array = np.ascontiguousarray(array)
    with path.open("wb") as file:
        npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
        file.write(array.data)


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
