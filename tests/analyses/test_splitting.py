import numpy as np
import pytest

from crossmode.analyses.assembly import assemble
from crossmode.analyses.spec import AnalysisSpec
from crossmode.analyses.splitting import design_splits, splits_table
from crossmode.errors import InvalidInputError
from crossmode.limits import Limits
from tests.support.studies import catalogue_of, dataset_of

SITE, FAMILY, HALF = ({"dataset": "y", "column": name} for name in ("site", "family", "half"))
BY_SITE = {"dataset": "y", "columns": ["site"]}


def designed(cv, n=48, roles=("test", "train", "train", "train"), **spec):
    rows = np.arange(n)
    y = {
        "site": [f"site{row // 12}" for row in rows],
        "family": rows // 2,
        "half": [roles[row % 4] for row in rows],
    }
    spec = AnalysisSpec.model_validate({"analysis": "any", "x": {"dataset": "x"}, "cv": cv, **spec})
    data = catalogue_of({"x": dataset_of(np.zeros((n, 1))), "y": dataset_of(y)})
    subjects = assemble(spec, data, Limits())
    return *design_splits(spec.cv, subjects, 0, Limits()), subjects


def test_the_default_is_100_shuffles_and_10_folds_for_many_subjects():
    cv, splits, _ = designed({})
    assert (cv.scheme, cv.splits, cv.test_fraction, len(splits[0].test)) == (
        "shuffle",
        100,
        0.25,
        12,
    )
    assert designed(cv.model_dump())[0] == cv
    cv, splits, _ = designed({}, n=5001)
    assert (cv.scheme, len(splits)) == ("kfold", 10)


def test_the_outermost_cluster_is_held_out_unless_it_is_a_confound():
    _, splits, _ = designed({"scheme": "leave_one_out"}, clusters=[SITE, FAMILY])
    assert [list(split.test) for split in splits] == np.arange(48).reshape(4, 12).tolist()
    _, splits, _ = designed({"splits": 20}, clusters=[SITE, FAMILY], confounds=BY_SITE)
    assert all(not set(split.train // 2) & set(split.test // 2) for split in splits)
    assert any(len(set(split.test // 12)) > 1 for split in splits)


@pytest.mark.parametrize(
    ("train", "test"), [("train", "test"), ("Training", "Validation"), ("discovery", "replication")]
)
def test_own_folds_named_for_two_roles_make_one_split(train, test):
    _, splits, subjects = designed({"folds": HALF}, roles=[test, train, train, train])
    table = splits_table(splits, subjects).to_pydict()
    assert table["role"] == ["test", "train", "train", "train"] * 12
    assert set(table["split"]) == {1}


@pytest.mark.parametrize(
    ("cv", "spec", "message"),
    [
        ({"scheme": "leave_one_out"}, {"clusters": SITE, "confounds": BY_SITE}, "held out whole"),
        ({"folds": SITE}, {"confounds": BY_SITE}, "held out whole"),
        ({"folds": HALF}, {"clusters": FAMILY}, "would leak"),
        ({"folds": HALF}, {"roles": ["train", "train", "val", "test"]}, "its own validation sets"),
        ({"scheme": "kfold", "splits": 5}, {"clusters": SITE}, "Too few clusters: 4"),
        ({"scheme": "kfold", "test_fraction": 0.2}, {}, "does not take 'test_fraction'"),
        ({"splits": 10**9}, {}, "past the limit"),
        ({}, {"n": 4}, "Too few subjects: 4"),
    ],
)
def test_impossible_splits_are_refused(cv, spec, message):
    with pytest.raises(InvalidInputError, match=message):
        designed(cv, **spec)
