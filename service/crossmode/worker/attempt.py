"""What a task can do while it runs in a child process."""

import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from sqlalchemy import Connection

from crossmode.core.parallel import Work
from crossmode.data.dataset import Dataset
from crossmode.errors import UnavailableError
from crossmode.execution.work import configured_work
from crossmode.store import chunks, queue
from crossmode.store.chunks import Chunk
from crossmode.store.database import Store
from crossmode.store.datasets import catalogue
from crossmode.store.queue import Claim
from crossmode.store.resources import Record

PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Attempt:
    store: Store
    claim: Claim
    # Takes the share of the job that is done.
    report: Callable[[float], None]

    def work(self) -> AbstractContextManager[Work]:
        return configured_work(self.store.settings, self.report)

    def dataset(self, dataset_id: str) -> Dataset:
        return _patiently(lambda: catalogue(self.store, self.claim.project)(dataset_id))

    def publish(self, add: Callable[[Connection], Record], pieces: Iterable[Chunk] = ()) -> None:
        """Stage the chunks, then commit the rows that `add` inserts with the job's success.

        `add` returns the columns to set in the job's row.
        """

        def write(group: list[Chunk], last: bool) -> None:
            with self.store.writing() as connection:
                job = queue.hold(connection, self.claim)
                chunks.insert(connection, group)
                if last:
                    queue.finish(connection, job, "succeeded", **add(connection))

        rest = chunks.stage(
            self.store, pieces, lambda group: _patiently(lambda: write(group, last=False))
        )
        _patiently(lambda: write(rest, last=True))


def _patiently[Value](step: Callable[[], Value]) -> Value:
    """Sit out a database outage, rather than lose what has been computed."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            return step()
        except UnavailableError:
            time.sleep(0.5)
    return step()
