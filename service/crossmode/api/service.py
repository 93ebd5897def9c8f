"""What the endpoints of one server process share."""

from dataclasses import dataclass
from typing import Annotated

from anyio import CapacityLimiter
from fastapi import Depends, Request

from crossmode.settings import Settings
from crossmode.store.database import Store
from crossmode.store.listener import Listener


@dataclass(frozen=True)
class Service:
    store: Store
    listener: Listener
    # Whether it listens on an interface that other machines can reach.
    exposed: bool
    # Uploads wait for a reader here, and so take no thread from other requests.
    readers: CapacityLimiter
    # Reports and figures wait here likewise.
    renderers: CapacityLimiter

    @property
    def settings(self) -> Settings:
        return self.store.settings


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _service(request: Request) -> Service:
    return service_of(request)


Served = Annotated[Service, Depends(_service)]
