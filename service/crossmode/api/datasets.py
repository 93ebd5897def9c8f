"""Datasets: upload, describe, read again and delete."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from datetime import datetime
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from fastapi import Query, Request, Response
from fastapi.concurrency import contextmanager_in_threadpool
from fastapi.responses import FileResponse
from pydantic import JsonValue

from crossmode.api.access import Reader, Writer
from crossmode.api.multipart import receive_upload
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
from crossmode.api.tables import TABLE_RESPONSES, Wanted, attachment
from crossmode.data.blocks import StrictModel
from crossmode.data.companions import COMPANION_ROLES
from crossmode.data.description import describe_columns, preview
from crossmode.data.readers.formats import TEXT, format_named
from crossmode.data.readers.options import ReadOptions
from crossmode.data.readers.upload import File, Upload
from crossmode.errors import ConflictError
from crossmode.store import datasets, schema
from crossmode.store.idempotency import Once
from crossmode.store.resources import Record, find, page
from crossmode.worker.reading import read_as_it_arrives, read_in_child

router = resource_router("/v1/datasets", "datasets")
BINARY = {"type": "string", "format": "binary"}
FORM = {
    "type": "object",
    "required": ["file"],
    "additionalProperties": False,
    "properties": {
        "file": BINARY | {"description": "The data. The file's name says its format."},
        "options": {
            "type": "string",
            "description": "`ReadOptions`, as JSON text.",
            "examples": ['{"id_column": "SUB_ID"}'],
        },
        **{role: BINARY | {"description": use} for role, use in COMPANION_ROLES.items()},
    },
}


class SentFile(Answer):
    name: str
    size: int
    """In bytes."""


class Dataset(Answer):
    id: str
    name: str
    """The name of the file that it was read from."""
    created_at: datetime
    n_rows: int
    n_columns: int
    """Without the id."""
    id_column: str | None
    keys: dict[str, str]
    """The column that gives each row's `id`, `session`, `run` or `condition`."""
    geometry: str | None
    """The shape that its columns came in, such as `edges` or `voxels`."""
    notices: list[str]
    """What the reader assumed."""
    digest: str
    """The SHA-256 of its values, keys and column names."""
    options: dict[str, JsonValue]
    """The options that it was read with."""
    files: dict[str, SentFile]
    """The files that are kept as they were sent, by their part in the form."""


class Rereading(StrictModel):
    options: ReadOptions = ReadOptions()
    """They replace the options of the first reading."""


@router.post(
    "",
    status_code=201,
    responses=documented(*BODY_ERRORS, 404, 409, 507),
    openapi_extra={
        "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": FORM}}}
    },
)
async def upload_dataset(
    request: Request,
    response: Response,
    service: Served,
    project: Writer,
    key: IdempotencyKey = None,
) -> Dataset:
    """Read a file into a dataset. `notices` says what the reader assumed."""
    return await create_dataset(
        service, project, key, response, lambda folder: _receive(request, service, folder)
    )


async def _receive(request: Request, service: Service, folder: Path) -> Upload | Record:
    """The upload, or what was made of it if it could be read as it arrived."""
    whole: Future[Upload | None] = Future()
    reading = None

    def read_early(begun: Upload, size: int) -> None:
        nonlocal reading
        # Slow senders must never take the last place in the line.
        if format_named(begun.file.name) is TEXT and service.readers.available_tokens > 1:
            service.readers.acquire_on_behalf_of_nowait(folder)
            read = partial(read_as_it_arrives, service.errands, folder, begun, size, whole)
            reading = asyncio.create_task(to_thread.run_sync(read, limiter=CapacityLimiter(1)))
            reading.add_done_callback(lambda _: service.readers.release_on_behalf_of(folder))

    upload = None
    try:
        upload = await receive_upload(request, folder, service.settings, read_early)
    finally:
        whole.set_result(upload)
        made = await reading if reading else None
    return made or upload


@router.post(
    "/{dataset_id}/reread", status_code=201, responses=documented(*BODY_ERRORS, 404, 409, 507)
)
async def reread_dataset(
    dataset_id: str,
    body: Rereading,
    response: Response,
    service: Served,
    project: Writer,
    key: IdempotencyKey = None,
) -> Dataset:
    """Read the same files with other options, into a new dataset."""

    def link(folder: Path) -> Upload:
        files = {}
        for role, file in _originals(service, project, dataset_id).items():
            files[role] = File(folder / role, file.name)
            os.link(file.path, files[role].path)
        return Upload(files.pop("file"), body.options, files, service.settings.limits)

    return await create_dataset(
        service, project, key, response, lambda to: to_thread.run_sync(link, to)
    )


async def create_dataset(
    service: Service,
    project: str,
    key: str | None,
    response: Response,
    fetch: Callable[[Path], Awaitable[Upload | Record]],
) -> Dataset:
    def add(made: Record) -> Record:
        once = Once.of(project, key, "dataset", made["digest"], made["options"])
        service.store.require_room()
        with service.store.writing() as connection:
            if (settled := once.settle(connection, made["id"])) == made["id"]:
                datasets.add_dataset(connection, project, made)
            return find(connection, schema.datasets, project, settled)

    async with contextmanager_in_threadpool(datasets.new_folder(service.store)) as folder:
        made = await fetch(folder)
        if isinstance(made, Upload):
            made = await to_thread.run_sync(
                read_in_child, service.errands, folder, made, limiter=service.readers
            )
        row = await to_thread.run_sync(add, made)
    response.headers["Location"] = f"{router.prefix}/{row['id']}"
    return Dataset(**row)


@router.get("")
def list_datasets(
    service: Served, project: Reader, limit: Limit = 100, cursor: Cursor = None
) -> Page[Dataset]:
    with service.store.reading() as connection:
        rows, following = page(connection, schema.datasets, project, limit=limit, cursor=cursor)
    return Page[Dataset](items=[Dataset(**row) for row in rows], next_cursor=following)


@router.get("/{dataset_id}", responses=documented(404))
def get_dataset(dataset_id: str, service: Served, project: Reader) -> Dataset:
    with service.store.reading() as connection:
        return Dataset(**find(connection, schema.datasets, project, dataset_id))


@router.get("/{dataset_id}/columns", responses=TABLE_RESPONSES)
def get_dataset_columns(
    dataset_id: str,
    service: Served,
    project: Reader,
    wanted: Wanted,
    search: Annotated[
        str | None, Query(description="Only names that contain this text, or match this glob.")
    ] = None,
) -> Response:
    """A row for each column: its kind, missing count and range."""
    table = describe_columns(datasets.catalogue(service.store, project)(dataset_id))
    if search:
        names, is_glob = table["name"].to_pylist(), "*" in search or "?" in search
        found = [fnmatchcase(n, search) if is_glob else search.lower() in n.lower() for n in names]
        table = table.filter(found)
    return wanted.respond(table, "columns")


@router.get("/{dataset_id}/preview", responses=TABLE_RESPONSES)
def get_dataset_preview(
    dataset_id: str, service: Served, project: Reader, wanted: Wanted
) -> Response:
    """The first rows and columns, as they were read."""
    dataset = datasets.catalogue(service.store, project)(dataset_id)
    return wanted.respond(preview(dataset), "preview")


ORIGINAL: dict[int | str, Any] = {200: {"content": {"application/octet-stream": {}}}}


@router.get(
    "/{dataset_id}/file", response_class=FileResponse, responses=ORIGINAL | documented(404, 409)
)
def get_dataset_file(dataset_id: str, service: Served, project: Reader) -> Response:
    """The file as it was sent."""
    file = _originals(service, project, dataset_id)["file"]
    return FileResponse(file.path, 200, attachment(file.name), "application/octet-stream")


@router.delete("/{dataset_id}", status_code=204, responses=documented(404, 409, 507))
def delete_dataset(dataset_id: str, service: Served, project: Writer) -> None:
    """Remove its values and files. Jobs that have used it keep their results."""
    datasets.delete_dataset(service.store, project, dataset_id)


def _originals(service: Service, project: str, dataset_id: str) -> dict[str, File]:
    with service.store.reading() as connection:
        row = find(connection, schema.datasets, project, dataset_id)
    if "file" not in row["files"]:
        raise ConflictError(
            "This dataset was read in place, and has no file here. Import it again."
        )
    folder = service.store.folder / row["id"]
    return {
        role: File(folder / kept["stored"], kept["name"]) for role, kept in row["files"].items()
    }
