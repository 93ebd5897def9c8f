"""The half of a bootstrap that reads X: every replicate of a tile is a row of a matrix product.

A resample is a vector of counts on X's rows, so its means, variances and confound fits are
products too. Only running sums leave a tile.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.adjustment import Scaler
from crossmode.core.association.factor import ResampledRows
from crossmode.core.association.fit import Fit
from crossmode.core.association.sample import Cells
from crossmode.core.statistics import ratio

Kind = Literal["salience", "loading", "cross_loading"]
# A variance below this share of the mean square it was taken from is rounding error.
VARIANCE_TOLERANCE = 1e-11
LARGEST_CORRELATION = 1 - 1e-12


def fisher_z(correlations: Floats) -> Floats:
    bounded = np.clip(correlations, -LARGEST_CORRELATION, LARGEST_CORRELATION)
    return np.arctanh(bounded, out=bounded)


def _product(weights: Floats, tile: Floats) -> Floats:
    """(resamples, k, n) with (n, width), as one matrix product."""
    flat = weights.reshape(-1, weights.shape[-1]) @ tile
    return flat.reshape(*weights.shape[:-1], tile.shape[1])


@dataclass(frozen=True, eq=False)
class Block:
    """The rows of X that are standardised together, for a batch of resamples (first axis)."""

    counts: Floats  # (b, rows)
    basis: Floats  # (b, rank, rows): the confounds, centred in the block, times the counts
    gram: Floats  # (b, rank, rank)
    weights: dict[Kind, Floats]  # (b, k, rows)
    overlaps: dict[Kind, Floats]  # (b, k, rank): the weights' products with the confounds


@dataclass(frozen=True, eq=False)
class Rescaling:
    """Weights on X as each resample would adjust and standardise it."""

    within: bool
    blocks: list[Block]
    # (b, rank, n): fits the confounds' slopes, where the blocks' own bases do not.
    slopes: Floats | None

    @classmethod
    def of(
        cls, x: ResampledRows, original: Cells, within: bool, weights: dict[Kind, Floats]
    ) -> Self:
        """For one resample, whose rank of confounds may differ from another's."""
        adjustment, cells = x.adjustment, x.adjustment.blocks(within)
        basis = adjustment.within_basis if within else adjustment.basis
        if cells.count == 1:
            weights = {kind: adjustment.transposed(each, within) for kind, each in weights.items()}
        scattered = {kind: x.scatter(each).T for kind, each in weights.items()}
        counted_basis, blocks = x.scatter(basis).T, []
        for drawn, rows in zip(cells.members, original.members, strict=True):
            overlaps = {kind: each[drawn].T @ basis[drawn] for kind, each in weights.items()}
            blocks.append(
                Block(
                    counts=x.counts[rows].astype(np.float64),
                    basis=counted_basis[:, rows],
                    gram=basis[drawn].T @ basis[drawn],
                    weights={kind: each[:, rows] for kind, each in scattered.items()},
                    overlaps=overlaps if cells.count > 1 and basis.size else {},
                )
            )
        shared = within or not basis.size
        return cls(within, blocks, None if shared else x.scatter(adjustment.within_basis).T)

    @classmethod
    def stacked(cls, resamples: list[Self]) -> Self:
        blocks = [
            Block(
                _stack([block.counts for block in alike]),
                _stack([block.basis for block in alike]),
                _stack([block.gram for block in alike]),
                _stack_kinds([block.weights for block in alike]),
                _stack_kinds([block.overlaps for block in alike]),
            )
            for alike in zip(*(resample.blocks for resample in resamples), strict=True)
        ]
        slopes = [each.slopes for each in resamples if each.slopes is not None]
        return cls(resamples[0].within, blocks, _stack(slopes) if slopes else None)

    def replicates(self, tile: "Tile") -> tuple[dict[Kind, Floats], list[Floats]]:
        """(b, k, width) by kind, and each block's (b, width) inverse standard deviations."""
        pieces = tile.pieces[self.within]
        crossed = [
            _product(block.basis, values)
            for block, (values, _) in zip(self.blocks, pieces, strict=True)
        ]
        effects = sum(crossed[1:], crossed[0])
        if self.slopes is not None:
            effects = _product(self.slopes, pieces[0][0])
        found: dict[Kind, Floats] = {}
        scales = []
        for block, (values, squares), own in zip(self.blocks, pieces, crossed, strict=True):
            scales.append(_inverse_spread(block, values, squares, effects, own))
            for kind, weights in block.weights.items():
                products = _product(weights, values)
                if block.overlaps:
                    products -= block.overlaps[kind] @ effects
                products *= scales[-1][:, None]
                found[kind] = (
                    np.add(found[kind], products, out=products) if kind in found else products
                )
        return found, scales


def _inverse_spread(
    block: Block, values: Floats, squares: Floats, effects: Floats, own: Floats
) -> Floats:
    sizes = np.maximum(block.counts.sum(axis=1, keepdims=True), 2)
    total = (block.counts / (sizes - 1)) @ squares
    variance = (block.counts / np.sqrt(sizes * (sizes - 1))) @ values
    np.subtract(total, np.square(variance, out=variance), out=variance)
    if effects.size:
        # ‖x − N e‖² = ‖x‖² − eᵀ (2 Nᵀx − NᵀN e), which is ‖x‖² − ‖e‖² for a single block.
        explained = own if effects is own else 2 * own - block.gram @ effects
        variance -= np.einsum("brj,brj->bj", effects, explained) / (sizes - 1)
    total *= VARIANCE_TOLERANCE
    variance[variance <= total] = np.inf
    scales: Floats = np.reciprocal(np.sqrt(variance, out=variance), out=variance)
    return scales


def _stack(arrays: list[Floats]) -> Floats:
    """Padded with zeros to the largest shape."""
    stack = np.zeros((len(arrays), *np.max([array.shape for array in arrays], axis=0)))
    for layer, array in zip(stack, arrays, strict=True):
        layer[tuple(map(slice, array.shape))] = array
    return stack


def _stack_kinds(resamples: list[dict[Kind, Floats]]) -> dict[Kind, Floats]:
    return {kind: _stack([each[kind] for each in resamples]) for kind in resamples[0]}


@dataclass(frozen=True, eq=False)
class RowWeights:
    """All that a batch of resamples asks of X."""

    # (b, k, n): salience weights that apply to the sample's own Z.
    direct: Floats | None
    rescalings: list[Rescaling]


@dataclass(frozen=True, eq=False)
class Tile:
    standardised: Floats
    # Each block's unscaled residuals and their squares, by whether the blocks are the cells.
    pieces: dict[bool, list[tuple[Floats, Floats]]]

    @classmethod
    def read(cls, fit: Fit, columns: slice, wanted: list[bool]) -> Self:
        adjustment, view = fit.source.adjustment, fit.source.views[0]
        scaler, tile = Scaler.fit_apply(fit.source.x.read(columns=columns), adjustment, view)
        pieces = {}
        for within in wanted:
            blocks, residuals = adjustment.blocks(within), tile
            if blocks.count > 1:
                # The cells share their confound slopes, so they must be in the same units.
                residuals = ratio(tile, adjustment.blocks(view.within).expand(scaler.weight), 0)
                residuals = blocks.centred(residuals)
            parts = [residuals[rows] for rows in blocks.members]
            pieces[within] = [(part, np.square(part)) for part in parts]
        return cls(tile, pieces)


@dataclass(frozen=True, eq=False)
class TileSums:
    # (2, k, width): the sums of the replicates and of their squares. Cross-loadings are Fisher's z.
    moments: dict[Kind, Floats]
    # The network blocks in this tile, and each replicate's (resamples, k, blocks) sums over them.
    blocks: Indices
    block_sums: dict[Kind, Floats]
    # (resamples, m, k): what the resamples' own scales of X add to R_b U, to first order.
    y_shift: Floats | None


@dataclass(frozen=True, eq=False)
class TilePass:
    fit: Fit
    batches: list[RowWeights]
    saliences: Floats  # (p, k)
    # (p,): each variable's network block, or −1.
    block_of: Indices | None

    def sums(self, columns: slice) -> TileSums:
        tile = Tile.read(self.fit, columns, [each.within for each in self.batches[0].rescalings])
        block_of = np.empty(0, dtype=np.intp) if self.block_of is None else self.block_of[columns]
        blocks = np.unique(block_of[block_of >= 0])
        membership = (block_of[:, None] == blocks).astype(np.float64)
        moments: dict[Kind, Floats] = {}
        block_sums: dict[Kind, list[Floats]] = {}
        scales: list[list[Floats]] = []
        for batch in self.batches:
            for kind, values in _replicates(batch, tile, scales):
                if len(blocks) and kind != "salience":
                    block_sums.setdefault(kind, []).append(_product(values, membership))
                sums = _moments(fisher_z(values) if kind == "cross_loading" else values)
                moments[kind] = moments[kind] + sums if kind in moments else sums
        return TileSums(
            moments,
            blocks,
            {kind: np.concatenate(parts) for kind, parts in block_sums.items()},
            self._y_shift(tile, columns, scales),
        )

    def _y_shift(self, tile: Tile, columns: slice, scales: list[list[Floats]]) -> Floats | None:
        """Σ_j R_lj U_jk (sd_j / sd_bj − 1). The factor knows only the full sample's sd_j."""
        relation = self.fit.relation
        if not scales or not len(relation.layout):
            return None
        cells: Cells = relation.adjustment.cells
        saliences = self.saliences[columns].T.copy()
        shift = np.zeros(
            (sum(len(batch[0]) for batch in scales), len(relation.layout), len(saliences))
        )
        for cell, (values, squares) in enumerate(tile.pieces[True]):
            terms = (relation.layout.cell == cell) & ~relation.layout.means
            spread = np.sqrt(squares.sum(axis=0) / (len(values) - 1))
            rows = relation.weights[-1][cells.members[cell]][:, terms].T @ values
            changes = np.vstack([batch[cell] for batch in scales]) * spread - 1
            shares = ratio(rows, spread, 0)[:, None] * saliences
            shift[:, terms] = _product(shares, changes.T).transpose(2, 0, 1)
        return shift


def _replicates(
    batch: RowWeights, tile: Tile, scales: list[list[Floats]]
) -> Iterator[tuple[Kind, Floats]]:
    """Also adds to `scales` those that the saliences were rescaled by."""
    found: dict[Kind, Floats] = {}
    for rescaling in batch.rescalings:
        replicates, inverse_spreads = rescaling.replicates(tile)
        found |= replicates
        if "salience" in replicates:
            scales.append(inverse_spreads)
    if batch.direct is not None:
        found["salience"] = found.get("salience", 0) + _product(batch.direct, tile.standardised)
    return iter(found.items())


def _moments(values: Floats) -> Floats:
    flat = values.reshape(len(values), -1)
    sums = np.stack([np.ones(len(flat)) @ flat, np.einsum("bj,bj->j", flat, flat)])
    return sums.reshape(2, *values.shape[1:])
