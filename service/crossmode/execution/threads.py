"""Parallel work on one machine: threads, with BLAS held to one thread in each."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import islice
from typing import Any, cast

import numpy as np
from threadpoolctl import ThreadpoolController

from crossmode.core.parallel import Work
from crossmode.limits import Limits, available_cores


@dataclass(frozen=True)
class ThreadExecutor:
    pool: ThreadPoolExecutor
    workers: int

    def map[Shared, Batch, Outcome](
        self, function: Callable[[Shared, Batch], Outcome], shared: Shared, batches: Sequence[Batch]
    ) -> Iterator[Outcome]:
        pending: deque[Future[Outcome]] = deque()
        futures = (self.pool.submit(function, shared, batch) for batch in batches)
        try:
            yield from in_order(futures, pending, 2 * self.workers)
        finally:
            wait([future for future in pending if not future.cancel()])


def in_order(futures: Iterator[Any], pending: deque[Any], ahead: int) -> Iterator[Any]:
    """Each future's result. Only `ahead` are started at a time, since results may be large."""
    pending.extend(islice(futures, ahead))
    while pending:
        yield pending.popleft().result()
        pending.extend(islice(futures, 1))


@cache
def blas_libraries() -> ThreadpoolController:
    # scipy brings a BLAS of its own, which can be limited only once it is loaded.
    import_module("scipy.linalg")
    return ThreadpoolController()


def single_threaded_blas() -> AbstractContextManager[object]:
    """Threads then never fight over cores, and sums do not depend on how many there are."""
    return cast(AbstractContextManager[object], blas_libraries().limit(limits=1))


@contextmanager
def local_work(
    limits: Limits | None = None,
    report: Callable[[float], None] = lambda fraction: None,
    threads: int | None = None,
) -> Iterator[Work]:
    threads = threads or available_cores()
    # Once glibc has freed a block this large, it reuses smaller ones and stops mapping fresh pages
    # for every tile, which took a fifth of a large job's time.
    np.empty(30 * 2**20, dtype=np.uint8)
    with single_threaded_blas(), ThreadPoolExecutor(threads, "crossmode") as pool:
        yield Work(ThreadExecutor(pool, threads), (limits or Limits()).max_job_memory_bytes, report)
