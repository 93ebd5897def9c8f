"""Fitted models: their cards and their coefficients."""

from datetime import datetime
from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import JsonValue

from crossmode.analyses import model_file
from crossmode.analyses.jobs import model_table_names
from crossmode.analyses.result import Provenance
from crossmode.api.access import Reader, Writer
from crossmode.api.problems import documented
from crossmode.api.routing import Answer, Cursor, Limit, Page, resource_router
from crossmode.api.service import Served
from crossmode.api.tables import TABLE_RESPONSES, Wanted, attachment
from crossmode.store import models, results, schema
from crossmode.store.resources import page
from crossmode.worker import exports

router = resource_router("/v1/models", "models")


class ModelSummary(Answer):
    id: str
    name: str
    job_id: str
    analysis: str
    method: str
    parameters: dict[str, JsonValue]
    """As fitted on all rows, with the tuned values."""
    created_at: datetime


class Model(ModelSummary):
    features: list[str]
    """The columns that new subjects' `x` must have."""
    targets: list[str]
    confounds: list[str]
    """The columns that new subjects' `confounds` must have."""
    geometry: str | None
    """The shape that its weights can be put back in, such as `edges`."""
    tables: list[str]
    """What it exports, such as `coefficients`."""
    provenance: Provenance


@router.get("")
def list_models(
    service: Served,
    project: Reader,
    job: Annotated[str | None, Query(description="Only the models of this job.")] = None,
    dataset: Annotated[str | None, Query(description="Only those fitted on this dataset.")] = None,
    method: str | None = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[ModelSummary]:
    with service.store.reading() as connection:
        rows, following = page(
            connection, schema.models, project, limit, cursor, dataset, job_id=job, method=method
        )
    return Page[ModelSummary](items=[ModelSummary(**row) for row in rows], next_cursor=following)


@router.get("/{model_id}", responses=documented(404))
def get_model(model_id: str, service: Served, project: Reader) -> Model:
    row, model = models.read_model(service.store, project, model_id)
    inputs = model.card.inputs
    return Model(
        **row,
        features=inputs.x.variables,
        targets=inputs.y.variables,
        confounds=inputs.confounds.variables,
        geometry=model.card.geometry and model.card.geometry.kind,
        tables=model_table_names(model.card.analysis),
        provenance=results.provenance_of(service.store, row),
    )


@router.get("/{model_id}/tables/{name}", responses=TABLE_RESPONSES)
async def get_model_table(
    model_id: str, name: str, service: Served, project: Reader, wanted: Wanted
) -> Response:
    body = await service.exported(exports.table, project, model_id, name, wanted.form)
    return StreamingResponse(body, 200, *wanted.labels(name))


@router.get(
    "/{model_id}/file",
    response_class=Response,
    responses={200: {"content": {model_file.MEDIA_TYPE: {}}}, **documented(404)},
)
async def get_model_file(model_id: str, service: Served, project: Reader) -> Response:
    """The whole model as an .npz file, which loads as a scikit-learn estimator."""
    body = await service.exported(exports.file, project, model_id)
    return StreamingResponse(body, 200, attachment(f"{model_id}.npz"), model_file.MEDIA_TYPE)


@router.delete("/{model_id}", status_code=204, responses=documented(404, 507))
def delete_model(model_id: str, service: Served, project: Writer) -> None:
    """Remove the model and its predictions. Its job keeps its tables."""
    models.delete_model(service.store, project, model_id)
