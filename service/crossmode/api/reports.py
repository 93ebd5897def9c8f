"""A job's result for people: its report, its figures, its archive and its weights as files."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Depends, Path, Query, Response
from fastapi.responses import StreamingResponse

from crossmode.analyses.jobs import library_versions
from crossmode.api.access import Reader
from crossmode.api.problems import documented
from crossmode.api.routing import Answer, resource_router
from crossmode.api.service import Served, Service
from crossmode.api.tables import attachment
from crossmode.report.archive import result_files, zip_bytes
from crossmode.report.formats import CONTENT_POLICY, FIGURE_TYPES, FigureFormat
from crossmode.report.shaped_files import ShapedFile
from crossmode.report.weights import ComponentMeasure, ModelMeasure
from crossmode.store import results
from crossmode.store.resources import Record
from crossmode.worker import rendering

router = resource_router("/v1", "reports")
Download = Annotated[bool, Query(description="Have a browser save it, and not show it.")]
SHAPED_TYPES = ("text/csv", "application/gzip", "application/zip", "application/octet-stream")


class FigureSummary(Answer):
    name: str
    title: str
    caption: str


class Figures(Answer):
    items: list[FigureSummary]
    """In the order of the report."""


def _finished(job_id: str, service: Served, project: Reader) -> Record:
    return results.finished_job(service.store, project, job_id)


Finished = Annotated[Record, Depends(_finished)]


def _file(*media_types: str) -> dict[str, Any]:
    """How OpenAPI describes an endpoint that answers with a file."""
    content: dict[int, Any] = {200: {"content": {media_type: {} for media_type in media_types}}}
    return {"response_class": Response, "responses": {**content, **documented(404, 409, 413)}}


@router.get("/jobs/{job_id}/report", **_file("text/html"))
async def get_report(service: Served, job: Finished, download: Download = False) -> Response:
    """One self-contained HTML file: the finding, who was left out, figures and a methods text."""
    content = await _kept(service, job, "report.html", rendering.report)
    return Response(content, 200, _shown(f"{job['id']}.html", download), "text/html")


@router.get("/jobs/{job_id}/figures", responses=documented(404, 409, 413))
async def list_figures(service: Served, job: Finished) -> Figures:
    return Figures.model_validate_json(await _kept(service, job, "figures", rendering.figure_list))


@router.get("/jobs/{job_id}/figures/{name}", **_file(*FIGURE_TYPES.values()))
async def get_figure(
    name: Annotated[str, Path(max_length=100, description="From the job's list of figures.")],
    service: Served,
    job: Finished,
    format: Annotated[FigureFormat, Query(description="PNG is at 300 dpi.")] = "svg",
    download: Download = False,
) -> Response:
    file = f"{name}.{format}"
    content = await _kept(service, job, f"figures/{file}", rendering.figure, name, format)
    return Response(content, 200, _shown(file, download), FIGURE_TYPES[format])


@router.get("/jobs/{job_id}/archive", **_file("application/zip"))
def get_archive(service: Served, job: Finished) -> Response:
    """A zip of all tables as CSV, the provenance, and a spec that reruns to the same numbers."""
    files = result_files(
        results.load_tables(service.store, job),
        lambda name: results.job_table(service.store, job, name).pieces(),
    )
    return StreamingResponse(
        zip_bytes(files), 200, attachment(f"{job['id']}.zip"), "application/zip"
    )


@router.get("/jobs/{job_id}/weights", **_file(*SHAPED_TYPES))
async def get_component_weights(
    service: Served,
    job: Finished,
    component: Annotated[int, Query(ge=1, description="From 1.")] = 1,
    measure: Annotated[ComponentMeasure, Query(description="A column of `x_weights`.")] = "loading",
    fdr: Annotated[
        float | None, Query(gt=0, le=1, description="Blank the variables with a higher q-value.")
    ] = None,
) -> Response:
    """A component's X weights in the shape of the input: a matrix CSV, NIfTI, CIFTI or GIFTI."""
    name = f"component-{component}-{measure}"
    return await _shaped(service, name, rendering.component_weights, job, component, measure, fdr)


@router.get("/models/{model_id}/weights", **_file(*SHAPED_TYPES))
async def get_model_weights(
    model_id: str,
    service: Served,
    project: Reader,
    target: Annotated[str | None, Query(description="Needed if the model has several.")] = None,
    measure: Annotated[
        ModelMeasure, Query(description="Interpret patterns: a coefficient may only cancel noise.")
    ] = "pattern",
    standardised: Annotated[bool, Query(description="In standard deviations of X and Y.")] = False,
) -> Response:
    """One target's weights in the shape of the input: a matrix CSV, NIfTI, CIFTI or GIFTI."""
    choice = project, model_id, target, measure, standardised
    name = f"{measure}-{target[:60]}" if target else measure
    return await _shaped(service, name, rendering.model_weights, *choice)


async def _kept(
    service: Service, job: Record, name: str, make: Callable[..., bytes], *arguments: Any
) -> bytes:
    """Made on the first request. Later ones do not wait behind other drawings."""
    store, key = service.store, f"{library_versions()['crossmode']}/{name}"
    if kept := await to_thread.run_sync(results.from_cache, store, job, key):
        return kept
    render = partial(service.errands.run, make, job, *arguments)
    return await to_thread.run_sync(
        results.cached, store, job, key, render, limiter=service.renderers
    )


async def _shaped(
    service: Service, name: str, make: Callable[..., ShapedFile], *arguments: Any
) -> Response:
    file = await service.in_child(service.renderers, make, *arguments)
    return Response(file.content, 200, attachment(name + file.suffix), file.media_type)


def _shown(name: str, download: bool) -> dict[str, str]:
    policy = {"Content-Security-Policy": f"{CONTENT_POLICY}; frame-ancestors 'self'"}
    return policy | (attachment(name) if download else {})
