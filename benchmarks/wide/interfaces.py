"""One job, its results and its model through each interface, beside what a script would do."""

import io
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Service, planted, settled_seconds
from benchmarks.wide import SPLITS, peers
from crossmode import estimators
from crossmode.client import Client, Job

NEW_SUBJECTS = 10_000
MOST_NEW_CELLS = 10**8


class Row(NamedTuple):
    name: str
    call: Callable[[], object]
    peer_seconds: float


def interface_rows(service: Service, folder: Path, n: int, p: int, q: int) -> Iterator[Row]:
    x, y = planted(n, p, q)
    for name, values in (("x", x), ("y", y)):
        columns = [f"{name}{number}" for number in range(values.shape[1])]
        np.savez(folder / name, values=values, ids=[f"s{row}" for row in range(n)], columns=columns)
    cv = {"scheme": "kfold", "splits": SPLITS}
    fields = {"analysis": "predict", "models": [{"method": "rrr"}], "cv": cv}
    spec = fields | {side: service.upload_file(folder / f"{side}.npz") for side in "xy"}
    (folder / "local.json").write_text(json.dumps(fields | {s: {"file": f"{s}.npz"} for s in "xy"}))
    (folder / "remote.json").write_text(json.dumps(spec))
    client = Client(url := str(service.http.base_url))

    def python(*arguments: str) -> None:
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)

    command = partial(python, "-m", "crossmode")
    peer = peers.predict("rrr", n, p, q)
    script = peer + settled_seconds(partial(python, "-c", "import sklearn.linear_model"))
    frame = pd.DataFrame(x, [f"s{row}" for row in range(n)]).add_prefix("x")
    saved = settled_seconds(partial(frame.to_parquet, folder / "x.parquet"))
    yield Row("upload a DataFrame", partial(client.upload, frame), saved)
    yield Row("job: REST", partial(service.run, spec), peer)
    yield Row("job: client", lambda: client.submit(spec).wait(), peer)
    submit = partial(command, "submit", "remote.json", "--wait", "--url", url)
    yield Row("job: submit --wait", submit, script)
    yield Row("job: run --no-report", partial(command, "run", "local.json", "--no-report"), script)
    fit = partial(estimators.ReducedRankRegression().fit, x, y)
    yield Row("one fit: estimator", fit, peers.fit_seconds("rrr", n, p, q))
    yield Row("dry run", partial(client.dry_run, spec), settled_seconds(partial(_join, folder)))
    jobs = [client.submit(spec).wait() for _ in range(6)]
    yield from _results(service, jobs, y)
    yield from _predictions(service, folder, jobs[0], x, y)


def _join(folder: Path) -> object:
    files = [np.load(folder / f"{side}.npz") for side in "xy"]
    x, y = (pd.DataFrame(file["values"], file["ids"], file["columns"]) for file in files)
    return x.join(y, how="inner").dropna()


def _results(service: Service, jobs: list[Job], y: np.ndarray) -> Iterator[Row]:
    def get(path: str) -> bytes:
        return service.http.get(path).raise_for_status().content

    frame, path = jobs[0].table("predictions"), f"{jobs[0].path}/tables/predictions?format="
    page = frame[: len(json.loads(get(f"{path}json"))["items"])]
    writers = {
        "csv": partial(frame.to_csv, index=False),
        "parquet": frame.to_parquet,
        "json": partial(page.to_json, orient="records"),
    }
    for kind, writer in writers.items():
        yield Row(f"predictions as {kind}", partial(get, path + kind), settled_seconds(writer))
    through_file = settled_seconds(lambda: pd.read_parquet(io.BytesIO(frame.to_parquet())))
    yield Row("predictions as a DataFrame", partial(jobs[0].table, "predictions"), through_file)
    listed = json.loads(get("/v1/jobs"))
    yield Row("list jobs", partial(get, "/v1/jobs"), settled_seconds(partial(json.dumps, listed)))
    # A report is kept, so each timing needs a job of its own.
    unread = [f"{job.path}/report" for job in jobs]
    panels = unquote(get(unread.pop()).decode()).count('<g id="axes_')
    yield Row("report", lambda: get(unread.pop()), settled_seconds(partial(_draw, panels, y)))


def _draw(panels: int, y: np.ndarray) -> None:
    figure = Figure(layout="constrained")
    for axes in figure.subplots(-(-panels // 4), 4).flat[:panels]:
        axes.scatter(y[:, 0], y[:, -1], rasterized=len(y) > 1_000)
    figure.savefig(io.BytesIO(), format="svg")


def _predictions(
    service: Service, folder: Path, job: Job, x: np.ndarray, y: np.ndarray
) -> Iterator[Row]:
    model, peer = job.model(), make_pipeline(StandardScaler(), Ridge()).fit(x, y)

    def script() -> None:
        predicted = pd.DataFrame(peer.predict(np.load(folder / "new.npy")))
        predicted.melt(ignore_index=False).to_parquet(folder / "predicted.parquet")

    for count in (1, NEW_SUBJECTS):
        if count * x.shape[1] <= MOST_NEW_CELLS:
            np.save(folder / "new.npy", new := planted(count, x.shape[1], 1)[0])
            call = partial(model.predict, service.upload(new, "x"))
            yield Row(f"predict {count:,}", call, settled_seconds(script))
