"""python -m benchmarks.wide predict|associate|interfaces [SHAPE …] [CASE …]

A multiple of the floor leaves out the service's fixed cost, which is the time of a tiny job. A job
that is over five times its floor is also set beside a peer, unless it is sparse.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import Service, median_seconds, running_service, settled_seconds
from benchmarks.wide import SHAPES, floors, peers
from benchmarks.wide.cases import cases
from benchmarks.wide.interfaces import interface_rows

MOST_FLOORS = 5
TINY = (30, 4, 2)


def analyses(analysis: str, service: Service, wanted: list[str]) -> None:
    floor, peer = getattr(floors, analysis), getattr(peers, analysis)
    fixed = median_seconds(partial(service.run, cases("predict", service, TINY)["ols"]))
    print(f"Seconds (times the floor; speed over the peer). The fixed cost is {fixed:.3f} s.")
    for shape in [name for name in SHAPES if name in wanted] or SHAPES:
        specs = cases(analysis, service, SHAPES[shape])
        for case in [name for name in specs if name in wanted] or specs:
            seconds = settled_seconds(partial(service.run, specs[case]))
            times = max(seconds - fixed, 0) / floor(case, *SHAPES[shape])
            beside = f"{times:.0f}×" if times >= 1 else "<1×"
            if times > MOST_FLOORS and not case.startswith("sparse"):
                beside += f"; {peer(case, *SHAPES[shape]) / max(seconds - fixed, 1e-3):.1f}"
            print(f"{shape}\t{case}\t{seconds:.2f} ({beside})", flush=True)


def interfaces(service: Service, wanted: list[str]) -> None:
    print("Seconds, and those of the peer. The tiny shape gives the fixed costs.")
    for name, shape in {"tiny": TINY, **SHAPES}.items():
        if name in wanted or not wanted:
            with tempfile.TemporaryDirectory() as folder:
                for row in interface_rows(service, Path(folder), *shape):
                    cell = f"{settled_seconds(row.call):.3f} / {row.peer_seconds:.3f}"
                    print(f"{name}\t{row.name}\t{cell}", flush=True)


if __name__ == "__main__":
    part, *names = sys.argv[1:]
    with running_service() as running:
        (interfaces if part == "interfaces" else partial(analyses, part))(running, names)
