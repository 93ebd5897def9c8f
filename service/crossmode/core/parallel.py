"""The one seam for parallel work: a map over batches of splits, resamples or tiles."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np

from crossmode.limits import Limits


class Executor(Protocol):
    @property
    def workers(self) -> int: ...

    def map[Shared, Batch, Outcome](
        self, function: Callable[[Shared, Batch], Outcome], shared: Shared, batches: Sequence[Batch]
    ) -> Iterator[Outcome]:
        """Yield function(shared, batch) in the batches' order, a few ahead of the consumer.

        The call may run in another process: `function` is defined at module level, `shared` is
        sent once and never changed, and neither holds a `Work`.
        """


class SerialExecutor:
    workers = 1

    def map[Shared, Batch, Outcome](
        self, function: Callable[[Shared, Batch], Outcome], shared: Shared, batches: Sequence[Batch]
    ) -> Iterator[Outcome]:
        return (function(shared, batch) for batch in batches)


@dataclass(frozen=True)
class Work:
    """Where a computation runs, how much memory it may hold, and who hears of its progress."""

    executor: Executor = field(default_factory=SerialExecutor)
    memory_bytes: int = Limits().max_job_memory_bytes
    report: Callable[[float], None] = lambda fraction: None

    def stage(self, start: float, stop: float) -> Self:
        """The same work, for a step that spans this share of the whole."""
        return replace(self, report=lambda done: self.report(start + done * (stop - start)))

    def map[Shared, Batch, Outcome](
        self, function: Callable[[Shared, Batch], Outcome], shared: Shared, batches: Sequence[Batch]
    ) -> Iterator[Outcome]:
        for done, outcome in enumerate(self.executor.map(function, shared, batches), start=1):
            self.report(done / len(batches))
            yield outcome


def generator(seed: int, purpose: str, number: int = 0) -> np.random.Generator:
    """Draws for one resample. They depend on no executor, batch size or other resample."""
    # numpy would cut a list into the same 32-bit words, in twice the time.
    seed_words = divmod(seed, 2**32)[::-1] if seed >= 2**32 else [seed]
    return np.random.default_rng(np.array([*seed_words, number, *purpose.encode()], np.uint32))
