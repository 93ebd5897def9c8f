"""A dataset on disk: immutable files named by its SHA-256, which jobs map into memory."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

import numpy as np

from crossmode.data.dataset import Dataset, Labels


@contextmanager
def durably_written(path: Path) -> Iterator[BinaryIO]:
    """A file that appears under its name whole and synced, or not at all."""
    partial = path.with_name(f"{uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def save_dataset(dataset: Dataset, folder: Path) -> str:
    """Write the dataset's files, and return the digest that each of their names starts with."""
    labels = dataset.labels.model_dump_json().encode()
    values = np.ascontiguousarray(dataset.values)
    hashed = hashlib.sha256(labels + f"{values.dtype.str}{values.shape}".encode())
    hashed.update(values)
    digest = hashed.hexdigest()
    for suffix, array in ((".npy", values), (".ranges.npy", dataset.ranges)):
        with durably_written(folder / f"{digest}{suffix}") as file:
            np.save(file, array)
    with durably_written(folder / f"{digest}.json") as file:
        file.write(labels)
    return digest


def open_dataset(folder: Path, digest: str) -> Dataset:
    return Dataset(
        labels=Labels.model_validate_json((folder / f"{digest}.json").read_bytes()),
        values=np.load(folder / f"{digest}.npy", mmap_mode="r"),
        ranges=np.load(folder / f"{digest}.ranges.npy"),
        digest=digest,
    )
