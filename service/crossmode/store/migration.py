"""Bring a store up to date when a process starts."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, func, select

import crossmode
from crossmode.errors import ConflictError
from crossmode.settings import Settings
from crossmode.store.database import Store

LOCK = int.from_bytes(b"crossmod")
# These stay with the file, and the first two count only while it is empty.
SQLITE_FORMAT = ("page_size = 16384", "auto_vacuum = FULL", "journal_mode = WAL")


def open_store(settings: Settings) -> Store:
    """The store at the newest schema, created if there is none."""
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    store = Store(settings)
    store.folder.mkdir(mode=0o700, exist_ok=True)
    if settings.database_url is None:
        # The home folder may be one that others can read.
        Path(str(store.engine.url.database)).touch(mode=0o600)
    migrate(store)
    return store


def migrate(store: Store, revision: str = "head") -> None:
    with _alone(store) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_scripts()).replace("%", "%%"))
        try:
            command.upgrade(config, revision)
        except CommandError as error:
            raise ConflictError(
                f"The database was written by another version of crossmode ({error}). Install "
                "that version or a newer one."
            ) from error


def _scripts() -> Path:
    """They are inside the package in a wheel, and at the top level in a checkout."""
    package = Path(crossmode.__file__).parent
    shipped = package / "migrations"
    return shipped if shipped.is_dir() else package.parents[1] / "migrations"


@contextmanager
def _alone(store: Store) -> Iterator[Connection]:
    """A transaction for which any other process that starts at the same time waits."""
    if store.is_sqlite:
        # SQLite does not wait for its own lock when it changes the journal mode.
        with (store.settings.home / "start.lock").open("a") as lock, store.reading() as connection:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for pragma in SQLITE_FORMAT:
                connection.exec_driver_sql(f"PRAGMA {pragma}")
    with store.writing() as connection:
        if not store.is_sqlite:
            connection.execute(select(func.pg_advisory_xact_lock(LOCK)))
        yield connection
