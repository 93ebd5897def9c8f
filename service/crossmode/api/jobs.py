"""Jobs: check, submit, follow, cancel and delete, and fetch their tables."""

import math
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from datetime import datetime
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Body, Depends, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import JsonValue

from crossmode.analyses.jobs import Spec
from crossmode.api import examples
from crossmode.api.access import Reader, Writer
from crossmode.api.problems import documented
from crossmode.api.routing import (
    BODY_ERRORS,
    Answer,
    Cursor,
    IdempotencyKey,
    Limit,
    Page,
    resource_router,
)
from crossmode.api.service import Served, Service
from crossmode.api.tables import TABLE_RESPONSES, Wanted
from crossmode.api.watching import watch
from crossmode.errors import CrossmodeError, InvalidInputError
from crossmode.logs import log
from crossmode.store import jobs, queue, results, schema
from crossmode.store.idempotency import Once
from crossmode.store.resources import page
from crossmode.worker import requests

router = resource_router("/v1/jobs", "jobs")
SpecBody = Annotated[Spec, Body(discriminator="analysis", openapi_examples=examples.SPECS)]
LONGEST_WAIT = 3_600


class ModelName(Answer):
    id: str
    name: str


class Job(Answer):
    id: str
    kind: str
    """`analysis`, or `import` for one that fetches a dataset."""
    name: str | None
    status: queue.Status
    progress: float
    """From 0 to 1."""
    request: dict[str, Any]
    """The spec as it was sent."""
    spec: dict[str, Any]
    """With every default filled in."""
    n_subjects: int | None
    geometry: str | None
    """Once it has succeeded, the shape that X's weights can be put back in, such as `edges`."""
    tables: list[str]
    """The names of its tables, once it has succeeded."""
    models: list[ModelName]
    dataset: str | None
    """The id of the dataset that an import made."""
    notices: list[str]
    error: str | None
    """Why it failed."""
    attempt: int
    """How many times a worker has started it."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class DryRun(Answer):
    spec: dict[str, Any]
    """With every default filled in."""
    n_subjects: int
    n_rows: int
    """More than `n_subjects` where subjects have several sessions or conditions."""
    n_features: int
    targets: list[str]
    confounds: list[str]
    subjects: list[str]
    """The ids of the subjects that would be used."""
    n_left_out: int
    left_out: list[dict[str, JsonValue]]
    """The keys of each row that would be left out, with the `reason`."""
    notices: list[str]
    memory_bytes: int
    """An estimate of the job's peak."""


async def _listed_webhook(
    service: Served,
    project: Writer,
    webhook: Annotated[
        str | None, Query(description="An address from the operator's list, to call at the end.")
    ] = None,
) -> str | None:
    if webhook is not None and webhook not in service.settings.webhooks:
        raise InvalidInputError(
            "This webhook is not one of the addresses that the service may call. Ask the operator "
            "to add it to CROSSMODE_WEBHOOKS, and give it exactly as it is listed.",
            "webhook",
        )
    return webhook


Webhook = Annotated[str | None, Depends(_listed_webhook)]
SUBMISSION_ERRORS = documented(*BODY_ERRORS, 404, 409, 429, 507)


@router.post("", status_code=202, responses=SUBMISSION_ERRORS)
async def submit_job(
    spec: SpecBody,
    response: Response,
    service: Served,
    project: Writer,
    webhook: Webhook,
    key: IdempotencyKey = None,
) -> Job:
    """Queue an analysis. Whatever can be known to be wrong without computing is refused now."""
    store, request = service.store, spec.model_dump(mode="json", exclude_unset=True)
    once = Once.of(project, key, "job", request, webhook)

    def submit() -> Job:
        if (job_id := once.earlier(store)) is None:
            known = service.errands.run(requests.check, project, spec)
            job_id = queue.submit(
                store, once, "analysis", request, name=spec.name, webhook=webhook, **known
            )
        return accepted(service, project, job_id, response)

    return await to_thread.run_sync(submit, limiter=service.checkers)


def accepted(service: Service, project: str, job_id: str, response: Response) -> Job:
    """The answer to a request that has queued a job of any kind."""
    log.info("A job was accepted.", extra={"job_id": job_id})
    response.headers["Location"] = f"{router.prefix}/{job_id}"
    return Job(**jobs.read_job(service.store, project, job_id))


@router.post("/dry-run", responses=documented(*BODY_ERRORS, 409))
async def dry_run_job(spec: SpecBody, service: Served, project: Reader) -> DryRun:
    """Check a spec as submitting it would, and say who would be included. Nothing is stored."""
    return DryRun(**await service.in_child(service.checkers, requests.dry_run, project, spec))


@router.get("")
def list_jobs(
    service: Served,
    project: Reader,
    status: queue.Status | None = None,
    kind: str | None = None,
    dataset: Annotated[str | None, Query(description="Only jobs that use this dataset.")] = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Page[Job]:
    with service.store.reading() as connection:
        rows, following = page(
            connection, schema.jobs, project, limit, cursor, dataset, status=status, kind=kind
        )
        items = [Job(**row) for row in jobs.with_models(connection, rows)]
    return Page[Job](items=items, next_cursor=following)


@router.get("/{job_id}", responses=documented(404))
async def get_job(
    job_id: str,
    service: Served,
    project: Reader,
    wait: Annotated[
        float,
        Query(ge=0, allow_inf_nan=False, description="Seconds to wait, up to an hour."),
    ] = 0,
) -> Job:
    """With `wait`, the answer comes as soon as the job ends, or else when the time is up."""
    async for state in watch(service, project, job_id, min(wait, LONGEST_WAIT)):
        job = state
    return Job(**job)


EVENTS: dict[int | str, Any] = {
    200: {
        "description": "An event `job` now and at each change. Its data is the job, as JSON.",
        "content": {"text/event-stream": {"example": 'event: job\ndata: {"progress": 0.4}\n\n'}},
    }
}


@router.get("/{job_id}/events", response_class=Response, responses=EVENTS | documented(404))
async def follow_job(job_id: str, service: Served, project: Reader) -> Response:
    """The job's progress as server-sent events. The stream closes when the job ends."""
    await to_thread.run_sync(jobs.read_job, service.store, project, job_id)

    async def events() -> AsyncIterator[str]:
        sent = None
        # After an outage or a deletion, the client learns of it when it reconnects.
        with suppress(CrossmodeError):
            async with aclosing(watch(service, project, job_id, math.inf, progress=True)) as states:
                async for state in states:
                    data = Job(**state).model_dump_json()
                    yield ": no change\n\n" if data == sent else f"event: job\ndata: {data}\n\n"
                    sent = data

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(events(), headers=headers, media_type="text/event-stream")


@router.post("/{job_id}/cancel", responses=documented(404, 507))
def cancel_job(job_id: str, service: Served, project: Writer) -> Job:
    """Stop a queued or running job. One that has ended stays as it is."""
    with service.store.writing() as connection:
        queue.cancel(connection, project, job_id)
    return Job(**jobs.read_job(service.store, project, job_id))


@router.get("/{job_id}/tables/{name}", responses=TABLE_RESPONSES)
def get_job_table(
    job_id: str, name: str, service: Served, project: Reader, wanted: Wanted
) -> Response:
    job = results.finished_job(service.store, project, job_id)
    return wanted.respond(results.job_table(service.store, job, name), name)


@router.delete("/{job_id}", status_code=204, responses=documented(404, 507))
def delete_job(job_id: str, service: Served, project: Writer) -> None:
    """Stop the job if it is active, and remove its tables, models and their predictions."""
    jobs.delete_job(service.store, project, job_id)
