from functools import partial

import numpy as np
import pytest
from sklearn import cross_decomposition, decomposition, linear_model, pipeline

from crossmode.core.parallel import Work
from crossmode.core.prediction.canonical import Canonical
from crossmode.core.prediction.partial import PartialRegression, PartialSvd
from crossmode.core.prediction.principal_components import PrincipalComponents
from crossmode.core.prediction.reduced_rank import ReducedRank
from crossmode.core.prediction.ridge import Ridge
from crossmode.core.splits import Split
from tests.support import prediction as slow
from tests.support.prediction import last_quarter, slow_predict, study, trial_of


def slow_deflation(z, y, rank):
    residual, weights = z.copy(), []
    for _ in range(rank):
        weights.append(np.linalg.svd(residual.T @ y)[0][:, 0])
        score = residual @ weights[-1]
        residual -= np.outer(score, score @ residual) / (score @ score)
    return slow.slow_read_out(z, y, (np.transpose(weights), None))


def slow_cca(z, y, rank, alpha, alpha_y, readout):
    return slow.slow_read_out(z, y, slow.slow_cca_weights(z, y, rank, alpha, alpha_y), readout)


def slow_pls(z, y, rank, readout):
    return slow.slow_read_out(z, y, slow.slow_pls_weights(z, y, rank), readout)


def pairs(rank, alpha):
    """Each method beside its slow version."""
    yield Ridge(0.0), partial(slow.slow_ridge, alpha=0)
    yield Ridge(alpha), partial(slow.slow_ridge, alpha=alpha)
    yield ReducedRank(rank, 0.0), partial(slow.slow_rrr, rank=rank, alpha=0, whitening="identity")
    for whitening in ("identity", "full", "shrinkage", 1, 3):
        solve = partial(slow.slow_rrr, rank=rank, alpha=alpha, whitening=whitening)
        yield ReducedRank(rank, alpha, whitening), solve
    for readout in ("regression", "rescale"):
        yield PartialSvd(rank, readout), partial(slow_pls, rank=rank, readout=readout)
        for alpha_y in (0.0, 7.0):
            solve = partial(slow_cca, rank=rank, alpha=alpha, alpha_y=alpha_y, readout=readout)
            yield Canonical(rank, alpha, alpha_y, readout), solve
    yield PartialRegression(rank + 2), partial(slow_deflation, rank=rank + 2)
    yield PrincipalComponents(rank + 2), partial(slow.slow_pcr, rank=rank + 2)


@pytest.mark.usefixtures("either_form")
@pytest.mark.parametrize("seed", range(12))
def test_each_method_matches_its_slow_version(seed):
    random = np.random.default_rng(seed)
    n, q = random.integers(40, 100), random.integers(3, 7)
    p = [random.integers(6, 25), random.integers(n, 2 * n), 3 * n // 4 + seed // 3 - 2][seed % 3]
    x, y = study(n, p, q, seed)
    confounds = random.normal(size=(n, 2)) + y[:, :2] if seed % 2 else None
    if seed % 4 > 1:
        x[random.random(x.shape) < 0.01] = np.nan
    split, scale = last_quarter(n), seed % 5 > 0
    trial = trial_of(x, y, split, confounds, scale=scale)
    for method, solve in pairs(int(random.integers(1, 4)), float(random.uniform(1, 100))):
        expected = slow_predict(solve, x, y, split, confounds, scale)
        np.testing.assert_allclose(trial.predict(method), expected, atol=1e-8, err_msg=str(method))


@pytest.mark.parametrize("p", [12, 90])
@pytest.mark.parametrize(
    ("method", "peer"),
    [
        (Ridge(0.0), linear_model.LinearRegression()),
        (Ridge((1.0, 10.0, 500.0)), linear_model.Ridge(np.array([1.0, 10.0, 500.0]))),
        (PartialRegression(4), cross_decomposition.PLSRegression(4, tol=1e-26, max_iter=10_000)),
        (
            PrincipalComponents(5),
            pipeline.make_pipeline(decomposition.PCA(5), linear_model.LinearRegression()),
        ),
    ],
)
def test_methods_match_scikit_learn(method, peer, p):
    x, y = study(60, p, 3)
    split = last_quarter(60)
    z, z_test, _, _ = slow.slow_standardise(x, split)
    expected = peer.fit(z, y[split.train]).predict(z_test)
    np.testing.assert_allclose(trial_of(x, y, split).predict(method), expected, atol=1e-8)


@pytest.mark.parametrize("whitening", ["identity", "full", "shrinkage", 4])
@pytest.mark.parametrize("alpha", [20.0, None])
def test_rrr_of_full_rank_is_ridge(whitening, alpha):
    trial = trial_of(*study(60, 80, 4), last_quarter(60))
    np.testing.assert_allclose(
        trial.predict(ReducedRank(4, alpha, whitening)), trial.predict(Ridge(alpha)), atol=1e-9
    )


def test_far_more_targets_than_features_match_the_slow_versions():
    (x, y), split = study(80, 6, 20), last_quarter(80)
    trial = trial_of(x, y, split)
    for method, solve in pairs(3, 20.0):
        expected = slow_predict(solve, x, y, split)
        np.testing.assert_allclose(trial.predict(method), expected, atol=1e-8, err_msg=str(method))


def test_more_targets_than_rows_match_the_slow_versions():
    x, y = study(24, 10, 40)
    split = last_quarter(24)
    trial = trial_of(x, y, split)
    for method, solve in pairs(2, 5.0):
        if getattr(method, "alpha_y", 1) and getattr(method, "whitening", None) != "full":
            expected = slow_predict(solve, x, y, split)
            np.testing.assert_allclose(trial.predict(method), expected, atol=1e-8)


@pytest.mark.usefixtures("either_form")
def test_least_squares_keeps_its_digits_on_nearly_collinear_columns():
    x, y = study(80, 6, 2)
    x[:, 1] = x[:, 0] + 1e-6 * x[:, 1]
    split = last_quarter(80)
    expected = slow_predict(lambda z, t: np.linalg.lstsq(z, t)[0], x, y, split)
    np.testing.assert_allclose(trial_of(x, y, split).predict(Ridge(0.0)), expected, atol=1e-7)


def test_cca_gives_the_published_correlations(shared_data):
    values = np.loadtxt(shared_data / "textbook/mmreg.csv", delimiter=",", skiprows=1)
    everyone = Split.holding_out(np.zeros(len(values), dtype=bool))
    fit = Canonical(3, 0.0).fit(trial_of(values[:, 3:], values[:, :3], everyone).training)
    np.testing.assert_allclose(fit.modes.correlations, [0.4640861, 0.1675092, 0.1039911], atol=1e-7)


@pytest.mark.parametrize("p", [20, 90])
def test_short_memory_changes_no_prediction(p):
    x, y = study(60, p, 3)
    roomy = trial_of(x, y, last_quarter(60))
    lean = trial_of(x, y, last_quarter(60), work=Work(memory_bytes=1))
    assert lean.training.gram.lean
    # PLS reads the Gram matrix after the others have decomposed it in place.
    for method in (Ridge(), Canonical(), PartialRegression()):
        np.testing.assert_allclose(lean.predict(method), roomy.predict(method), atol=1e-9)
