import tracemalloc

import numpy as np
import pytest

from crossmode.data.files import open_dataset, save_dataset
from crossmode.execution.threads import local_work
from tests.support.associate_jobs import (
    spec_of,
)
from tests.support.association import label, planted
from tests.support.studies import dataset_of, plan_job


def peak_bytes(plan):
    with local_work(threads=1) as work:
        tracemalloc.start()
        plan.run(work)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak


@pytest.mark.parametrize(("n", "p", "share"), [(200, 40_000, 0.5), (6_000, 20, 60)])
def test_wide_x_is_never_held_whole_and_tall_x_builds_no_n_by_n_matrix(tmp_path, n, p, share):
    x, y = planted(n, p, 3)
    mapped = open_dataset(tmp_path, save_dataset(dataset_of(x), tmp_path))
    spec = spec_of("pls", components=1, cv={"splits": 2}, bootstraps=10)
    plan = plan_job(spec, x=mapped, y=dataset_of(y, prefix="y"))
    assert peak_bytes(plan) < min(share * x.nbytes, plan.design.memory_bytes)


@pytest.mark.parametrize("name", ["pca", "cca"])
def test_tall_x_with_families_and_confounds_is_held_only_a_few_times_over(name):
    n = 16_000
    x, y = planted(n, 190, 3)
    labels = dataset_of({"family": np.arange(n) // 2, "age": x[:, 0] + y[:, 0]})
    options = {
        "clusters": label("family"),
        "confounds": {"dataset": "labels", "columns": ["age"]},
    }
    spec = spec_of(name, components=1, permutations=2, bootstraps=2, cv=None, **options)
    plan = plan_job(spec, x=dataset_of(x), y=dataset_of(y, prefix="y"), labels=labels)
    assert peak_bytes(plan) < 5 * x.nbytes


def test_tall_multiblock_x_is_held_only_a_few_times_for_each_of_its_views():
    n = 30_000
    x, y = planted(n, 190, 17)
    spec = spec_of("multiblock_pls", components=3, permutations=0, bootstraps=3, cv=None)
    labels = dataset_of({"group": np.arange(n) % 2})
    plan = plan_job(spec, x=dataset_of(x), y=dataset_of(y, prefix="y"), labels=labels)
    assert peak_bytes(plan) < 6 * x.nbytes
