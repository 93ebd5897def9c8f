"""The store: a database, the folder of datasets beside it, and transactions."""

import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from sqlalchemy import Connection

from crossmode.settings import Settings
from crossmode.store.channels import Channel, PipeChannel, PostgresChannel
from crossmode.store.engines import (
    BUSY_SECONDS,
    database_url,
    disk_full,
    open_engine,
    storage_errors,
)

# SQLite must write in order to delete, so it could never empty a disk that it had filled.
RESERVE_BYTES = 2**26


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = settings.home / "datasets"
        self.engine = open_engine(database_url(settings))
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self.channel: Channel = (
            PipeChannel(settings.home / "listeners")
            if self.is_sqlite
            else PostgresChannel(self.engine)
        )
        # SQLite makes writers sleep and retry. Those of one process queue here instead.
        self._turn = threading.Lock() if self.is_sqlite else nullcontext()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with storage_errors(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction. Keep it short: on SQLite every other writer waits for it."""
        with self._turn, self.reading() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
            topics = connection.info["topics"] = set()
            yield connection
            self.channel.commit(connection, topics)

    def require_room(self, n_bytes: int = 0) -> None:
        """Refuse to store this much more, if SQLite's disk would be left without its reserve."""
        if self.is_sqlite and not self._has_room(n_bytes):
            self.erase_log()
            if not self._has_room(n_bytes):
                raise disk_full()

    def _has_room(self, n_bytes: int) -> bool:
        log = Path(f"{self.engine.url.database}-wal")
        disk = shutil.disk_usage(log.parent)
        # All that is written to the log is written again to the main file.
        needed = 2 * n_bytes + (log.stat().st_size if log.exists() else 0)
        # Some file systems report no size.
        return not disk.total or disk.free - needed >= min(RESERVE_BYTES, disk.total // 4)

    def defer_checkpoints(self) -> None:
        """Leave `checkpoint` to another process, so that a result is published without the wait."""
        with self.reading() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("PRAGMA wal_autocheckpoint = 0").all()

    def checkpoint(self) -> None:
        """Move SQLite's log into its main file."""
        if self.is_sqlite:
            with self.reading() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()

    def erase_log(self) -> bool:
        """Empty SQLite's log, which still holds what was deleted. False if it is in use."""
        if not self.is_sqlite:
            return True
        with self.reading() as connection:
            # Writers wait while this does, and a reader may be a backup that takes minutes.
            connection.exec_driver_sql("PRAGMA busy_timeout = 50").all()
            try:
                for _ in range(10):
                    if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                        return True
                    time.sleep(0.05)
                return False
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * BUSY_SECONDS}").all()

    def close(self) -> None:
        self.engine.dispose()


def announce(connection: Connection, *topics: str) -> None:
    """Wake those who listen for these topics, in any process, once this transaction commits."""
    connection.info["topics"].update(topics)
