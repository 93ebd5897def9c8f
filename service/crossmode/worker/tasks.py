"""The kinds of job. A task reads its request from the claim, and ends by publishing."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from crossmode.analyses.jobs import SPECS, prepare
from crossmode.data.readers.upload import Upload
from crossmode.execution.children import Parent
from crossmode.settings import Settings
from crossmode.store import datasets
from crossmode.store.database import Store
from crossmode.store.engines import UnavailableError
from crossmode.store.queue import LeaseLostError
from crossmode.store.resources import Record
from crossmode.store.results import add_result, result_chunks
from crossmode.worker.attempt import Attempt


def run_analysis(attempt: Attempt) -> None:
    claim = attempt.claim
    spec = SPECS.validate_python(claim.request)
    with attempt.work() as work:
        plan = prepare(spec, attempt.dataset, attempt.store.settings.limits)
        result = plan.run(work.stage(0, 0.98))
    attempt.publish(
        lambda connection: add_result(connection, claim, result), result_chunks(claim, result)
    )


def import_dataset(attempt: Attempt, fetch: Callable[[Path], Upload]) -> None:
    """End a job with a new dataset. `fetch` may download files into the folder that it is given."""
    with datasets.new_folder(attempt.store, attempt.claim.job_id) as folder:
        description = datasets.read_into(folder, fetch(folder))

        def add(connection: Connection) -> Record:
            datasets.add_dataset(connection, attempt.claim.project, description)
            return {"dataset": description["id"], "notices": description["notices"]}

        attempt.publish(add)


TASKS: dict[str, Callable[[Attempt], None]] = {"analysis": run_analysis}


def perform(parent: Parent, settings: Settings) -> None:
    """A child's whole life: connect while there is nothing to do, then make one attempt."""
    store = Store(settings)
    with suppress(UnavailableError):
        store.defer_checkpoints()
    claim = parent.receive()
    with suppress(LeaseLostError):
        TASKS[claim.kind](Attempt(store, claim, parent.report))
