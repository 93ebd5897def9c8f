"""Which workers are alive."""

from sqlalchemy import Connection, delete, func, select

from crossmode.store.engines import upsert
from crossmode.store.schema import Clock, workers


def check_in(connection: Connection, worker_id: str, slots: int, seconds: float) -> None:
    due = Clock() + seconds
    present = upsert(connection, workers).values(id=worker_id, slots=slots, due=due)
    connection.execute(present.on_conflict_do_update(index_elements=["id"], set_={"due": due}))


def check_out(connection: Connection, worker_id: str) -> None:
    """Remove this worker, and any that died without saying so."""
    gone = (workers.c.id == worker_id) | (workers.c.due < Clock())
    connection.execute(delete(workers).where(gone))


def count_workers(connection: Connection) -> int:
    return connection.scalar(select(func.sum(workers.c.slots)).where(workers.c.due > Clock())) or 0
