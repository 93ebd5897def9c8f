import json
import os
import pickle
import subprocess

import numpy as np
import pytest

from crossmode.client import Client
from crossmode.core.tiles import Part
from crossmode.example import example_specs
from tests.support.cluster import DaskCluster
from tests.support.service import COMMAND, eventually


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.add_workers(2)
        yield cluster


def specs_on(client, example):
    specs = example_specs({name: client.upload(path).id for name, path in example.items()})
    return [specs["predict"] | {"cv": {"splits": 60}}, specs["associate"] | {"cv": {}}]


def assert_same_tables(found, expected):
    assert found.tables == expected.tables
    for name in found.tables:
        assert found.table(name).equals(expected.table(name)), name


def test_a_mapped_matrix_travels_as_its_path(tmp_path):
    values = np.random.default_rng(0).normal(size=(300, 200))
    np.save(tmp_path / "x.npy", values)
    sent = pickle.dumps(
        Part(np.load(tmp_path / "x.npy", mmap_mode="r"), np.arange(300), np.arange(200))
    )
    assert len(sent) < values.nbytes / 50
    np.testing.assert_array_equal(pickle.loads(sent).read(), values)


def test_dask_gives_the_numbers_of_threads_even_when_a_worker_is_lost(
    cluster, server, launch, example
):
    threads, dask = Client(server.url), Client(launch.serve(dask_scheduler=cluster.address).url)
    on_threads, on_dask = specs_on(threads, example), specs_on(dask, example)
    for spec, twin in zip(on_dask, on_threads, strict=True):
        assert_same_tables(dask.submit(spec).wait(), threads.submit(twin).wait())
    before = cluster.tasks_run()
    assert min(before) > 1

    long = {"models": [{"method": "rrr"}], "cv": {"splits": 600}}
    job = dask.submit(on_dask[0] | long)
    eventually(lambda: min(np.subtract(cluster.tasks_run(), before)) > 2)
    cluster.workers[0].kill()
    assert job.refresh().status == "running"
    assert_same_tables(job.wait(), threads.submit(on_threads[0] | long).wait())
    assert job.attempt == 1


def test_run_spreads_over_dask_and_leaves_no_copy_of_the_data(cluster, example, tmp_path):
    y = {"file": str(example["participants"]), "columns": ["anxiety"]}
    spec = {"analysis": "predict", "x": {"file": str(example["connectivity"])}, "y": y}
    before = sum(cluster.tasks_run())
    subprocess.run(
        [COMMAND, "run", "-", "--out", tmp_path, "--no-report"],
        input=json.dumps(spec | {"models": [{"method": "pls"}]}).encode(),
        env=os.environ | {"CROSSMODE_DASK_SCHEDULER": cluster.address},
        check=True,
    )
    assert sum(cluster.tasks_run()) > before
    assert not list(tmp_path.rglob("*.npy"))
