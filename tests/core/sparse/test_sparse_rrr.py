import numpy as np
import pytest
from sklearn.linear_model import MultiTaskElasticNet, MultiTaskLasso

from crossmode.core.sparse.folds import Folds
from crossmode.core.sparse.rrr import sparse_rrr, tune_sparse_rrr
from crossmode.core.sparse.table import Table
from crossmode.core.sparse.tuning import FINE, best_on_path
from crossmode.core.sparse.weights import Weights
from crossmode.core.standardise import standardise

SHAPES = [(40, 150), (200, 30), (50, 50)]


def planted(n, p, q=6, rank=2, support=6, seed=0, factor=0.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + factor * rng.normal(size=(n, 1))
    weights = np.linalg.qr(rng.normal(size=(support, support)))[0][:, :rank]
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    directions = np.linalg.qr(rng.normal(size=(q, rank)))[0].T
    y = x[:, :support] @ weights @ directions + 0.4 * rng.normal(size=(n, q))
    return standardise(x), standardise(y)


def five_folds(n):
    return np.array_split(np.arange(n), 5), np.empty((n, 0))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("penalty", [0.6, 0.05])
@pytest.mark.parametrize("scaled", [True, False])
def test_full_rank_is_the_multi_task_lasso(shape, penalty, scaled):
    z, y = planted(*shape, factor=1.0)
    if not scaled:
        z, y = z * np.geomspace(1e-8, 1e-7, shape[1]), y * np.arange(1, 7)
    alpha = penalty * np.linalg.norm(z.T @ y, axis=1).max() / len(z)
    expected = MultiTaskLasso(alpha, tol=1e-12, max_iter=100_000).fit(z, y).coef_.T
    fit = sparse_rrr(z, y, rank=6, penalty=penalty)
    assert fit.weights @ fit.directions == pytest.approx(expected, abs=1e-4 * abs(expected).max())


@pytest.mark.parametrize("shape", SHAPES)
def test_a_ridge_makes_it_the_multi_task_elastic_net(shape):
    z, y = planted(*shape)
    l1 = 0.1 * np.linalg.norm(z.T @ y, axis=1).max() / len(z)
    l2 = 0.5 * (len(z) - 1) / len(z)
    expected = MultiTaskElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-12).fit(z, y).coef_.T
    fit = sparse_rrr(z, y, rank=6, penalty=0.1, ridge=0.5)
    assert fit.weights @ fit.directions == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rank", [1, 2, 4])
@pytest.mark.parametrize(("penalty", "factor"), [(0.4, 0.7), (0.03, 0.7), (0.001, 10)])
def test_a_reduced_rank_fit_meets_the_optimality_conditions(shape, rank, penalty, factor):
    z, y = planted(*shape, seed=rank, factor=factor)
    fit = sparse_rrr(z, y, rank, penalty)
    pull = z.T @ (y @ fit.directions.T - z @ fit.weights)
    selected = fit.weights.any(axis=1)
    threshold = np.linalg.norm(pull[selected], axis=1).mean()
    unit_rows = fit.weights[selected] / np.linalg.norm(fit.weights[selected], axis=1)[:, None]
    assert pull[selected] / threshold == pytest.approx(unit_rows, abs=1e-4)
    assert (np.linalg.norm(pull[~selected], axis=1) <= threshold * (1 + 1e-4)).all()
    # No rotation of the directions does better: they reach the Procrustes bound.
    covariance = fit.weights.T @ z.T @ y
    assert fit.directions @ fit.directions.T == pytest.approx(np.eye(rank), abs=1e-10)
    assert np.vdot(covariance, fit.directions) == pytest.approx(np.linalg.norm(covariance, "nuc"))


@pytest.mark.parametrize("shape", [(100, 500), (400, 60)])
@pytest.mark.parametrize("seed", range(3))
def test_tuning_finds_the_planted_rank_and_support(shape, seed):
    z, y = planted(*shape, seed=seed)
    rank, penalty = tune_sparse_rrr(z, y, *five_folds(len(z)))
    sizes = np.linalg.norm(sparse_rrr(z, y, rank, penalty).weights, axis=1)
    assert rank in (2, 3)  # prediction error hardly minds one weak component more
    assert sizes[:6].min() > 3 * sizes[6:].max()
    assert np.count_nonzero(sizes) < 60


@pytest.mark.parametrize("shape", [(100, 700), (400, 200)])
@pytest.mark.parametrize("unit", [1, 1e-25])
def test_single_precision_tunes_as_double_does(monkeypatch, shape, unit):
    z, y = planted(*shape, factor=1.0)
    single = tune_sparse_rrr(z * unit, y, *five_folds(len(z)))
    monkeypatch.setattr("crossmode.core.sparse.table.SINGLE_PRECISION_FROM", np.inf)
    assert single == tune_sparse_rrr(z, y, *five_folds(len(z)))


def test_noise_gets_a_heavy_penalty_even_after_many_confounds_are_removed():
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(standardise(rng.normal(size=(60, 25))))[0]
    z, y = (standardise(rng.normal(size=(60, width)), basis) for width in (300, 4))
    assert tune_sparse_rrr(z, y, five_folds(60)[0], basis)[1] > 0.5


def test_column_order_constants_and_twins_change_nothing_else():
    z, y = planted(40, 100)
    z = np.column_stack([z, z[:, 0], np.zeros(40)])
    order = np.random.default_rng(0).permutation(102)
    fit, shuffled = sparse_rrr(z, y, 2, 0.2), sparse_rrr(z[:, order], y[:, ::-1], 2, 0.2)
    coefficients = fit.weights @ fit.directions
    assert shuffled.weights @ shuffled.directions == pytest.approx(
        coefficients[order, ::-1], abs=1e-9
    )
    assert coefficients[100] == pytest.approx(coefficients[0])
    assert coefficients[0].any()
    assert not coefficients[101].any()


def test_a_constant_y_selects_nothing():
    z, y = planted(30, 50)
    rank, penalty = tune_sparse_rrr(z, 0 * y, *five_folds(30))
    assert not sparse_rrr(z, 0 * y, rank, penalty).weights.any()


@pytest.mark.parametrize(("n", "p", "m"), [(30, 80, 10), (30, 80, 80), (90, 70, 60), (90, 70, 70)])
def test_a_fold_has_the_covariances_of_its_own_adjusted_rows(n, p, m):
    rng = np.random.default_rng(0)
    z, confounds = standardise(rng.normal(size=(n, p))), rng.normal(size=(n, 2))
    tests = [np.arange(4), np.arange(4, 13)]
    table = Table(z, Folds.of(tests, confounds), ridge=0.3)
    working = np.sort([rng.permutation(p)[:m] for _ in tests])
    weights, multiply = Weights(working, rng.normal(size=(2, 3, m))), table.within(working)
    design = np.column_stack([np.ones(n), confounds])
    for fold, test in enumerate(tests):
        train, own, values = np.setdiff1d(np.arange(n), test), working[fold], weights.values[fold]
        adjusted = z - design @ np.linalg.lstsq(design[train], z[train])[0]
        metric = np.cov(adjusted[train].T) + 0.3 * np.eye(p)
        assert table.metric(weights)[fold] == pytest.approx(values @ metric[own])
        assert multiply(weights.values)[fold] == pytest.approx(values @ metric[np.ix_(own, own)])
        assert table.gram(working)[fold] == pytest.approx(np.cov(adjusted[np.ix_(train, own)].T))
        assert table.test_scores(weights)[fold, :, : len(test)] == pytest.approx(
            values @ adjusted[np.ix_(test, own)].T
        )


def test_a_path_is_left_once_it_has_turned_but_not_on_a_plateau():
    turning = iter([(error, False) for error in (5, 3, 4, 5, 1)])
    assert best_on_path(turning, FINE) == 1
    assert list(turning) == [(1, False)]
    assert best_on_path([(error, False) for error in (5, 5, 5.01, 5, 1)], FINE) == 4
