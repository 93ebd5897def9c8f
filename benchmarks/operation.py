"""The service under faults, load and large jobs: python -m benchmarks.operation NAME"""

import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from sqlalchemy import insert, select

from benchmarks.harness import MB, median_seconds, planted, running_service
from crossmode.store import schema
from crossmode.store.resources import new_id
from tests.support.chaos import run_under_faults
from tests.support.cluster import DaskCluster
from tests.support.postgres import Postgres, postgres_programs
from tests.support.service import Api, Launcher, Server, eventually
from tests.support.small_study import Study

CLIENTS, REQUESTS_EACH, STORED_JOBS = 50, 60, 10_000


@contextmanager
def _deployment(database: str) -> Iterator[tuple[Launcher, Postgres | None]]:
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as cluster:
        postgres = Postgres(postgres_programs(), Path(cluster)) if database == "postgres" else None
        if postgres:
            postgres.start()
        try:
            with Launcher(Path(home)) as launch:
                yield launch, postgres
        finally:
            if postgres:
                postgres.stop()


def faults(database: str) -> None:
    with _deployment(database) as (launch, postgres):
        print(database, run_under_faults(launch, 200, postgres))


def load(database: str) -> None:
    """The same reads by the same clients, on a service with one job and on a full, busy one."""
    with _deployment(database) as (launch, postgres):
        server = launch.serve(workers=2, database_url=postgres and postgres.new_database())
        api = server.client
        study = Study.uploaded(api)
        job = api.run(study.spec())
        paths = {
            "job": f"/v1/jobs/{job['id']}",
            "list": "/v1/jobs",
            "table": f"/v1/jobs/{job['id']}/tables/summary",
            "model": f"/v1/models/{job['models'][0]['id']}",
            "metrics": "/v1/metrics?target=memory&limit=50",
            "datasets": "/v1/datasets",
        }
        idle = _read_together(server, paths)
        _copy_job(server, job["id"], STORED_JOBS)
        busy = [api.submit(study.long_spec() | {"seed": seed}) for seed in range(8)]
        eventually(lambda: api.job(busy[1])["status"] != "queued")
        loaded = _read_together(server, paths)
        assert api.job(busy[-1])["status"] == "queued", "the workers ran out of jobs"
        for name in paths:
            before, after = (1000 * statistics.median(times[name]) for times in (idle, loaded))
            print(f"| {database} | {name} | {before:.0f} | {after:.0f} | {after / before:.1f}× |")


def _read_together(server: Server, paths: dict[str, str]) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in paths}
    clients = [Api(server.url) for _ in range(CLIENTS)]

    def read(number: int) -> None:
        with clients[number] as api:
            for name in random.Random(number).choices(list(paths), k=REQUESTS_EACH):
                start = time.perf_counter()
                api.get(paths[name]).raise_for_status()
                times[name].append(time.perf_counter() - start)

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(read, range(CLIENTS)))
    return times


def _copy_job(server: Server, job_id: str, count: int) -> None:
    """Copies of a finished job, with its inputs, models, metrics and tables."""
    copies = [new_id("job") for _ in range(count)]
    with server.open_store() as store, store.writing() as connection:
        for table in (schema.jobs, schema.job_inputs, schema.models, schema.metrics, schema.chunks):
            for row in connection.execute(select(table)).mappings().all():
                renamed = [name for name, value in row.items() if job_id in str(value)]
                rows = [{**row, **{n: row[n].replace(job_id, c) for n in renamed}} for c in copies]
                if table is schema.models:
                    rows = [row | {"id": new_id("model")} for row in rows]
                connection.execute(insert(table), rows)


def large(analysis: str) -> None:
    """A job whose X is larger than its memory limit."""
    n, p, q, limit = {
        "associate": (1_000, 500_000, 20, 1_000 * MB),
        "predict": (40_000, 5_000, 20, 1_500 * MB),
    }[analysis]
    with running_service(CROSSMODE_MAX_JOB_MEMORY_BYTES=str(limit)) as service:
        x, y = planted(n, p, q)
        spec = {"analysis": analysis, "x": service.upload(x, "x"), "y": service.upload(y, "y")}
        del x
        start = time.perf_counter()
        peak = service.peak_bytes(lambda: service.run(spec))
        print(
            f"| {analysis} | {n:,} × {p:,} → {q} | {8 * n * p / MB:,.0f} MB | {limit / MB:,.0f} MB "
            f"| {peak / MB:,.0f} MB | {time.perf_counter() - start:.0f} s |"
        )


def dask() -> None:
    """One long job on one single-threaded Dask worker, and then on two."""
    x, y = planted(600, 6_000, 20)
    with (
        tempfile.TemporaryDirectory() as folder,
        DaskCluster(Path(folder)) as cluster,
        running_service(CROSSMODE_DASK_SCHEDULER=cluster.address) as service,
    ):
        spec = {"analysis": "predict", "x": service.upload(x, "x"), "y": service.upload(y, "y")}
        seconds = []
        for _ in range(2):
            cluster.add_workers(1)
            service.run(spec | {"cv": {"splits": 8}})
            seconds.append(median_seconds(lambda: service.run(spec), runs=3, warm_up=False))
        print(f"one worker {seconds[0]:.1f} s, two {seconds[1]:.1f} s: {np.divide(*seconds):.2f}×")


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    {"faults": faults, "load": load, "large": large, "dask": dask}[name](*arguments)
