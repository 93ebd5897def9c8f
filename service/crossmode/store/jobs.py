"""Reading, counting and deleting jobs."""

from sqlalchemy import Connection, delete, func, select

from crossmode.store import garbage
from crossmode.store.database import Store
from crossmode.store.queue import STATUSES, cancel
from crossmode.store.resources import Record, find
from crossmode.store.schema import jobs, models, now, predictions


def read_job(store: Store, project: str, job_id: str) -> Record:
    with store.reading() as connection:
        return with_models(connection, [find(connection, jobs, project, job_id)])[0]


def with_models(connection: Connection, found: list[Record]) -> list[Record]:
    """The jobs, each with the id and name of its models."""
    by_job: dict[str, list[Record]] = {job["id"]: [] for job in found}
    if succeeded := [job["id"] for job in found if job["status"] == "succeeded"]:
        query = select(models.c.job_id, models.c.id, models.c.name).order_by(models.c.id)
        for job_id, model_id, name in connection.execute(
            query.where(models.c.job_id.in_(succeeded))
        ):
            by_job[job_id].append({"id": model_id, "name": name})
    return [job | {"models": by_job[job["id"]]} for job in found]


def delete_job(store: Store, project: str, job_id: str) -> None:
    """Stop the job if it is active, and remove it with its models and their predictions."""
    with store.writing() as connection:
        cancel(connection, project, job_id)
        # Locked, so that no prediction is added between the listing and the cascade.
        fitted = connection.scalars(select(models.c.id).filter_by(job_id=job_id).with_for_update())
        made = select(predictions.c.id).where(predictions.c.model_id.in_(fitted.all()))
        garbage.discard(connection, [job_id, *connection.scalars(made)])
        connection.execute(delete(jobs).filter_by(id=job_id))
    garbage.collect(store)


def count_by_status(connection: Connection) -> dict[str, int]:
    counts = connection.execute(select(jobs.c.status, func.count()).group_by(jobs.c.status))
    return {**dict.fromkeys(STATUSES, 0), **dict(counts.all())}


def longest_wait(connection: Connection) -> float:
    """Seconds since the oldest queued job was submitted."""
    oldest = connection.scalar(select(func.min(jobs.c.created_at)).filter_by(status="queued"))
    return float((now() - oldest).total_seconds()) if oldest else 0
