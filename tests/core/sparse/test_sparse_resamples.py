"""A batch of resamples, which never copies X, against each resample's own rows."""

import numpy as np
import pytest

from crossmode.core.association.sample import Cells, Sample
from crossmode.core.association.sparse import Sparse, SparseStudy, SparseTraining
from crossmode.core.association.sparse_bootstrap import SparseResampler
from crossmode.core.confounds import Confounds
from crossmode.core.sparse.folds import Folds
from crossmode.core.sparse.modes import Coupling, followed_modes
from crossmode.core.tiles import TiledMatrix


def study_of(n, p, canonical, groups=1, confounds=0, scale=True, y_penalty=0.2):
    rng = np.random.default_rng(p)
    latent, x, y = rng.normal(size=(n, 2)), rng.normal(size=(n, p)), rng.normal(size=(n, 4))
    x[:, :8] += np.repeat(latent * [3, 1.5], 4, axis=1)
    y += np.repeat(latent * [3, 1.5], 2, axis=1)
    nuisance, codes = rng.normal(size=(n, confounds)), np.arange(n) % groups
    x += nuisance @ rng.normal(size=(confounds, p)) + 50 * codes[:, None]
    x *= rng.uniform(1, 2, size=(groups, p))[codes]
    x[:, -1] = 7
    if scale:  # a column that is constant without row 0, and one with an outlier there
        x[:, -2], x[0, -3] = np.arange(n) == 0, 1e7
    penalties = {"penalty": 0.3, "y_penalty": y_penalty}
    variant = Sparse(canonical=canonical, scale=scale, units=np.arange(n), **penalties)
    sample = Sample(y, Confounds.numeric(nuisance), Cells(codes, groups))
    return SparseStudy(variant, TiledMatrix.of(x), sample)


def resampled(study):
    """The sample's modes, three resamples of which the first lacks row 0, and their weights."""
    n = len(study.sample.y)
    training = SparseTraining.of(study, np.arange(n), exact=True)
    modes = training.fit(2)
    counts = np.random.default_rng(0).multinomial(n, np.ones(n) / n, size=3)
    counts[:, 0] = 0, 1, 2
    return modes, counts, SparseResampler.of(training, modes, None).replicates(1.0 * counts)


@pytest.fixture(autouse=True)
def exact_resamples(monkeypatch):
    monkeypatch.setattr("crossmode.core.association.sparse_bootstrap.RESAMPLE_TOLERANCE", 1e-6)


@pytest.mark.parametrize("canonical", [False, True])
@pytest.mark.parametrize(("n", "p"), [(60, 40), (200, 12), (90, 800), (2_000, 40)])
@pytest.mark.parametrize(
    "design",
    [{}, {"confounds": 2, "y_penalty": 0}, {"groups": 2, "confounds": 2}, {"scale": False}],
)
def test_a_resample_has_the_modes_of_its_own_rows(monkeypatch, canonical, n, p, design):
    # A resample keeps the sample's ridges and units, which its own rows would move a little.
    for module in ("sparse.modes", "association.sparse_bootstrap"):
        ridge = 0.5 if canonical else None
        monkeypatch.setattr(f"crossmode.core.{module}.default_ridge", lambda *_, at=ridge: at)
    study = study_of(n, p, canonical, **design)
    modes, counts, found = resampled(study)
    whole = SparseTraining.of(study, np.arange(n), exact=True)
    like = Coupling.of(whole.z, whole.terms, Folds.whole(n), canonical)
    for number, each in enumerate(counts):
        own = SparseTraining.of(study, np.repeat(np.arange(n), each), exact=True)
        coupling = Coupling.of(own.z, own.terms, Folds.whole(len(own.z)), canonical)
        for table, kept in ((coupling.x, like.x), (coupling.y, like.y)):
            table.ridge *= (kept.unit / table.unit) ** 2
        folds = coupling.x.folds
        targets = folds.training(coupling.y.columns)
        coupling = Coupling.between(coupling.x, coupling.y, targets, coupling.y_test)
        pairs = followed_modes(coupling, modes.modes)
        for weights, (expected,), side in zip(found, pairs, (own.z, own.terms), strict=True):
            length = np.std(side @ expected.T, axis=0, ddof=1) if canonical else 1
            assert abs(weights.salience[number]) == pytest.approx(
                abs(expected.T / length), abs=1e-3
            )


@pytest.mark.parametrize("canonical", [False, True])
@pytest.mark.parametrize("design", [{}, {"confounds": 2}, {"scale": False}])
def test_a_resample_has_the_loadings_of_its_own_rows(canonical, design):
    study = study_of(90, 800, canonical, **design)
    _, counts, (x, y) = resampled(study)
    for number, each in enumerate(counts):
        own = SparseTraining.of(study, np.repeat(np.arange(90), each), exact=True)
        scores = np.hstack([own.z @ x.salience[number], own.terms @ y.salience[number]])
        for side, found in [
            (own.z, [x.loading[number], x.cross_loading[number]]),
            (own.terms, [y.cross_loading[number], y.loading[number]]),
        ]:
            varies = side.any(axis=0)
            expected = np.corrcoef(side[:, varies].T, scores.T)[:-4, -4:]
            assert np.hstack(found)[varies] == pytest.approx(expected, abs=1e-4)
            assert not np.hstack(found)[~varies].any()
