"""Time work as a user sees it, through a running service, beside a peer in the same run."""

import io
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from crossmode.client.local import local_service

MB = 10**6


@dataclass(frozen=True)
class Comparison:
    work: str
    peer: str
    seconds: float
    peer_seconds: float
    target: float | None = None
    peak_bytes: int | None = None
    bound_bytes: int | None = None

    @property
    def holds(self) -> bool:
        fast = self.peer_seconds / self.seconds >= (self.target or 0)
        return fast and (self.peak_bytes or 0) <= (self.bound_bytes or float("inf"))


def planted(n: int, p: int, q: int, components: int = 3, seed: int = 0) -> tuple[np.ndarray, ...]:
    """X and Y: Gaussian noise with a few shared components of falling strength."""
    random = np.random.default_rng(seed)
    latent = random.normal(size=(n, components)) * np.linspace(1, 0.6, components)
    x = random.normal(size=(n, p)) + latent @ random.normal(scale=0.25, size=(components, p))
    y = random.normal(size=(n, q)) + latent @ random.normal(scale=0.7, size=(components, q))
    return x, y


def median_seconds(call: Callable[[], object], runs: int = 5, warm_up: bool = True) -> float:
    times = []
    for _ in range(runs + warm_up):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm_up:])


def settled_seconds(call: Callable[[], object], slow: float = 1) -> float:
    """A quick call is timed again, now that it is warm; a slow one is not worth the wait."""
    first = median_seconds(call, runs=1, warm_up=False)
    return first if first > slow else median_seconds(call, runs=3, warm_up=False)


def job_memory_bound(n: int, p: int, q: int) -> int:
    threads = len(psutil.Process().cpu_affinity())
    return 3 * 8 * n * (p + q) + threads * 4 * 8 * min(n, p) ** 2 + 300 * MB


@dataclass(frozen=True)
class Service:
    http: httpx.Client
    pid: int

    def upload_file(self, path: Path) -> dict[str, str]:
        """The block that selects all of the uploaded file."""
        with path.open("rb") as file:
            response = self.http.post("/v1/datasets", files={"file": (path.name, file)})
        return {"dataset": _body(response)["id"]}

    def upload(self, values: np.ndarray, prefix: str) -> dict[str, str]:
        """A matrix, with ids that sort in row order and columns named prefix0, prefix1, …"""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{prefix}.npz")
            np.savez(
                path,
                values=values,
                ids=[f"s{row:06d}" for row in range(len(values))],
                columns=[f"{prefix}{column}" for column in range(values.shape[1])],
            )
            return self.upload_file(path)

    def run(self, spec: dict[str, Any]) -> dict[str, Any]:
        """Submit a job, and return it once its results are stored."""
        job = _body(self.http.post("/v1/jobs", json=spec))
        while job["status"] in ("queued", "running"):
            job = _body(self.http.get(f"/v1/jobs/{job['id']}", params={"wait": 30}))
        if job["status"] != "succeeded":
            raise RuntimeError(job["error"])
        return job

    def table(self, job: dict[str, Any], name: str) -> pa.Table:
        response = self.http.get(f"/v1/jobs/{job['id']}/tables/{name}?format=parquet")
        return pq.read_table(io.BytesIO(response.raise_for_status().content))

    def peak_bytes(self, call: Callable[[], object]) -> int:
        """The most that any one of the service's processes holds, mapped files aside."""
        service, finished, peak = psutil.Process(self.pid), threading.Event(), 0

        def watch() -> None:
            nonlocal peak
            while not finished.wait(0.005):
                for process in [service, *service.children(recursive=True)]:
                    try:
                        memory = process.memory_info()
                    except psutil.NoSuchProcess:
                        continue
                    peak = max(peak, memory.rss - memory.shared)

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            call()
        finally:
            finished.set()
            watcher.join()
        return peak


@contextmanager
def running_service(**settings: str) -> Iterator[Service]:
    """`crossmode serve` on SQLite in a temporary folder. `settings` are CROSSMODE_* variables."""
    with (
        local_service(settings=settings) as service,
        httpx.Client(base_url=service.url, timeout=None, trust_env=False) as http,
    ):
        yield Service(http, service.pid)


def _body(response: httpx.Response) -> Any:
    if response.is_error:
        raise RuntimeError(response.text)
    return response.json()
