"""Which variables carry the components: bootstrap ratios, intervals, p-values and q-values."""

import math
from collections import defaultdict
from dataclasses import MISSING, dataclass, field, fields
from itertools import zip_longest
from typing import Literal, Self

import numpy as np

from crossmode.core.arrays import Floats, Indices, Mask
from crossmode.core.association.fit import Fit, Solution, Weights
from crossmode.core.association.replicates import Replicates, Resampler, Small
from crossmode.core.association.rescaling import Kind, Precision
from crossmode.core.association.tile_replicates import TilePass, fisher_z, moments
from crossmode.core.parallel import Work
from crossmode.core.resampling import BootstrapDraws
from crossmode.core.statistics import benjamini_hochberg, ratio
from crossmode.core.tiles import spans

COVERAGE = 0.95
# A batch makes about this many replicates of each kind, so that its products stay in cache.
BATCH_REPLICATES = 256
BATCH_CELLS = 2**21
# The row weights that are held at once. X is read once for each such round.
ROUND_CELLS = 2**23
# From this many rows × columns × resamples, the products with X run in single precision. That
# halves their time, and moves a ratio by a millionth, where Monte Carlo error moves it by 3%.
SINGLE_PRECISION_FROM = 2**32
TILE_COLUMNS = 512
TILE_CELLS = 2**20
# Replicates whose variance is below this share of their mean square do not vary.
STEADY_TOLERANCE = 1e-13


@dataclass(frozen=True, eq=False)
class BootstrapPlan:
    draws: BootstrapDraws
    # (n,): what is drawn whole. Their number sets the degrees of freedom.
    unit: Indices
    loadings: bool = True
    test: Literal["cross_loading", "loading"] = "cross_loading"
    includes_sample: bool = False
    # (p,): each variable's network block, or −1.
    block_of: Indices | None = None


@dataclass(frozen=True, eq=False)
class Stability:
    """Variables, or network blocks, by components. NaN where nothing was replicated."""

    bootstrap_ratio: Floats
    loading_ratio: Floats
    loading_low: Floats
    loading_high: Floats
    cross_loading_low: Floats
    cross_loading_high: Floats
    p_value: Floats
    q_value: Floats
    # For sparse variants: the share of resamples that select the variable.
    selection_frequency: Floats | None = None


@dataclass(frozen=True, eq=False)
class Bootstrap:
    x: Stability
    y: Stability
    networks: Stability | None
    # (resamples, cells, k), for variants that compare cell means.
    cell_means: Floats | None


def block_means(weights: Weights, block_of: Indices, varies: Mask) -> tuple[Weights, Indices]:
    """Averages over the variables of each block that are not constant, and their numbers."""
    counted = (block_of >= 0) & varies
    sizes = np.bincount(block_of[counted], minlength=block_of.max() + 1)

    def mean(values: Floats) -> Floats:
        sums = [np.bincount(block_of[counted], each, len(sizes)) for each in values[counted].T]
        return ratio(np.transpose(sums), sizes[:, None].astype(np.float64), 0)

    return Weights(*map(mean, vars(weights).values())), sizes


def bootstrap(
    fit: Fit, solution: Solution, plan: BootstrapPlan, passed: Mask, work: Work
) -> Bootstrap:
    """`passed` marks the components whose variables are tested."""
    large = math.prod(fit.source.x.shape) * len(plan.draws) >= SINGLE_PRECISION_FROM
    precision: Precision = np.float32 if large else np.float64
    resampler = Resampler(fit, plan.draws, plan.loadings, np.flatnonzero(passed), precision)
    sums = _accumulate(resampler, solution, plan, work)
    n_units, layout = int(plan.unit.max()) + 1, fit.relation.layout
    cell_units = np.array([len(np.unique(plan.unit[rows])) for rows in fit.sample.cells.members])
    y_units = np.where(layout.means, n_units, cell_units[layout.cell])[:, None]
    inference = StabilityRule(plan, passed)
    varies = solution.x_scaler.varies
    x_spreads = {
        kind: replicate_spread(sums.moments.pop(kind), sums.count).T for kind in list(sums.moments)
    }
    x_scaled = solution.x.salience * fit.variant.replicate_gain(fit.modes)
    y = {kind: np.concatenate(parts) for kind, parts in sums.y.items()}
    cell_means = y.pop("cell_means", None)
    y_scaled = fit.variant.anchored(fit.relation, fit.modes).y
    y_varies = np.asarray(fit.relation.terms.any(axis=0))
    networks = None
    if plan.block_of is not None:
        means, sizes = block_means(solution.x, plan.block_of, varies)
        averages = {
            kind: each.mT / np.maximum(sizes, 1)[:, None] for kind, each in sums.blocks.items()
        }
        networks = inference.of(means, means.salience, _spreads(averages), n_units, sizes > 0)
    return Bootstrap(
        inference.of(solution.x, x_scaled, x_spreads, n_units, varies),
        inference.of(solution.y, y_scaled, _spreads(y), y_units, y_varies),
        networks,
        cell_means,
    )


@dataclass(eq=False)
class _Sums:
    count: int
    moments: dict[Kind, Floats] = field(default_factory=dict)
    blocks: dict[Small, Floats] = field(default_factory=dict)
    y: dict[Small, list[Floats]] = field(default_factory=dict)
    done: int = 0

    def add(self, batches: list[Replicates], tile_pass: TilePass, work: Work) -> Self:
        n_rows, n_columns = tile_pass.fit.source.x.shape
        y = {kind: np.concatenate([batch.y[kind] for batch in batches]) for kind in batches[0].y}
        resamples = slice(self.done, self.done + len(y["salience"]))
        tiles = spans(n_columns, min(TILE_COLUMNS, max(32, TILE_CELLS // n_rows)))
        scores: list[Floats] = []
        for span, tile in zip(tiles, work.map(TilePass.sums, tile_pass, tiles), strict=True):
            for kind, part in tile.moments.items():
                if kind not in self.moments:
                    self.moments[kind] = np.zeros((*part.shape[:2], n_columns))
                self.moments[kind][..., span] += part
            for kind, sums in tile.block_sums.items():
                if kind not in self.blocks:
                    assert tile_pass.block_of is not None
                    shape = self.count, sums.shape[1], tile_pass.block_of.max() + 1
                    self.blocks[kind] = np.zeros(shape)
                self.blocks[kind][resamples][..., tile.blocks] += sums
            scores = [a + b for a, b in zip_longest(scores, tile.scores, fillvalue=np.zeros(1))]
        if scores:
            y["salience"][:, ~tile_pass.fit.relation.layout.means] = tile_pass.y_side(scores)
        for small, values in y.items():
            self.y.setdefault(small, []).append(values)
        self.done = resamples.stop
        return self


def _accumulate(resampler: Resampler, solution: Solution, plan: BootstrapPlan, work: Work) -> _Sums:
    fit, count = resampler.fit, len(resampler.fit.modes.singular)
    kinds = count * (1 + plan.loadings) + len(resampler.crossed) * plan.loadings
    cells = len(fit.sample.y) * (
        kinds + 1 + fit.sample.y.shape[1] + fit.source.adjustment.coding.rank
    )
    size = max(1, min(max(32, BATCH_REPLICATES // count), 64, BATCH_CELLS // cells))
    batches = spans(len(plan.draws), size) + [slice(0, 0)] * plan.includes_sample
    rounds = spans(len(batches), max(1, ROUND_CELLS // (size * cells)))
    sums = _Sums(len(plan.draws) + plan.includes_sample)
    for part in rounds:
        stage = work.stage(part.start / len(batches), part.stop / len(batches))
        made = list(stage.stage(0, 0.2).map(Resampler.batch, resampler, batches[part]))
        tile_pass = TilePass(
            fit,
            [each.rows for each in made],
            solution.x.salience,
            plan.block_of,
            resampler.precision,
            resampler.square_v,
        )
        sums.add(made, tile_pass, stage.stage(0.2, 1))
    return sums


def replicate_spread(sums: Floats, count: int) -> Floats:
    total, squares = sums
    variance: Floats = (squares - total**2 / count) / (count - 1)
    variance[variance <= STEADY_TOLERANCE / count * squares] = 0
    return np.sqrt(variance)


def _spreads(replicates: dict[Small, Floats]) -> dict[Kind, Floats]:
    spreads: dict[Kind, Floats] = {}
    for kind, values in replicates.items():
        if kind != "cell_means":
            values = fisher_z(values) if kind == "cross_loading" else values
            spreads[kind] = replicate_spread(moments(values.copy()), len(values))
    return spreads


@dataclass(frozen=True, eq=False)
class StabilityRule:
    plan: BootstrapPlan
    passed: Mask

    def of(
        self,
        weights: Weights,
        scaled: Floats,
        spreads: dict[Kind, Floats],
        n_units: int | Indices,
        varies: Mask,
    ) -> Stability:
        """A component at a time, which keeps the temporary arrays small."""
        freedom = np.clip(np.ravel(n_units) - 3, 1, len(self.plan.draws) - 1)
        crossed = iter(spreads["cross_loading"].T if "cross_loading" in spreads else ())
        unknown = np.broadcast_to(np.nan, scaled.shape)
        found: dict[str, Floats] = defaultdict(lambda: np.full(scaled.shape, np.nan, order="F"))
        for index, passed in enumerate(self.passed):
            columns = {}
            if "salience" in spreads:
                columns["bootstrap_ratio"] = _over(scaled[:, index], spreads["salience"][:, index])
            if "loading" in spreads:
                loading, spread = weights.loading[:, index], spreads["loading"][:, index]
                columns |= _loading_columns(loading, spread, freedom)
            if passed and (cross_spread := next(crossed, None)) is not None:
                columns |= self._tested(
                    weights.cross_loading[:, index], cross_spread, columns, freedom, varies
                )
            for name, values in columns.items():
                found[name][:, index] = values
        required = [field.name for field in fields(Stability) if field.default is MISSING]
        return Stability(**{name: found.get(name, unknown) for name in required})

    def _tested(
        self,
        cross_loading: Floats,
        spread: Floats,
        columns: dict[str, Floats],
        freedom: Indices,
        varies: Mask,
    ) -> dict[str, Floats]:
        from scipy.special import ndtr, stdtr

        if self.plan.test == "loading":
            p_values = 2 * ndtr(-np.abs(columns["loading_ratio"]))
        else:
            p_values = 2 * stdtr(freedom, -np.abs(_over(fisher_z(cross_loading), spread)))
        q_values = p_values.copy()
        q_values[varies] = benjamini_hochberg(p_values[varies])
        low, high = _interval(cross_loading, spread, freedom)
        return {
            "cross_loading_low": low,
            "cross_loading_high": high,
            "p_value": p_values,
            "q_value": q_values,
        }


def _loading_columns(loading: Floats, spread: Floats, freedom: Indices) -> dict[str, Floats]:
    # The slope of Fisher's z carries the loading's spread onto that scale.
    low, high = _interval(loading, spread / np.maximum(1 - loading**2, STEADY_TOLERANCE), freedom)
    return {"loading_ratio": _over(loading, spread), "loading_low": low, "loading_high": high}


def _over(estimates: Floats, spreads: Floats) -> Floats:
    """A constant column has a weight of 0 in every replicate, and a ratio of 0."""
    return np.where((estimates == 0) & (spreads == 0), 0, ratio(estimates, spreads))


def _interval(correlations: Floats, z_spread: Floats, freedom: Indices) -> tuple[Floats, Floats]:
    from scipy.special import stdtrit

    centre, reach = fisher_z(correlations), stdtrit(freedom, (1 + COVERAGE) / 2) * z_spread
    low, high = np.tanh(centre - reach), np.tanh(centre + reach)
    return np.minimum(low, correlations), np.maximum(high, correlations)
