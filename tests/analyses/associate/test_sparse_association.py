import numpy as np
import pandas as pd
import pytest

from benchmarks.calibration.association_worlds import World
from benchmarks.calibration.sparse import components as declared
from benchmarks.calibration.sparse import rates
from crossmode.errors import InvalidInputError
from crossmode.execution.threads import local_work
from tests.support.studies import apply_to, dataset_of, plan_job, run_job

METHODS = ["sparse_pls", "sparse_cca"]


def planted(n=120, p=40, strength=1.3, seed=0):
    """Mode 1 joins X's columns 0-4 with Y's 0-1, and a weaker mode 2 joins 5-9 with 2-3."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(n, 2)) * [1.5 * strength, strength * 0.8]
    x, y = rng.normal(size=(n, p)), rng.normal(size=(n, 7))
    x[:, :10] += latent.repeat(5, axis=1)
    y[:, :4] += latent.repeat(2, axis=1)
    return x, y


def spec_of(method, **fields):
    blocks = {"x": {"dataset": "x"}, "y": {"dataset": "y"}}
    sizes = {"permutations": 199, "bootstraps": 30}
    return {"analysis": "associate", "method": method, **blocks, **sizes, **fields}


def run(method, x, y, work=None, labels=None, **fields):
    datasets = {"x": dataset_of(x), "y": dataset_of(y)}
    if labels:
        datasets["labels"] = dataset_of(labels)
    return run_job(spec_of(method, **fields), work, **datasets)


def frame(result, name):
    return result.tables[name].to_pandas()


def matrix(result, name, column):
    table = frame(result, name).sort_values("component", kind="stable")
    return table[column].to_numpy().reshape(table.component.max(), -1).T


@pytest.mark.parametrize("method", METHODS)
def test_planted_modes_and_their_variables_are_found(method):
    x, y = planted()
    result = run(method, x, y, split_half=2, cv={"scheme": "kfold", "splits": 3})
    components = frame(result, "components")
    assert list(components.p_value <= 0.05) == [True, True] + [False] * (len(components) - 2)
    assert (components.cv_correlation[:2] > 0.5).all()
    assert components.x_reliability[0] > 0.5
    assert components.penalty.between(0, 1).all()
    planted_in = np.zeros((40, 2), dtype=bool)
    planted_in[:5, 0] = planted_in[5:10, 1] = True
    saliences = matrix(result, "x_weights", "salience")
    assert (np.square(saliences * planted_in).sum(0) > 0.85 * np.square(saliences).sum(0)).all()
    assert (saliences == 0).sum() > 30
    assert (matrix(result, "x_weights", "q_value")[planted_in] < 0.05).all()
    frequency = matrix(result, "x_weights", "selection_frequency")
    assert frequency[planted_in].mean() > 0.85 > 0.7 > frequency[~planted_in].mean()


@pytest.mark.parametrize("method", METHODS)
def test_the_tables_follow_from_the_saliences(method):
    x, y = planted()
    result = run(method, x, y, components=2, permutations=0, bootstraps=0, cv=None)
    z, w = ((side - side.mean(0)) / side.std(0, ddof=1) for side in (x, y))
    x_scores = z @ matrix(result, "x_weights", "salience")
    y_scores = w @ matrix(result, "y_weights", "salience")
    assert matrix(result, "scores", "x_score") == pytest.approx(x_scores)
    assert matrix(result, "scores", "y_score") == pytest.approx(y_scores)
    for name, side, own, other in [("x", x, x_scores, y_scores), ("y", y, y_scores, x_scores)]:
        for column, scores in (("loading", own), ("cross_loading", other)):
            expected = np.corrcoef(side.T, scores.T)[:-2, -2:]
            assert matrix(result, f"{name}_weights", column) == pytest.approx(expected)
    components = frame(result, "components")
    for column, statistic in (("correlation", np.corrcoef), ("singular_value", np.cov)):
        expected = statistic(x_scores.T, y_scores.T).diagonal(2)
        assert components[column].to_numpy() == pytest.approx(expected)
    projected = apply_to(result.models[0], {"x": {"dataset": "x"}}, x=dataset_of(x))
    assert matrix(projected, "predictions", "x_score") == pytest.approx(x_scores)


@pytest.mark.parametrize("method", METHODS)
def test_threads_and_column_order_change_nothing(monkeypatch, method):
    x, y = planted(60, 25)
    options = {"bootstraps": 12, "cv": {"scheme": "kfold", "splits": 2}}
    monkeypatch.setattr("crossmode.core.association.sparse_bootstrap.CACHED_CELLS", 0)
    plain = run(method, x, y, **options)
    with local_work(threads=2) as work:
        turned = run(method, x[:, ::-1], y, work, **options)
    pd.testing.assert_frame_equal(frame(plain, "components"), frame(turned, "components"))
    for column in ("salience", "bootstrap_ratio", "p_value"):
        assert matrix(turned, "x_weights", column)[::-1] == pytest.approx(
            matrix(plain, "x_weights", column), abs=1e-8, nan_ok=True
        )


@pytest.mark.parametrize("method", METHODS)
def test_groups_families_confounds_and_awkward_columns_work_together(method):
    x, y = planted(90, 20)
    x[:, 15], x[:, 16], x[3, 17] = 1e6, x[:, 0], np.nan
    rng = np.random.default_rng(1)
    labels = {"group": list("ab") * 45, "family": np.arange(90) // 2, "age": rng.normal(size=90)}
    result = run(
        method,
        x,
        y[:, :3],
        labels=labels,
        groups={"dataset": "labels", "column": "group"},
        clusters={"dataset": "labels", "column": "family"},
        confounds={"dataset": "labels", "columns": ["age"]},
        bootstraps=10,
    )
    assert frame(result, "components").p_value[0] <= 0.05
    saliences = matrix(result, "x_weights", "salience")
    assert not saliences[15].any()
    assert saliences[16] == pytest.approx(saliences[0])
    assert matrix(result, "y_weights", "salience").shape[0] == 6


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("n", "p", "q"), [(6, 30, 7), (12, 1, 1), (20, 2, 7)])
def test_tiny_studies_run_with_pooled_held_out_scores(method, n, p, q):
    x, y = planted(n, 30)
    result = run(method, x[:, :p], y[:, :q], bootstraps=10, cv={"scheme": "leave_one_out"})
    components = frame(result, "components")
    assert 1 <= len(components) <= min(p, q)
    assert components.cv_correlation[:1].between(-1, 1).all()
    assert components.p_value.between(0, 1).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(120, 600), (4_000, 20)])
def test_rough_resamples_give_the_bootstrap_ratios_of_exact_ones(monkeypatch, method, shape):
    x, y = planted(*shape)
    fields = {"penalty": 0.3, "y_penalty": 0.3, "components": 2, "permutations": 0, "cv": None}
    rough = matrix(run(method, x, y, **fields), "x_weights", "bootstrap_ratio")
    monkeypatch.setattr("crossmode.core.association.sparse_bootstrap.RESAMPLE_TOLERANCE", 1e-5)
    exact = matrix(run(method, x, y, **fields), "x_weights", "bootstrap_ratio")
    assert rough == pytest.approx(exact, rel=0.05, abs=0.05, nan_ok=True)


def test_given_penalties_are_used_and_larger_ones_select_less():
    x, y = planted()
    counts = []
    for penalty in (0.1, 0.9):
        result = run("sparse_pls", x, y, penalty=penalty, y_penalty=penalty, bootstraps=0, cv=None)
        assert set(frame(result, "components").penalty) == {penalty}
        counts.append([np.count_nonzero(matrix(result, f"{s}_weights", "salience")) for s in "xy"])
    assert np.greater(*counts).all()


@pytest.mark.parametrize(
    ("method", "fields"), [("sparse_pls", {"test": "rotated"}), ("pls", {"penalty": 0.5})]
)
def test_fields_that_would_be_ignored_are_refused(method, fields):
    x, y = planted()
    with pytest.raises(InvalidInputError, match=next(iter(fields))):
        plan_job(spec_of(method, **fields), x=dataset_of(x), y=dataset_of(y))


@pytest.mark.parametrize(
    ("method", "world", "true", "sets"),
    [
        ("sparse_pls", World("pls", n=90, families=True, confounds=3), 0, 150),
        ("sparse_pls", World("pls", n=100, q=3, strength=1.5, groups=2), 1, 150),
        ("sparse_cca", World("pls", n=100, p=10, q=3, strength=1.5), 1, 60),
    ],
)
def test_false_components_are_rare_and_true_ones_are_found(method, world, true, sets):
    (false,), (power,) = rates(declared, method, world, true, sets)
    assert false <= 0.05 + 2.5 * np.sqrt(0.05 * 0.95 / sets)
    assert power > 0.9
