"""Removing the chunks and the folder under a path, however a writer or a deleter may die.

A path is listed as garbage before anything is written there, and taken off the list by the
transaction that publishes it. Nothing is ever removed merely because no row mentions it, so a
service pointed at the wrong database destroys no files.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, bindparam, delete, insert, select, tuple_, update

from crossmode.errors import ConflictError, CrossmodeError, DiskFullError, UnavailableError
from crossmode.settings import DAY
from crossmode.store.database import Store
from crossmode.store.engines import upsert
from crossmode.store.schema import Clock, chunks, garbage

CHUNKS_PER_TRANSACTION = 2


@contextmanager
def reserved(store: Store, path: str, job_id: str | None = None) -> Iterator[None]:
    """Write under the path in this block. It is all removed unless `keep` has been committed."""
    grace = store.settings.max_job_seconds + DAY if job_id else DAY
    with store.writing() as connection:
        connection.execute(insert(garbage).values(path=path, job_id=job_id, due=Clock() + grace))
    try:
        yield
    finally:
        with suppress(CrossmodeError):
            with store.writing() as connection:
                expired = update(garbage).where(garbage.c.path == path).values(due=0)
                unkept = connection.execute(expired).rowcount
            if unkept:
                collect(store)


def keep(connection: Connection, path: str) -> None:
    reservation = delete(garbage).where(garbage.c.path == path, garbage.c.due > Clock())
    if not connection.execute(reservation).rowcount:
        raise ConflictError("This took over a day to arrive, and was dropped. Send it again.")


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
            due = sorted(connection.scalars(select(garbage.c.path).where(garbage.c.due <= Clock())))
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
