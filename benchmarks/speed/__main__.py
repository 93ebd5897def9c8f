"""Run the named rows, or all of them, and print a Markdown table: python -m benchmarks.speed A C

Each module of this package has ROWS, a dict from a row's name to a function that measures it.
"""

import importlib
import pkgutil
import sys
from collections.abc import Callable

from benchmarks import speed
from benchmarks.harness import MB, Comparison


def main(names: list[str]) -> int:
    rows: dict[str, Callable[[], Comparison]] = {}
    for module in pkgutil.iter_modules(speed.__path__):
        if module.name != "__main__":
            rows |= importlib.import_module(f"{speed.__name__}.{module.name}").ROWS
    if set(names) - rows.keys():
        sys.exit(f"The rows are: {' '.join(rows)}")
    print("| Row | Work | Peer | Peer, s | crossmode, s | Ratio | Target | Peak / bound, MB |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    missed = 0
    for name in names or rows:
        row = rows[name]()
        missed += not row.holds
        target = f"{row.target:g}×" if row.target else ""
        memory = " / ".join(
            f"{size / MB:,.0f}" for size in (row.peak_bytes, row.bound_bytes) if size
        )
        print(
            f"| {name} | {row.work} | {row.peer} | {row.peer_seconds:.3g} | {row.seconds:.3g} "
            f"| {row.peer_seconds / row.seconds:.1f}× | {target} | {memory} |",
            flush=True,
        )
    return missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
