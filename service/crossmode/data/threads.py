"""Work on the parts of a file a few at a time, in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from threading import Lock


def map_ahead[Part, Outcome](
    function: Callable[[Part], Outcome],
    parts: Iterable[Part],
    threads: int = 2,
    may_share: Callable[[], bool] = lambda: True,
) -> Iterator[Outcome]:
    """As `map`, by this thread and, once it may share the work, by others too.

    Unlike a pool's, each thread fetches its own parts, which so stay in its core's cache.
    """
    remaining, fetching = iter(parts), Lock()
    # Each holds one outcome, or none past the last part.
    waiting: deque[Future[list[Outcome]]] = deque()

    def take_a_part() -> bool:
        future: Future[list[Outcome]] = Future()
        try:
            with fetching:
                if len(waiting) >= 2 * threads:
                    return False
                waiting.append(future)
                fetched = list(islice(remaining, 1))
            future.set_result([function(part) for part in fetched])
        except BaseException as error:
            future.set_exception(error)
        return True

    with ThreadPoolExecutor(threads) as pool:
        others: list[Future[object]] = []
        while True:
            others = [other for other in others if not other.done()]
            while len(others) < threads - 1 and may_share():
                others.append(pool.submit(lambda: all(iter(take_a_part, False))))
            if (waiting and waiting[0].done()) or not take_a_part():
                if not (outcomes := waiting.popleft().result()):
                    return
                yield from outcomes
