import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from crossmode.core.splits import Split
from crossmode.errors import InvalidInputError
from crossmode.limits import Limits
from tests.support import prediction as slow
from tests.support.prediction import column, predict_job, predict_spec, study
from tests.support.studies import plan_job

RIDGE = {"method": "ridge", "alpha": 30}


def frame(result, name):
    return result.tables[name].to_pandas()


def splits_of(result):
    held_out = np.array(result.tables["splits"]["role"].to_pylist()) == "test"
    return [Split.holding_out(mask) for mask in held_out.reshape(-1, result.n_subjects)]


@pytest.mark.parametrize("confounded", [False, True])
def test_metrics_score_the_observed_values_less_the_baseline(confounded):
    x, y = study(60, 10, 2)
    age = np.random.default_rng(1).normal(size=60)
    y[:, 0] += 3 * age
    y[::7, 1] = np.nan
    fields = {"confounds": {"dataset": "o"}} if confounded else {}
    result = predict_job(x, y, [RIDGE], others={"age": age}, missing="impute", **fields)
    table, alone = frame(result, "metrics").set_index(["split", "target"]), []
    for key, rows in (
        frame(result, "predictions").dropna().groupby(["split", "target"], observed=True)
    ):
        baseline = rows["baseline"] if confounded else 0
        observed, predicted = rows["observed"] - baseline, rows["predicted"] - baseline
        expected = [
            metrics.r2_score(observed, predicted),
            stats.pearsonr(observed, predicted)[0],
            metrics.mean_absolute_error(observed, predicted),
            metrics.root_mean_squared_error(observed, predicted),
        ]
        np.testing.assert_allclose(
            table.loc[key, ["r2", "r", "mae", "rmse"]].astype(float), expected
        )
        alone.append(metrics.r2_score(rows["observed"], baseline + 0 * observed))
    np.testing.assert_allclose(column(result, "summary", "r2"), table["r2"].unstack().mean())
    if confounded:
        expected = np.reshape(alone, (2, 2)).mean(axis=0)
        np.testing.assert_allclose(column(result, "summary", "confounds_r2"), expected)


def test_missing_scores_leave_no_confound_behind_for_x_to_predict():
    x, y = study(200, 5, 1)
    age = np.random.default_rng(1).normal(size=200)
    y = 10 * age[:, None] + 0.1 * y
    y[::3] = np.nan
    fields = {"others": {"age": age}, "confounds": {"dataset": "o"}, "missing": "impute"}
    assert column(predict_job(x, y, [RIDGE], **fields), "summary", "confounds_r2") > 0.99


def test_intervals_and_comparisons_use_the_corrected_resampled_t():
    result = predict_job(*study(80, 30, 2), [RIDGE, "ols"], cv={"splits": 8})
    r2 = column(result, "metrics", "r2").reshape(2, 8, 2)
    correction = np.sqrt(1 / 8 + 20 / 60)
    margin = stats.t.ppf(0.975, 7) * r2.std(axis=1, ddof=1) * correction
    np.testing.assert_allclose(
        column(result, "summary", "r2_low"), (r2.mean(axis=1) - margin).ravel()
    )
    differences = np.column_stack([r2[0] - r2[1], (r2[0] - r2[1]).mean(axis=1)])
    t = differences.mean(axis=0) / (differences.std(axis=0, ddof=1) * correction)
    np.testing.assert_allclose(column(result, "comparisons", "p_value"), 2 * stats.t.sf(abs(t), 7))
    assert result.tables["comparisons"]["target"].to_pylist() == ["y0", "y1", None]


def test_shuffling_three_sites_many_times_leaves_two_degrees_of_freedom():
    fields = {"others": {"site": list("abc") * 20}, "clusters": {"dataset": "o", "column": "site"}}
    result = predict_job(*study(60, 5, 1), [RIDGE], cv={"splits": 50}, **fields)
    r2 = column(result, "metrics", "r2")
    margin = stats.t.ppf(0.975, 2) * r2.std(ddof=1) * np.sqrt(1 / 50 + 20 / 40)
    np.testing.assert_allclose(column(result, "summary", "r2_low"), r2.mean() - margin)


def test_a_model_that_ignores_x_has_no_pooled_r():
    x, y = study(30, 8, 1)
    null = {"name": "null", "method": "ridge", "alpha": 1e9}
    result = predict_job(x, y, [null, RIDGE], cv={"scheme": "leave_one_out"})
    predicted = column(result, "predictions", "predicted")[30:]
    expected = pytest.approx(stats.pearsonr(y[:, 0], predicted)[0])
    assert result.tables["summary"]["r"].to_pylist() == [None, expected]


def test_leave_one_out_is_scored_on_the_pooled_predictions():
    x, y = study(25, 8, 2)
    model = {"method": "rrr", "rank": 2, "alpha": 5, "sweep": {"alpha": [5]}}
    result = predict_job(x, y, [model], cv={"scheme": "leave_one_out"})
    predicted = column(result, "predictions", "predicted").reshape(25, 2)
    expected = metrics.r2_score(y, predicted, multioutput="raw_values")
    np.testing.assert_allclose(column(result, "summary", "r2"), expected)
    np.testing.assert_allclose(column(result, "sweep", "r2"), [*expected, expected.mean()])
    assert result.tables["metrics"]["r2"].null_count == 50
    assert (column(result, "summary", "r2_low") < expected).all()


@pytest.mark.parametrize("p", [8, 70])
def test_modes_correlate_the_two_scores_on_training_and_test_rows(p):
    x, y = study(60, p, 4)
    models = [{"method": "cca", "rank": 2, "alpha": 9}, {"method": "pls", "rank": 2}, RIDGE]
    result = predict_job(x, y, models, cv={"splits": 1})
    (split,) = splits_of(result)
    (z, z_test, *_), (t, t_test, *_) = (slow.slow_standardise(side, split) for side in (x, y))
    weights = [slow.slow_cca_weights(z, t, 2, 9), slow.slow_pls_weights(z, t, 2)]
    for name, left, right in [("train", z, t), ("test", z_test, t_test)]:
        expected = [stats.pearsonr(left @ u, right @ v)[0] for u, v in weights]
        np.testing.assert_allclose(
            column(result, "modes", f"{name}_correlation"), np.ravel(expected)
        )


def test_a_sweep_cell_scores_as_the_same_model_does_and_leaves_its_own_model_alone():
    x, y = study(60, 70, 4)
    sweep = {"rank": [1, 3], "whitening": ["identity", 2]}
    models = [
        {"name": "swept", "method": "rrr", "sweep": sweep},
        {"name": "plain", "method": "rrr"},
        {"name": "cell", "method": "rrr", "rank": 3, "whitening": 2},
    ]
    result = predict_job(x, y, models)
    swept, plain, cell = column(result, "summary", "r2").reshape(3, 4)
    np.testing.assert_array_equal(swept, plain)
    rows = frame(result, "sweep").query("rank == 3 and whitening == '2'")
    np.testing.assert_allclose(rows["r2"], [*cell, cell.mean()])


def test_classes_are_scored_as_scikit_learn_scores_them():
    x, y = study(120, 10, 3, noise=2)
    label = ["abc"[i] for i in stats.zscore(y).argmax(axis=1)]
    result = predict_job(x, {"label": label}, [RIDGE], cv={"splits": 1})
    observed, chosen = (result.tables["classes"][c].to_pylist() for c in ("observed", "predicted"))
    indicators, predicted = (column(result, "predictions", c) for c in ("observed", "predicted"))
    summary = frame(result, "class_summary").iloc[0]
    assert summary["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(observed, chosen)
    )
    assert summary["auc"] == pytest.approx(
        metrics.roc_auc_score(indicators.reshape(-1, 3), predicted.reshape(-1, 3))
    )
    expected = metrics.confusion_matrix(observed, chosen).ravel()
    np.testing.assert_array_equal(column(result, "confusion", "count"), expected)
    assert all(abs(observed.count(c) - label.count(c) / 4) <= 1 for c in "abc")


def test_a_rare_class_is_still_found():
    random = np.random.default_rng(0)
    rare = np.arange(400) % 10 == 0
    x = random.normal(size=(400, 20)) + 0.5 * rare[:, None]
    result = predict_job(x, {"label": ["case" if r else "control" for r in rare]}, ["ridge"])
    assert column(result, "class_summary", "balanced_accuracy") > 0.72


def test_the_filled_spec_counts_the_permutations_that_a_tiny_design_has():
    x, y = study(6, 2, 1)
    spec, datasets = predict_spec(x, y, ["ols"], permutations=1000, cv={"scheme": "leave_one_out"})
    assert plan_job(spec, **datasets).design.spec.permutations == 720 - 1


def test_permutations_tell_a_predictable_target_from_noise():
    x, y = study(60, 20, 2, seed=3, noise=0.2)
    y[:, 1] = np.random.default_rng(0).normal(size=60)
    result = predict_job(x, y, ["ridge"], permutations=59, cv={"splits": 3})
    p_values = column(result, "summary", "p_value")
    assert p_values[0] == column(result, "overall", "p_value")[0] == 1 / 60
    assert p_values[1] > 0.1
    np.testing.assert_allclose(
        column(result, "summary", "q_value"), stats.false_discovery_control(p_values)
    )


def test_the_learning_curve_rises_to_the_summary_and_noise_is_unstable():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(200, 40)), random.normal(size=(200, 2))
    y[:, 0] += x[:, :20].sum(axis=1)
    result = predict_job(x, y, [RIDGE], cv={"splits": 6}, learning_curve={})
    curve = frame(result, "learning_curve")
    signal, noise = (curve[curve["target"] == target] for target in ("y0", "y1"))
    assert signal["n_train"].tolist() == [16, 25, 40, 63, 100, 150]
    assert signal["r2"].is_monotonic_increasing
    assert signal["r2"].iloc[-1] == pytest.approx(column(result, "summary", "r2")[0])
    assert signal["stability"].iloc[-2] > 0.8 > 0.25 > noise["stability"].abs().max()
    assert np.isnan(signal["stability"].iloc[-1])


def test_selection_frequencies_single_out_the_planted_variables():
    random = np.random.default_rng(0)
    x = random.normal(size=(100, 40))
    y = x[:, :3] @ np.eye(3, 2, dtype=float) + x[:, 2:3] + 0.3 * random.normal(size=(100, 2))
    result = predict_job(x, y, ["sparse_rrr", "ridge"], cv={"splits": 4})
    frequency = column(result, "selection", "frequency")
    assert frequency[:3].tolist() == [1, 1, 1]
    assert frequency[3:].mean() < 0.5


def test_defaults_are_filled_in_once_and_for_all():
    spec, datasets = predict_spec(*study(40, 5, 2), None, cv=None, learning_curve={})
    filled = plan_job(spec, **datasets).provenance.spec
    assert [model["name"] for model in filled["models"]] == ["auto", "rrr", "cca", "pls"]
    assert plan_job(filled, **datasets).provenance.spec == filled


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"models": [RIDGE, RIDGE]}, "More than one model is called 'ridge'"),
        ({"models": [{"method": "ridge", "alpha": [1, 2, 3]}]}, "3 values of alpha for 2 targets"),
        ({"models": [{"method": "rrr", "whitening": 3}]}, "the maximum is 2"),
        ({"models": [{"method": "rrr", "sweep": {"rank": [1, 3]}}]}, "the maximum is 2"),
        ({"models": [{"method": "pls", "sweep": {"alpha": [1]}}]}, "no 'alpha' to sweep"),
        ({"learning_curve": {"sizes": [10, 31]}}, "between 4 and 30"),
        ({"permutations": 10**6}, "past the limit"),
        ({"cv": {"splits": 20}}, "predictions would have 3,200 rows"),
    ],
)
def test_impossible_requests_are_refused_at_submission(fields, message):
    spec, datasets = predict_spec(*study(40, 5, 2), **fields)
    with pytest.raises(InvalidInputError, match=message):
        plan_job(spec, Limits(max_result_rows=3_000), **datasets)
