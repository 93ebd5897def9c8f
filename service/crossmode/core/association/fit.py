"""Fit a variant to a set of rows, and describe its components by variable."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.association.adjustment import Adjustment, Scaler
from crossmode.core.association.factor import Factor, FactorRows, TileSource, tile_width
from crossmode.core.association.nulls import design_batch_size
from crossmode.core.association.relation import Modes, Relation
from crossmode.core.association.sample import Cells, Sample
from crossmode.core.association.variant import Variant
from crossmode.core.parallel import Work
from crossmode.core.statistics import paired_correlation, ratio
from crossmode.core.tiles import spans


@dataclass(frozen=True, eq=False)
class Fit:
    variant: Variant
    sample: Sample
    source: TileSource
    factor: Factor
    relation: Relation
    modes: Modes

    @classmethod
    def of(cls, variant: Variant, sample: Sample, source: TileSource, factor: Factor) -> Self:
        if (axes := variant.axes(FactorRows(factor.values))) is not None:
            factor = factor.onto(axes)
        layout = variant.layout(sample.cells, sample.y.shape[1])
        relation = variant.relate(FactorRows(factor.values), sample.y, source.adjustment, layout)
        return cls(variant, sample, source, factor, relation, variant.decompose(relation))

    @property
    def batch_size(self) -> int:
        """For draws that are each related anew, which takes a few copies of their designs."""
        width = sum(design.values.shape[-1] for design in self.relation.weights)
        return design_batch_size(max(width, 1), len(self.relation.layout), self.factor.values, 0.25)


@dataclass(frozen=True, eq=False)
class Weights:
    """One side's variables by components."""

    salience: Floats
    loading: Floats
    cross_loading: Floats

    def signed(self, signs: Floats) -> Self:
        return type(self)(self.salience * signs, self.loading * signs, self.cross_loading * signs)


@dataclass(frozen=True, eq=False)
class Solution:
    # For every component.
    singular: Floats
    explained: Floats
    correlation: Floats
    # For the components that are described.
    x: Weights
    y: Weights
    x_scores: Floats
    y_scores: Floats
    # What it takes to project new rows.
    adjustment: Adjustment
    x_scaler: Scaler
    y_scaler: Scaler


def correlating_weights(scores: Floats, blocks: Cells) -> Floats:
    """Weights whose product with a variable, standardised in each block, is its r with a score."""
    deviations = blocks.centred(scores)
    all_rows = blocks.merged
    freedom = all_rows.sizes - np.count_nonzero(blocks.sizes, axis=-1, keepdims=True)
    lengths = all_rows.lengths(deviations) * np.sqrt(freedom)[..., None]
    return deviations * ratio(np.ones(1), lengths, 0)


def describe(fit: Fit, count: int, work: Work) -> tuple[Fit, Solution]:
    """The first `count` components, and the fit with just those, signed as they are reported."""
    variant, relation, cells = fit.variant, fit.relation, fit.sample.cells
    groups = spans(len(fit.modes.singular), tile_width(len(relation.y)))
    correlation = np.concatenate(
        [paired_correlation(*variant.scores(relation, fit.modes.take(span))) for span in groups]
    )
    modes = fit.modes.take(slice(count))
    x_scores, y_scores = variant.scores(relation, modes)
    dual = None if fit.factor.squares is None else fit.factor.dual(modes.x)
    x_scaler, x = x_weights(fit.source, x_scores, y_scores * variant.balance(cells), dual, work)
    if dual is None:
        x.salience[:] = modes.x * x_scaler.varies[:, None]
    y = y_weights(relation, modes.y, x_scores, y_scores)
    signs = largest_positive(x.salience) if variant.free_sign else np.ones(count)
    for values in vars(x).values():
        values *= signs  # In place, since these may be large.
    squares = np.square(fit.modes.singular)
    return replace(fit, modes=modes.signed(signs)), Solution(
        singular=fit.modes.singular,
        explained=ratio(squares, squares.sum()),
        correlation=correlation,
        x=x,
        y=y.signed(signs),
        x_scores=x_scores * signs,
        y_scores=y_scores * signs,
        adjustment=relation.adjustment,
        x_scaler=x_scaler,
        y_scaler=relation.y_scaler,
    )


def largest_positive(saliences: Floats) -> Floats:
    """The signs that make each column's largest entry positive."""
    return np.where(saliences.max(axis=0) < -saliences.min(axis=0), -1.0, 1.0)


def y_weights(relation: Relation, salience: Floats, x_scores: Floats, y_scores: Floats) -> Weights:
    scores = np.concatenate([y_scores, x_scores], axis=-1)
    both = relation.layout.correlations(relation.y, relation.adjustment.cells, scores)
    return Weights(salience, *np.split(both, 2, axis=-1))


def x_weights(
    source: TileSource, x_scores: Floats, y_scores: Floats, dual: Floats | None, work: Work
) -> tuple[Scaler, Weights]:
    """One pass over X. The saliences are Zᵀ dual, or zeros without it."""
    n_rows, n_columns = source.x.shape
    blocks = source.adjustment.blocks(source.views[0].within)
    shared = source, correlating_weights(np.hstack([x_scores, y_scores]), blocks), dual
    tiles = spans(n_columns, tile_width(n_rows))
    scalers, weights = [], np.empty((n_columns, 3 * x_scores.shape[1]), order="F")
    for span, (scaler, tile) in zip(tiles, work.map(_tile_weights, shared, tiles), strict=True):
        scalers.append(scaler)
        weights[span] = tile
    return Scaler.joined(scalers), Weights(*np.hsplit(weights, 3))


def _tile_weights(
    shared: tuple[TileSource, Floats, Floats | None], columns: slice
) -> tuple[Scaler, Floats]:
    source, correlating, dual = shared
    view = source.views[0]
    values = source.x.read(columns=columns)
    scaler, tile = Scaler.fit_apply(values, source.adjustment, view, overwrite=True)
    if dual is None:
        salience = np.zeros((tile.shape[1], correlating.shape[1] // 2))
    else:
        salience = (tile if len(source.views) == 1 else source.standardised(columns)).T @ dual
    if not view.scale:
        blocks = source.adjustment.blocks(view.within)
        tile = ratio(tile, blocks.expand(blocks.spreads(tile)), 0)
    return scaler, np.hstack([salience, np.clip(tile.T @ correlating, -1, 1)])
