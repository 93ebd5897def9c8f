"""A private service on this machine, for as long as a `with` block lasts."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class LocalService:
    url: str
    pid: int


@contextmanager
def local_service(settings: Mapping[str, str] | None = None) -> Iterator[LocalService]:
    """Run `crossmode serve` on a free loopback port, in a folder that is then removed.

    CROSSMODE_* variables are not inherited, so it cannot touch a real deployment's database.
    """
    environment = {k: v for k, v in os.environ.items() if not k.startswith("CROSSMODE_")}
    # The service gives its address in the log.
    environment |= {**(settings or {}), "CROSSMODE_LOG_LEVEL": "info"}
    command = [sys.executable, "-m", "crossmode", "serve", "--port", "0", "--home"]
    with (
        tempfile.TemporaryDirectory(prefix="crossmode-") as home,
        (log := Path(home, "log")).open("wb") as output,
        subprocess.Popen([*command, home], env=environment, stderr=output) as process,
    ):
        try:
            while not (announced := re.search(r'"url": "(.+?)"', log.read_text())):
                if process.poll() is not None:
                    raise RuntimeError(f"The service did not start:\n{log.read_text()}")
                time.sleep(0.02)
            yield LocalService(announced[1], process.pid)
        finally:
            process.terminate()
