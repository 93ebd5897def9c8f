from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from sklearn.linear_model import ElasticNet

from crossmode.core.sparse.folds import Folds
from crossmode.core.sparse.mode_search import tune_association, tune_prediction
from crossmode.core.sparse.modes import Coupling, Penalties, followed_modes, sparse_modes
from crossmode.core.standardise import standardise

SHAPES = [(80, 300), (300, 40)]


def planted(n, p, seed=0):
    """Mode 1 joins X's columns 0-5 with Y's 0-2, and mode 2 joins 6-11 with 3-4."""
    rng = np.random.default_rng(seed)
    latent, x, y = rng.normal(size=(n, 2)), rng.normal(size=(n, p)), rng.normal(size=(n, 10))
    x[:, :12] += np.repeat(latent * [2, 1.5], 6, axis=1)
    y[:, :5] += 2 * np.repeat(latent, [3, 2], axis=1)
    return standardise(x), standardise(y)


def fit(z, y, canonical, penalties):
    return sparse_modes(Coupling.of(z, y, Folds.whole(len(z)), canonical), penalties)


def folded(z, y, canonical):
    folds = Folds.of(np.array_split(np.arange(len(z)), 5), np.empty((len(z), 0)))
    return Coupling.of(z, y, folds, canonical)


def unit(values):
    return values / np.linalg.norm(values, axis=0)


def bounded(covariances, bound):
    """The unit vector of ℓ1 norm `bound` that is closest to `covariances`, by bisection."""
    low, high = 0, abs(covariances).max()
    for _ in range(60):
        middle = (low + high) / 2
        best = unit(np.sign(covariances) * np.maximum(abs(covariances) - middle, 0))
        low, high = (middle, high) if abs(best).sum() > bound else (low, middle)
    return best


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("y_penalty", [0, 0.1])
def test_pls_modes_solve_the_penalised_matrix_decomposition(shape, y_penalty):
    z, y = planted(*shape)
    modes, left = fit(z, y, False, [Penalties(0.3, y_penalty)] * 2), z.T @ y
    for u, v in zip(modes.x_weights.T, modes.y_weights.T, strict=True):
        assert u == pytest.approx(bounded(left @ v, abs(u).sum()), abs=1e-4)
        assert v == pytest.approx(bounded(left.T @ u, abs(v).sum()), abs=1e-4)
        left = left - np.outer(left @ v, u @ left) / (u @ left @ v)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("y_penalty", [0, 0.3])
def test_each_cca_weight_is_the_elastic_net_of_the_other_score(shape, y_penalty):
    z, y = planted(*shape)
    modes, n = fit(z, y, True, [Penalties(0.2, y_penalty)]), len(z)
    u, v = modes.x_weights[:, 0], modes.y_weights[:, 0]
    for side, weights, score in [(z, u, y @ v), (y, v, z @ u)]:
        l2 = side.shape[1] / (n + side.shape[1]) * (n - 1) / n
        # The penalty and the length that these weights imply, from two of their conditions.
        metric = side.T @ (side @ weights) / n + l2 * weights
        pair = np.argsort(abs(weights))[[-1, -np.count_nonzero(weights)]]
        terms = np.column_stack([metric, np.sign(weights)])[pair]
        l1 = max(np.linalg.solve(terms, (side.T @ score / n)[pair])[1], 1e-9)
        net = ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-10).fit(side, score)
        assert weights == pytest.approx(unit(net.coef_), abs=1e-3)
    assert np.count_nonzero(u) < z.shape[1] / 2
    assert (np.count_nonzero(v) < 10) == (y_penalty > 0)


@pytest.mark.parametrize("canonical", [False, True])
def test_with_no_penalty_they_are_pls_and_ridge_cca(canonical):
    z, y = planted(300, 40)

    def whitener(side):
        ridge = side.shape[1] / sum(side.shape)
        variances, axes = np.linalg.eigh(np.cov(side.T))
        return axes / np.sqrt(variances + ridge) if canonical else axes

    left = np.linalg.svd(whitener(z).T @ z.T @ y @ whitener(y))[0]
    modes = fit(z, y, canonical, [Penalties(1e-6)] * 3)
    assert abs(modes.x_weights) == pytest.approx(abs(unit(whitener(z) @ left[:, :3])), abs=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("canonical", [False, True])
def test_tuning_for_association_finds_both_planted_supports(shape, canonical):
    z, y = planted(*shape)
    modes = fit(z, y, canonical, list(islice(tune_association(folded(z, y, canonical)), 2)))
    found = np.argsort(abs(modes.x_weights).argmax(axis=0))
    supports = [(slice(0, 6), slice(0, 3)), (slice(6, 12), slice(3, 5))]
    for mode, (in_x, in_y) in zip(found, supports, strict=True):
        assert np.linalg.norm(modes.x_weights[in_x, mode]) > 0.9
        assert np.linalg.norm(modes.y_weights[in_y, mode]) > 0.9
        assert np.count_nonzero(modes.x_weights[:, mode]) < 0.6 * shape[1]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("canonical", [False, True])
def test_tuning_for_prediction_finds_the_planted_rank(shape, canonical):
    z, y = planted(*shape)
    assert len(tune_prediction(folded(z, y, canonical))) == 2
    assert tune_prediction(folded(z, y, canonical), 3, 0.5) == [Penalties(0.5)] * 3


@pytest.mark.parametrize("canonical", [False, True])
def test_modes_end_with_the_rank_of_the_covariance(canonical):
    z, y = planted(50, 20)
    twins = np.column_stack([y[:, :2], y[:, :2], np.zeros(50)])
    assert fit(z, twins, canonical, [Penalties(0.5, 0.5)] * 4).x_weights.shape == (20, 2)
    assert fit(z, 0 * y, canonical, [Penalties(0.5)]).x_weights.shape == (20, 0)


@pytest.mark.parametrize("canonical", [False, True])
@pytest.mark.parametrize("penalties", [Penalties(0.01), Penalties(0.2, 0.3)])
def test_a_mode_followed_into_a_resample_forgets_its_starting_weights(canonical, penalties):
    z, y = planted(120, 600)
    near = fit(z, y, canonical, [penalties])
    rows = np.random.default_rng(1).integers(120, size=120)
    coupling = Coupling.of(standardise(z[rows]), standardise(y[rows]), Folds.whole(120), canonical)
    (mode,) = near.modes
    warm, cold = (followed_modes(coupling, [at])[0] for at in (mode, replace(mode, u=0 * mode.u)))
    assert warm == pytest.approx(cold * np.sign(np.vdot(warm, cold)), abs=1e-5)
    assert np.linalg.norm(warm - near.x_weights.T) > 0.03


@pytest.mark.parametrize("canonical", [False, True])
def test_modes_followed_into_their_own_rows_stay_as_they_are(canonical):
    z, y = planted(80, 300)
    found = fit(z, y, canonical, [Penalties(0.1), Penalties(0.2, 0.3)])
    u, v = followed_modes(Coupling.of(z, y, Folds.whole(80), canonical), found.modes)
    assert pytest.approx(found.x_weights, abs=1e-5) == u[0].T
    assert pytest.approx(found.y_weights, abs=1e-5) == v[0].T


@pytest.mark.parametrize("y_penalty", [0.1, 0.8])
def test_sparse_y_weights_settle_even_if_x_has_one_variable(y_penalty):
    z, y = planted(100, 12)
    z, y = z[:, :1], standardise(y + 3 * y[:, -1:])
    covariances, l2 = y.T @ z[:, 0] / 100, 10 / 110 * 0.99
    l1 = y_penalty * abs(covariances).max()
    net = ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-12).fit(y, z[:, 0])
    modes = fit(z, y, True, [Penalties(0.5, y_penalty)])
    assert modes.y_weights[:, 0] == pytest.approx(unit(net.coef_), abs=1e-5)


def test_a_followed_mode_does_not_leap_to_another_of_like_strength():
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(150, 2))
    x = rng.normal(size=(150, 400)) + latent @ rng.normal(scale=0.3, size=(2, 400))
    y = rng.normal(size=(150, 4)) + 1.5 * latent.repeat(2, axis=1)
    (mode,) = fit(standardise(x), standardise(y), True, [Penalties(0.15, 0.3)]).modes
    for rows in rng.integers(150, size=(12, 150)):
        coupling = Coupling.of(standardise(x[rows]), standardise(y[rows]), Folds.whole(150), True)
        v = followed_modes(coupling, [mode], 0.01)[1].ravel()
        # Scores 0 and 1 are one planted mode, and scores 2 and 3 the other.
        assert abs(v).argmax() // 2 == abs(mode.v).argmax() // 2
