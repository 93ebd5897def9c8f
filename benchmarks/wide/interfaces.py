"""One job, its results and its model, through each interface."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Service, planted
from benchmarks.wide import SPLITS
from crossmode import estimators
from crossmode.client import Client


def interface_calls(service: Service, folder: Path, n: int, p: int, q: int) -> Iterator[Any]:
    x, y = planted(n, p, q)
    for name, values in (("x", x), ("y", y)):
        ids, columns = (
            [f"s{row}" for row in range(n)],
            [f"{name}{i}" for i in range(values.shape[1])],
        )
        np.savez(folder / name, values=values, ids=ids, columns=columns)
    fields = {"analysis": "predict", "models": [{"method": "rrr"}], "cv": {"splits": SPLITS}}
    spec = fields | {side: service.upload_file(folder / f"{side}.npz") for side in "xy"}
    (folder / "local.json").write_text(json.dumps(fields | {s: {"file": f"{s}.npz"} for s in "xy"}))
    (folder / "remote.json").write_text(json.dumps(spec))
    client, url = Client(str(service.http.base_url)), str(service.http.base_url)

    def command(*arguments: str) -> None:
        subprocess.run(
            [sys.executable, "-m", "crossmode", *arguments],
            cwd=folder,
            check=True,
            capture_output=True,
        )

    def get(path: str) -> None:
        service.http.get(path).raise_for_status()

    yield "job: REST", lambda: service.run(spec)
    yield "job: client", lambda: client.submit(spec).wait()
    yield "job: submit --wait", lambda: command("submit", "remote.json", "--wait", "--url", url)
    yield (
        "job: run --no-report",
        lambda: command("run", "local.json", "--out", "out", "--no-report"),
    )
    yield "one fit: estimator", lambda: estimators.ReducedRankRegression().fit(x, y)
    yield "dry run", lambda: client.dry_run(spec)
    job = client.submit(spec).wait()
    for kind in ("csv", "parquet", "json"):
        yield f"predictions as {kind}", partial(get, f"{job.path}/tables/predictions?format={kind}")
    yield "predictions as a DataFrame", partial(job.table, "predictions")
    unread = [client.submit(spec).wait() for _ in range(4)]
    yield "report", lambda: get(f"{unread.pop().path}/report")
    yield "list jobs", partial(get, "/v1/jobs")
    model = job.model()
    for count in (1, 10_000) if p < 10_000 else (1,):
        new = service.upload(planted(count, p, q)[0], "x")
        yield f"predict {count:,}", partial(model.predict, new)
