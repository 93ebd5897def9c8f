"""Weights on X's rows, applied as each of a batch of resamples would adjust and standardise X.

A resample is a vector of counts, so its means, variances and confound fits are matrix products too.
"""

from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap
from typing import Literal, Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.adjustment import Adjustment
from crossmode.core.association.algebra import Precision, Reals, product

Kind = Literal["salience", "loading", "cross_loading", "aligned"]
# "aligned" is the cross-loading on tied components, once they are turned to match the sample's.
CROSS_LOADINGS = ("cross_loading", "aligned")
# A variance below this share of the mean square it was taken from is rounding error.
VARIANCE_TOLERANCE = {np.dtype(np.float64): 1e-11, np.dtype(np.float32): 2e-6}
# From this many weights a row, it pays to pick out the two thirds of rows that a resample draws.
PICKING_FROM = 40


def by_row(weights: Floats, precision: Precision) -> Reals:
    """(resamples, n, k) as (resamples, k, n), ready to multiply a tile."""
    return weights.mT.astype(precision, order="C")


@dataclass(frozen=True, eq=False)
class Block:
    """Rows that are standardised together. Resamples are each array's first axis."""

    # (2, resamples, rows): a column's variance is its squares times the first, less the square of
    # its values times the second.
    shares: Reals
    freedom: Reals  # (1,)
    basis: Reals  # (rank, rows): the confounds, centred in the block, times the counts
    gram: Reals | None  # (rank, rank), unless it is the identity
    weights: Reals  # (k, rows) or, with `drawn`, (k, those rows and then padding)
    drawn: list[Indices] | None
    # (k, rank): the weights' products with the confounds, unless they are free of them.
    overlaps: Reals | None
    # (terms, rows + rank): this cell's columns of D, if needed, then minus their overlaps.
    design: Reals

    @classmethod
    def of(
        cls,
        counts: Floats,
        basis: Floats,
        weights: Floats,
        design: Floats,
        adjusted: bool,
        orthonormal: bool,
        precision: Precision,
    ) -> Self:
        """`weights` include the counts and, if `adjusted`, are free of the confounds already."""
        sizes = np.maximum(counts.sum(axis=1, keepdims=True), 2)
        counted_basis, terms = basis * counts[..., None], by_row(design, precision)
        terms *= counts[:, None].astype(precision)
        if basis.size:
            terms = np.concatenate([terms, by_row(-counted_basis.mT @ design, precision)], axis=2)
        overlaps = None if adjusted or not basis.size else by_row(basis.mT @ weights, precision)
        drawn = None
        if weights.shape[-1] >= PICKING_FROM:
            drawn = [np.flatnonzero(each) for each in counts]
            first = np.argsort(counts == 0, kind="stable")[:, : max(map(len, drawn))]
            weights = weights[np.arange(len(first))[:, None], first]
        return cls(
            (counts / np.stack([sizes - 1, np.sqrt(sizes * (sizes - 1))])).astype(precision),
            (sizes - 1).astype(precision),
            by_row(counted_basis, precision),
            None if orthonormal else by_row(basis.mT @ counted_basis, precision),
            by_row(weights, precision),
            drawn,
            overlaps,
            terms,
        )

    def products(self, piece: Reals, effects: Reals) -> Reals:
        """(resamples, k, width): the weights times the residuals of the block's rows of a tile."""
        if self.drawn is None:
            found = product(self.weights, piece)
        else:
            found = np.empty((*self.weights.shape[:2], piece.shape[1]), piece.dtype)
            for weights, drawn, out in zip(self.weights, self.drawn, found, strict=True):
                np.matmul(weights[:, : len(drawn)], piece.take(drawn, axis=0), out=out)
        if self.overlaps is not None:
            found -= self.overlaps @ effects
        return found

    def scores(self, piece: Reals, effects: Reals, scaled: Reals) -> Reals:
        """(resamples, k, rows + rank): the tile's part of the X scores, and of their confound fit.

        The scales are on the saliences, so that no resample's Z is ever formed.
        """
        return np.concatenate([product(scaled, piece.T), scaled @ effects.mT], axis=2)

    def inverse_spread(self, piece: Reals, effects: Reals, own: Reals) -> Reals:
        """(resamples, width); 0 where a column is constant. `own` is `basis` times the piece."""
        total, variance = self.shares[0] @ np.square(piece), self.shares[1] @ piece
        np.subtract(total, np.square(variance, out=variance), out=variance)
        if effects.size:
            # ‖x − N e‖² = ‖x‖² − eᵀ (2 Nᵀx − NᵀN e), which is ‖x‖² − ‖e‖² for a single block.
            explained = own if self.gram is None else 2 * own - self.gram @ effects
            variance -= np.einsum("brj,brj->bj", effects, explained) / self.freedom
        total *= VARIANCE_TOLERANCE[piece.dtype]
        np.copyto(variance, np.inf, where=variance <= total)
        scales: Reals = np.reciprocal(np.sqrt(variance, out=variance), out=variance)
        return scales


@dataclass(frozen=True, eq=False)
class Rescaling:
    blocks: list[Block]
    # Where each kind lies among the blocks' weights.
    kinds: dict[Kind, slice]
    # (resamples, rank, n): fits the confounds' slopes, where the blocks' own bases do not.
    slopes: Reals | None

    @classmethod
    def of(
        cls,
        adjustment: Adjustment,
        within: bool,
        weights: dict[Kind, Floats],
        design: Floats,
        precision: Precision,
    ) -> Self:
        """The blocks are the cells if `within`, and `design` holds D's `values`, if needed."""
        cells = adjustment.blocks(within)
        assert cells.counts is not None
        basis, single = adjustment.within_basis if within else adjustment.basis, cells.count == 1
        joined = np.concatenate(list(weights.values()), axis=-1)
        joined = adjustment.transposed(joined, within) if single else cells.counted(joined)
        edges = accumulate((each.shape[-1] for each in weights.values()), initial=0)
        kinds = dict(zip(weights, starmap(slice, pairwise(edges)), strict=True))
        blocks = [
            Block.of(
                cells.counts[:, rows],
                basis[..., rows, :],
                joined[:, rows],
                design[..., rows, :],
                single,
                single and within,
                precision,
            )
            for rows in cells.members
        ]
        slopes = None if within else by_row(cells.counted(adjustment.within_basis), precision)
        return cls(blocks, kinds, slopes)

    def replicates(
        self, pieces: list[Reals], saliences: Reals
    ) -> tuple[dict[Kind, Reals], list[Reals]]:
        """(resamples, k, width) by kind, and the `scores` of the blocks that have a design."""
        pairs = list(zip(self.blocks, pieces, strict=True))
        crossed = [product(block.basis, piece) for block, piece in pairs]
        effects = sum(crossed[1:], crossed[0])
        if self.slopes is not None:
            effects = product(self.slopes, pieces[0])
        found, scores = None, []
        for (block, piece), own in zip(pairs, crossed, strict=True):
            scales = block.inverse_spread(piece, effects, own)[:, None]
            values = block.products(piece, effects)
            values *= scales
            found = values if found is None else np.add(found, values, out=found)
            if block.design.size:
                scores.append(block.scores(piece, effects, saliences * scales))
        assert found is not None
        return {kind: found[:, span] for kind, span in self.kinds.items()}, scores
