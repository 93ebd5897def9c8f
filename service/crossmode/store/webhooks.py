"""The outbox of webhook calls. A call is queued by the transaction that ends its job."""

import json

from sqlalchemy import Connection, delete, func, insert, select, update

from crossmode.store.database import Store, announce
from crossmode.store.resources import Record, new_id
from crossmode.store.schema import Clock, deliveries

DELIVERIES = "deliveries"


def queue_delivery(connection: Connection, job: Record) -> None:
    # A job's name and error may quote its data, so the receiver fetches those with its key.
    event = {
        "type": f"job.{job['status']}",
        "timestamp": job["finished_at"].isoformat(),
        "data": {name: job[name] for name in ("id", "project", "kind", "status")},
    }
    row = {"job_id": job["id"], "url": job["webhook"], "body": json.dumps(event)}
    connection.execute(insert(deliveries).values(id=new_id("msg"), **row))
    announce(connection, DELIVERIES)


def claim_delivery(store: Store, seconds: float) -> Record | None:
    """Take a call that is due. It is due again after `seconds`, in case its sender dies."""
    waiting = deliveries.alias("waiting")
    first = select(waiting.c.id).where(waiting.c.due <= Clock()).order_by(waiting.c.due).limit(1)
    taken = (
        update(deliveries)
        .where(deliveries.c.id == first.with_for_update(skip_locked=True).scalar_subquery())
        .values(attempt=deliveries.c.attempt + 1, due=Clock() + seconds)
    )
    with store.writing() as connection:
        row = connection.execute(taken.returning(deliveries)).mappings().first()
    return dict(row) if row else None


def settle_delivery(store: Store, delivery_id: str, retry_in: float | None) -> None:
    with store.writing() as connection:
        if retry_in is None:
            connection.execute(delete(deliveries).filter_by(id=delivery_id))
        else:
            later = update(deliveries).filter_by(id=delivery_id).values(due=Clock() + retry_in)
            connection.execute(later)


def seconds_to_next_delivery(connection: Connection) -> float | None:
    seconds: float | None = connection.scalar(select(func.min(deliveries.c.due) - Clock()))
    return seconds


def count_deliveries(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(deliveries)).scalar_one()
