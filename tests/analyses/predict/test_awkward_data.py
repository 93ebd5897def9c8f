import numpy as np
import pytest

from crossmode.analyses.jobs import model_table
from crossmode.core.parallel import Work
from crossmode.errors import InvalidInputError
from crossmode.execution.threads import local_work
from tests.support.prediction import (
    METHODS,
    column,
    predict_job,
    predict_spec,
    study,
)
from tests.support.studies import dataset_of, run_job, subject_ids

N = 40
wide_and_tall = pytest.mark.parametrize("p", [6, 50])


def predictions(result):
    predicted = column(result, "predictions", "predicted")
    assert np.isfinite(predicted).all()
    return predicted


def coefficients(model):
    table = model_table(model, "coefficients").to_pandas()
    return table.pivot(index="variable", columns="target", values="coefficient")


@pytest.mark.usefixtures("either_form")
@wide_and_tall
def test_a_constant_column_gets_no_weight(p):
    x, y = study(N, p, 3)
    x[:, 2], y[:, 1] = 0.1, 0.3
    result = predict_job(x, y, METHODS)
    np.testing.assert_allclose(predictions(result).reshape(-1, 3)[:, 1], 0.3)
    assert np.isnan(column(result, "summary", "r2").reshape(-1, 3)).all(0).tolist() == [0, 1, 0]
    assert any("undefined for 'y1'" in notice for notice in result.notices)
    for model in result.models:
        assert np.isfinite(coefficients(model)).all(axis=None)
        assert not coefficients(model).loc["x2"].any()
        assert model_table(model, "patterns")["pattern"].null_count == 0


@pytest.mark.usefixtures("either_form")
@wide_and_tall
def test_a_column_that_is_constant_in_the_training_set_changes_nothing(p):
    x, y = study(N, p, 3)
    others = {"fold": ["test"] * 10 + ["train"] * 30}
    cv = {"folds": {"dataset": "o", "column": "fold"}}
    extended = np.column_stack([x, np.where(np.arange(N) < 3, 100, 0.1)])
    with_it, without = (predict_job(each, y, others=others, cv=cv) for each in (extended, x))
    np.testing.assert_allclose(predictions(with_it), predictions(without), atol=1e-8)


@pytest.mark.parametrize("side", ["x", "y"])
@wide_and_tall
def test_a_side_that_is_constant_in_the_training_set_predicts_the_mean(side, p):
    data = dict(zip("xy", study(N, p, 2), strict=True))
    data[side][10:] = 4.0
    others = {"fold": ["test"] * 10 + ["train"] * 30}
    cv = {"folds": {"dataset": "o", "column": "fold"}}
    result = predict_job(data["x"], data["y"], METHODS, others=others, cv=cv)
    np.testing.assert_allclose(
        predictions(result).reshape(-1, 2) - data["y"][10:].mean(0), 0, atol=1e-12
    )


@wide_and_tall
def test_repeated_and_collinear_columns_are_predicted_alike(p):
    x, y = study(N, p, 2)
    age = np.random.default_rng(1).normal(size=N)
    x, y = np.column_stack([x, x[:, 0], x[:, 1] + x[:, 2]]), np.column_stack([y, y[:, 0], y.sum(1)])
    models = [*METHODS, {"name": "full", "method": "rrr", "rank": 4, "whitening": "full"}]
    once, twice = (
        predict_job(x, y, models, others=others, confounds={"dataset": "o"})
        for others in ({"age": age}, {"age": age, "months": 12 * age + 1})
    )
    np.testing.assert_allclose(predictions(twice), predictions(once), atol=1e-7)
    predicted = predictions(once).reshape(len(models), -1, 4)
    np.testing.assert_allclose(predicted[..., 2], predicted[..., 0], atol=1e-8)
    assert once.models[-1].card.parameters["rank"] == 2


@pytest.mark.parametrize(("p", "q"), [(6, 1), (50, 1), (1, 3), (6, 60), (50, 60)])
def test_one_column_or_more_targets_than_subjects_still_predict(p, q):
    random = np.random.default_rng(0)
    latent = random.normal(size=(N, 1))
    x, y = (latent + 0.4 * random.normal(size=(N, width)) for width in (p, q))
    result = predict_job(x, y, [method for method in METHODS if method != "ols"])
    assert column(result, "overall", "r2").min() > 0.4


@pytest.mark.parametrize("n", [6, 9])
@wide_and_tall
def test_the_fewest_subjects_that_are_accepted_run(n, p):
    predictions(predict_job(*study(n, p, 3), METHODS))


@pytest.mark.parametrize(
    ("method", "p", "most"),
    [
        ("rrr", 50, 4),
        ("cca", 3, 3),
        ("pls", 50, 4),
        ("sparse_rrr", 50, 4),
        ("pcr", 50, 29),
        ("pls_regression", 6, 6),
    ],
)
def test_too_high_a_rank_is_refused_with_the_maximum(method, p, most):
    x, y = study(N, p, 4)
    predictions(predict_job(x, y, [{"method": method, "rank": most}]))
    with pytest.raises(InvalidInputError, match=f"the maximum is {most} "):
        predict_job(x, y, [{"method": method, "rank": most + 1}])


def test_a_whitening_below_the_rank_reports_the_effective_rank():
    result = predict_job(*study(N, 20, 5), [{"method": "rrr", "rank": 4, "whitening": 2}])
    assert column(result, "parameters", "rank").tolist() == [2, 2]
    assert any("effective rank is as low as 2" in notice for notice in result.notices)


@wide_and_tall
def test_the_order_of_rows_and_columns_changes_no_result(p):
    x, y = study(N, p, 3)
    spec, datasets = predict_spec(x, y, METHODS)
    random = np.random.default_rng(1)

    def shuffled(values, prefix):
        rows, columns = (random.permutation(length) for length in values.shape)
        ids = [subject_ids(N)[row] for row in rows]
        return dataset_of({f"{prefix}{c}": values[rows, c] for c in columns}, ids)

    tables = [
        run_job(spec, **each).tables["predictions"].to_pandas().astype({"target": str})
        for each in (datasets, {"x": shuffled(x, "x"), "y": shuffled(y, "y")})
    ]
    first, second = (table.sort_values(["model", "split", "id", "target"]) for table in tables)
    np.testing.assert_allclose(second["predicted"], first["predicted"], atol=1e-7)


@pytest.mark.usefixtures("either_form")
@wide_and_tall
@pytest.mark.parametrize(("shift", "factor"), [(1e6, 1), (0, 1e-8)])
def test_large_offsets_and_tiny_units_lose_no_accuracy(p, shift, factor):
    x, y = study(N, p, 3)
    moved = predictions(predict_job(x * factor + shift, y * factor + shift))
    np.testing.assert_allclose((moved - shift) / factor, predictions(predict_job(x, y)), atol=1e-6)


def test_a_site_that_a_training_set_lacks_is_counted():
    x, y = study(N, 6, 2)
    others = {"site": ["a", "b"] * 19 + ["lone", "pair"], "fold": ["train"] * 30 + ["test"] * 10}
    others["site"][0] = "pair"
    cv = {"folds": {"dataset": "o", "column": "fold"}}
    confounds = {"dataset": "o", "columns": ["site"]}
    result = predict_job(x, y, METHODS, others=others, cv=cv, confounds=confounds)
    predictions(result)
    baseline = column(result, "predictions", "baseline").reshape(-1, 10, 2)
    np.testing.assert_allclose(baseline[0, 8], y[:30].mean(axis=0))
    assert any("1 test row(s) had a level" in notice for notice in result.notices)


def test_a_class_that_a_training_set_lacks_is_never_predicted():
    x, y = study(N, 6, 1)
    label = np.where(y[:, 0] > np.median(y), "high", "low").astype(object)
    label[-2:] = "a pair"
    others = {"fold": ["train"] * 30 + ["test"] * 10}
    cv = {"folds": {"dataset": "o", "column": "fold"}}
    result = predict_job(x, {"label": list(label)}, METHODS, others=others, cv=cv)
    assert set(result.tables["classes"]["predicted"].to_pylist()) <= {"high", "low"}
    assert np.isfinite(column(result, "class_summary", "auc")).all()


def test_tied_classes_score_at_chance():
    x = np.tile(np.arange(2.0), 20)[:, None] * [1, 2]
    result = predict_job(
        x,
        {"label": ["a", "a", "b", "b"] * 10},
        cv={"folds": {"dataset": "o", "column": "fold"}},
        others={"fold": ["train"] * 32 + ["test"] * 8},
    )
    assert set(result.tables["classes"]["predicted"].to_pylist()) == {"a"}
    np.testing.assert_array_equal(column(result, "class_summary", "auc"), 0.5)
    np.testing.assert_array_equal(column(result, "class_summary", "balanced_accuracy"), 0.5)


def test_threads_give_the_same_tables_as_one_worker_and_seeds_differ():
    x, y = study(N, 50, 3, noise=4)
    fields = {"cv": {"splits": 10}, "permutations": 4, "learning_curve": {"sizes": [15]}}
    serial = predict_job(x, y, ["auto", "rrr"], Work(), **fields)
    with local_work(threads=3) as work:
        threaded = predict_job(x, y, ["auto", "rrr"], work, **fields)
    for name, table in serial.tables.items():
        assert threaded.tables[name].equals(table), name
    assert len(set(column(serial, "metrics", "r2"))) == 2 * 10 * 3
    other = predict_job(x, y, ["auto", "rrr"], cv={"splits": 10}, seed=1)
    assert not other.tables["splits"].equals(serial.tables["splits"])


def test_an_unscaled_volume_beside_thicknesses_costs_no_accuracy():
    x, y = study(100, 30, 3)
    volume = np.random.default_rng(1).normal(1.5e6, 1e5, 100)
    beside, alone = (
        column(predict_job(each, y, ["ridge", "auto"], scale=False), "overall", "r2")
        for each in (np.column_stack([volume, x / 20]), x / 20)
    )
    np.testing.assert_allclose(beside, alone, atol=0.03)


def test_a_site_with_most_of_the_rows_does_not_starve_the_tuning():
    x, y = study(100, 30, 3)
    others = {"site": ["a"] * 50 + ["b"] * 48 + ["c"] * 2, "fold": ["test"] * 50 + ["train"] * 50}
    fields = {"others": others, "cv": {"folds": {"dataset": "o", "column": "fold"}}}
    clustered, free = (
        column(predict_job(x, y, ["auto", "cca", "pls"], **fields, **more), "overall", "r2")
        for more in ({"clusters": {"dataset": "o", "column": "site"}}, {})
    )
    np.testing.assert_allclose(clustered, free, atol=0.03)


@pytest.mark.parametrize("side", ["x", "y"])
def test_a_mistyped_value_that_ruins_the_accuracy_is_traced_to_its_subject(side):
    data = dict(zip("xy", study(N, 6, 2), strict=True))
    assert not any("held-out error" in n for n in predict_job(*data.values(), ["ridge"]).notices)
    data[side][7, 0] = 123456.7
    result = predict_job(*data.values(), ["ridge"], cv={"scheme": "kfold", "splits": 4})
    assert any("comes from 's00007' alone" in notice for notice in result.notices)
