"""What the endpoints of one server process share."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Request

from crossmode.execution.children import PART_BYTES
from crossmode.settings import Settings
from crossmode.store.database import Store
from crossmode.store.engines import storage_errors
from crossmode.store.listener import Listener
from crossmode.worker.errands import Errands


class Service:
    """`exposed` says whether it listens on an interface that other machines can reach."""

    def __init__(self, store: Store, listener: Listener, exposed: bool) -> None:
        self.store, self.listener, self.exposed = store, listener, exposed
        self.errands = Errands(store.settings)
        # Each kind of slow work waits in its own line, and takes no thread from other requests.
        self.readers = CapacityLimiter(store.settings.max_parallel_reads)
        self.checkers = CapacityLimiter(4)
        self.predictors = CapacityLimiter(2)
        self.renderers = CapacityLimiter(2)
        self.exporters = CapacityLimiter(2)

    async def in_child[Made](
        self, line: CapacityLimiter, errand: Callable[..., Made], *arguments: Any
    ) -> Made:
        return await to_thread.run_sync(self.errands.run, errand, *arguments, limiter=line)

    async def exported(
        self, errand: Callable[..., Iterator[bytes]], *arguments: Any
    ) -> Iterator[bytes]:
        """What the errand yields, by way of a nameless file: no child waits for a slow client."""
        home = str(self.settings.home)

        def parts() -> Iterator[bytes]:
            with storage_errors(), SpooledTemporaryFile(PART_BYTES, dir=home) as file:
                self.errands.run(errand, *arguments, write=file.write)
                file.seek(0)
                yield from iter(partial(file.read, PART_BYTES), b"")

        body = parts()
        return chain([await to_thread.run_sync(next, body, limiter=self.exporters)], body)

    @property
    def settings(self) -> Settings:
        return self.store.settings


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _service(request: Request) -> Service:
    return service_of(request)


Served = Annotated[Service, Depends(_service)]
