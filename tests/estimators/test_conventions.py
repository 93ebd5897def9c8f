import numpy as np
import pandas as pd
import pytest
from sklearn import cross_decomposition, linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from crossmode import estimators
from crossmode.errors import InvalidInputError

KINDS = [getattr(estimators, name) for name in estimators.__all__ if name != "load"]


def planted(n=60, p=8, q=3):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p))
    return x, x[:, :2] @ rng.normal(size=(2, q)) + 0.5 * rng.normal(size=(n, q))


@pytest.mark.parametrize("kind", KINDS)
def test_scikit_learns_checks_pass(kind):
    results = check_estimator(kind(), on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failed
    assert sum(result["status"] == "passed" for result in results) > 45


def test_fixed_parameters_give_scikit_learns_own_predictions():
    x, y = planted()
    pairs = [
        (estimators.Ridge(alpha=3.0, scale=False), linear_model.Ridge(alpha=3.0)),
        (estimators.ReducedRankRegression(rank=3, alpha=0), linear_model.LinearRegression()),
        (estimators.PLSRegression(rank=2), cross_decomposition.PLSRegression(2, tol=1e-20)),
    ]
    for ours, theirs in pairs:
        assert ours.fit(x, y).predict(x) == pytest.approx(theirs.fit(x, y).predict(x), abs=1e-7)
        assert x @ ours.coef_.T + ours.intercept_ == pytest.approx(ours.predict(x))
        assert ours.score(x, y) == pytest.approx(theirs.score(x, y))


def test_canonical_scores_have_the_textbook_correlations(shared_data):
    table = pd.read_csv(shared_data / "textbook" / "mmreg.csv")
    x, y = table.iloc[:, 3:], table.iloc[:, :3]
    x_scores, y_scores = estimators.CCA(rank=3, alpha=0).fit_transform(x, y)
    correlations = np.corrcoef(x_scores.T, y_scores.T).diagonal(3)
    assert correlations == pytest.approx([0.4640861, 0.1675092, 0.1039911], abs=1e-6)


def test_they_work_in_pipelines_and_grid_searches():
    x, y = planted()
    pipeline = make_pipeline(estimators.PLS(), linear_model.LinearRegression())
    pipeline.set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"pls__rank": np.arange(1, 3)}, error_score="raise").fit(x, y)
    assert search.best_params_ == {"pls__rank": 2}
    assert list(search.best_estimator_[0].transform(x)) == ["component_1", "component_2"]


def test_the_score_gives_the_confounds_no_credit():
    x, noise = np.hsplit(np.random.default_rng(0).normal(size=(400, 9)), [8])
    age = np.linspace(-5, 5, 400)[np.random.default_rng(1).permutation(400)]
    y = age + noise[:, 0]
    model = estimators.Ridge().fit(x[:300], y[:300], confounds=age[:300])
    assert np.corrcoef(model.predict(x[300:], age[300:]), y[300:])[0, 1] > 0.9
    assert model.score(x[300:], y[300:], confounds=age[300:]) < 0.05


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"rank": 4}, {}, "maximum is 3"),
        ({"alpha": -1}, {}, "alpha"),
        ({}, {"confounds": np.ones(59)}, "59 rows"),
        ({}, {"confounds": pd.DataFrame({"age": [np.nan, *range(59)]})}, "lack a value.*'age'"),
        ({}, {"clusters": ["a", None] * 30}, "names 30 rows"),
    ],
)
def test_bad_input_is_refused_with_its_cause(parameters, arguments, message):
    with pytest.raises(ValueError, match=message):
        estimators.ReducedRankRegression(**parameters).fit(*planted(), **arguments)


def test_a_model_with_confounds_asks_for_them():
    x, y = planted()
    model = estimators.PLS().fit(x, y, confounds=pd.DataFrame({"site": list("abc") * 20}))
    with pytest.raises(InvalidInputError, match="'site'"):
        model.predict(x)
    with pytest.warns(UserWarning, match="never saw: 'd'"):
        model.predict(x[:1], pd.DataFrame({"site": ["d"]}))


def test_the_same_subjects_in_another_order_are_refused():
    x, y = (pd.DataFrame(side, [f"s{row}" for row in range(60)]) for side in planted())
    with pytest.raises(InvalidInputError, match="`y` has the same ids as X in another order"):
        estimators.PLS().fit(x, y[::-1])


@pytest.mark.parametrize("table", [np.asarray, lambda x: pd.DataFrame(x).add_prefix("x")])
@pytest.mark.parametrize("targets", [0, slice(None)])
def test_a_new_gap_takes_the_training_mean_and_infinity_is_refused(table, targets):
    x, y = planted()
    model = estimators.Ridge(alpha=3.0, scale=False).fit(table(x), y[:, targets])
    new, filled = x[:5].copy(), x[:5].copy()
    new[2, 1], filled[2, 1] = np.nan, x[:, 1].mean()
    expected = linear_model.Ridge(alpha=3.0).fit(x, y[:, targets]).predict(filled)
    assert model.predict(table(new)) == pytest.approx(expected)
    new[2, 1] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        model.predict(table(new))
