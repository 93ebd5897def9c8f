"""Every method and option, on shapes that nothing was tuned to, beside its arithmetic floor.

python -m benchmarks.wide predict|associate|interfaces [SHAPE …] [CASE …]

A floor is the time of the few numpy calls that the job cannot do without, on perfectly shared
cores. A ratio leaves out the service's fixed cost, which is the time of a tiny job.
"""

import csv
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import Service, median_seconds, planted, running_service
from crossmode import estimators
from crossmode.client import Client
from crossmode.execution.threads import available_cores

SHAPES = {
    "small": (70, 45, 3),
    "wide": (210, 5_300, 11),
    "square": (520, 500, 9),
    "tall": (4_700, 190, 17),
    "wide×10": (210, 53_000, 11),
    "tall×10": (47_000, 190, 17),
}
SPLITS, INNER_FOLDS, PERMUTATIONS, BOOTSTRAPS, PLANTED = 10, 5, 1_000, 500, 3
Spec = dict[str, Any]


def _cases(analysis: str, service: Service, shape: tuple[int, int, int]) -> dict[str, Spec]:
    n, _, q = shape
    x, y = planted(*shape, seed=n)
    random = np.random.default_rng(n)
    people = {
        "id": [f"s{row:06d}" for row in range(n)],
        "age": random.uniform(20, 70, n),
        "site": [f"site{site}" for site in random.integers(6, size=n)],
        "family": [f"family{row // 2}" for row in range(n)],
        "group": np.where(y[:, 0] > np.median(y[:, 0]), "high", "low"),
    }
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
        csv.writer(file).writerows([people, *zip(*people.values(), strict=True)])
        file.flush()
        labels = service.upload_file(Path(file.name))
    gappy = [np.where(random.random(each.shape) < 0.03, np.nan, each) for each in (x, y)]
    group = labels | {"column": "group"}
    base = {"analysis": analysis, "x": service.upload(x, "x"), "y": service.upload(y, "y")}
    options: dict[str, Spec] = {
        "confounds": {"confounds": labels | {"columns": ["age", "site"]}},
        "clusters": {"clusters": labels | {"column": "family"}},
        "imputation": {
            "x": service.upload(gappy[0], "x"),
            "y": service.upload(gappy[1], "y"),
            "missing": "impute",
        },
    }
    if analysis == "associate":
        methods: dict[str, Spec] = {
            **{name: {} for name in ("pls", "cca", "sparse_pls", "sparse_cca")},
            "pca": {"y": None},
            "seed_pls": {"y": None, "seeds": ["x1", "x2", "x3"]},
            **{name: {"y": None, "groups": group} for name in ("task_pls", "pls_da")},
            "contrast_pls": {"y": None, "groups": group, "contrasts": [[1, -1]]},
            "multiblock_pls": {"groups": group},
        }
        cases = {name: {"method": name, **fields} for name, fields in methods.items()}
        options |= {"groups": {"groups": group}, "cv": {"cv": {}}, "split_half": {"split_half": 20}}
        return {name: base | fields for name, fields in (cases | options).items()}
    base |= {"cv": {"scheme": "kfold", "splits": SPLITS}, "models": [{"method": "rrr"}]}
    names = [
        "ols",
        "ridge",
        "rrr",
        "cca",
        "pls",
        "pls_regression",
        "pcr",
        "auto",
        "sparse_rrr",
        "sparse_pls",
        "sparse_cca",
    ]
    options |= {
        "rank_normal": {"rank_normal": True},
        "classes": {"y": labels | {"columns": ["group"]}},
        "sweep": {"models": [{"method": "rrr", "sweep": {"rank": list(range(1, q + 1))}}]},
        "permutations": {"permutations": 20},
        "learning_curve": {"learning_curve": {}},
    }
    cases = {name: {"models": [{"method": name}]} for name in names}
    return {name: base | fields for name, fields in (cases | options).items()}


@cache
def _kernel_seconds(kernel: str, *size: int) -> float:
    matrix = np.random.default_rng(0).normal(size=size[:2])
    other = np.ones(size[1:]) if kernel == "product" else matrix
    square = matrix + matrix.T if kernel == "eigh" else matrix
    call = {
        "gram": lambda: matrix @ matrix.T,
        "product": lambda: matrix @ other,
        "eigh": lambda: np.linalg.eigh(square),
        "standardise": lambda: (matrix - matrix.mean(axis=0)) / matrix.std(axis=0),
    }[kernel]
    with threadpool_limits(1):
        return median_seconds(call, runs=3) / available_cores()


def _floor(analysis: str, case: str, n: int, p: int, q: int) -> float:
    """Sparse solvers have no such floor; they are set beside that of the dense method."""
    seconds, small = _kernel_seconds, min(n, p)
    gram = seconds("standardise", n, p) + seconds("gram", small, max(n, p))
    if analysis == "associate":
        tests = (PLANTED + 1) * PERMUTATIONS
        if case == "pca":
            return PERMUTATIONS * (gram + seconds("eigh", small, small) / 2)
        q *= 2 if case in ("groups", "multiblock_pls") else 1
        permute = seconds("product", small, n, 10 * q) / 10 + seconds("eigh", q, q)
        bootstrap = (2 + 3 * PLANTED) * seconds("product", BOOTSTRAPS // 10, n, p) * 10
        return gram + tests * permute * (2 if case == "cv" else 1) + bootstrap
    inner = min(p, int(n * 0.72))
    decompose = seconds("eigh", *[min(p, int(n * 0.9))] * 2)
    if case not in ("ols", "ridge"):
        decompose += INNER_FOLDS * seconds("eigh", inner, inner)
    fit = (SPLITS + 1) * seconds("product", n, small, q)
    whole = gram * (SPLITS + 1 if p > n or case == "imputation" else 1) + (SPLITS + 1) * decompose
    return whole * (3 if case == "learning_curve" else 1) + fit * (
        21 if case == "permutations" else 1
    )


def _seconds(call: Callable[[], object]) -> float:
    """Quick calls are repeated; a slow one is not worth waiting for again."""
    first = median_seconds(call, runs=1, warm_up=False)
    return first if first > 0.5 else median_seconds(call, runs=3, warm_up=False)


def analyses(analysis: str, service: Service, wanted: list[str]) -> None:
    tiny = _cases("predict", service, (30, 4, 2))["ols"]
    fixed = median_seconds(partial(service.run, tiny))
    print(f"Seconds, and in brackets the multiple of the floor. The fixed cost is {fixed:.3f} s.")
    for shape in [name for name in SHAPES if name in wanted] or SHAPES:
        cases = _cases(analysis, service, SHAPES[shape])
        for case in [name for name in cases if name in wanted] or cases:
            seconds = _seconds(partial(service.run, cases[case]))
            times = max(seconds - fixed, 0) / _floor(analysis, case, *SHAPES[shape])
            print(f"{shape}\t{case}\t{seconds:.2f} ({times:.0f}×)", flush=True)


def _interface_calls(service: Service, folder: Path, n: int, p: int, q: int) -> Iterator[Any]:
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


def interfaces(service: Service, wanted: list[str]) -> None:
    for shape in wanted or SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            for name, call in _interface_calls(service, Path(folder), *SHAPES[shape]):
                print(f"{shape}\t{name}\t{_seconds(call):.3f}", flush=True)


if __name__ == "__main__":
    part, *names = sys.argv[1:]
    with running_service() as running:
        (interfaces if part == "interfaces" else partial(analyses, part))(running, names)
