"""What a request waits for runs in a child, where it can neither stall nor crash the server."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty, Full, LifoQueue
from typing import Any

from crossmode.errors import CrossmodeError, TooLargeError, UnavailableError
from crossmode.execution.children import (
    SMALL_BYTES,
    Child,
    ChildDiedError,
    OverMemoryError,
    OverTimeError,
    Parent,
)
from crossmode.limits import GIB
from crossmode.settings import Settings
from crossmode.store.database import Store

Write = Callable[[bytes], object]
MOST_IDLE = 4


class Errands:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        # A low limit on jobs should not stop the check that explains it, or a report.
        self.max_bytes = max(settings.max_job_memory_bytes, GIB)
        self._idle: LifoQueue[Child] = LifoQueue(MOST_IDLE)

    def run[Made](self, errand: Callable[..., Made], *arguments: Any, write: Write = len) -> Made:
        """`errand(store, *arguments)`. If it yields bytes, they go to `write`."""
        try:
            return self._outcome(self.take(), errand, arguments, write)
        except OverMemoryError as limit:
            raise _too_large(limit, "CROSSMODE_MAX_JOB_MEMORY_BYTES") from None
        except OverTimeError as limit:
            raise _too_large(limit, "CROSSMODE_MAX_READ_SECONDS") from None
        except ChildDiedError as death:
            raise UnavailableError(f"The request was stopped. {death.detail} Try again.") from None

    def _outcome[Made](
        self, child: Child, errand: Callable[..., Made], arguments: tuple[Any, ...], write: Write
    ) -> Made:
        try:
            child.send(errand, *arguments)
            made: Made = child.outcome(self.max_bytes, self.settings.max_read_seconds, write=write)
        except CrossmodeError:
            self.put_back(child)
            raise
        except BaseException:
            child.close()
            raise
        self.put_back(child)
        return made

    def take(self) -> Child:
        with suppress(Empty):
            while not (child := self._idle.get_nowait()).is_waiting:
                child.close()
            return child
        return Child(_serve, self.settings)

    def put_back(self, child: Child) -> None:
        if child.is_waiting and child.bytes_taken < SMALL_BYTES:
            with suppress(Full):
                return self._idle.put_nowait(child)
        return child.close()


def _serve(parent: Parent, settings: Settings) -> None:
    store = Store(settings)

    def run(errand: Callable[..., Any], *arguments: Any) -> Any:
        if not isinstance(made := errand(store, *arguments), Iterator):
            return made
        for part in made:
            parent.write(part)
        return None

    parent.serve(run)


def _too_large(limit: Exception, setting: str) -> TooLargeError:
    return TooLargeError(
        f"This request took more than {limit}. Ask for fewer subjects or columns at a time, or "
        f"raise {setting}."
    )
