"""Row E and its relatives: a CSV from upload to usable, beside peers that only parse it."""

import hashlib
import io
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from benchmarks.harness import MB, Comparison, Service, median_seconds, planted, running_service
from benchmarks.samples import Sample, numbers_of

WIDE, TALL = (224, 87_571), (40_000, 1_000)
Peers = dict[str, Callable[[], np.ndarray]]


def write_csv(path: Path, values: np.ndarray, number: str = "%.6f", untidy: bool = False) -> None:
    """An untidy file is as R saves it in Germany: quotes, semicolons, decimal commas, NA, CRLF."""
    names = ["id", *(f"v{column}" for column in range(values.shape[1]))]
    template = ";".join([number] * values.shape[1])
    with path.open("w", newline="") as file:
        file.write('"' + '";"'.join(names) + '"\r\n' if untidy else ",".join(names) + "\n")
        for index, row in enumerate(values):
            cells = template % tuple(row.tolist())
            if untidy:
                file.write(f'"s{index}";{cells.replace(".", ",").replace("nan", "NA")}\r\n')
            else:
                file.write(f"s{index},{cells.replace(';', ',')}\n")


def text_peers(path: Path, n_columns: int, untidy: bool) -> Peers:
    if untidy:
        return {
            "pandas.read_csv": lambda: pd.read_csv(path, sep=";", decimal=",", index_col=0).values
        }
    columns = range(1, n_columns + 1)
    return {
        "numpy.loadtxt": lambda: np.loadtxt(path, delimiter=",", skiprows=1, usecols=columns),
        "pandas.read_csv": lambda: pd.read_csv(path, index_col=0).values,
    }


def fastest(peers: Peers) -> tuple[str, float, np.ndarray]:
    """The quickest peer's name, median time and answer."""
    trials = {}
    for name, read in peers.items():
        start = time.perf_counter()
        values = read()
        trials[name] = time.perf_counter() - start
    best = min(trials, key=trials.__getitem__)
    return best, median_seconds(peers[best], runs=3, warm_up=False), values


def upload_seconds(service: Service, sample: Sample, runs: int = 9) -> float:
    paths, times = {"file": sample.path, **sample.companions}, []
    for _ in range(runs):
        with ExitStack() as stack:
            files = {role: stack.enter_context(path.open("rb")) for role, path in paths.items()}
            form, start = {"options": json.dumps(sample.options)}, time.perf_counter()
            answer = service.http.post("/v1/datasets", data=form, files=files).raise_for_status()
            times.append(time.perf_counter() - start)
        service.http.delete(answer.headers["Location"]).raise_for_status()
    return statistics.median(times)


def floor_seconds(sample: Sample) -> float:
    """A bare server takes the file and reads it with the peer. It hashes the numbers and, at the
    same time, writes them and the file to disk.
    """

    class Bare(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            left = int(self.headers["Content-Length"])
            with tempfile.TemporaryFile() as original, tempfile.TemporaryFile() as stored:
                while left:
                    left -= original.write(self.rfile.read(min(left, 2**20)))
                synced = pool.submit(os.fsync, original.fileno())
                values = numbers_of(sample.script()).ravel("K")
                hashed = pool.submit(hashlib.sha256, values.data)
                values.tofile(stored)
                os.fsync(stored.fileno())
                wait([synced, hashed])
                self.send_response_only(204)
                self.end_headers()

    def post() -> None:
        served = pool.submit(server.handle_request)
        with sample.path.open("rb") as file:
            start = time.perf_counter()
            http.post(f"http://127.0.0.1:{server.server_port}", content=file).raise_for_status()
            times.append(time.perf_counter() - start)
        served.result()

    times: list[float] = []
    with (
        HTTPServer(("127.0.0.1", 0), Bare) as server,
        ThreadPoolExecutor(3) as pool,
        httpx.Client(timeout=None, trust_env=False) as http,
    ):
        while len(times) < 5 and sum(times) < 5:
            post()
    return statistics.median(times)


def upload_bound(values: np.ndarray) -> int:
    return 2 * values.nbytes + 300 * MB


def compare(work: str, path: Path, peers: Peers, target: float | None = None) -> Comparison:
    peer, peer_seconds, expected = fastest(peers)
    with running_service() as service:
        blocks = []
        peak = service.peak_bytes(lambda: blocks.append(service.upload_file(path)))
        address = f"/v1/datasets/{blocks[0]['dataset']}/columns?format=parquet"
        columns = pd.read_parquet(io.BytesIO(service.http.get(address).raise_for_status().content))
        seconds = upload_seconds(service, Sample(work, path, peer, peers[peer]))
    for name, reduce in (("minimum", np.nanmin), ("maximum", np.nanmax)):
        np.testing.assert_allclose(columns[name][1:], reduce(expected, axis=0), rtol=1e-11)
    work = f"{work}, {path.stat().st_size / MB:,.0f} MB"
    return Comparison(work, peer, seconds, peer_seconds, target, peak, upload_bound(expected))


def csv_row(
    shape: tuple[int, int],
    form: str,
    number: str = "%.6f",
    untidy: bool = False,
    target: float | None = None,
) -> Comparison:
    values, _ = planted(*shape, 1)
    if untidy:
        values[np.random.default_rng(1).random(shape) < 0.02] = np.nan
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "x.csv")
        write_csv(path, values, number, untidy)
        work = f"upload {shape[0]:,} × {shape[1]:,} as CSV, {form}"
        return compare(work, path, text_peers(path, shape[1], untidy), target)


ROWS = {
    "E": partial(csv_row, WIDE, "6 decimals", target=2),
    "E-digits": partial(csv_row, WIDE, "every digit, as pandas writes", number="%r"),
    "E-tall": partial(csv_row, TALL, "6 decimals"),
    "E-untidy": partial(csv_row, WIDE, "with quotes, decimal commas and NA", untidy=True),
}
