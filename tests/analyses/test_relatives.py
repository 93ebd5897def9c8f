import numpy as np
import pytest

from crossmode.report.figures import reporter_of
from tests.support.prediction import column, predict_job, study
from tests.support.studies import dataset_of, plan_job, run_job

BY_PERSON = {"dataset": "o", "column": "person"}
SIDES = {"x": {"dataset": "x"}, "y": {"dataset": "y"}}
RIDGE = SIDES | {"analysis": "predict", "models": [{"method": "ridge"}], "cv": {"splits": 10}}


def noise_twice(jitter, endings):
    """Forty people with unrelated X and Y, each under two ids."""
    random = np.random.default_rng(0)
    x, y = (random.normal(size=(40, width)).repeat(2, axis=0) for width in (300, 2))
    x += jitter * random.normal(size=x.shape)
    ids = [f"S{100 + person}{ending}" for person in range(40) for ending in endings]
    return {"x": dataset_of(x, ids), "y": dataset_of(y, ids, prefix="y")}


@pytest.mark.parametrize(
    ("jitter", "endings"), [(0, "01"), (0.1, "ab"), (0.1, ["_1", "_2"]), (0, ["L", "R"])]
)
def test_noise_that_is_there_twice_is_neither_predicted_nor_associated(jitter, endings):
    data = noise_twice(jitter, endings)
    result = run_job(RIDGE, **data)
    assert column(result, "summary", "r2").max() < 0.1
    (notice,) = (notice for notice in result.notices if "kept together" in notice)
    assert f"'S100{endings[0]}', 'S100{endings[1]}'" in notice
    assert "`clusters`" in notice
    result = run_job(SIDES | {"analysis": "associate", "bootstraps": 20}, **data)
    assert column(result, "components", "p_value")[0] > 0.05
    assert column(result, "components", "cv_correlation")[0] < 0.4
    assert reporter_of(result).finding(result).paragraphs


@pytest.mark.parametrize(
    ("form", "n_clusters"), [("S{0}-{1}", 12), ("S{0}.{1}", 12), ("{1}-{0}", 0)]
)
def test_ids_are_clustered_by_their_stems_but_not_by_a_leading_site(form, n_clusters):
    ids = [form.format(100 + person, part) for person in range(12) for part in (1, 2)]
    x, y = study(24, 5, 1)
    plan = plan_job(RIDGE, x=dataset_of(x, ids), y=dataset_of(y, ids, prefix="y"))
    assert sum(len(factor.levels) for factor in plan.subjects.clusters) == n_clusters


def test_ids_as_clusters_declare_such_subjects_independent():
    data = noise_twice(0.1, "ab")
    result = run_job(RIDGE | {"clusters": {"dataset": "y", "column": "id"}}, **data)
    assert column(result, "summary", "r2").min() > 0.3


@pytest.mark.parametrize("method", ["pls_da", "task_pls"])
def test_endings_that_are_the_groups_still_show_a_difference_between_them(method):
    ids = [f"{number:03d}_{group}" for number in range(20) for group in "CP"]
    x = np.random.default_rng(0).normal(size=(40, 30)) + np.arange(40)[:, None] % 2
    spec = {"analysis": "associate", "method": method, "x": {"dataset": "x"}, "bootstraps": 20}
    spec["groups"] = {"dataset": "g", "column": "group"}
    result = run_job(spec, x=dataset_of(x, ids), g=dataset_of({"group": ["C", "P"] * 20}, ids))
    assert column(result, "components", "p_value")[0] < 0.01


@pytest.mark.parametrize("seed", range(8))
def test_the_clusters_are_exactly_the_sets_of_equal_rows(seed):
    random = np.random.default_rng(seed)
    width = int(random.choice([10, 40, 70_000]))
    x = random.normal(size=(30, width))
    x[random.random(x.shape) < 0.05] = np.nan
    x[:, : width // 2 * (width > 10)] = 0
    x = x[random.integers(30, size=50)]
    x[random.integers(50, size=5), -1] = random.normal(size=5)
    plan = plan_job(RIDGE, x=dataset_of(x), y=dataset_of(random.normal(size=(50, 1)), prefix="y"))
    (clusters,) = plan.subjects.clusters
    equal = [[np.array_equal(one, other, equal_nan=True) for one in x] for other in x]
    assert (clusters.codes == clusters.codes[:, None]).tolist() == equal


@pytest.mark.parametrize("fields", [{"clusters": BY_PERSON}, {"cv": {"folds": BY_PERSON}}])
def test_the_users_own_clusters_or_folds_may_part_two_copies_and_a_notice_says_so(fields):
    x, y = study(40, 20, 2)
    x[30] = x[5]
    others = {"person": [f"p{row // 5}" for row in range(40)]}
    result = predict_job(x, y, ["ridge"], others=others, **fields)
    (notice,) = (notice for notice in result.notices if "same X" in notice)
    assert "'s00005', 's00030' have exactly the same X, and your clusters or folds" in notice


def test_subjects_who_agree_on_a_few_ratings_are_no_copies():
    x = np.random.default_rng(0).integers(2, size=(200, 10)).astype(float)
    assert len(np.unique(x, axis=0)) < 200
    plan = plan_job(RIDGE, x=dataset_of(x), y=dataset_of(study(200, 10, 2)[1], prefix="y"))
    assert not plan.subjects.clusters
