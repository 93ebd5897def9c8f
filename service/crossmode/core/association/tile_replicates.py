"""The half of a bootstrap that reads X. Only running sums of the replicates leave a tile."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.adjustment import Scaler
from crossmode.core.association.fit import Fit
from crossmode.core.association.rescaling import Kind, Piece, Precision, Reals, Rescaling, product
from crossmode.core.statistics import ratio

# A correlation is taken to be at least this far from ±1, so that Fisher's z is finite.
CORRELATION_MARGIN = 1e-12


def fisher_z(correlations: Reals) -> Reals:
    largest = 1 - max(CORRELATION_MARGIN, float(np.finfo(correlations.dtype).eps))
    bounded: Reals = np.clip(correlations, -largest, largest)
    np.arctanh(bounded, out=bounded)
    return bounded


def moments(replicates: Reals) -> Floats:
    """The sums of the replicates and of their squares. The replicates are overwritten."""
    count, flat = len(replicates), replicates.reshape(len(replicates), -1)
    # Deviations from the first replicate lose little when they are summed in single precision.
    origin = flat[0].astype(np.float64)
    flat -= flat[0].copy()
    shifted = np.ones(count, dtype=flat.dtype) @ flat
    total = shifted + count * origin
    squares = np.einsum("bj,bj->j", flat, flat) + origin * (total + shifted)
    return np.stack([total, squares]).reshape(2, *replicates.shape[1:])


@dataclass(frozen=True, eq=False)
class RowWeights:
    """All that a batch of resamples asks of X."""

    # (resamples, k, n): salience weights that apply to the sample's own Z.
    direct: Reals | None
    rescalings: list[Rescaling]

    def replicates(
        self, tile: Reals, pieces: dict[bool, list[Piece]], saliences: Reals
    ) -> tuple[dict[Kind, Reals], list[Reals]]:
        found: dict[Kind, Reals] = {}
        scores = []
        for rescaling in self.rescalings:
            replicates, own = rescaling.replicates(pieces[rescaling.within], saliences)
            found |= replicates
            scores += own
        if self.direct is not None:
            found["salience"] = found.get("salience", 0) + product(self.direct, tile)
        return found, scores


@dataclass(frozen=True, eq=False)
class TileSums:
    # (2, k, width): the `moments` of the replicates. Cross-loadings are on Fisher's scale.
    moments: dict[Kind, Floats]
    # The network blocks in this tile, and each replicate's (resamples, k, blocks) sums over them.
    blocks: Indices
    block_sums: dict[Kind, Reals]
    # The tile's part of what `TilePass.y_side` needs.
    scores: list[Reals]


@dataclass(frozen=True, eq=False)
class TilePass:
    fit: Fit
    batches: list[RowWeights]
    saliences: Floats  # (p, k)
    # (p,): each variable's network block, or −1.
    block_of: Indices | None
    precision: Precision
    square_v: Reals | None

    def sums(self, columns: slice) -> TileSums:
        tile, pieces = self._read(columns)
        block_of = np.empty(0, dtype=np.intp) if self.block_of is None else self.block_of[columns]
        blocks = np.unique(block_of[block_of >= 0])
        membership = (block_of[:, None] == blocks).astype(self.precision)
        sums: dict[Kind, Floats] = defaultdict(lambda: np.zeros(1))
        block_sums: dict[Kind, list[Reals]] = defaultdict(list)
        saliences, scores = self.saliences[columns].T.astype(self.precision, order="C"), []
        for batch in self.batches:
            replicates, own = batch.replicates(tile, pieces, saliences)
            scores += own
            if self.square_v is not None:
                scores.append(product(replicates["salience"], saliences.T))
            for kind, values in replicates.items():
                if len(blocks) and kind != "salience":
                    block_sums[kind].append(product(values, membership))
                scaled = fisher_z(values) if kind == "cross_loading" else values
                sums[kind] = sums[kind] + moments(scaled)
        return TileSums(
            dict(sums),
            blocks,
            {kind: np.concatenate(parts) for kind, parts in block_sums.items()},
            scores,
        )

    def y_side(self, scores: list[Floats]) -> Floats:
        """(resamples, correlation rows, k): R_b U, from the sums of all tiles' `scores`."""
        if self.square_v is not None:
            # V Vᵀ = I, so R_b U = V (R_bᵀ V)ᵀ U, which costs far less.
            return np.asarray(self.square_v @ np.concatenate(scores))
        parts, batches = iter(scores), []
        for batch in self.batches:
            designs = [block.design for each in batch.rescalings for block in each.blocks]
            batches.append(np.hstack([each @ next(parts).mT for each in designs if each.size]))
        return np.concatenate(batches)

    def _read(self, columns: slice) -> tuple[Reals, dict[bool, list[Piece]]]:
        """The sample's own Z, and its pieces for each way of rescaling."""
        source, view = self.fit.source, self.fit.source.views[0]
        scaler, tile = Scaler.fit_apply(source.x.read(columns=columns), source.adjustment, view)
        pieces = {}
        for within in (rescaling.within for rescaling in self.batches[0].rescalings):
            blocks, residuals = source.adjustment.blocks(within), tile
            if blocks.count > 1:
                # The cells share their confound slopes, so they must be in the same units.
                weights = source.adjustment.blocks(view.within).expand(scaler.weight)
                residuals = blocks.centred(ratio(tile, weights, 0))
            pieces[within] = [Piece.of(residuals[rows], self.precision) for rows in blocks.members]
        return tile.astype(self.precision, copy=False), pieces
