"""Work on the parts of a file a few at a time, in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Part = TypeVar("Part")
Outcome = TypeVar("Outcome")


def map_ahead(
    function: Callable[[Part], Outcome], parts: Iterable[Part], threads: int, ahead: int
) -> Iterator[Outcome]:
    """As a pool's `map`, which would take in all the parts before it gave the first outcome."""
    waiting: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for part in parts:
            waiting.append(pool.submit(function, part))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
