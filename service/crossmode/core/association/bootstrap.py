"""Run a bootstrap: batches of resamples against tiles of X, in the order that reads X least."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from crossmode.core.arrays import Floats, Indices, Mask
from crossmode.core.association.algebra import Precision, product_precision
from crossmode.core.association.fit import Fit, Solution
from crossmode.core.association.nulls import LONGEST_BATCH
from crossmode.core.association.replicates import SAMPLE, Replicates, Resampler, Small
from crossmode.core.association.rescaling import CROSS_LOADINGS, Kind
from crossmode.core.association.stability import (
    Bootstrap,
    BootstrapPlan,
    StabilityRule,
    block_means,
    replicate_spread,
)
from crossmode.core.association.ties import tied_runs
from crossmode.core.association.tile_replicates import (
    Moments,
    Tile,
    TileReader,
    TileSums,
    fisher_z,
)
from crossmode.core.parallel import Work
from crossmode.core.tiles import spans

# A batch makes about this many replicates from a tile, so that they stay in cache.
BATCH_REPLICATES = 2**19
SHORTEST_BATCH = 16
# The cells that refitting a batch may take, and those of the batches that are held at once.
BATCH_CELLS, ROUND_CELLS = 2**21, 2**24
# From this many rows × columns × resamples, the products with X run in single precision. That
# moves a ratio by a millionth, where Monte Carlo error moves it by 3%.
SINGLE_PRECISION_FROM = 2**28
# From this many rows for each of its columns, so do those with the factor.
ROUNDED_FROM = 8
TILE_COLUMNS, TILE_CELLS = 512, 2**20
# So many resamples are looked at first, to see which components are tied.
TIE_RESAMPLES = 32


def for_resampling(fit: Fit, plan: BootstrapPlan) -> Fit:
    """A tall factor is as large as X, so it takes the products' precision. Whitening needs more."""
    _, n_rows, rank = fit.factor.values.shape
    if fit.variant.whitens or n_rows < ROUNDED_FROM * rank:
        return fit
    x = fit.relation.x.rounded(_precision(fit, plan))
    factor = replace(fit.factor, values=x.values)
    return replace(fit, factor=factor, relation=replace(fit.relation, x=x))


def _precision(fit: Fit, plan: BootstrapPlan) -> Precision:
    # With few resamples, a large X gains in memory what it does not in time.
    large = math.prod(fit.source.x.shape) * max(len(plan.draws), 64) >= SINGLE_PRECISION_FROM
    return product_precision(large, *fit.factor.values, fit.relation.y)


def bootstrap(
    fit: Fit, solution: Solution, plan: BootstrapPlan, passed: Mask, work: Work
) -> Bootstrap:
    """`passed` marks the components whose variables are tested."""
    precision = _precision(fit, plan)
    resampler = Resampler(fit, plan.draws, plan.loadings, np.flatnonzero(passed), precision)
    # Contrasts are given, so they cannot mix.
    if plan.loadings and plan.test == "cross_loading" and fit.variant.free_sign:
        resampler = replace(resampler, ties=_ties(resampler, passed, work.stage(0, 0)))
    reader = TileReader(fit.source, solution.x.salience, plan.block_of, precision)
    totals = _accumulate(resampler, reader, plan, work)
    n_units, layout = int(plan.unit.max()) + 1, fit.relation.layout
    cell_units = np.array([len(np.unique(plan.unit[rows])) for rows in fit.sample.cells.members])
    y_units = np.where(layout.means, n_units, cell_units[layout.cell])[:, None]
    rule, varies = StabilityRule(plan, passed, resampler.ties), solution.x_scaler.varies
    count = len(plan.draws) + plan.includes_sample
    x_spreads = {
        kind: replicate_spread(totals.moments.pop(kind), count).T for kind in list(totals.moments)
    }
    x_scaled = solution.x.salience * fit.variant.replicate_gain(fit.modes)
    y = {kind: np.concatenate(parts) for kind, parts in totals.y.items()}
    y_scaled = fit.variant.anchored(fit.relation, fit.modes).y
    y_varies = np.asarray(fit.relation.terms.any(axis=0))
    networks = None
    if plan.block_of is not None:
        means, sizes = block_means(solution.x, plan.block_of, varies)
        averages = {
            kind: np.concatenate(parts).mT / np.maximum(sizes, 1)[:, None]
            for kind, parts in totals.blocks.items()
        }
        networks = rule.of(means, means.salience, _spreads(averages), n_units, sizes > 0)
    return Bootstrap(
        rule.of(solution.x, x_scaled, x_spreads, n_units, varies),
        rule.of(solution.y, y_scaled, _spreads(y), y_units, y_varies),
        networks,
        y.get("cell_means"),
        resampler.ties,
    )


def _ties(resampler: Resampler, passed: Mask, work: Work) -> list[Indices]:
    if passed.sum() < 2:
        return []
    size, _ = _batch_size(resampler, TILE_COLUMNS)
    batches = spans(min(TIE_RESAMPLES, len(resampler.draws)), min(size, TIE_RESAMPLES // 2))
    return tied_runs(
        np.concatenate(list(work.map(Resampler.agreement, resampler, batches))), passed
    )


def _spreads(replicates: dict[Small, Floats]) -> dict[Kind, Floats]:
    spreads: dict[Kind, Floats] = {}
    for kind, values in replicates.items():
        if kind != "cell_means":
            values = fisher_z(values) if kind in CROSS_LOADINGS else values
            sums = Moments.around(values[0]).add(values).sums()
            spreads[kind] = replicate_spread(sums, len(values))
    return spreads


@dataclass(frozen=True, eq=False)
class Totals:
    """X's moments, (2, k, p), and the replicates of Y's side and of the network blocks' sums."""

    moments: dict[Kind, Floats] = field(default_factory=dict)
    y: dict[Small, list[Floats]] = field(default_factory=lambda: defaultdict(list))
    blocks: dict[Small, list[Floats]] = field(default_factory=lambda: defaultdict(list))

    def merge(self, other: Totals) -> None:
        for kind, sums in other.moments.items():
            self.moments[kind] = self.moments.get(kind, 0) + sums
        for own, more in ((self.y, other.y), (self.blocks, other.blocks)):
            for small, parts in more.items():
                own[small] += parts


@dataclass(frozen=True, eq=False)
class Round:
    """Batches of resamples that go through all of X together."""

    resampler: Resampler
    reader: TileReader
    batches: list[Replicates]

    def sums(self, tile: Tile | slice) -> TileSums:
        tile = self.reader.read(tile) if isinstance(tile, slice) else tile
        return tile.sums(self.batches, self.resampler.square_v is not None)

    def add_to(self, totals: Totals, tiles: Iterable[TileSums]) -> Totals:
        n_columns, block_of = len(self.reader.saliences), self.reader.block_of
        blocks: dict[Kind, Floats] = {}
        scores: list[list[Floats]] = []
        for tile in tiles:
            for kind, part in tile.moments.items():
                if kind not in totals.moments:
                    totals.moments[kind] = np.zeros((*part.shape[:2], n_columns))
                totals.moments[kind][..., tile.columns] += part
            for kind, sums in tile.block_sums.items():
                if kind not in blocks:
                    assert block_of is not None
                    blocks[kind] = np.zeros((*sums.shape[:2], block_of.max() + 1))
                    totals.blocks[kind].append(blocks[kind])
                blocks[kind][..., tile.blocks] += sums
            scores = scores or [[np.zeros(each.shape) for each in own] for own in tile.scores]
            for summed, own in zip(scores, tile.scores, strict=True):
                for total, each in zip(summed, own, strict=True):
                    total += each
        for batch, summed in zip(self.batches, scores, strict=True):
            for small, values in self.resampler.y_side(batch, summed).items():
                totals.y[small].append(values)
        return totals


def _accumulate(
    resampler: Resampler, reader: TileReader, plan: BootstrapPlan, work: Work
) -> Totals:
    n_rows, n_columns = reader.source.x.shape
    tiles = spans(n_columns, min(TILE_COLUMNS, max(48, TILE_CELLS // n_rows)))
    size, cells = _batch_size(resampler, tiles[0].stop)
    batches = spans(len(plan.draws), size) + [SAMPLE] * plan.includes_sample
    totals = Totals()
    if n_columns <= n_rows:
        # Tall X is small beside the weights on its rows, so it is X that is held.
        shared = resampler, reader, list(work.stage(0, 0).map(TileReader.read, reader, tiles))
        for each in work.map(_through_held_tiles, shared, batches):
            totals.merge(each)
        return totals
    for part in spans(len(batches), max(1, ROUND_CELLS // (size * cells))):
        stage = work.stage(part.start / len(batches), part.stop / len(batches))
        made = list(stage.stage(0, 0.2).map(Resampler.batch, resampler, batches[part]))
        together = Round(resampler, reader, made)
        together.add_to(totals, stage.stage(0.2, 1).map(Round.sums, together, tiles))
    return totals


def _through_held_tiles(shared: tuple[Resampler, TileReader, list[Tile]], span: slice) -> Totals:
    resampler, reader, tiles = shared
    alone = Round(resampler, reader, [resampler.batch(span)])
    return alone.add_to(Totals(), map(alone.sums, tiles))


def _batch_size(resampler: Resampler, tile_width: int) -> tuple[int, int]:
    """The resamples in a batch, and the cells of weights that each of them has."""
    fit, count = resampler.fit, len(resampler.fit.modes.singular)
    views, n_rows, rank = fit.factor.values.shape
    kinds = (
        count + (count + sum(map(len, [resampler.crossed, *resampler.ties]))) * resampler.loadings
    )
    cells = n_rows * (kinds + 2 + fit.sample.y.shape[1] + fit.source.adjustment.coding.rank)
    refit = max(
        cells + n_rows * fit.sample.cells.count,
        rank * len(fit.relation.layout),
        fit.variant.whitens * rank**2 // 2,
    )
    cached = max(SHORTEST_BATCH, BATCH_REPLICATES // (kinds * tile_width))
    # Beside a large factor, a batch may take an eighth as much again. Two views leave less room.
    held = (BATCH_CELLS + n_rows * rank // 8) // (views * refit)
    return max(1, min(cached, held, LONGEST_BATCH)), cells
