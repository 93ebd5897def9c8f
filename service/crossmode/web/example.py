"""Add the example study to a project, so that there is something to try."""

import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from anyio import to_thread
from fastapi import Response

from crossmode.api.access import Writer
from crossmode.api.datasets import Dataset, create_dataset
from crossmode.api.problems import documented
from crossmode.api.routing import Answer, IdempotencyKey, resource_router
from crossmode.api.service import Served
from crossmode.data.readers.upload import File, Upload
from crossmode.example import example_specs, write_example
from crossmode.store.engines import storage_errors

router = resource_router("/v1/example", "datasets")


class Example(Answer):
    datasets: list[Dataset]
    specs: dict[str, dict[str, Any]]
    """A spec for each analysis of these datasets, ready to submit."""


@router.post("", status_code=201, responses=documented(404, 409, 413, 507))
async def add_example(service: Served, project: Writer, key: IdempotencyKey = None) -> Example:
    """Add a made-up study: connectivity, scores, an atlas table, and new subjects to predict."""

    async def fetch(path: Path, folder: Path) -> Upload:
        copy = await to_thread.run_sync(shutil.copyfile, path, folder / "file")
        return Upload(File(copy, path.name), limits=service.settings.limits)

    datasets = {}
    with storage_errors(), TemporaryDirectory() as scratch:
        for stem, path in (await to_thread.run_sync(write_example, Path(scratch))).items():
            own_key = key and f"{stem} {key}"
            made = create_dataset(service, project, own_key, Response(), partial(fetch, path))
            datasets[stem] = await made
    specs = example_specs({stem: dataset.id for stem, dataset in datasets.items()})
    return Example(datasets=list(datasets.values()), specs=specs)
