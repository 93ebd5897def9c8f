"""A private service on this machine, for as long as a `with` block lasts."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

START_SECONDS = 120


@dataclass(frozen=True)
class LocalService:
    url: str
    pid: int


@contextmanager
def local_service(
    home: Path | None = None, settings: Mapping[str, str] | None = None
) -> Iterator[LocalService]:
    """Run `crossmode serve` on a free loopback port, by default in a folder that is then removed.

    CROSSMODE_* variables are not inherited, so it cannot touch a real deployment's database.
    """
    environment = {k: v for k, v in os.environ.items() if not k.startswith("CROSSMODE_")}
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="crossmode-") as scratch:
        log = Path(scratch, "log")
        command = ["serve", "--port", str(port), "--home", str(home or Path(scratch, "home"))]
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", "crossmode", *command],
                env=environment | dict(settings or {}),
                stdout=output,
                stderr=output,
            )
        try:
            service = LocalService(f"http://127.0.0.1:{port}", process.pid)
            deadline = time.monotonic() + START_SECONDS
            while not _answers(service):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The service did not start:\n{log.read_text()}")
                time.sleep(0.05)
            yield service
        finally:
            process.terminate()
            process.wait()


def _answers(service: LocalService) -> bool:
    try:
        return httpx.get(f"{service.url}/healthz", trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False
