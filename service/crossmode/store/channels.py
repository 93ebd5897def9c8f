"""How a commit in one process wakes the others. A lost message only delays them."""

import errno
import os
import selectors
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol
from uuid import uuid4

from sqlalchemy import Connection, Engine, func, select

# Heard whenever listening starts, since anything may have happened before.
EVERYTHING = "*"


class Channel(Protocol):
    def commit(self, connection: Connection, topics: set[str]) -> None: ...

    def listen(self, stop: int) -> Iterator[str]:
        """Yield topics until the descriptor `stop` can be read."""


@dataclass(frozen=True)
class PostgresChannel:
    engine: Engine

    def commit(self, connection: Connection, topics: set[str]) -> None:
        if topics:
            connection.execute(select(*(func.pg_notify("crossmode", topic) for topic in topics)))
        connection.commit()

    def listen(self, stop: int) -> Iterator[str]:
        with closing(self.engine.raw_connection()) as pooled:
            driver: Any = pooled.driver_connection
            pooled.detach()
            driver.execute("LISTEN crossmode")
            yield EVERYTHING
            for _ in _arrivals(driver.fileno(), stop):
                yield from [notice.payload for notice in driver.notifies(timeout=0)]


@dataclass(frozen=True)
class PipeChannel:
    """A named pipe for each listener. Processes that share a SQLite file share a machine."""

    folder: Path

    def commit(self, connection: Connection, topics: set[str]) -> None:
        connection.commit()
        for path in self.folder.glob("*.pipe") if topics else ():
            try:
                with os.fdopen(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as pipe:
                    for topic in topics:
                        pipe.write(f"{topic}\n".encode())
            except OSError as error:
                if error.errno == errno.ENXIO:  # Its listener was killed.
                    with suppress(OSError):
                        path.unlink()

    def listen(self, stop: int) -> Iterator[str]:
        self.folder.mkdir(exist_ok=True)
        path = self.folder / uuid4().hex
        os.mkfifo(path)
        try:
            with path.open("r+b", buffering=0) as pipe:
                # Only now, or a sender would take it for a dead listener's.
                path = path.rename(path.with_suffix(".pipe"))
                yield EVERYTHING
                for _ in _arrivals(pipe.fileno(), stop):
                    yield from pipe.read(2**20).decode().split()
        finally:
            path.unlink(missing_ok=True)


def _arrivals(source: int, stop: int) -> Iterator[None]:
    with selectors.DefaultSelector() as selector:
        selector.register(source, selectors.EVENT_READ)
        selector.register(stop, selectors.EVENT_READ)
        while all(key.fd != stop for key, _ in selector.select()):
            yield
