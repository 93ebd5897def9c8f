"""Imports: the sources that the operator has listed, and jobs that fetch a dataset from one."""

from typing import Annotated, Any, Literal

from fastapi import Body, Response

from crossmode.api.access import Reader, Writer
from crossmode.api.jobs import SUBMISSION_ERRORS, Job, Webhook, accepted
from crossmode.api.routing import Answer, IdempotencyKey, resource_router
from crossmode.api.service import Served
from crossmode.platforms.catalogue import importer, sources_of
from crossmode.platforms.specs import ImportSpec
from crossmode.store import queue
from crossmode.store.idempotency import Once

router = resource_router("/v1", "imports")
EXAMPLES: dict[str, Any] = {
    "REDCap records": {
        "value": {"kind": "redcap", "source": "clinic", "forms": ["cognition"]},
    },
    "An XNAT table": {
        "value": {"kind": "xnat_table", "source": "scanner", "columns": ["gender", "yob"]},
    },
    "XNAT files": {
        "value": {"kind": "xnat_files", "source": "scanner", "resource": "FC", "files": "*.tsv"},
    },
    "A folder": {
        "value": {"kind": "folder", "source": "share", "path": "study/derivatives/xcp_d"},
    },
}
ImportBody = Annotated[ImportSpec, Body(discriminator="kind", openapi_examples=EXAMPLES)]


class Source(Answer):
    name: str
    """What an import gives as its `source`."""
    kind: Literal["redcap", "xnat", "folder"]
    description: str
    """The operator's note on it."""


class Sources(Answer):
    items: list[Source]


@router.get("/sources")
def list_sources(service: Served, project: Reader) -> Sources:
    """The sources that this project may import from. Their addresses are never shown."""
    sources = sources_of(service.settings, project).items()
    return Sources(
        items=[Source(name=name, kind=s.kind, description=s.description) for name, s in sources]
    )


@router.post("/imports", status_code=202, responses=SUBMISSION_ERRORS)
def submit_import(
    spec: ImportBody,
    response: Response,
    service: Served,
    project: Writer,
    webhook: Webhook,
    key: IdempotencyKey = None,
) -> Job:
    """Queue a job of kind `import`. Once it has succeeded, its `dataset` is the new one's id."""
    request = spec.model_dump(mode="json", exclude_unset=True)
    once = Once.of(project, key, "import", request, webhook)
    if (job_id := once.earlier(service.store)) is None:
        importer(service.settings, project, spec)
        filled = spec.model_dump(mode="json")
        job_id = queue.submit(service.store, once, "import", request, spec=filled, webhook=webhook)
    return accepted(service, project, job_id, response)
