"""Parallel work on many machines, through Dask distributed."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, repeat
from typing import Any

from distributed import Client, KilledWorker

from crossmode.errors import CrossmodeError
from crossmode.execution.threads import blas_libraries, in_order

CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 300


@dataclass(frozen=True)
class DaskExecutor:
    client: Client

    @property
    def workers(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def map[Shared, Batch, Outcome](
        self, function: Callable[[Shared, Batch], Outcome], shared: Shared, batches: Sequence[Batch]
    ) -> Iterator[Outcome]:
        if len(batches) < 2:
            yield from (function(shared, batch) for batch in batches)
            return
        # As a task rather than scattered data, so that Dask can make it again if its holder dies.
        sent = self.client.submit(partial(pickle.loads, pickle.dumps(shared)), pure=False)
        threads = [
            address for address, count in self.client.nthreads().items() for _ in range(count)
        ]
        # Dask keeps tasks where their data is. A first round gives every worker a copy.
        places = [{"workers": [address], "allow_other_workers": True} for address in threads]
        futures = (
            self.client.submit(partial(_run, function, batch), sent, pure=False, **place)
            for batch, place in zip(batches, chain(places, repeat({})), strict=False)
        )
        try:
            yield from in_order(futures, deque(), 3 * len(threads) + 1)
        except KilledWorker:
            raise CrossmodeError(
                "A part of the job killed several Dask workers in turn, probably for lack of "
                "memory. Give each worker more memory, or fewer threads."
            ) from None


@contextmanager
def dask_executor(scheduler: str) -> Iterator[DaskExecutor]:
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise CrossmodeError(
            "The Dask scheduler does not answer. Start it, or unset CROSSMODE_DASK_SCHEDULER."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise CrossmodeError(
                f"No Dask worker joined within {FIRST_WORKER_SECONDS} seconds. Start some."
            ) from None
        yield DaskExecutor(client)


def _run[Batch, Outcome](
    function: Callable[[Any, Batch], Outcome], batch: Batch, shared: object
) -> Outcome:
    _hold_blas_to_one_thread()
    return function(shared, batch)


@cache
def _hold_blas_to_one_thread() -> None:
    """For good: a worker's threads would otherwise undo each other's limits."""
    blas_libraries().limit(limits=1)
