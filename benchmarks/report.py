"""Time the first request for a report on 419 regions and 54 scores: python -m benchmarks.report"""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import MB, Service, planted, running_service

SUBJECTS, REGIONS, NETWORKS, SCORES = 224, 419, 18, 54
MOST_SECONDS, MOST_BYTES = 5, 5 * MB


def specs(service: Service, folder: Path) -> dict[str, dict[str, Any]]:
    """Four components are planted, which is as many as a report draws."""
    regions = [f"region_{number}" for number in range(REGIONS)]
    edges = [f"{a}~{b}" for place, a in enumerate(regions) for b in regions[:place]]
    x, y = planted(SUBJECTS, len(edges), SCORES, components=4)
    np.savez(folder / "x.npz", values=x, columns=edges, ids=[f"s{n:06d}" for n in range(len(x))])
    rows = (f"{region},network {place % NETWORKS}\n" for place, region in enumerate(regions))
    (folder / "atlas.csv").write_text("region,network\n" + "".join(rows))
    data = {"x": service.upload_file(folder / "x.npz"), "y": service.upload(y, "score")}
    networks = service.upload_file(folder / "atlas.csv")
    return {
        "predict": {"analysis": "predict", **data},
        "associate": {"analysis": "associate", "networks": networks, "cv": {}, **data},
    }


def first_request(service: Service, spec: dict[str, Any]) -> tuple[float, int, int]:
    """Seconds, bytes and figures. A report is kept, so each timing needs a job of its own."""
    job = service.run(spec)
    start = time.perf_counter()
    report = service.http.get(f"/v1/jobs/{job['id']}/report").raise_for_status()
    return time.perf_counter() - start, len(report.content), report.text.count("<figure")


def main(runs: int = 3) -> int:
    print("| Analysis | Figures | Seconds | MB |\n|---|--:|--:|--:|")
    missed = 0
    with running_service() as service, tempfile.TemporaryDirectory() as folder:
        for name, spec in specs(service, Path(folder)).items():
            timings = [first_request(service, spec) for _ in range(runs)]
            seconds, size, figures = map(statistics.median, zip(*timings, strict=True))
            missed += seconds > MOST_SECONDS or size > MOST_BYTES
            print(f"| `{name}` | {figures:g} | {seconds:.1f} | {size / MB:.1f} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
