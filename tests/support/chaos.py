"""Run jobs while workers, their children, the API and Postgres are killed without warning."""

import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

from crossmode.client import Client
from tests.support.small_study import FEATURES, TARGETS, X, Y, as_csv


@dataclass
class Outcome:
    kills: Counter
    retried: int
    lost: int
    finished_twice: int
    different: int


def run_under_faults(launch, n_jobs, postgres=None, seed=0):
    """Each job is run again afterwards, undisturbed, to compare their tables."""
    # One job may be hit many times here, and none is to blame.
    settings = {"lease_seconds": 2, "max_attempts": 1_000}
    settings["database_url"] = postgres and postgres.new_database()
    server = launch.serve(workers=0, **settings)
    workers = [launch.worker(**settings) for _ in range(2)]
    client = Client(server.url, retry_seconds=120)
    x, y = (
        client.dataset(server.client.upload(as_csv(*table)))
        for table in ((X, FEATURES), (Y, TARGETS))
    )
    models = [{"method": "rrr"}, {"method": "pls"}]

    def submit(number):
        return client.predict(x, y, models=models, cv={"splits": 60}, seed=number)

    def first_ending(number):
        job = submit(number).wait(timeout=600, progress=False)
        return job, (job.finished_at, job.attempt, job.models)

    with _faults(server, workers, postgres, seed) as kills, ThreadPoolExecutor(8) as pool:
        ended = list(pool.map(first_ending, range(n_jobs)))
        # Every kind of fault must have struck, however fast the machine is.
        while len(kills) < 3 + bool(postgres):
            ended.append(first_ending(len(ended)))

    listed, metrics = client.jobs(), client.metrics().job_id.value_counts()
    undisturbed = [submit(number) for number in range(len(ended))]
    return Outcome(
        kills=kills,
        retried=sum(job.attempt > 1 for job, _ in ended),
        lost=len({job.id for job, _ in ended} - {j.id for j in listed if j.status == "succeeded"}),
        finished_twice=len(listed)
        - len(ended)
        + sum(
            (job.refresh().finished_at, job.attempt, job.models) != first
            or (len(job.models), metrics[job.id]) != (len(models), len(models) * len(TARGETS))
            for job, first in ended
        ),
        different=sum(
            _tables(job) != _tables(twin.wait(progress=False))
            for (job, _), twin in zip(ended, undisturbed, strict=True)
        ),
    )


def _tables(job):
    paths = [f"{job.path}/tables/{name}" for name in job.tables]
    paths += [f"/v1/models/{model['id']}/tables/coefficients" for model in job.models]
    return [job.client.connection.send("GET", path).content for path in paths]


@contextmanager
def _faults(server, workers, postgres, seed):
    kills, over, draw = Counter(), threading.Event(), random.Random(seed)

    def busy_child():
        """A worker in the middle of a job, with that job's process."""
        for worker in draw.sample(workers, len(workers)):
            for started in worker.logged(message="A job has started.")[-1:]:
                with suppress(psutil.NoSuchProcess):
                    if worker.process.pid in [
                        p.pid for p in psutil.Process(started["pid"]).parents()
                    ]:
                        return worker, started["pid"]
        return None, None

    def strike(kind):
        worker, child = busy_child()
        if worker is None:
            return False
        if kind == "child":
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
        elif kind == "postgres":
            postgres.restart()
        else:
            victim = worker if kind == "worker" else server
            victim.kill()
            victim.start()
        return True

    def keep_striking():
        kinds = ["child", "worker", "child", "api"] + ["postgres"] * bool(postgres)
        while not over.is_set():
            kind = kinds[kills.total() % len(kinds)]
            if strike(kind):
                kills[kind] += 1
                over.wait(draw.uniform(0.3, 2))
            time.sleep(0.01)

    with ThreadPoolExecutor(1) as background:
        striking = background.submit(keep_striking)
        try:
            yield kills
        finally:
            over.set()
        striking.result()
