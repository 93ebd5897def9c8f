"""A job's result: staged in chunks, published with the job's success, and read back lazily."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from pydantic import TypeAdapter
from sqlalchemy import Connection, insert, select

from crossmode.analyses.result import Provenance, Result
from crossmode.data.geometry import Geometry
from crossmode.errors import ConflictError, DiskFullError, NotFoundError
from crossmode.store import chunks, queue
from crossmode.store.chunks import Chunk, Lazy, StoredTable
from crossmode.store.database import Store
from crossmode.store.models import load_model, model_chunks, model_rows
from crossmode.store.queue import Claim
from crossmode.store.resources import Record, find
from crossmode.store.schema import SCORES, jobs, metrics, models

SUMMARIES = ("summary", "class_summary")
GEOMETRY: TypeAdapter[Geometry | None] = TypeAdapter(Geometry | None)


def result_chunks(claim: Claim, result: Result) -> Iterator[Chunk]:
    yield from chunks.of_tables(claim.path, result.tables)
    yield from chunks.of_bytes(f"{claim.path}/geometry", GEOMETRY.dump_json(result.geometry))
    for number, model in enumerate(result.models):
        yield from model_chunks(claim, number, model)


def add_result(connection: Connection, claim: Claim, result: Result) -> Record:
    """Add the rows of a result's models and metrics, and return what changes in its job's row."""
    for table, rows in (
        (models, model_rows(claim, result.models)),
        (metrics, _metrics(claim, result)),
    ):
        if rows:
            owner = {"project": claim.project, "job_id": claim.job_id}
            connection.execute(insert(table), [row | owner for row in rows])
    return {
        "spec": result.provenance.spec,
        "provenance": result.provenance.model_dump(mode="json"),
        "n_subjects": result.n_subjects,
        "geometry": result.geometry and result.geometry.kind,
        "notices": result.notices,
        "tables": list(result.tables),
    }


def _metrics(claim: Claim, result: Result) -> list[Record]:
    rows = [
        row
        for name in SUMMARIES
        if name in result.tables
        for row in result.tables[name].to_pylist()
    ]
    methods = {model.card.name: model.card.method for model in result.models}
    # Lists run from the highest id down, and should show a summary in its own order.
    return [
        {name: row.get(name) for name in ("model", "target", *SCORES)}
        | {"id": f"{claim.job_id}.{number:08x}", "method": methods.get(row["model"])}
        for number, row in enumerate(reversed(rows))
    ]


def finished_job(store: Store, project: str, job_id: str) -> Record:
    """The row of a job that has a result, or an error that says why it has none."""
    with store.reading() as connection:
        job = find(connection, jobs, project, job_id)
    if job["status"] in queue.ACTIVE:
        raise ConflictError(
            f"This job is {job['status']}. GET /v1/jobs/{job_id}?wait=60 answers when it ends."
        )
    if job["status"] != "succeeded":
        raise ConflictError(f"This job has no result. {job['error'] or 'It was cancelled.'}")
    if job["provenance"] is None:
        raise NotFoundError(f"This job's only result is the dataset '{job['dataset']}'.")
    return job


def provenance_of(store: Store, model: Record) -> Provenance:
    job = finished_job(store, model["project"], model["job_id"])
    return Provenance.model_validate(job["provenance"])


def job_table(store: Store, job: Record, name: str) -> StoredTable:
    return chunks.stored_table(store, Claim.of(job).path, job["tables"], name)


def load_tables(store: Store, job: Record) -> Result:
    """The result of a `finished_job`, without its models and geometry, which name every feature."""
    return Result(
        provenance=Provenance.model_validate(job["provenance"]),
        n_subjects=job["n_subjects"],
        tables=Lazy(job["tables"], lambda name: job_table(store, job, name).whole()),
        models=[],
        notices=job["notices"],
        geometry=None,
    )


def load_result(store: Store, job: Record) -> Result:
    """The result of a `finished_job`. Tables and arrays are read when they are looked up."""
    with store.reading() as connection:
        query = select(models).filter_by(job_id=job["id"]).order_by(models.c.id)
        rows = connection.execute(query).mappings().all()
    return replace(
        load_tables(store, job),
        models=[load_model(store, dict(row)) for row in rows],
        geometry=GEOMETRY.validate_json(chunks.read_bytes(store, f"{Claim.of(job).path}/geometry")),
    )


def from_cache(store: Store, job: Record, name: str) -> bytes | None:
    try:
        return chunks.read_bytes(store, _cache_path(job, name))
    except NotFoundError:
        return None


def cached(store: Store, job: Record, name: str, make: Callable[[], bytes]) -> bytes:
    """Something drawn from a result, such as its report: made once, and deleted with the job."""
    if (kept := from_cache(store, job, name)) is not None:
        return kept
    made = make()
    with suppress(DiskFullError):
        store.require_room(len(made))
        with store.writing() as connection:
            find(connection, jobs, job["project"], job["id"], lock=True)
            # One chunk, so that two makers at once cannot leave a part of each.
            whole = Chunk(_cache_path(job, name), 0, len(made), len(made), made)
            chunks.insert(connection, [whole])
    return made


def _cache_path(job: Record, name: str) -> str:
    return f"{job['id']}/cache/{name}"
