"""Removing the chunks and the folder under a path, however a writer or a deleter may die.

A path is listed as garbage before anything is written there, and taken off the list by the
transaction that publishes it. Nothing is ever removed merely because no row mentions it, so a
service pointed at the wrong database destroys no files.
"""

import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    case,
    delete,
    insert,
    select,
    tuple_,
    update,
)

from crossmode.errors import CrossmodeError, DiskFullError, UnavailableError
from crossmode.store.database import Store
from crossmode.store.engines import upsert
from crossmode.store.schema import Clock, chunks, garbage

CHUNKS_PER_TRANSACTION = 2
# A reservation is a lease of this many times a job's. `due` is its end, and 0 marks garbage.
LEASES = 4
_IS_RESERVED = garbage.c.due > 0


@contextmanager
def reserved(store: Store, path: str, job_id: str | None = None) -> Iterator[None]:
    """Write under the path in this block. It is all removed unless `keep` has been committed."""
    lease = store.settings.lease_seconds
    # A job's reservations end with its attempt, whose lease another process renews.
    end = Clock() + LEASES * lease + (store.settings.max_job_seconds if job_id else 0)
    over = threading.Event()

    def set_due(due: ColumnElement[float] | int) -> int:
        with store.writing() as connection:
            mine = update(garbage).where(garbage.c.path == path)
            return connection.execute(mine.values(due=case((_IS_RESERVED, due), else_=0))).rowcount

    def renew() -> None:
        while not over.wait(lease / 5):
            with suppress(CrossmodeError):
                set_due(end)

    with store.writing() as connection:
        connection.execute(insert(garbage).values(path=path, job_id=job_id, due=end))
    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        over.set()
        with suppress(CrossmodeError):
            if set_due(0):
                collect(store)


def keep(connection: Connection, path: str) -> None:
    if not connection.execute(delete(garbage).where(garbage.c.path == path, _IS_RESERVED)).rowcount:
        raise UnavailableError("The service stalled while it stored this. Send it again.")


def expire_reservations(store: Store) -> None:
    """Give up on writers that have died. As a write, this cannot overlap with their `keep`."""
    with store.writing() as connection:
        lapsed = update(garbage).where(_IS_RESERVED, garbage.c.due < Clock())
        connection.execute(lapsed.values(due=0))


def discard(connection: Connection, paths: Iterable[str]) -> None:
    if rows := [{"path": path, "due": 0} for path in paths]:
        connection.execute(upsert(connection, garbage).on_conflict_do_nothing(), rows)


def discard_reservations(connection: Connection, job_id: str) -> None:
    connection.execute(update(garbage).where(garbage.c.job_id == job_id).values(due=0))


def collect(store: Store) -> None:
    """What cannot be removed now stays on the list, for a worker to try again."""
    with suppress(UnavailableError, DiskFullError):
        with store.reading() as connection:
            # In one order, so that two collectors cannot deadlock.
            due = sorted(connection.scalars(select(garbage.c.path).filter_by(due=0)))
        # Files go first: on a full disk, the database needs their space to delete anything.
        for path in due:
            shutil.rmtree(store.folder / path, ignore_errors=True)
        for path in due:
            _delete_chunks(store, path)
        gone = [{"gone": path} for path in due if not (store.folder / path).exists()]
        if gone and store.erase_log():
            with store.writing() as connection:
                connection.execute(delete(garbage).filter_by(path=bindparam("gone")), gone)


def _delete_chunks(store: Store, path: str) -> None:
    key = (chunks.c.path, chunks.c.start)
    # "0" follows "/", so this range holds exactly the paths below this one.
    below = select(*key).where(chunks.c.path > f"{path}/", chunks.c.path < f"{path}0")
    some = delete(chunks).where(tuple_(*key).in_(below.limit(CHUNKS_PER_TRANSACTION)))
    while True:
        with store.writing() as connection:
            if not connection.execute(some).rowcount:
                return
