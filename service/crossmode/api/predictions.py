"""Predictions: a stored model applied to new subjects."""

from datetime import datetime
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Body, Query, Response

from crossmode.analyses.spec import NewSubjects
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
from crossmode.api.service import Served
from crossmode.api.tables import TABLE_RESPONSES, Wanted
from crossmode.store import predictions, schema
from crossmode.store.idempotency import Once
from crossmode.store.resources import page
from crossmode.worker import requests

router = resource_router("/v1", "predictions")


class Prediction(Answer):
    id: str
    model_id: str
    request: dict[str, Any]
    """The subjects that were asked for."""
    tables: list[str]
    notices: list[str]
    created_at: datetime


@router.post(
    "/models/{model_id}/predictions",
    status_code=201,
    responses=documented(*BODY_ERRORS, 404, 409, 507),
)
async def create_prediction(
    model_id: str,
    subjects: Annotated[NewSubjects, Body(openapi_examples=examples.NEW_SUBJECTS)],
    response: Response,
    service: Served,
    project: Writer,
    key: IdempotencyKey = None,
) -> Prediction:
    """Predict new subjects, or project them on an association model, and store the answer."""
    request = subjects.model_dump(mode="json", exclude_unset=True)
    once = Once.of(project, key, "prediction", model_id, request)
    made = await service.in_child(service.predictors, requests.predict, once, model_id, request)
    response.headers["Location"] = f"/v1/predictions/{made}"
    return await to_thread.run_sync(get_prediction, made, service, project)


@router.get("/predictions")
def list_predictions(
    service: Served,
    project: Reader,
    model: Annotated[str | None, Query(description="Only those of this model.")] = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[Prediction]:
    with service.store.reading() as connection:
        rows, following = page(
            connection, schema.predictions, project, limit, cursor, model_id=model
        )
    return Page[Prediction](items=[Prediction(**row) for row in rows], next_cursor=following)


@router.get("/predictions/{prediction_id}", responses=documented(404))
def get_prediction(prediction_id: str, service: Served, project: Reader) -> Prediction:
    return Prediction(**predictions.read_prediction(service.store, project, prediction_id))


@router.get("/predictions/{prediction_id}/table", responses=TABLE_RESPONSES)
def get_predicted_values(
    prediction_id: str, service: Served, project: Reader, wanted: Wanted
) -> Response:
    """The main table, `predictions`."""
    return get_prediction_table(prediction_id, "predictions", service, project, wanted)


@router.get("/predictions/{prediction_id}/tables/{name}", responses=TABLE_RESPONSES)
def get_prediction_table(
    prediction_id: str, name: str, service: Served, project: Reader, wanted: Wanted
) -> Response:
    table = predictions.prediction_table(service.store, project, prediction_id, name)
    return wanted.respond(table, name)


@router.delete("/predictions/{prediction_id}", status_code=204, responses=documented(404, 507))
def delete_prediction(prediction_id: str, service: Served, project: Writer) -> None:
    predictions.delete_prediction(service.store, project, prediction_id)
