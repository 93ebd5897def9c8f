"""Weights on X's rows, applied as each of a batch of resamples would adjust and standardise X.

A resample is a vector of counts, so its means, variances and confound fits are matrix products too.
"""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from crossmode.core.arrays import Floats
from crossmode.core.association.factor import ResampledRows
from crossmode.core.association.sample import Cells

Kind = Literal["salience", "loading", "cross_loading"]
Precision = type[np.float32] | type[np.float64]
# In the precision that the bootstrap has chosen for its products.
Reals = NDArray[Any]
# A variance below this share of the mean square it was taken from is rounding error.
VARIANCE_TOLERANCE = 1e-11


def product(weights: Reals, tile: Reals) -> Reals:
    """(resamples, k, n) with (n, width), as one matrix product."""
    flat: Reals = weights.reshape(-1, weights.shape[-1]) @ tile
    return flat.reshape(*weights.shape[:-1], tile.shape[1])


def stack(arrays: list[Floats], precision: Precision) -> Reals:
    """Padded with zeros, since the confounds' rank may differ between resamples."""
    shape = np.max([array.shape for array in arrays], axis=0)
    stacked = np.zeros((len(arrays), *shape), dtype=precision)
    for layer, array in zip(stacked, arrays, strict=True):
        layer[tuple(map(slice, array.shape))] = array
    return stacked


@dataclass(frozen=True, eq=False)
class Piece:
    """One block's rows of a tile of X's residuals."""

    values: Floats
    squares: Floats
    rounded: Reals

    @classmethod
    def of(cls, values: Floats, precision: Precision) -> Self:
        return cls(values, np.square(values), values.astype(precision, copy=False))


@dataclass(frozen=True, eq=False)
class Block:
    """Rows that are standardised together. Once stacked, resamples are each array's first axis."""

    counts: Floats  # (rows,)
    basis: Reals  # (rank, rows): the confounds, centred in the block, times the counts
    gram: Reals  # (rank, rank)
    weights: dict[Kind, Reals]  # (k, rows)
    overlaps: dict[Kind, Reals]  # (k, rank): the weights' products with the confounds
    # (terms, rows + rank): this cell's columns of D, if needed, then minus their overlaps.
    design: Reals

    @classmethod
    def stacked(cls, blocks: tuple[Self, ...], precision: Precision) -> Self:
        def by_kind(resamples: list[dict[Kind, Reals]]) -> dict[Kind, Reals]:
            return {
                key: stack([each[key] for each in resamples], precision) for key in resamples[0]
            }

        return cls(
            np.stack([block.counts for block in blocks]),
            stack([block.basis for block in blocks], precision),
            stack([block.gram for block in blocks], precision),
            by_kind([block.weights for block in blocks]),
            by_kind([block.overlaps for block in blocks]),
            stack([block.design for block in blocks], precision),
        )

    def scores(self, piece: Piece, effects: Reals, scaled: Reals) -> Reals:
        """(resamples, k, rows + rank): the tile's part of the X scores, and of their confound fit.

        The scales are on the saliences, so that no resample's Z is ever formed.
        """
        return np.concatenate([product(scaled, piece.rounded.T), scaled @ effects.mT], axis=2)

    def inverse_spread(self, piece: Piece, effects: Reals, own: Reals) -> Reals:
        """(resamples, width); 0 where a column is constant. `own` is `basis` times the piece."""
        sizes = np.maximum(self.counts.sum(axis=1, keepdims=True), 2)
        total = (self.counts / (sizes - 1)) @ piece.squares
        variance = (self.counts / np.sqrt(sizes * (sizes - 1))) @ piece.values
        np.subtract(total, np.square(variance, out=variance), out=variance)
        tolerance = VARIANCE_TOLERANCE
        if effects.size:
            # ‖x − N e‖² = ‖x‖² − eᵀ (2 Nᵀx − NᵀN e), which is ‖x‖² − ‖e‖² for a single block.
            explained = own if effects is own else 2 * own - self.gram @ effects
            variance -= np.einsum("brj,brj->bj", effects, explained) / (sizes - 1)
            tolerance = max(tolerance, 16 * float(np.finfo(own.dtype).eps))
        total *= tolerance
        scales: Reals = variance.astype(own.dtype, copy=False)
        np.copyto(scales, np.inf, where=variance <= total)
        np.reciprocal(np.sqrt(scales, out=scales), out=scales)
        return scales


@dataclass(frozen=True, eq=False)
class Rescaling:
    # Whether the blocks are the cells, or all rows are one block.
    within: bool
    blocks: list[Block]
    # (rank, n): fits the confounds' slopes, where the blocks' own bases do not.
    slopes: Reals | None

    @classmethod
    def of(
        cls,
        x: ResampledRows,
        original: Cells,
        within: bool,
        weights: dict[Kind, Floats],
        designs: list[Floats],
    ) -> Self:
        """For one resample. `original` holds the sample's own blocks, and `designs` their D."""
        adjustment, cells = x.adjustment, x.adjustment.blocks(within)
        basis = adjustment.within_basis if within else adjustment.basis
        if cells.count == 1:
            weights = {kind: adjustment.transposed(each, within) for kind, each in weights.items()}
        scattered = {kind: x.scatter(each).T for kind, each in weights.items()}
        counted_basis = x.scatter(basis).T
        overlapping = weights if cells.count > 1 else {}
        blocks = [
            Block(
                counts=x.counts[rows].astype(np.float64),
                basis=counted_basis[:, rows],
                gram=basis[drawn].T @ basis[drawn],
                weights={kind: each[:, rows] for kind, each in scattered.items()},
                overlaps={kind: each[drawn].T @ basis[drawn] for kind, each in overlapping.items()},
                design=np.vstack([x.scatter(design)[rows], -basis[drawn].T @ design[drawn]]).T,
            )
            for drawn, rows, design in zip(cells.members, original.members, designs, strict=True)
        ]
        return cls(within, blocks, None if within else x.scatter(adjustment.within_basis).T)

    @classmethod
    def stacked(cls, resamples: list[Self], precision: Precision) -> Self:
        alike = zip(*(resample.blocks for resample in resamples), strict=True)
        slopes = [each.slopes for each in resamples if each.slopes is not None]
        return cls(
            resamples[0].within,
            [Block.stacked(blocks, precision) for blocks in alike],
            stack(slopes, precision) if slopes else None,
        )

    def replicates(
        self, pieces: list[Piece], saliences: Reals
    ) -> tuple[dict[Kind, Reals], list[Reals]]:
        """(resamples, k, width) by kind, and the `scores` of the blocks that have a design."""
        pairs = list(zip(self.blocks, pieces, strict=True))
        crossed = [product(block.basis, piece.rounded) for block, piece in pairs]
        effects = sum(crossed[1:], crossed[0])
        if self.slopes is not None:
            effects = product(self.slopes, pieces[0].rounded)
        found: dict[Kind, Reals] = {}
        scores = []
        for (block, piece), own in zip(pairs, crossed, strict=True):
            scales = block.inverse_spread(piece, effects, own)[:, None]
            for kind, weights in block.weights.items():
                values = product(weights, piece.rounded)
                if block.overlaps and effects.size:
                    values -= block.overlaps[kind] @ effects
                values *= scales
                if kind in found:
                    values += found[kind]
                found[kind] = values
            if block.design.size:
                scores.append(block.scores(piece, effects, saliences * scales))
        return found, scores
