"""Summary metrics, across jobs."""

from datetime import datetime
from typing import Annotated

from fastapi import Query

from crossmode.api.access import Reader
from crossmode.api.routing import Answer, Cursor, Limit, Page, resource_router
from crossmode.api.service import Served
from crossmode.store import schema
from crossmode.store.resources import page

router = resource_router("/v1/metrics", "metrics")


class Metric(Answer):
    """A row of a job's `summary` or `class_summary`: means over splits, and their spread."""

    job_id: str
    model: str
    """The model's name in its job."""
    method: str | None
    target: str
    r2: float | None
    r2_sd: float | None
    r: float | None
    r_sd: float | None
    balanced_accuracy: float | None
    auc: float | None
    created_at: datetime


@router.get("")
def list_metrics(
    service: Served,
    project: Reader,
    dataset: Annotated[str | None, Query(description="Only jobs that used this dataset.")] = None,
    job: Annotated[str | None, Query(description="Only this job.")] = None,
    model: Annotated[str | None, Query(description="Only models of this name.")] = None,
    method: str | None = None,
    target: str | None = None,
    limit: Limit = 1_000,
    cursor: Cursor = None,
) -> Page[Metric]:
    """How well each model of each prediction job did on each target."""
    wanted = {"job_id": job, "model": model, "method": method, "target": target}
    with service.store.reading() as connection:
        rows, following = page(
            connection, schema.metrics, project, limit, cursor, dataset, **wanted
        )
    return Page[Metric](items=[Metric(**row) for row in rows], next_cursor=following)
