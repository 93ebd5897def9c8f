"""Row E and its relatives: a table from upload to usable, beside peers that only parse it."""

import io
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

from benchmarks.harness import MB, Comparison, Service, median_seconds, planted, running_service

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


def upload_seconds(service: Service, path: Path, runs: int = 9) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        block = service.upload_file(path)
        times.append(time.perf_counter() - start)
        service.http.delete(f"/v1/datasets/{block['dataset']}").raise_for_status()
    return statistics.median(times)


def compare(work: str, path: Path, peers: Peers, target: float | None = None) -> Comparison:
    peer, peer_seconds, expected = fastest(peers)
    with running_service() as service:
        blocks = []
        peak = service.peak_bytes(lambda: blocks.append(service.upload_file(path)))
        address = f"/v1/datasets/{blocks[0]['dataset']}/columns?format=parquet"
        columns = pd.read_parquet(io.BytesIO(service.http.get(address).raise_for_status().content))
        seconds = upload_seconds(service, path)
    for name, reduce in (("minimum", np.nanmin), ("maximum", np.nanmax)):
        np.testing.assert_allclose(columns[name][1:], reduce(expected, axis=0), rtol=1e-11)
    work = f"{work}, {path.stat().st_size / MB:,.0f} MB"
    bound = 2 * 8 * expected.size + 300 * MB
    return Comparison(work, peer, seconds, peer_seconds, target, peak, bound)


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


def file_row(
    suffix: str,
    shape: tuple[int, int],
    write: Callable[..., object],
    read: Callable[..., pd.DataFrame],
) -> Comparison:
    frame = pd.DataFrame(planted(*shape, 1)[0].round(6)).add_prefix("v")
    frame.insert(0, "id", [f"s{row}" for row in range(len(frame))])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"x{suffix}")
        write(frame, path)
        peer = f"pandas.{getattr(read, 'func', read).__name__}"
        work = f"upload {shape[0]:,} × {shape[1]:,} as {suffix}"
        return compare(work, path, {peer: lambda: read(path).drop(columns="id").values})


ROWS = {
    "E": partial(csv_row, WIDE, "6 decimals", target=2),
    "E-digits": partial(csv_row, WIDE, "every digit, as pandas writes", number="%r"),
    "E-tall": partial(csv_row, TALL, "6 decimals"),
    "E-untidy": partial(csv_row, WIDE, "with quotes, decimal commas and NA", untidy=True),
    "E-xlsx": partial(
        file_row,
        ".xlsx",
        (1_000, 500),
        partial(pd.DataFrame.to_excel, index=False),
        partial(pd.read_excel, engine="calamine"),
    ),
    "E-parquet": partial(
        file_row, ".parquet", (10_000, 2_000), pd.DataFrame.to_parquet, pd.read_parquet
    ),
    "E-spss": partial(file_row, ".sav", (5_000, 1_000), pyreadstat.write_sav, pd.read_spss),
    "E-json": partial(
        file_row,
        ".json",
        (5_000, 1_000),
        partial(pd.DataFrame.to_json, orient="records"),
        pd.read_json,
    ),
}
