"""Print a Markdown table of mean held-out R²: python -m benchmarks.accuracy [--data DIR] [NAME …]

DIR holds the public data sets that docs/methods/prediction.md lists.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.accuracy.peers import PEERS, peer_r2
from benchmarks.accuracy.problems import BUNDLED, SIMULATED, public
from benchmarks.harness import Service, median_seconds, running_service
from crossmode.core.parallel import Work
from crossmode.core.prediction.auto import Auto
from crossmode.core.prediction.held_out import HeldOut
from crossmode.core.prediction.problem import Problem
from crossmode.core.prediction.reduced_rank import ReducedRank
from crossmode.core.prediction.ridge import Ridge
from crossmode.core.prediction.training import Method
from crossmode.core.prediction.validation import cross_validate
from crossmode.core.splits import Split, shuffle_splits
from crossmode.execution.threads import single_threaded_blas

# Past this size there are fewer splits, since the elastic net takes a minute for each.
LARGE_CELLS = 10**6
METHODS: dict[str, Method] = {"ridge": Ridge(), "rrr": ReducedRank(whitening=None), "auto": Auto()}


def own_r2(method: Method, x: np.ndarray, y: np.ndarray, splits: list[Split]) -> float:
    problem = Problem.of(x, y).prepared(splits, Work())
    validation = cross_validate(problem, splits, [method], Work())
    return float(HeldOut(problem, splits, validation).summary("r2").mean())


def cost_over_ridge(service: Service, x: np.ndarray, y: np.ndarray) -> float:
    """The time of a default job of `auto`, as a multiple of that of `ridge`."""
    spec = {"analysis": "predict", "x": service.upload(x, "x"), "y": service.upload(y, "y")}
    auto, ridge = (
        median_seconds(partial(service.run, spec | {"models": [{"method": method}]}), runs=3)
        for method in ("auto", "ridge")
    )
    return auto / ridge


def splits_for(x: np.ndarray) -> list[Split]:
    return shuffle_splits(np.arange(len(x)), 8 if x.size > LARGE_CELLS else 20, 0.25, seed=0)


def _print_row(name: str, shape: str, scores: np.ndarray, cost: str) -> None:
    lead = scores[-1] - max(scores[: len(PEERS)])
    cells = " | ".join(f"{score:.3f}" for score in scores)
    print(f"| {name} | {shape} | {cells} | {lead:+.3f} | {cost} |", flush=True)


def main(service: Service) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    groups = {"public": public(arguments.data)} if arguments.data else {}
    groups |= {"bundled": BUNDLED, "simulated": SIMULATED}
    columns = " | ".join([*PEERS, *(f"`{name}`" for name in METHODS)])
    print(f"| Data | n × p → q | {columns} | `auto` − best peer | Time / `ridge` |")
    print("|---|---" + "|--:" * (len(PEERS) + len(METHODS) + 2) + "|")
    for group, problems in groups.items():
        rows = []
        for name, load in problems.items():
            if arguments.names and not {name, group} & set(arguments.names):
                continue
            x, y = load()
            splits = splits_for(x)
            scores = [own_r2(method, x, y, splits) for method in METHODS.values()]
            rows.append(np.array([*(peer_r2(peer, x, y, splits) for peer in PEERS), *scores]))
            shape = f"{len(x):,} × {x.shape[1]:,} → {y.shape[1]}"
            _print_row(name, shape, rows[-1], f"{cost_over_ridge(service, x, y):.1f}×")
        if len(rows) == len(problems):
            _print_row(f"**mean, {group}**", "", np.mean(rows, axis=0), "")


if __name__ == "__main__":
    with single_threaded_blas(), running_service() as running:
        main(running)
