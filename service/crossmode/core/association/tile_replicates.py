"""The half of a bootstrap that reads X. Only running sums of the replicates leave a tile."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.adjustment import Scaler, View
from crossmode.core.association.algebra import Precision, Reals, product
from crossmode.core.association.factor import TileSource
from crossmode.core.association.replicates import Replicates
from crossmode.core.association.rescaling import CROSS_LOADINGS, Kind

# A correlation is taken to be at least this far from ±1, so that Fisher's z is finite.
CORRELATION_MARGIN = 1e-12


def fisher_z(correlations: Reals) -> Reals:
    largest = 1 - max(CORRELATION_MARGIN, float(np.finfo(correlations.dtype).eps))
    bounded: Reals = np.clip(correlations, -largest, largest)
    np.arctanh(bounded, out=bounded)
    return bounded


@dataclass(eq=False)
class Moments:
    """Running sums of deviations from one replicate, which lose little in single precision."""

    origin: Reals
    deviations: Floats
    squares: Floats
    count: int = 0

    @classmethod
    def around(cls, origin: Reals) -> Self:
        return cls(origin.copy(), np.zeros(origin.shape), np.zeros(origin.shape))

    def add(self, replicates: Reals) -> Self:
        """The replicates are overwritten."""
        replicates -= self.origin
        flat, shape = replicates.reshape(len(replicates), self.origin.size), self.origin.shape
        self.deviations += (np.ones(len(flat), flat.dtype) @ flat).reshape(shape)
        self.squares += np.einsum("bj,bj->j", flat, flat).reshape(shape)
        self.count += len(flat)
        return self

    def sums(self) -> Floats:
        """(2, …): of the replicates, and of their squares."""
        origin = self.origin.astype(np.float64)
        total = self.deviations + self.count * origin
        return np.stack([total, self.squares + origin * (total + self.deviations)])


@dataclass(frozen=True, eq=False)
class TileSums:
    columns: slice
    # (2, k, width): `Moments.sums`. Cross-loadings are on Fisher's scale.
    moments: dict[Kind, Floats]
    # The network blocks in this tile, and each replicate's (resamples, k, blocks) sums over them.
    blocks: Indices
    block_sums: dict[Kind, Reals]
    # For each batch, the tile's part of what `Resampler.y_side` needs.
    scores: list[list[Reals]]


@dataclass(frozen=True, eq=False)
class Tile:
    """Some of X's columns, ready for any batch of resamples."""

    columns: slice
    # The rows of each block, by the number of blocks. Times `units`, they are Z but for a shift.
    pieces: dict[int, list[Reals]]
    units: Reals  # (width,)
    saliences: Reals  # (k, width)
    blocks: Indices
    membership: Reals  # (width, blocks)

    def sums(self, batches: list[Replicates], square_v: bool) -> TileSums:
        moments: dict[Kind, Moments] = {}
        block_sums: dict[Kind, list[Reals]] = defaultdict(list)
        scores = []
        for batch in batches:
            replicates, own = self._replicates(batch)
            scores.append([replicates["salience"] @ self.saliences.T] if square_v else own)
            for kind, values in replicates.items():
                if len(self.blocks) and kind != "salience":
                    block_sums[kind].append(product(values, self.membership))
                scaled = fisher_z(values) if kind in CROSS_LOADINGS else values
                if kind not in moments:
                    moments[kind] = Moments.around(scaled[0])
                moments[kind].add(scaled)
        return TileSums(
            self.columns,
            {kind: each.sums() for kind, each in moments.items()},
            self.blocks,
            {kind: np.concatenate(parts) for kind, parts in block_sums.items()},
            scores,
        )

    def _replicates(self, batch: Replicates) -> tuple[dict[Kind, Reals], list[Reals]]:
        found: dict[Kind, Reals] = {}
        scores = []
        for rescaling in batch.rescalings:
            pieces = self.pieces[len(rescaling.blocks)]
            replicates, own = rescaling.replicates(pieces, self.saliences)
            found |= replicates
            scores += own
        if batch.direct is not None:
            direct = product(batch.direct, self.pieces[1][0])
            direct *= self.units
            found["salience"] = found["salience"] + direct if "salience" in found else direct
        return found, scores


@dataclass(frozen=True, eq=False)
class TileReader:
    source: TileSource
    saliences: Floats  # (p, k)
    # (p,): each variable's network block, or −1.
    block_of: Indices | None
    precision: Precision

    def read(self, columns: slice) -> Tile:
        adjustment, view, precision = self.source.adjustment, self.source.views[0], self.precision
        # Cells share their confound slopes, so they must stay in the same units.
        view = View(view.within, view.scale and adjustment.cells.count == 1)
        _, tile = Scaler.fit_apply(self.source.x.read(columns=columns), adjustment, view, True)
        units = np.ones(tile.shape[1])
        if not view.scale:
            units = np.sqrt(np.einsum("ij,ij->j", tile, tile))
            tile /= np.where(units > 0, units, 1)
        # Weights for a view that is not scaled apply to all rows at once.
        within = {view.within, *(each.within and each.scale for each in self.source.views)}
        divisions = {cells.count: cells.members for cells in map(adjustment.blocks, within)}
        pieces = {
            count: [_shifted(tile[rows], precision) for rows in members]
            for count, members in divisions.items()
        }
        block_of = np.empty(0, dtype=np.intp) if self.block_of is None else self.block_of[columns]
        blocks = np.unique(block_of[block_of >= 0])
        saliences = self.saliences[columns].T.astype(precision, order="C")
        membership = (block_of[:, None] == blocks).astype(precision)
        return Tile(columns, pieces, units.astype(precision), saliences, blocks, membership)


def _shifted(values: Floats, precision: Precision) -> Reals:
    """About a typical value, so that a resample without an outlier keeps its variance's digits."""
    typical = np.median(values[:: max(1, len(values) // 5)], axis=0)
    shifted: Reals = np.subtract(values, typical, out=np.empty(values.shape, precision))
    return shifted
