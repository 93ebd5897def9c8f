"""The jobs table as a queue: submit, claim under a lease, and end exactly once."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from crossmode.errors import CrossmodeError, InvalidInputError, NotFoundError
from crossmode.store import garbage
from crossmode.store.database import Store, announce
from crossmode.store.idempotency import Once
from crossmode.store.resources import Record, find, new_id
from crossmode.store.schema import Clock, datasets, job_inputs, jobs, now, projects
from crossmode.store.webhooks import queue_delivery

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
STATUSES: tuple[Status, ...] = get_args(Status)
ACTIVE = ("queued", "running")
# The topic for a job that can be claimed. A job's own id is the topic for its end.
QUEUED = "queued"


class QueueFullError(CrossmodeError):
    status = 429
    title = "Too many jobs"


class LeaseLostError(Exception):
    """The job has ended, or is another worker's now."""


@dataclass(frozen=True)
class Claim:
    """One attempt at a job."""

    job_id: str
    attempt: int
    project: str
    kind: str
    request: Record

    @classmethod
    def of(cls, job: Record) -> Claim:
        return cls(job["id"], job["attempt"], job["project"], job["kind"], job["request"])

    @property
    def path(self) -> str:
        return f"{self.job_id}/{self.attempt}"

    @property
    def held(self) -> ColumnElement[bool]:
        mine = (jobs.c.id == self.job_id) & (jobs.c.attempt == self.attempt)
        return mine & (jobs.c.status == "running")


def progress_topic(job_id: str) -> str:
    return f"{job_id}/progress"


def submit(
    store: Store, once: Once, kind: str, request: Record, inputs: Iterable[str] = (), **known: Any
) -> str:
    """Queue a job that reads the datasets `inputs`. `known` sets other columns of its row."""
    job_id, project = new_id("job"), once.project
    store.require_room()
    with store.writing() as connection:
        if (settled := once.settle(connection, job_id)) != job_id:
            return settled
        _check_places(connection, project, store.settings.max_queued_jobs)
        row = {"spec": request, "notices": [], **known, "kind": kind, "request": request}
        connection.execute(insert(jobs), row | {"id": job_id, "project": project, "status": QUEUED})
        for dataset_id in sorted(inputs):
            try:
                find(connection, datasets, project, dataset_id, lock=True)
            except NotFoundError as error:
                raise InvalidInputError(error.detail) from None
            connection.execute(insert(job_inputs), {"job_id": job_id, "dataset_id": dataset_id})
        announce(connection, QUEUED)
    return job_id


def _check_places(connection: Connection, project: str, most: int) -> None:
    # Submissions of one project take turns, so that two cannot both get the last place.
    connection.execute(select(projects).filter_by(name=project).with_for_update(key_share=True))
    waiting = select(func.count()).where(jobs.c.status == "queued", jobs.c.project == project)
    if connection.execute(waiting).scalar_one() >= most:
        raise QueueFullError(
            f"This project already has {most:,} jobs waiting, which is the limit. Submit this one "
            "when some have started, or raise CROSSMODE_MAX_QUEUED_JOBS."
        )


def claim_next(store: Store) -> Claim | None:
    """Take the oldest job of the project whose last turn was longest ago."""
    waiting = jobs.alias("waiting")
    first = (
        select(waiting.c.id)
        .join(projects, projects.c.name == waiting.c.project)
        .where(waiting.c.status == "queued", waiting.c.due <= Clock())
        .order_by(projects.c.last_turn, waiting.c.id)
        .limit(1)
        .with_for_update(of=waiting, skip_locked=True)
    )
    taken = update(jobs).where(jobs.c.id == first.scalar_subquery())
    taken = taken.values(
        status="running",
        attempt=jobs.c.attempt + 1,
        due=Clock() + store.settings.lease_seconds,
        started_at=now(),
    )
    with store.writing() as connection:
        if (job := connection.execute(taken.returning(jobs)).mappings().first()) is None:
            return None
        # Turns are counted, not timed: two in one clock tick would tie.
        turn = select(func.max(projects.alias().c.last_turn) + 1).scalar_subquery()
        connection.execute(update(projects).filter_by(name=job["project"]).values(last_turn=turn))
        announce(connection, progress_topic(job["id"]))
    return Claim.of(dict(job))


def hold(connection: Connection, claim: Claim) -> Record:
    """Lock the job for this transaction, if the claim still stands. Every write starts here."""
    job = connection.execute(select(jobs).where(claim.held).with_for_update()).mappings().first()
    if job is None:
        raise LeaseLostError
    return dict(job)


def renew(store: Store, claim: Claim, progress: float) -> None:
    lease = Clock() + store.settings.lease_seconds
    with store.writing() as connection:
        renewed = update(jobs).where(claim.held).values(due=lease, progress=progress)
        if not connection.execute(renewed).rowcount:
            raise LeaseLostError
        announce(connection, progress_topic(claim.job_id))


def finish(connection: Connection, job: Record, status: Status, **outcome: Any) -> None:
    """End a job that this transaction has locked and found active."""
    ending = {**outcome, "status": status, "finished_at": now()}
    if status == "succeeded":
        ending["progress"] = 1
    else:
        _drop_attempt(connection, job)
    connection.execute(update(jobs).filter_by(id=job["id"]), ending)
    if job["webhook"]:
        queue_delivery(connection, job | ending)
    announce(connection, job["id"])


def fail(store: Store, claim: Claim, error: str) -> None:
    with store.writing() as connection:
        finish(connection, hold(connection, claim), "failed", error=error)


def hand_back(store: Store, claim: Claim, setback: str | None = None, delay: float = 0) -> None:
    """Queue the job again. `setback` says what went wrong, and too many of them fail the job."""
    with store.writing() as connection:
        _requeue(connection, hold(connection, claim), setback, store.settings.max_attempts, delay)


def take_back_expired(store: Store) -> list[str]:
    """Queue again the jobs of workers that have stopped renewing their leases."""
    expired = select(jobs).where(jobs.c.status == "running", jobs.c.due < Clock())
    with store.writing() as connection:
        found = connection.execute(expired.with_for_update(skip_locked=True)).mappings().all()
        for job in found:
            setback = "Its worker stopped answering, perhaps for lack of memory."
            _requeue(connection, dict(job), setback, store.settings.max_attempts)
    return [job["id"] for job in found]


def _requeue(
    connection: Connection, job: Record, setback: str | None, most: int, delay: float = 0
) -> None:
    setbacks = job["setbacks"] + (setback is not None)
    if setbacks >= most:
        error = f"The job was given up after {setbacks} attempts. {setback}"
        finish(connection, job, "failed", error=error, setbacks=setbacks)
        return
    _drop_attempt(connection, job)
    queued = update(jobs).filter_by(id=job["id"])
    connection.execute(
        queued.values(status="queued", progress=0, setbacks=setbacks, due=Clock() + delay)
    )
    announce(connection, QUEUED, job["id"])


def _drop_attempt(connection: Connection, job: Record) -> None:
    if job["status"] == "running":
        garbage.discard(connection, [Claim.of(job).path])
        garbage.discard_reservations(connection, job["id"])


def cancel(connection: Connection, project: str, job_id: str) -> None:
    """A job that has already ended stays as it is."""
    job = find(connection, jobs, project, job_id, lock=True)
    if job["status"] in ACTIVE:
        finish(connection, job, "cancelled")
