"""Serve the application until the process is asked to stop."""

import asyncio
import socket
from importlib import import_module
from types import FrameType

import uvicorn

from crossmode.api.access import is_loopback
from crossmode.api.app import create_app
from crossmode.api.service import Service
from crossmode.errors import ConflictError
from crossmode.logs import log
from crossmode.store.database import Store
from crossmode.store.keys import keys_exist
from crossmode.store.listener import Listener

STOP_SECONDS = 5


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    bound = socket.socket(family, proto=socket.IPPROTO_TCP)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        bound.bind((host, port))
    except OSError as error:
        bound.close()
        raise ConflictError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --host or "
            "--port."
        ) from None
    return bound


class Server(uvicorn.Server):
    def __init__(self, store: Store, listener: Listener, bound: socket.socket) -> None:
        self.host, self.port = bound.getsockname()[:2]
        self.service = Service(store, listener, exposed=not is_loopback(self.host))
        config = uvicorn.Config(
            create_app(self.service),
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            # Longer than clients and proxies keep an idle connection, so that they close it first.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        with self.service.store.reading() as connection:
            locked_out = self.service.exposed and not keys_exist(connection)
        await super().startup(sockets)
        # pyarrow looks for it when it makes its first array, and no request should wait for that.
        asyncio.get_running_loop().run_in_executor(None, import_module, "pandas")
        url = f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"
        log.info(f"crossmode is serving at {url}", extra={"url": url})
        if locked_out:
            log.warning(
                "Other machines can reach this address, so every data request needs a key, and "
                "there is none yet. Make one with `crossmode keys create --project NAME`; under "
                "docker compose, put `docker compose exec api` in front."
            )

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.service.listener.stopping.set()
        super().handle_exit(sig, frame)

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self.service.listener.stopping.is_set()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Requests that wait for a job answer now, and embedded workers hand their jobs back.
        self.service.listener.stop()
        await super().shutdown(sockets)
