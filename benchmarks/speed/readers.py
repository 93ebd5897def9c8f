"""Each format, large and small: `read-NAME` in this process beside its peer, which must agree, and
`upload-NAME` through the service beside a floor.

A reader also finds the keys, ranges and missing codes, which no peer does.
"""

import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import MB, Comparison, running_service, settled_seconds
from benchmarks.samples import Sample, imaging, numbers_of, tables
from benchmarks.speed.upload import floor_seconds, upload_bound, upload_seconds
from crossmode.data.readers import read_dataset
from crossmode.data.readers.options import ReadOptions
from crossmode.data.readers.upload import File, Upload
from crossmode.worker.reading import keep_freed_blocks


def read(sample: Sample) -> Comparison:
    # As the service does. The peer gains from it too.
    keep_freed_blocks()
    companions = {role: File(path, path.name) for role, path in sample.companions.items()}
    upload = Upload(File(sample.path, sample.path.name), ReadOptions(**sample.options), companions)
    tracemalloc.start()
    dataset = read_dataset(upload)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    found, expected = dataset.values[::7, dataset.ranges[0] > 0], numbers_of(sample.script())
    np.testing.assert_allclose(found, expected[::7], rtol=1e-5, atol=1e-6)
    ours, theirs = map(settled_seconds, (partial(read_dataset, upload), sample.script))
    return Comparison(sample.work, sample.peer, ours, theirs, None, peak, upload_bound(expected))


def upload(sample: Sample) -> Comparison:
    with running_service() as service:
        seconds = upload_seconds(service, sample, runs=5)
    work = f"{sample.work}, {sample.path.stat().st_size / MB:,.1f} MB"
    return Comparison(work, f"floor, with {sample.peer}", seconds, floor_seconds(sample))


def row(
    measure: Callable[[Sample], Comparison], make: Callable[[Path, bool], Sample], big: bool
) -> Comparison:
    with tempfile.TemporaryDirectory() as folder:
        return measure(make(Path(folder), big))


ROWS = {
    f"{measure.__name__}-{name}{suffix}": partial(row, measure, make, big)
    for measure in (read, upload)
    for name, make in (tables.SAMPLES | imaging.SAMPLES).items()
    for suffix, big in (("", True), ("-small", False))
}
