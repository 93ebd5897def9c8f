"""Datasets: a row, and a folder that holds the values and the files as they were sent."""

import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select

from crossmode.data.blocks import Catalogue
from crossmode.data.dataset import Dataset
from crossmode.data.files import open_dataset, save_dataset, sync, uncache
from crossmode.data.readers import read_dataset
from crossmode.data.readers.upload import File, Upload
from crossmode.errors import ConflictError, DiskFullError, listing
from crossmode.store import garbage
from crossmode.store.database import Store
from crossmode.store.engines import storage_errors
from crossmode.store.queue import ACTIVE
from crossmode.store.resources import Record, find, new_id
from crossmode.store.schema import datasets, job_inputs, jobs


@contextmanager
def new_folder(store: Store, job_id: str | None = None) -> Iterator[Path]:
    """A folder named by a new dataset's id. It is removed unless `add_dataset` is committed."""
    folder = store.folder / new_id("dataset")
    with garbage.reserved(store, folder.name, job_id):
        try:
            with storage_errors():
                folder.mkdir()
                yield folder
        except DiskFullError:
            # The database may need this space, even to note that it is garbage.
            shutil.rmtree(folder, ignore_errors=True)
            raise


def read_into(folder: Path, upload: Upload) -> Record:
    """Parse an upload, save its values in the folder, and describe it for `add_dataset`.

    Files that lie in the folder are kept as the originals. Others are read where they are.
    """
    files = {"file": upload.file, **upload.companions}
    kept = {role: file for role, file in files.items() if file.path.parent == folder}
    with storage_errors(), _spooling_in(folder), ThreadPoolExecutor(1) as background:
        synced = background.submit(_sync_originals, folder, list(kept.values()))
        dataset = read_dataset(upload)
        background.map(uncache, [file.path for file in kept.values()])
        digest = save_dataset(dataset, folder)
        synced.result()
    geometry = dataset.labels.geometry
    return {
        "id": folder.name,
        "name": upload.file.name,
        "digest": digest,
        "n_rows": dataset.n_rows,
        "n_columns": dataset.n_columns,
        "id_column": dataset.id_column,
        "keys": {role: key.column for role, key in dataset.labels.keys.items()},
        "geometry": geometry and geometry.kind,
        "notices": list(dataset.notices),
        "options": upload.options.model_dump(mode="json", exclude_unset=True),
        "files": {
            role: {"name": file.name, "stored": file.path.name, "size": file.path.stat().st_size}
            for role, file in kept.items()
        },
    }


def _sync_originals(folder: Path, files: list[File]) -> None:
    for file in files:
        if file.arrival:
            file.arrival.has_ended(None)
        sync(file.path)
    sync(folder.parent)


@contextmanager
def _spooling_in(folder: Path) -> Iterator[None]:
    """Readers' temporary files then land on the data volume, and go with the folder.

    This changes the whole process, so only a child may read a dataset.
    """
    usual, tempfile.tempdir = tempfile.tempdir, str(folder)
    try:
        yield
    finally:
        tempfile.tempdir = usual


def add_dataset(connection: Connection, project: str, description: Record) -> None:
    garbage.keep(connection, description["id"])
    connection.execute(insert(datasets).values(project=project, **description))


def catalogue(store: Store, project: str) -> Catalogue:
    def opened(dataset_id: str) -> Dataset:
        with store.reading() as connection:
            row = find(connection, datasets, project, dataset_id)
        try:
            return open_dataset(store.folder / row["id"], row["digest"])
        except FileNotFoundError:
            raise ConflictError(
                f"The files of dataset {listing([dataset_id])} are not in this host's home folder. "
                "Unless it was just deleted, check that every process has the same CROSSMODE_HOME."
            ) from None

    return opened


def delete_dataset(store: Store, project: str, dataset_id: str) -> None:
    def forget() -> None:
        with store.writing() as connection:
            _check_deletable(connection, project, dataset_id)
            connection.execute(delete(datasets).filter_by(id=dataset_id))
            garbage.discard(connection, [dataset_id])

    try:
        forget()
    except DiskFullError:
        # Its files go first then, to make room for the record of their going.
        with store.reading() as connection:
            _check_deletable(connection, project, dataset_id)
        shutil.rmtree(store.folder / dataset_id, ignore_errors=True)
        forget()
    garbage.collect(store)


def _check_deletable(connection: Connection, project: str, dataset_id: str) -> None:
    find(connection, datasets, project, dataset_id, lock=True)
    users = select(jobs.c.id).join(job_inputs).where(job_inputs.c.dataset_id == dataset_id)
    if waiting := connection.scalars(users.where(jobs.c.status.in_(ACTIVE))).all():
        raise ConflictError(
            f"This dataset is needed by unfinished jobs: {listing(waiting)}. Cancel them, or "
            "wait until they end."
        )
