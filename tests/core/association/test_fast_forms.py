"""Each fast form against a slow, obvious version, on both sides of p = n."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import linalg, stats

from crossmode.core.association import bootstrap, nulls, pca, rescaling, stability
from crossmode.core.association.adjustment import Adjustment
from crossmode.core.association.algebra import largest_singular_value
from crossmode.core.association.cca import Canonical
from crossmode.core.association.factor import ResampledRows
from crossmode.core.association.fit import Weights
from crossmode.core.association.pca import Principal
from crossmode.core.association.pipeline import Inference, associate, null_model
from crossmode.core.association.pls import Contrasts, Multiblock, Task
from crossmode.core.association.sample import Cells, Sample
from crossmode.core.association.stability import BootstrapPlan
from crossmode.core.association.tile_replicates import Moments
from crossmode.core.association.variant import Variant
from crossmode.core.confounds import Confounds
from crossmode.core.parallel import Work
from crossmode.core.resampling import Bootstraps, Dependence
from crossmode.core.splits import kfold_splits, shuffle_splits
from crossmode.core.tiles import TiledMatrix
from tests.support.association import correlations, planted, residuals

N, EVERY = 48, slice(None)
FREE = Dependence.of(np.arange(N))
shapes = pytest.mark.parametrize("p", [9, 110])
with_confounds = pytest.mark.parametrize("n_confounds", [0, 3])


@dataclass(frozen=True)
class Slow:
    x: np.ndarray
    y: np.ndarray
    confounds: np.ndarray
    group: np.ndarray

    @classmethod
    def draw(cls, p, n_confounds, groups=1, q=4):
        x, y = planted(N, p, q, seed=p)
        rng = np.random.default_rng(1)
        group = np.arange(N) % (groups + 1) % groups
        confounds = rng.normal(size=(N, n_confounds)) + group[:, None] / 2
        x = x + confounds @ rng.normal(size=(n_confounds, p)) + rng.normal(size=(groups, p))[group]
        return cls(x * rng.uniform(0.5, 3, p), y + confounds.sum(axis=1)[:, None], confounds, group)

    def take(self, rows):
        return Slow(*(values[rows] for values in vars(self).values()))

    @property
    def members(self):
        return [self.group == level for level in np.unique(self.group)]

    def within(self, values, scale=True):
        values = residuals(values, *self.members, self.confounds)
        for rows in self.members if scale else ():
            values[rows] /= values[rows].std(axis=0, ddof=1)
        return values

    def adjusted(self):
        slopes = np.linalg.lstsq(np.column_stack([self.confounds, *self.members]), self.x)[0]
        return residuals(self.x - self.confounds @ slopes[: self.confounds.shape[1]])

    def means(self):
        return np.array([self.adjusted()[rows].mean(axis=0) for rows in self.members])

    def relation(self, name):
        x, y = (self.within(values, name != "covariance") for values in (self.x, self.y))
        blocks = [y[rows].T @ x[rows] / (rows.sum() - 1) for rows in self.members]
        task = self.means() - self.means().mean(axis=0)
        if name == "multiblock":
            stacked = np.vstack([part for pair in zip(task, blocks, strict=True) for part in pair])
            return stacked / np.linalg.norm(stacked, axis=1, keepdims=True)
        return task if name == "task" else np.vstack(blocks)

    def sample(self, variant):
        has_y = type(variant) not in (Task, Principal) and not getattr(variant, "of_means", False)
        cells = Cells(self.group, groups=len(self.members))
        return Sample(self.y if has_y else self.y[:, :0], Confounds.numeric(self.confounds), cells)

    def fast(self, variant, components=2, **inference):
        inference = Inference(components=components, **inference)
        return associate(variant, TiledMatrix.of(self.x), self.sample(variant), inference, Work())

    def bootstrap(self, count=30, **options):
        draws = Bootstraps.of(FREE, count, 0, self.group)
        rows = [np.repeat(np.arange(N), counts) for counts in draws.counts(EVERY)]
        return BootstrapPlan(draws, FREE.unit, **options), rows


VARIANTS = {
    "pls": Variant(),
    "covariance": Variant(scale=False),
    "task": Task(centring="within_condition"),
    "multiblock": Multiblock(centring="within_condition"),
}


@shapes
@with_confounds
@pytest.mark.parametrize(
    ("name", "groups"),
    [("pls", 1), ("pls", 3), ("covariance", 1), ("covariance", 3), ("task", 3), ("multiblock", 3)],
)
def test_the_fit_is_the_svd_of_r(name, groups, p, n_confounds):
    data = Slow.draw(p, n_confounds, groups)
    v, s, u = np.linalg.svd(data.relation(name), full_matrices=False)
    signs = np.sign(u[np.arange(2), np.abs(u[:2]).argmax(axis=1)])
    found = data.fast(VARIANTS[name]).solution
    np.testing.assert_allclose(found.singular, s[s > 1e-9], rtol=1e-8)
    np.testing.assert_allclose(found.x.salience, u[:2].T * signs, atol=1e-9)
    np.testing.assert_allclose(found.y.salience, v[:, :2] * signs, atol=1e-9)
    z = data.adjusted() if name in ("task", "multiblock") else data.within(data.x, name == "pls")
    np.testing.assert_allclose(found.x_scores, z @ found.x.salience, atol=1e-8)
    if name != "covariance" or groups == 1:
        np.testing.assert_allclose(found.x.loading, correlations(z, found.x_scores), atol=1e-9)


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


@pytest.mark.parametrize("variant", [Variant(), VARIANTS["multiblock"], Canonical(alpha=50)])
@pytest.mark.parametrize("unit", [1, 1e-20])
def test_single_precision_leaves_the_nulls_as_they_are(monkeypatch, variant, unit):
    data = Slow.draw(110, 3, groups=1 if isinstance(variant, Canonical) else 2)
    data, families = (
        replace(data, x=data.x * unit),
        Dependence.of(np.arange(N), [np.arange(N) % 40]),
    )
    model = null_model(variant, data.sample(variant), families, 20, seed=0)
    double = data.fast(variant, null_model=model).significance.null
    monkeypatch.setattr(nulls, "SINGLE_PRECISION_FROM", 0)
    single = data.fast(variant, null_model=model).significance.null
    np.testing.assert_allclose(single, double, rtol=1e-5)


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


@shapes
@with_confounds
def test_the_sequential_null_matches_permuting_and_projecting_by_hand(p, n_confounds):
    data = Slow.draw(p, n_confounds)
    model = null_model(Variant(), data.sample(Variant()), FREE, 40, seed=0)
    found = data.fast(Variant(), null_model=model, level=0.9).significance
    z, y = data.within(data.x), data.within(data.y)

    def rearranged(rest_y, rest_z, *nuisance):
        row_weights = np.square(residuals(z, *nuisance)).sum(axis=1)
        for order in model.draws.take(EVERY):
            moved = residuals(rest_y[order], *nuisance)
            moved *= np.sqrt(row_weights @ rest_y[order] ** 2 / (row_weights @ moved**2))
            yield moved.T @ rest_z / (N - 1)

    r = y.T @ z / (N - 1)
    noise = np.mean([each @ each.T for each in rearranged(y, z, data.confounds)], axis=0)
    v = np.linalg.eigh(r @ r.T - noise)[1][:, ::-1]
    u = r.T @ v
    if p > N:
        _, s, axes = np.linalg.svd(z, full_matrices=False)
        u = axes.T * (1 - np.mean(s**2) / np.maximum(s**2, np.mean(s**2))) @ axes @ u
    for step in range(3):
        rest_y = y - y @ v[:, :step] @ v[:, :step].T
        rest_z = z - z @ u[:, :step] @ np.linalg.pinv(u[:, :step])
        nulls = list(rearranged(rest_y, rest_z, data.confounds, y @ v[:, :step]))
        np.testing.assert_allclose(found.null[:, step], np.linalg.svdvals(nulls)[:, 0])
        observed = np.linalg.norm(rest_y.T @ rest_z / (N - 1), 2)
        assert found.statistic[step] == pytest.approx(observed)


@shapes
def test_the_same_index_null_is_the_svd_of_each_permutation(p):
    data = Slow.draw(p, 0, groups=2)
    model = null_model(Variant(), data.sample(Variant()), FREE, 20, 0, "same_index")
    found = data.fast(Variant(), null_model=model, test="same_index").significance
    relations = [
        replace(data, y=data.y[order]).relation("pls") for order in model.draws.take(EVERY)
    ]
    np.testing.assert_allclose(found.null, np.linalg.svdvals(relations), rtol=1e-7)


def test_lanczos_finds_the_largest_singular_value_of_large_matrices():
    matrices = np.random.default_rng(0).normal(size=(6, 120, 150))
    matrices[0], matrices[1] = 0, np.outer(matrices[1, :, 0], matrices[1, 0])
    expected = np.linalg.svdvals(matrices)[:, :1]
    np.testing.assert_allclose(largest_singular_value(matrices), expected, rtol=1e-5)


def whitened_svd(z, y, alpha=0, alpha_y=0):
    left, right = (
        linalg.fractional_matrix_power(side.T @ side + penalty * np.eye(side.shape[1]), -0.5)
        for side, penalty in ((z, alpha), (y, alpha_y))
    )
    u, s, v = np.linalg.svd(left @ z.T @ y @ right, full_matrices=False)
    return left @ u * np.sqrt(N - 1), s, right @ v.T * np.sqrt(N - 1)


@with_confounds
@pytest.mark.parametrize(
    ("p", "options"),
    [(9, {}), (110, {"x_reduction": 5}), (9, {"alpha": 20}), (110, {"alpha": 300, "alpha_y": 5})],
)
def test_cca_is_the_svd_of_the_whitened_products(p, options, n_confounds):
    data = Slow.draw(p, n_confounds)
    z, y = data.within(data.x), data.within(data.y)
    axes = np.linalg.svd(z)[2][: options.get("x_reduction")].T
    u, s, v = whitened_svd(z @ axes, y, options.get("alpha", 0), options.get("alpha_y", 0))
    found = data.fast(Canonical(**options)).solution
    signs = np.sign((v[:, :2] * found.y.salience).sum(axis=0))
    np.testing.assert_allclose(found.singular, s)
    np.testing.assert_allclose(found.x.salience, axes @ u[:, :2] * signs, atol=1e-8)
    np.testing.assert_allclose(found.y.salience, v[:, :2] * signs, atol=1e-8)


def test_the_null_and_the_replicates_of_cca_match_refitting():
    data = Slow.draw(9, 3)
    model = null_model(Canonical(), data.sample(Canonical()), FREE, 20, seed=0)
    plan, resamples = data.bootstrap()
    found = data.fast(Canonical(), null_model=model, bootstrap=plan)
    z, y = data.within(data.x), data.within(data.y)
    permuted = [residuals(y[order], data.confounds) for order in model.draws.take(EVERY)]
    wilks = [np.prod(1 - whitened_svd(z, each)[1] ** 2) for each in permuted]
    np.testing.assert_allclose(found.significance.null[:, 0], -np.log(wilks))
    drawn = [replace(data, x=z).take(rows) for rows in resamples]
    v = found.solution.y.salience
    slopes = [np.linalg.lstsq(each.adjusted(), each.within(each.y) @ v)[0] for each in drawn]
    expected = found.solution.x.salience * found.solution.singular[:2] / np.std(slopes, 0, ddof=1)
    np.testing.assert_allclose(found.bootstrap.x.bootstrap_ratio, expected, rtol=1e-6)


@shapes
def test_pca_is_the_svd_of_standardised_x(p):
    data = Slow.draw(p, 3)
    _, s, u = np.linalg.svd(data.within(data.x), full_matrices=False)
    found = data.fast(Principal()).solution
    np.testing.assert_allclose(found.singular, s[s > 1e-9])
    np.testing.assert_allclose(np.abs(found.x.salience), np.abs(u[:2].T), atol=1e-9)


@shapes
def test_pca_replicates_from_lanczos_are_those_of_a_full_decomposition(monkeypatch, p):
    data = Slow.draw(max(p, 20), 3)
    plan, _ = data.bootstrap()
    full = data.fast(Principal(), 1, bootstrap=plan).bootstrap.x.loading_ratio
    monkeypatch.setattr(pca, "FEWEST_FOR_LANCZOS", 0)
    found = data.fast(Principal(), 1, bootstrap=plan).bootstrap.x.loading_ratio
    np.testing.assert_allclose(found, full, rtol=1e-6)


@pytest.mark.parametrize("p", [2, 20, 110, 8 * N])
def test_dealing_out_orders_gives_the_null_of_shuffling_every_column_anew(p):
    data = Slow.draw(p, 0)
    model = null_model(Principal(), data.sample(Principal()), FREE, 150, seed=0)
    ours = data.fast(Principal(), null_model=model).significance.null[:, 0]
    rng, z = np.random.default_rng(0), data.within(data.x)
    theirs = [np.linalg.norm(rng.permuted(z, axis=0), 2) for _ in range(150)]
    assert abs(ours.mean() - np.mean(theirs)) < 0.5 * np.std(theirs)
    assert ours.std() == pytest.approx(np.std(theirs), rel=0.25)


@shapes
@pytest.mark.parametrize("of_means", [True, False])
def test_contrasts_give_saliences_without_an_svd(of_means, p):
    data = Slow.draw(p, 3, groups=3, q=1)
    matrix = np.array([[1, 0, -1], [1, -1, 0]]).T / np.sqrt(2)
    expected = (data.means() if of_means else data.relation("pls")).T @ matrix
    found = data.fast(Contrasts(matrix=matrix, of_means=of_means)).solution
    np.testing.assert_allclose(found.x.salience, expected, atol=1e-9)
    np.testing.assert_allclose(found.singular, np.linalg.norm(expected, axis=0))


def held_out_correlations(data, split):
    sides = []
    for values in (data.x, data.y):
        design = np.column_stack([np.ones(N), data.confounds])
        values = values - design @ np.linalg.lstsq(design[split.train], values[split.train])[0]
        sides.append(values / values[split.train].std(axis=0))
    z, y = sides
    v, _, u = np.linalg.svd(y[split.train].T @ z[split.train], full_matrices=False)
    return np.diag(correlations(z[split.test] @ u.T, y[split.test] @ v))


@shapes
@with_confounds
def test_held_out_correlations_and_their_null_learn_from_training_rows_alone(p, n_confounds):
    data, splits = Slow.draw(p, n_confounds), kfold_splits(FREE.unit, 3, seed=0)
    model = null_model(Variant(), data.sample(Variant()), FREE, 5, seed=0)
    found = data.fast(Variant(), splits=splits, held_out_model=model).validation
    y = residuals(data.y, data.confounds)
    copies = [data, *(replace(data, y=y[order]) for order in model.draws.take(EVERY))]
    expected = [
        np.mean([held_out_correlations(each, s) for s in splits], axis=0) for each in copies
    ]
    np.testing.assert_allclose([found.correlation, *found.null], expected, atol=1e-8)


@shapes
def test_split_halves_correlate_the_saliences_of_two_separate_fits(p):
    data, halves = Slow.draw(p, 3), shuffle_splits(FREE.unit, 2, 0.5, seed=0)
    found = data.fast(Variant(), halves=halves).reliability
    scaled = replace(data, x=data.within(data.x))
    for split, reliability in zip(halves, found, strict=True):
        parts = [scaled.take(rows) for rows in (split.train, split.test)]
        (v, _, u), (other_v, _, other_u) = (
            np.linalg.svd(part.within(part.y).T @ part.adjusted()) for part in parts
        )
        pairs = (u[:2].T, other_u[:2].T), (v[:, :2], other_v[:, :2])
        np.testing.assert_allclose(reliability, [np.abs(np.diag(correlations(*x))) for x in pairs])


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
