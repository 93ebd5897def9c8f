import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from crossmode.analyses.jobs import model_table
from crossmode.core.prediction.auto import Auto
from crossmode.core.prediction.model import fit
from crossmode.core.prediction.problem import Problem
from crossmode.core.splits import Split
from tests.support import prediction as slow
from tests.support.prediction import METHODS, column, predict_job, study
from tests.support.studies import apply_to, dataset_of

RIDGE = {"method": "ridge", "alpha": 30}


def applied(model, x, y=None, confounds=None, **request):
    given = {"x": x, "y": y, "confounds": confounds}
    datasets = {
        name: dataset_of(data, prefix=name) for name, data in given.items() if data is not None
    }
    return apply_to(model, {name: {"dataset": name} for name in datasets} | request, **datasets)


@pytest.mark.usefixtures("either_form")
@pytest.mark.parametrize("p", [8, 70])
def test_the_stored_model_is_fitted_on_all_rows(p):
    x, y = study(70, p, 3)
    confounds = np.random.default_rng(1).normal(size=(70, 2))
    x[60, 2] = np.nan
    others = {"a": confounds[:50, 0], "b": confounds[:50, 1]}
    result = predict_job(x[:50], y[:50], [RIDGE], others=others, confounds={"dataset": "o"})
    new = applied(
        result.models[0], x[50:], confounds={"b": confounds[50:, 1], "a": confounds[50:, 0]}
    )
    split = Split.holding_out(np.arange(70) >= 50)
    expected = slow.slow_predict(lambda z, t: slow.slow_ridge(z, t, 30), x, y, split, confounds)
    np.testing.assert_allclose(column(new, "predictions", "predicted"), expected.ravel(), atol=1e-8)


def test_fit_gives_the_stored_model():
    x, y = study(50, 70, 3)
    stored = predict_job(x, y, ["auto"], seed=4).models[0]
    table = model_table(stored, "coefficients")["coefficient"].to_numpy().reshape(3, -1)
    np.testing.assert_allclose(fit(Problem.of(x, y, seed=4), Auto()).coefficients, table[:, 1:].T)


@pytest.mark.parametrize("p", [6, 70])
def test_coefficients_in_the_units_of_the_data_give_the_predictions(p):
    x, y = study(60, p, 2)
    age, site = 40 + 5 * np.random.default_rng(1).normal(size=60), ["u", "v", "w"] * 20
    others = {"age": age, "site": site}
    fields = {
        "confounds": {"dataset": "o"},
        "confound_squares": True,
        "confound_interactions": True,
    }
    values = {"(intercept)": np.ones(60), "age": age} | {f"x{j}": x[:, j] for j in range(p)}
    values |= {f"site={level}": np.array(site) == level for level in "uvw"}
    for model in predict_job(x, y, METHODS, others=others, cv={"splits": 1}, **fields).models:
        table = model_table(model, "coefficients")
        names = table["variable"].to_pylist()[: len(table) // 2]
        design = [np.prod([values[term] for term in name.split("*")], axis=0) for name in names]
        expected = (table["coefficient"].to_numpy().reshape(2, -1) @ design).T.ravel()
        new = applied(model, x, confounds=others)
        np.testing.assert_allclose(column(new, "predictions", "predicted"), expected, atol=1e-8)


@pytest.mark.parametrize("p", [6, 70])
def test_patterns_are_the_slopes_of_each_variable_on_the_prediction(p):
    x, y = study(50, p, 2)
    for model in predict_job(x, y, ["auto", "rrr", "pls"]).models:
        predicted = column(applied(model, x), "predictions", "predicted").reshape(50, 2)
        expected = [np.polyfit(each, x, 1)[0] for each in predicted.T]
        np.testing.assert_allclose(model_table(model, "patterns")["pattern"], np.ravel(expected))


def test_exported_weights_are_the_singular_vectors_with_a_fixed_sign():
    x, y = study(50, 70, 4)
    model = predict_job(x, y, [{"method": "pls", "rank": 2}]).models[0]
    u, v = slow.slow_pls_weights(stats.zscore(x), stats.zscore(y), 2)
    signs = np.sign(u[np.abs(u).argmax(axis=0), [0, 1]])
    for name, weights in [("x_weights", u), ("y_weights", v)]:
        np.testing.assert_allclose(model_table(model, name)["weight"], (weights * signs).T.ravel())


def test_new_subjects_get_intervals_and_an_external_validation():
    x, y = study(2200, 20, 2)
    model = predict_job(x[:200], y[:200], ["ridge"], cv={"scheme": "kfold"}).models[0]
    for coverage in (0.5, 0.9):
        new = applied(model, x[200:], y[200:], coverage=coverage)
        low, predicted, high = (
            column(new, "predictions", name).reshape(-1, 2) for name in ("low", "predicted", "high")
        )
        covered = ((low <= y[200:]) & (y[200:] <= high)).mean(axis=0)
        np.testing.assert_allclose(covered, coverage, atol=0.07)
        np.testing.assert_allclose(column(new, "metrics", "coverage"), covered)
    expected = metrics.r2_score(y[200:], predicted, multioutput="raw_values")
    np.testing.assert_allclose(column(new, "metrics", "r2"), expected)


def test_a_coverage_that_the_subjects_cannot_promise_gives_no_interval():
    x, y = study(30, 5, 1)
    new = applied(predict_job(x, y, [RIDGE]).models[0], x, coverage=0.99)
    assert new.tables["predictions"]["low"].null_count == 30
    assert "Too few subjects" in new.notices[-1]


def test_a_subject_in_other_units_is_named_as_far_outside():
    x, y = study(150, 30, 1)
    model = predict_job(x[:100], y[:100], [RIDGE]).models[0]
    assert not applied(model, x[100:]).notices
    x[107] *= 10
    new = applied(model, x[100:])
    assert np.flatnonzero(column(new, "predictions", "outlier")).tolist() == [7]
    assert "'s00007'" in new.notices[0]


def test_rank_normal_fits_normal_scores_and_answers_in_the_units_of_y():
    x, y = study(100, 5, 1, noise=0.2)
    y = np.exp(stats.zscore(y))
    model = predict_job(x[:80], y[:80], ["ols"], rank_normal=True).models[0]
    normal = stats.norm.ppf((stats.rankdata(y[:80]) - 3 / 8) / 80.25)
    design = np.column_stack([np.ones(100), x])
    forecast = design[80:] @ np.linalg.lstsq(design[:80], normal)[0]
    expected = np.interp(forecast, np.sort(normal), np.sort(y[:80, 0]))
    np.testing.assert_allclose(column(applied(model, x[80:]), "predictions", "predicted"), expected)


def test_new_subjects_are_classified():
    random = np.random.default_rng(0)
    label = ["case", "control"] * 40
    x = random.normal(size=(80, 10)) + 3 * (np.array(label) == "case")[:, None]
    model = predict_job(x[:60], {"label": label[:60]}, ["auto"]).models[0]
    assert applied(model, x[60:]).tables["classes"]["predicted"].to_pylist() == label[60:]
    validated = applied(model, x[60:], {"label": label[60:]})
    assert column(validated, "confusion", "count").tolist() == [10, 0, 0, 10]


@pytest.mark.parametrize("p", [3, 70])
def test_validating_on_training_rows_is_called_out(p):
    x, y = study(70, p, 2)
    model = predict_job(x[:50], y[:50], [RIDGE]).models[0]
    assert any("at least 5 of these rows" in n for n in applied(model, x[45:], y[45:]).notices)
    assert not any("at least" in n for n in applied(model, x[50:], y[50:]).notices)
    coarse = predict_job(np.sign(x[:50, :3]), y[:50], [RIDGE]).models[0]
    assert not any("at least" in n for n in applied(coarse, np.sign(x[50:, :3]), y[50:]).notices)
