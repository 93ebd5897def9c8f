import numpy as np
import pytest

from crossmode.errors import InvalidInputError
from crossmode.limits import Limits
from tests.support.associate_jobs import (
    GROUP_CONFOUND,
    GROUPS,
    WITH_Y,
    N,
    datasets,
    repeated,
    spec_of,
)
from tests.support.association import label
from tests.support.studies import dataset_of, plan_job


def one_small_group(size):
    return {"labels": dataset_of({"group": ["rare"] * size + ["usual"] * (N - size)})}


def test_a_small_cell_of_correlations_beside_a_large_one_gets_a_notice():
    plan = plan_job(spec_of("pls in groups"), **datasets(**one_small_group(4)))
    assert any("'rare' has 4 rows" in notice for notice in plan.notices)


def indices(values, field="permutation_indices"):
    return {field: {"dataset": "table"}}, {"table": dataset_of(np.array(values), ids=None)}


NOISE = {"c": dataset_of(np.random.default_rng(0).normal(size=(N, N - 2)), prefix="c")}
CONDITIONS = {"conditions": label("condition")}
REFUSALS = [
    ("pls in groups", {}, one_small_group(1), "The cell 'rare' has 1 usable"),
    ("pls in groups", {}, one_small_group(2), "every correlation in it is 1 or"),
    (
        "task_pls",
        CONDITIONS,
        repeated(drop=1),
        "Subject 's00000' has no usable row in the condition 'pre'",
    ),
    ("task_pls", {"groups": None}, {}, "compares cells"),
    ("task_pls", GROUP_CONFOUND, {}, "apart perfectly"),
    ("task_pls", *indices(np.arange(N)[:, None]), "flips signs"),
    ("pls_da", GROUP_CONFOUND, {}, "Nothing is left of 'group=g0'"),
    ("pls_da", WITH_Y, {}, "one label"),
    ("contrast_pls", {"contrasts": {"short": [1, -1]}}, {}, "'short' has 2 weights, and needs 3"),
    ("contrast_pls", {"contrasts": [[1, 1, 0]]}, {}, "must sum to 0"),
    ("seed_pls", {"seeds": ["absent"]}, {}, "'absent' matches no column"),
    ("cca", {"alpha": 0}, {}, "fits any data perfectly"),
    ("pca", {"cv": {"splits": 3}}, {}, "does not take `cv`"),
    ("cca", GROUPS, {}, "does not take `groups`"),
    ("pls", {"y": None}, {}, "needs `y`"),
    ("pls", {"components": 5}, {}, "at most 4"),
    ("pls", {"confounds": {"dataset": "c"}}, NOISE, "58 confound term"),
    ("pls", {"bootstraps": 1}, {}, "no spread"),
    ("pls", {"permutations": Limits().max_resamples + 1}, {}, "past the limit"),
    ("pls", {"networks": {"dataset": "labels", "network_column": "group"}}, {}, "places none"),
    ("pls", *indices(np.ones((N - 1, 2))), "59 × 2"),
    ("pls", *indices(np.ones((N, 2))), "Set `first_row`"),
    ("pls", *indices(np.full((N, 2), N + 1), "bootstrap_indices"), "Resample 1 .* has 61"),
]


@pytest.mark.parametrize(("name", "fields", "data", "message"), REFUSALS)
def test_a_design_that_cannot_be_analysed_is_refused_at_once(name, fields, data, message):
    with pytest.raises(InvalidInputError, match=message):
        plan_job(spec_of(name, **fields), **datasets(**data) if "x" not in data else data)
