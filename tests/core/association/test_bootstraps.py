"""Bootstraps against refitting every resample, on both sides of p = n."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, stats

from crossmode.core.association import algebra, bootstrap, rescaling, stability, ties
from crossmode.core.association.adjustment import Adjustment
from crossmode.core.association.cca import Canonical
from crossmode.core.association.factor import ResampledRows
from crossmode.core.association.fit import Weights
from crossmode.core.association.pca import Principal
from crossmode.core.association.sample import Cells, Sample
from crossmode.core.association.stability import BootstrapPlan
from crossmode.core.association.tile_replicates import Moments
from crossmode.core.association.variant import Variant
from crossmode.core.confounds import Confounds
from crossmode.core.resampling import Bootstraps
from tests.support.association import correlations, residuals
from tests.support.slow_association import FREE, VARIANTS, N, Slow, shapes, with_confounds


@shapes
@with_confounds
@pytest.mark.parametrize(
    ("name", "groups"), [("pls", 1), ("pls", 2), ("covariance", 2), ("task", 3)]
)
@pytest.mark.parametrize("q", [2, 4])
def test_bootstrap_ratios_match_refitting_every_resample(name, groups, q, p, n_confounds):
    data = Slow.draw(p, n_confounds, groups, q)
    plan, resamples = data.bootstrap()
    found = data.fast(VARIANTS[name], bootstrap=plan)
    u, v, s = found.solution.x.salience, found.solution.y.salience, found.solution.singular[:2]
    relations = np.array([data.take(rows).relation(name) for rows in resamples])
    x_ratio, y_ratio = (
        u * s / (relations.mT @ v).std(0, ddof=1),
        v * s / (relations @ u).std(0, ddof=1),
    )
    np.testing.assert_allclose(found.bootstrap.x.bootstrap_ratio, x_ratio, rtol=1e-7)
    np.testing.assert_allclose(found.bootstrap.y.bootstrap_ratio, y_ratio, rtol=1e-7)


@shapes
@with_confounds
@pytest.mark.parametrize("name", ["pls", "task"])
def test_loadings_are_replicated_from_each_resamples_own_components(name, p, n_confounds):
    data = Slow.draw(p, n_confounds, 3 if name == "task" else 1)
    block_of = np.arange(p) % 3 - 1
    plan, resamples = data.bootstrap(block_of=block_of)
    found = data.fast(VARIANTS[name], bootstrap=plan)
    solution, loadings, crossed = found.solution, [], []
    scaled = replace(data, x=data.within(data.x)) if name == "pls" else data
    for rows in resamples:
        drawn = scaled.take(rows)
        z, y = drawn.adjusted(), drawn.within(drawn.y)
        v, _, u = np.linalg.svd(y.T @ z if name == "pls" else drawn.relation(name))
        signs = np.sign((v[:, :2] * solution.y.salience).sum(axis=0))
        terms = y if name == "pls" else np.column_stack([m / m.sum() for m in drawn.members])
        loadings.append(correlations(z, z @ u[:2].T * signs))
        crossed.append(correlations(z, terms @ v[:, :2] * signs))

    def p_values(observed, replicates):
        t = np.arctanh(observed) / np.arctanh(replicates).std(axis=0, ddof=1)
        return 2 * stats.t.sf(np.abs(t), len(resamples) - 1)

    x = found.bootstrap.x
    np.testing.assert_allclose(x.loading_ratio, solution.x.loading / np.std(loadings, 0, ddof=1))
    np.testing.assert_allclose(x.p_value, p_values(solution.x.cross_loading, crossed), rtol=1e-6)
    np.testing.assert_allclose(x.q_value, stats.false_discovery_control(x.p_value, axis=0))
    averaging = np.array([(block_of == block) / np.sum(block_of == block) for block in (0, 1)])
    expected = p_values(averaging @ solution.x.cross_loading, averaging @ np.array(crossed))
    np.testing.assert_allclose(found.bootstrap.networks.p_value, expected, rtol=1e-6)


@pytest.mark.parametrize("p", [30, 110])
def test_tiles_batches_and_single_precision_leave_the_bootstrap_as_it_is(monkeypatch, p):
    data = Slow.draw(p, 3, groups=2)
    plan, _ = data.bootstrap(150, block_of=np.arange(p) // 20)
    whole = data.fast(Variant(), bootstrap=plan).bootstrap
    for module, name, value in (
        (bootstrap, "TILE_COLUMNS", 8),
        (bootstrap, "BATCH_REPLICATES", 1),
        (bootstrap, "ROUND_CELLS", 1),
        (rescaling, "PICKING_FROM", 1),
        (bootstrap, "SINGLE_PRECISION_FROM", 0),
    ):
        monkeypatch.setattr(module, name, value)
        cut = data.fast(Variant(), bootstrap=plan).bootstrap
        for side in ("x", "y", "networks"):
            for column in ("bootstrap_ratio", "loading_ratio", "cross_loading_low"):
                ours, theirs = (getattr(getattr(each, side), column) for each in (cut, whole))
                np.testing.assert_allclose(ours, theirs, rtol=1e-6 if value else 1e-5, atol=1e-7)


def test_single_precision_bears_an_outlier_a_rare_value_and_tiny_units(monkeypatch):
    data = Slow.draw(110, 0, groups=2)
    data.x[0, 0], data.x[:, 1], data.x[:, 2] = 1e6, np.arange(N) < 2, 1e-25 * data.x[:, 2]
    plan, resamples = data.bootstrap()
    monkeypatch.setattr(bootstrap, "SINGLE_PRECISION_FROM", 0)
    found = data.fast(Variant(), bootstrap=plan)

    def relation(drawn):
        with np.errstate(invalid="ignore", divide="ignore"):
            blocks = [correlations(drawn.y[rows], drawn.x[rows]) for rows in drawn.members]
        return np.nan_to_num(np.vstack(blocks))

    solution = found.solution
    replicates = [relation(data.take(rows)).T @ solution.y.salience for rows in resamples]
    expected = solution.x.salience * solution.singular[:2] / np.std(replicates, 0, ddof=1)
    np.testing.assert_allclose(found.bootstrap.x.bootstrap_ratio, expected, rtol=1e-5)


@pytest.mark.parametrize(("z", "z_spread"), [(0, 0.1), (0.6, 0.15), (-2.7, 0.6)])
def test_a_loadings_interval_holds_about_95_percent_of_its_replicates(z, z_spread):
    replicates = np.tanh(np.random.default_rng(0).normal(z, z_spread, 20_000))
    weights, spread = Weights(*np.full((3, 1, 1), np.tanh(z))), np.full((1, 1), replicates.std())
    plan = BootstrapPlan(Bootstraps.of(FREE, 500, 0), FREE.unit)
    rule = stability.StabilityRule(plan, np.array([True]))
    found = rule.of(weights, weights.salience, {"loading": spread}, 500, np.array([True]))
    inside = (found.loading_low < replicates) & (replicates < found.loading_high)
    assert 0.94 < inside.mean() < 0.985


def test_moments_of_single_precision_replicates_keep_a_tiny_spread():
    replicates = (0.99 + 1e-4 * np.random.default_rng(0).normal(size=(64, 2, 3))).astype(np.float32)
    expected = replicates.astype(float).std(axis=0, ddof=1)
    sums = Moments.around(replicates[0]).add(replicates[:40]).add(replicates[40:]).sums()
    spread = stability.replicate_spread(sums, 64)
    np.testing.assert_allclose(spread, expected, rtol=1e-5)


def test_the_replicates_of_cca_regress_the_other_sides_score():
    data = Slow.draw(9, 3)
    plan, resamples = data.bootstrap()
    found, z = data.fast(Canonical(), bootstrap=plan), data.within(data.x)
    drawn = [replace(data, x=z).take(rows) for rows in resamples]
    v = found.solution.y.salience
    slopes = [np.linalg.lstsq(each.adjusted(), each.within(each.y) @ v)[0] for each in drawn]
    expected = found.solution.x.salience * found.solution.singular[:2] / np.std(slopes, 0, ddof=1)
    np.testing.assert_allclose(found.bootstrap.x.bootstrap_ratio, expected, rtol=1e-6)


@shapes
@pytest.mark.parametrize("variant", [Principal(), Variant()])
def test_replicates_from_lanczos_are_those_of_a_full_decomposition(monkeypatch, variant, p):
    data = Slow.draw(max(p, 20), 3, q=20)
    plan, _ = data.bootstrap()
    full = data.fast(variant, 1, bootstrap=plan).bootstrap.x.loading_ratio
    monkeypatch.setattr(algebra, "FEWEST_FOR_ARPACK", 0)
    found = data.fast(variant, 1, bootstrap=plan).bootstrap.x.loading_ratio
    np.testing.assert_allclose(found, full, rtol=1e-6)


@pytest.mark.parametrize("variant", [Variant(), VARIANTS["multiblock"], Principal()])
def test_rounding_a_tall_factor_leaves_the_bootstrap_as_it_is(monkeypatch, variant):
    data = Slow.draw(5, 3, groups=1 if isinstance(variant, Principal) else 2)
    plan, _ = data.bootstrap()
    double = data.fast(variant, bootstrap=plan).bootstrap
    monkeypatch.setattr(bootstrap, "SINGLE_PRECISION_FROM", 0)
    single = data.fast(variant, bootstrap=plan).bootstrap
    for column in ("bootstrap_ratio", "loading_ratio", "cross_loading_low"):
        np.testing.assert_allclose(getattr(single.x, column), getattr(double.x, column), rtol=1e-4)


@pytest.mark.parametrize("n_confounds", [0, 3])
def test_a_resamples_gram_matrix_summed_over_tiles_is_that_of_its_rows(n_confounds):
    rng = np.random.default_rng(0)
    x, confounds = rng.normal(size=(9_000, 100)), rng.normal(size=(9_000, n_confounds))
    drawn = rng.integers(len(x), size=(2, len(x)))
    counts = np.array([np.bincount(rows, minlength=len(x)) for rows in drawn], dtype=float)
    sample = Sample(x[:, :0], Confounds.numeric(confounds), Cells.single(len(x)))
    resampled = ResampledRows(x[None], Adjustment.fit(sample).resampled(counts), Variant().views)
    for gram, rows in zip(resampled.gram, drawn, strict=True):
        z = residuals(x[rows], confounds[rows])
        np.testing.assert_allclose(gram, z.T @ z, atol=1e-8)


@shapes
def test_tied_components_are_tested_together_after_a_procrustes_rotation(monkeypatch, p):
    monkeypatch.setattr(ties, "TIED_FROM", 0)
    data = Slow.draw(p, 3)
    plan, resamples = data.bootstrap()
    found, crossed = data.fast(Variant(), bootstrap=plan), []
    for drawn in map(replace(data, x=data.within(data.x)).take, resamples):
        z, y = drawn.adjusted(), drawn.within(drawn.y)
        v = np.linalg.svd(y.T @ z)[0][:, :2]
        rotation, _ = linalg.orthogonal_procrustes(v, found.solution.y.salience)
        crossed.append(correlations(z, y @ v @ rotation))
    t = np.arctanh(found.solution.x.cross_loading) / np.arctanh(crossed).std(axis=0, ddof=1)
    expected = np.minimum(2 * 2 * stats.t.sf(np.abs(t).max(axis=1), len(resamples) - 1), 1)
    np.testing.assert_allclose(found.bootstrap.x.joint_p_value, np.c_[expected, expected], 1e-6)
