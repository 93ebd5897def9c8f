import numpy as np
import pytest

from tests.support.prediction import METHODS, column, predict_job, study

N, N_TEST = 60, 12
VARIANTS = [
    {"name": "by target", "method": "ridge", "per_target": True},
    {"name": "whitened", "method": "rrr", "rank": 2, "whitening": "shrinkage"},
    {"name": "rescaled cca", "method": "cca", "readout": "rescale"},
    {"name": "rescaled pls", "method": "pls", "readout": "rescale"},
]
CONFOUNDS = {"confounds": {"dataset": "o", "columns": ["age", "site"]}}
OPTIONS = {
    "plain": {},
    "unscaled": {"scale": False},
    "confounds": CONFOUNDS,
    "classes": CONFOUNDS,
    "everything": CONFOUNDS
    | {
        "confound_squares": True,
        "confound_interactions": True,
        "clusters": {"dataset": "o", "column": "family"},
        "missing": "impute",
        "rank_normal": True,
    },
}


@pytest.mark.usefixtures("either_form")
@pytest.mark.parametrize("p", [8, 70])
@pytest.mark.parametrize("case", OPTIONS)
def test_neither_test_scores_nor_other_test_rows_change_a_prediction(case, p):
    random = np.random.default_rng(0)
    x, y = study(N, p, 3)
    age = random.normal(size=N) + y[:, 0]
    if case == "everything":
        for values in (x, y, age):
            values[random.random(values.shape) < 0.05] = np.nan

    def first_row_predictions():
        others = {
            "age": age,
            "site": [f"site {row % 3}" for row in range(N)],
            "family": [f"family {row // 2}" for row in range(N)],
            "fold": ["test"] * N_TEST + ["train"] * (N - N_TEST),
        }
        scores = {"label": ["abc"[i] for i in y.argmax(axis=1)]} if case == "classes" else y
        cv = {"folds": {"dataset": "o", "column": "fold"}}
        result = predict_job(x, scores, METHODS + VARIANTS, others=others, cv=cv, **OPTIONS[case])
        predicted = column(result, "predictions", "predicted").reshape(-1, N_TEST, 3)
        return predicted[:, 0], predicted[:, 1:]

    before, others_before = first_row_predictions()
    y[:N_TEST] = 50 * random.normal(size=(N_TEST, 3))
    x[1:N_TEST] = 5 + 10 * random.normal(size=(N_TEST - 1, p))
    age[1:N_TEST] += 20
    after, others_after = first_row_predictions()
    np.testing.assert_allclose(after, before, atol=1e-8)
    assert not np.allclose(others_after, others_before)


def test_a_score_that_is_in_x_in_other_units_is_traced_to_its_column():
    x, y = study(80, 30, 2)
    assert not any("almost perfectly" in n for n in predict_job(x, y, ["auto"]).notices)
    x[:, 17] = 12 * y[:, 1]
    (notice,) = (n for n in predict_job(x, y, ["pls", "auto"]).notices if "almost perfectly" in n)
    assert "predicts 'y1' almost perfectly from 'x17' alone" in notice
