import numpy as np
import pytest
from sklearn.linear_model import MultiTaskLasso

from tests.support.prediction import predict_job

METHODS = ["sparse_rrr", "sparse_pls", "sparse_cca"]


def planted(n, p, strength=1.0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    signal = np.column_stack([x[:, :2].sum(axis=1), x[:, 2:4].sum(axis=1)]).repeat(2, axis=1)
    return x, strength * signal + 0.5 * rng.normal(size=(n, 4))


def run(models, x, y, labels=None, **fields):
    result = predict_job(x, y, models, others=labels, cv={"scheme": "kfold", "splits": 4}, **fields)
    return {name: table.to_pandas() for name, table in result.tables.items()}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(120, 400), (300, 40)])
def test_planted_variables_are_selected_in_every_split(method, shape):
    tables = run([{"method": method}], *planted(*shape))
    assert tables["summary"].r2.mean() > 0.7  # of a possible 8/9
    frequency = tables["selection"].set_index("variable").frequency
    assert list(frequency[["x0", "x1", "x2", "x3"]]) == [1] * 4
    assert frequency.sum() < 80
    assert (frequency == 1).sum() < 0.25 * shape[1]


@pytest.mark.parametrize("method", METHODS)
def test_noise_and_family_resemblance_are_not_predicted(method):
    rng = np.random.default_rng(0)
    family = np.arange(120) // 3
    x, y = (rng.normal(size=(40, k))[family] + 0.3 * rng.normal(size=(120, k)) for k in (150, 4))
    clusters = {"dataset": "o", "column": "family"}
    tables = run([{"method": method}], x, y, {"family": family}, clusters=clusters)
    predictions = tables["predictions"]
    assert np.mean((predictions.observed - predictions.predicted) ** 2) < 1.2 * y.var(axis=0).mean()
    assert tables["summary"].r2.mean() < 0.01


def test_a_full_rank_job_predicts_as_the_multi_task_lasso_does():
    x, y = planted(60, 90)
    tables = run([{"method": "sparse_rrr", "rank": 4, "penalty": 0.2}], x, y)
    train = (tables["splits"].query("split == 1").role == "train").to_numpy()
    z, w = ((side - side[train].mean(0)) / side[train].std(0, ddof=1) for side in (x, y))
    alpha = 0.2 * np.linalg.norm(z[train].T @ w[train], axis=1).max() / train.sum()
    expected = MultiTaskLasso(alpha, tol=1e-12).fit(z[train], w[train]).predict(z[~train])
    expected = expected * y[train].std(0, ddof=1) + y[train].mean(0)
    predicted = tables["predictions"].query("split == 1").sort_values(["id", "target"]).predicted
    assert predicted.to_numpy() == pytest.approx(expected.ravel(), abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize(("n", "p", "q"), [(8, 30, 20), (30, 1, 3), (30, 6, 1), (40, 5, 4)])
def test_awkward_shapes_and_units_give_finite_predictions(method, scale, n, p, q):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p))
    y = x[:, :1] + rng.normal(size=(n, q))
    x = np.column_stack([x, x[:, 0], np.full(n, 3.0)])
    models = [{"method": method}, {"method": method, "name": "fixed", "rank": min(p, q, 3)}]
    plain, shifted = (
        run(models, values, y, scale=scale)["predictions"].predicted.to_numpy()
        for values in (x, x * 1e-8)
    )
    assert np.isfinite(plain).all()
    assert shifted == pytest.approx(plain, abs=1e-4)
