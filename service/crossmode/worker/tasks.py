"""The kinds of job. A task reads its request from the claim, and ends by publishing."""

import os
from collections.abc import Callable
from contextlib import suppress

from crossmode.analyses.jobs import SPECS, prepare
from crossmode.errors import UnavailableError
from crossmode.execution.children import Parent
from crossmode.settings import Settings
from crossmode.store.database import Store
from crossmode.store.queue import Claim, LeaseLostError
from crossmode.store.results import add_result, result_chunks
from crossmode.worker.attempt import Attempt
from crossmode.worker.imports import run_import

# Requests go first when cores are short. A job still gets every core that they leave.
NICENESS = 10


def run_analysis(attempt: Attempt) -> None:
    claim = attempt.claim
    spec = SPECS.validate_python(claim.request)
    with attempt.work() as work:
        plan = prepare(spec, attempt.dataset, attempt.store.settings.limits)
        result = plan.run(work.stage(0, 0.98))
    attempt.publish(
        lambda connection: add_result(connection, claim, result), result_chunks(claim, result)
    )


TASKS: dict[str, Callable[[Attempt], None]] = {"analysis": run_analysis, "import": run_import}


def perform(parent: Parent, settings: Settings) -> None:
    """A child's whole life: connect while there is nothing to do, then attempt what it is sent."""
    os.nice(NICENESS)
    store = Store(settings)
    with suppress(UnavailableError):
        store.defer_checkpoints()

    def attempt(claim: Claim) -> None:
        with suppress(LeaseLostError):
            TASKS[claim.kind](Attempt(store, claim, parent.report))

    parent.serve(attempt)
