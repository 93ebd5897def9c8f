import numpy as np
import pytest

from crossmode.core.prediction import ridge_path, tuning
from crossmode.core.prediction.auto import Auto
from crossmode.core.prediction.canonical import Canonical
from crossmode.core.prediction.metrics import score
from crossmode.core.prediction.partial import PartialRegression, PartialSvd
from crossmode.core.prediction.principal_components import PrincipalComponents
from crossmode.core.prediction.reduced_rank import ReducedRank
from crossmode.core.prediction.ridge import Ridge
from crossmode.core.splits import Split
from tests.support import prediction as slow
from tests.support.prediction import last_quarter, study, trial_of


def refitted_residuals(training, held_out, confounds, solve):
    """Refit the intercept, the confounds and the model without these rows."""
    z, split = training.features.train.read(), Split.holding_out(held_out)
    return training.y[held_out] - slow.slow_predict(solve, z, training.y, split, confounds, False)


@pytest.fixture(params=["downdated", "decomposed"])
def either_route(request, monkeypatch):
    monkeypatch.setattr(tuning, "DECOMPOSITION_COST", np.inf if request.param == "downdated" else 0)


def first_rows(n_train, n):
    return Split.holding_out(np.arange(n) >= n_train)


@pytest.mark.usefixtures("either_form", "either_route")
@pytest.mark.parametrize("p", [8, 50])
@pytest.mark.parametrize("family", [1, 3])
def test_the_ridge_path_equals_refitting_without_each_row_or_fold(p, family):
    x, y = study(40, p, 2)
    confounds = np.random.default_rng(1).normal(size=(40, 2))
    training = trial_of(x, y, last_quarter(40), confounds, np.arange(40) // family).training
    path = training.ridge_path
    parts = [[row] for row in range(30)]
    if family > 1:
        parts = [split.test for split in training.features.inner_splits]
        assert all(len(part) == family * len(set(part // family)) for part in parts)
    for alpha, residuals in zip(path.alphas[::7], path.residuals[::7], strict=True):
        expected = [
            refitted_residuals(
                training,
                np.isin(np.arange(30), part),
                confounds[:30],
                lambda z, t, alpha=alpha: slow.slow_ridge(z, t, alpha),
            )
            for part in parts
        ]
        np.testing.assert_allclose(residuals, np.vstack(expected), atol=1e-8)


def test_many_rows_are_tuned_by_generalised_cross_validation(monkeypatch):
    monkeypatch.setattr(ridge_path, "ENOUGH_HELD_OUT", 10)
    training = trial_of(*study(80, 10, 3), last_quarter(80)).training
    z, path = training.features.train.read(), training.ridge_path
    for alpha, errors in zip(path.alphas, path.errors(), strict=True):
        hat = z @ np.linalg.solve(z.T @ z + alpha * np.eye(10), z.T)
        expected = (
            np.square(training.y - hat @ training.y).sum(axis=0) / (1 - hat.trace() / 59) ** 2
        )
        np.testing.assert_allclose(errors, expected)


@pytest.mark.usefixtures("either_route")
@pytest.mark.parametrize("seed", range(6))
def test_a_folds_ridge_equals_refitting_even_where_it_lacks_a_site(seed):
    random = np.random.default_rng(seed)
    x, y = study(60, int(random.choice([4, 35, 90])), int(random.choice([1, 5, 50])), seed)
    confounds = np.column_stack([random.normal(size=60), np.arange(60) == 7])
    training = trial_of(x, y, last_quarter(60), confounds).training
    alphas, targets = np.array([300.0, 0.5]), np.eye(y.shape[1])
    for fold in training.folds:
        split, ridge = fold.features.split, fold.ridge(alphas, targets)
        # A confound that is constant in the fold has no effect to refit.
        kept = confounds[:45, np.ptp(confounds[split.train], axis=0) > 0]
        z, held_out, _, _ = slow.slow_standardise(
            training.features.train.read(), split, kept, False
        )
        t = slow.slow_standardise(training.y, split, kept, False)[0]
        weights = np.array([slow.slow_ridge(z, t, alpha) for alpha in alphas])
        others = split.test != 7
        np.testing.assert_allclose(
            ridge.predicted[:, others], held_out[others] @ weights, atol=1e-9
        )
        np.testing.assert_allclose(
            ridge.principal.cross.T @ ridge.weights, t.T @ z @ weights, atol=1e-9
        )
        np.testing.assert_allclose(
            ridge.score_gram(targets), (z @ weights).mT @ z @ weights, atol=1e-9
        )


@pytest.mark.usefixtures("either_route")
@pytest.mark.parametrize(("p", "q"), [(10, 5), (70, 5), (5, 12)])
@pytest.mark.parametrize(
    ("method", "solve"),
    [
        (ReducedRank(alpha=30.0), lambda z, t, k: slow.slow_rrr(z, t, k, 30.0, "identity")),
        (
            Canonical(alpha=30.0),
            lambda z, t, k: slow.slow_read_out(z, t, slow.slow_cca_weights(z, t, k, 30.0)),
        ),
        (PartialSvd(), lambda z, t, k: slow.slow_read_out(z, t, slow.slow_pls_weights(z, t, k))),
    ],
)
def test_the_tuned_rank_has_the_least_error_on_the_inner_folds(method, solve, p, q):
    for seed in range(3):
        training = trial_of(*study(60, p, q, seed, noise=2), last_quarter(60)).training
        masks = [np.isin(np.arange(45), split.test) for split in training.features.inner_splits]
        errors = [
            sum(
                np.square(
                    refitted_residuals(training, m, None, lambda z, t, k=k: solve(z, t, k))
                ).sum()
                for m in masks
            )
            for k in range(1, 6)
        ]
        assert method.fit(training).parameters["rank"] == 1 + np.argmin(errors)


@pytest.mark.parametrize("p", [57, 59, 61, 300])
def test_tuning_does_not_interpolate_noise_near_or_past_p_equal_n(p):
    scores = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        x, y = random.normal(size=(260, p)), random.normal(size=(260, 2))
        scores.append(score(y[60:], trial_of(x, y, first_rows(60, 260)).predict(Ridge())).r2.mean())
    assert np.mean(scores) > -0.07


@pytest.mark.parametrize(
    "method",
    [Auto(), Ridge(), ReducedRank(), Canonical(), PartialRegression(), PrincipalComponents()],
)
def test_tuning_fits_a_noiseless_relation_closely(method):
    x, _ = study(100, 8, 1)
    y = x @ np.random.default_rng(0).normal(size=(8, 3))
    assert score(y[75:], trial_of(x, y, last_quarter(100)).predict(method)).r2.min() > 0.9999


@pytest.mark.parametrize("method", [Auto(), Ridge(), ReducedRank(), Canonical()])
def test_a_nearly_noiseless_relation_is_fitted_closely_near_p_equal_n(method):
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 80))
    y = x @ random.normal(size=(80, 3)) + 0.05 * random.normal(size=(200, 3))
    assert score(y[90:], trial_of(x, y, first_rows(90, 200)).predict(method)).r2.min() > 0.998


@pytest.mark.parametrize("method", [ReducedRank(whitening=None), ReducedRank(rank=20)])
def test_rrr_keeps_its_penalty_with_more_targets_than_rows(method):
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 4)) @ random.normal(size=(4, 30)) + random.normal(size=(300, 30))
    signal = x @ random.normal(size=(30, 200))
    y = signal / signal.std(axis=0) + random.normal(size=signal.shape)
    trial = trial_of(x, y, first_rows(45, 300))
    rrr, ridge = (score(y[45:], trial.predict(m)).r2.mean() for m in (method, Ridge()))
    assert rrr > ridge - 0.02 > 0.2


def auto_and_ridge(weights, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(600, len(weights)))
    signal = x @ weights
    y = signal / signal.std(axis=0) + random.normal(size=signal.shape)
    trial = trial_of(x, y, first_rows(150, 600))
    auto, ridge = (score(y[150:], trial.predict(m)).r2.mean() for m in (Auto(), Ridge()))
    return auto, ridge, Auto().fit(trial.training).composition


def test_auto_finds_a_sparse_signal_and_says_so():
    weights = np.zeros((300, 3))
    weights[:5] = np.random.default_rng(0).normal(size=(5, 3))
    auto, ridge, composition = auto_and_ridge(weights, seed=1)
    assert auto > max(ridge + 0.2, 0.4)
    assert sum(share for name, share in composition.items() if "sparse" in name).min() > 0.8


def test_auto_stretches_what_many_noisy_variables_shrink():
    random = np.random.default_rng(0)
    latent = random.normal(size=(400, 1))
    x = random.normal(size=(400, 1500)) + latent * random.normal(scale=0.1, size=1500)
    y = random.normal(size=(400, 3)) + 2 * latent
    trial = trial_of(x, y, first_rows(100, 400))
    auto, ridge, pls = (
        score(y[100:], trial.predict(m)).r2.mean() for m in (Auto(), Ridge(), PartialRegression())
    )
    assert auto > max(ridge + 0.05, pls)


def test_auto_keeps_up_with_pls_on_faint_traits_in_many_variables():
    leads = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        traits = random.normal(size=(400, 3))
        x = 0.15 * traits @ random.normal(size=(3, 600)) + random.normal(size=(400, 600))
        y = 0.5 * traits @ random.normal(size=(3, 8)) + random.normal(size=(400, 8))
        trial = trial_of(x, y, first_rows(120, 400))
        auto, pls = (score(y[120:], trial.predict(m)).r2.mean() for m in (Auto(), PartialSvd(3)))
        leads.append(auto - pls)
    assert np.mean(leads) > -0.01


def test_auto_predicts_an_unscaled_target_in_tiny_units():
    x, y = study(200, 6, 2, noise=0.1)
    y *= [1e5, 1e-4]
    trial = trial_of(x, y, last_quarter(200), scale=False)
    auto, ols = (score(y[150:], trial.predict(m)).r2 for m in (Auto(), Ridge(alpha=0)))
    assert (auto > ols - 0.02).all()


def test_auto_finds_a_low_rank_signal():
    random = np.random.default_rng(0)
    auto, ridge, _ = auto_and_ridge(random.normal(size=(100, 1)) * random.normal(size=15), seed=1)
    assert auto > ridge + 0.05


def test_auto_keeps_up_with_ridge_on_a_dense_signal():
    auto, ridge, _ = auto_and_ridge(np.random.default_rng(0).normal(size=(100, 6)), seed=1)
    assert auto > ridge - 0.01
