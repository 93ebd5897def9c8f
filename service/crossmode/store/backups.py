"""A backup is a home folder on SQLite, whichever database it came from or goes back to."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, delete, exists, insert, select, tuple_

from crossmode.data.files import sync
from crossmode.errors import ConflictError, InvalidInputError
from crossmode.settings import Settings
from crossmode.store import garbage, schema
from crossmode.store.database import Store
from crossmode.store.migration import open_store

DATABASE = "crossmode.db"
# Which workers are alive means nothing at another time or place.
TABLES = [table for table in schema.metadata.sorted_tables if table is not schema.workers]


def back_up(store: Store, folder: Path) -> None:
    """The service may be running. The folder appears once it is whole and synced."""
    if folder.exists():
        raise ConflictError(f"{folder} exists already. Name a new folder for the backup.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f"{folder.name}.partial-", dir=folder.parent) as scratch:
        with _opened(Path(scratch, "home")) as backup:
            with _snapshot(store) as source, backup.writing() as target:
                _copy_rows(source, target)
            for dataset_id in _dataset_ids(backup):
                _back_up_dataset(store, backup, dataset_id)
            garbage.collect(backup)
        backup.settings.home.rename(folder)
    sync(folder.parent)


def restore(folder: Path, store: Store) -> None:
    """Fill an empty store. The backup is only read, so an older one is migrated as a copy."""
    if not (folder / DATABASE).is_file():
        raise InvalidInputError(f"{folder} is not a backup: it has no {DATABASE}.")
    with TemporaryDirectory(prefix="restoring-", dir=store.settings.home) as scratch:
        _refuse_unless_empty(store)
        for path in folder.glob(f"{DATABASE}*"):
            shutil.copyfile(path, Path(scratch, path.name))
        with _opened(Path(scratch)) as backup:
            for dataset_id in _dataset_ids(backup):
                _copy_folder(folder / store.folder.name / dataset_id, store.folder / dataset_id)
            with backup.reading() as source, store.writing() as target:
                _copy_rows(source, target)


def _opened(home: Path) -> closing[Store]:
    return closing(open_store(Settings(home=home, database_url=None)))


@contextmanager
def _snapshot(store: Store) -> Iterator[Connection]:
    """Every read sees the same moment, and no writer waits."""
    with store.reading() as connection:
        if store.is_sqlite:
            connection.exec_driver_sql("BEGIN")
        else:
            connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        yield connection


def _copy_rows(source: Connection, target: Connection) -> None:
    # A new store has the default project, and so has the source.
    target.execute(delete(schema.projects))
    for table in TABLES:
        # By key, a page at a time: chunks are megabytes each.
        key = tuple_(*table.primary_key)
        page = (
            select(table).order_by(*table.primary_key).limit(16 if table is schema.chunks else 500)
        )
        following = page
        while rows := source.execute(following).mappings().all():
            target.execute(insert(table), [dict(row) for row in rows])
            following = page.where(key > tuple(rows[-1][part.name] for part in table.primary_key))


def _dataset_ids(store: Store) -> list[str]:
    with store.reading() as connection:
        return list(connection.scalars(select(schema.datasets.c.id)))


def _back_up_dataset(store: Store, backup: Store, dataset_id: str) -> None:
    """One that is deleted while the backup runs is left out, since its files may be gone."""
    try:
        _copy_folder(store.folder / dataset_id, backup.folder / dataset_id)
    except OSError:
        if _has_dataset(store, dataset_id):
            raise
    if not _has_dataset(store, dataset_id):
        with backup.writing() as connection:
            connection.execute(delete(schema.datasets).filter_by(id=dataset_id))
            garbage.discard(connection, [dataset_id])


def _has_dataset(store: Store, dataset_id: str) -> bool:
    with store.reading() as connection:
        return bool(connection.scalar(select(exists().where(schema.datasets.c.id == dataset_id))))


def _copy_folder(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    for path in source.iterdir():
        sync(shutil.copyfile(path, target / path.name))
    sync(target)
    sync(target.parent)


def _refuse_unless_empty(store: Store) -> None:
    with store.reading() as connection:
        for table in (schema.datasets, schema.jobs, schema.keys):
            if connection.execute(select(table).limit(1)).first():
                raise ConflictError(
                    f"This store already has {table.name}, and restoring would mix them with the "
                    "backup's. Restore into a new home folder and an empty database."
                )
