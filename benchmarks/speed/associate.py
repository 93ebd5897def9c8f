"""Behaviour PLS at the size of Kebets et al. (2019), beside pyplsc.

pyplsc's time is extrapolated from a few resamples, at the faster of its two ways to use the cores.
It has no confounds, cross-validation or CCA, so the variations on B are set against its time for B.
"""

import time
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import (
    Comparison,
    Service,
    job_memory_bound,
    median_seconds,
    planted,
    running_service,
)
from crossmode.limits import available_cores

N, P, Q = 224, 87_571, 54
PERMUTATIONS, BOOTSTRAPS = 1000, 500
# For each core.
PEER_RESAMPLES = 3
RUNS = 3


@dataclass(frozen=True)
class Peer:
    seconds: float
    singular: np.ndarray
    saliences: np.ndarray


def _seconds(call: Any) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


@cache
def peer() -> Peer:
    from pyplsc import PLSC

    model, cores = PLSC(random_state=0), available_cores()
    fit = _seconds(partial(model.fit, *planted(N, P, Q)))
    count = PEER_RESAMPLES * cores
    # The first call starts joblib's processes.
    model.permute(cores, n_jobs=cores, print_prog=False)
    each = []
    for jobs, threads in ((cores, 1), (1, cores)):
        with threadpool_limits(threads):
            steps = [
                partial(step, count, n_jobs=jobs, print_prog=False)
                for step in (model.permute, model.bootstrap)
            ]
            each.append([_seconds(step) / count for step in steps])
    seconds = fit + np.min(each, axis=0) @ [PERMUTATIONS, BOOTSTRAPS]
    return Peer(seconds, model.singular_vals_, model.data_sals_[:, :3])


def _check(service: Service, job: dict[str, Any]) -> None:
    singular = service.table(job, "components")["singular_value"]
    np.testing.assert_allclose(singular, peer().singular, rtol=1e-8)
    saliences = service.table(job, "x_weights")["salience"].to_numpy().reshape(-1, P)[:3]
    np.testing.assert_allclose(np.abs(saliences), np.abs(peer().saliences.T), atol=1e-8)


def compare(work: str, target: float, same_answer: bool = False, **fields: Any) -> Comparison:
    """`confounds` and `groups` are given as True, and filled in here."""
    x, y = planted(N, P, Q)
    with running_service() as service:
        spec = {
            "analysis": "associate",
            "x": service.upload(x, "x"),
            "y": service.upload(y, "y"),
            "permutations": PERMUTATIONS,
            "bootstraps": BOOTSTRAPS,
            **fields,
        }
        if "confounds" in fields:
            spec["confounds"] = service.upload(np.random.default_rng(1).normal(size=(N, 5)), "c")
        if "groups" in fields:
            spec["groups"] = service.upload(np.arange(N)[:, None] % 4.0, "g") | {"column": "g0"}
        jobs = []
        peak = service.peak_bytes(lambda: jobs.append(service.run(spec)))
        seconds = median_seconds(partial(service.run, spec), RUNS, warm_up=False)
        if same_answer:
            _check(service, jobs[0])
    name = f"pyplsc{'' if same_answer else ' on row B'}, extrapolated"
    return Comparison(work, name, seconds, peer().seconds, target, peak, job_memory_bound(N, P, Q))


ROWS = {
    "B": partial(compare, "`pls`, 224 × 87,571 with 54 scores, defaults", 100, True),
    "B-all": partial(
        compare,
        "B, all 54 components, saliences only",
        25,
        True,
        components=Q,
        bootstrap_loadings=False,
    ),
    "B-all-loadings": partial(
        compare, "B, all 54 components, with loadings", 25, True, components=Q
    ),
    "B-confounds": partial(compare, "B with 5 confounds", 50, confounds=True),
    "B-groups": partial(compare, "B with 4 groups", 50, groups=True),
    "B-cv": partial(
        compare, "B with 1,000 draws for its 5 folds", 50, cv={"scheme": "kfold", "splits": 5}
    ),
    "B-cca": partial(compare, "B as `cca`", 50, method="cca"),
}
