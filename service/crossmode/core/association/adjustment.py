"""Remove confounds and standardise, in the presence of cells.

Confound slopes are fitted within cells and shared by them, as in an analysis of covariance, so a
difference between cells is never mistaken for a confound's effect. With one cell, all of this is
`Standardiser`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from crossmode.core.arrays import Floats, Mask
from crossmode.core.association.sample import Cells, Sample
from crossmode.core.confounds import ConfoundCoding
from crossmode.core.standardise import centred, column_weights
from crossmode.core.statistics import ratio

# A confound with less than this share of its variance left within cells only tells the cells apart.
BETWEEN_CELLS_TOLERANCE = 1e-12


@dataclass(frozen=True)
class View:
    """One way to prepare a table: centred in each cell or over all rows, and scaled or not."""

    within: bool
    scale: bool


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The cells and confounds of a set of training rows."""

    cells: Cells
    coding: ConfoundCoding
    basis: Floats  # (n, rank): the confounds, centred over all rows
    within_basis: Floats  # (n, rank): `basis` centred in each cell, where it is orthonormal

    @classmethod
    def fit(cls, sample: Sample) -> Self:
        coding = ConfoundCoding.fit(sample.confounds)
        basis = coding.basis(sample.confounds)
        if sample.cells.count == 1 or not coding.rank:
            return cls(sample.cells, coding, basis, basis)
        within, rotation = _orthonormal_within(sample.cells, basis)
        kept = rotation.any(axis=0)
        coding = replace(coding, whitener=coding.whitener @ rotation[:, kept])
        return cls(sample.cells, coding, basis @ rotation[:, kept], within[:, kept])

    def resampled(self, counts: Floats) -> Self:
        """Fitted anew to each of a batch of resamples, (resamples, n)."""
        cells = replace(self.cells, counts=counts)
        if not self.coding.rank:
            return replace(self, cells=cells)
        within, rotation = _orthonormal_within(cells, self.basis)
        basis = within if cells.count == 1 else cells.merged.centred(self.basis) @ rotation
        return type(self)(cells, self.coding, basis, within)

    def blocks(self, within: bool) -> Cells:
        """The sets of rows that are centred and scaled together."""
        return self.cells if within or self.cells.count == 1 else self.cells.merged

    def effects(self, values: Floats) -> Floats:
        """(…, rank, columns): the confounds' slopes."""
        return cast(Floats, self.cells.counted(self.within_basis).mT @ values)

    def residual(self, values: Floats, within: bool) -> Floats:
        if self.coding.rank:
            values = values - self.basis @ self.effects(values)
        return self.blocks(within).centred(values)

    def transposed(self, weights: Floats, within: bool) -> Floats:
        """The weights that do to raw rows, each once, what `weights` do to their residuals."""
        weights = self.blocks(within).centred(weights)
        if self.coding.rank:
            weights -= self.within_basis @ (self.cells.counted(self.basis).mT @ weights)
        if self.cells.counts is not None:
            weights *= self.cells.counts[..., None]
        return weights

    @cached_property
    def nuisance(self) -> Floats:
        """An orthonormal basis of the cell indicators and the confounds."""
        cells = self.cells.indicators / np.sqrt(np.maximum(self.cells.sizes, 1))[..., None, :]
        return np.concatenate([cells, self.within_basis], axis=-1) if self.coding.rank else cells


def _orthonormal_within(cells: Cells, basis: Floats) -> tuple[Floats, Floats]:
    """The basis, centred in each cell and rotated, and that rotation: 0 where nothing is left."""
    within = cells.centred(basis)
    rooted = cells.rooted(within)
    squares, axes = np.linalg.eigh(rooted.mT @ rooted)
    del rooted
    lengths = np.sqrt(np.where(squares > BETWEEN_CELLS_TOLERANCE, squares, 0))
    rotation = ratio(axes, lengths[..., None, :], 0)
    return within @ rotation, rotation


@dataclass(frozen=True, eq=False)
class Scaler:
    """Z = (X − mean − basis effects − offsets) × weight, with a row of the last two per block."""

    mean: Floats  # (p,)
    effects: Floats  # (confound rank, p)
    offsets: Floats  # (blocks, p)
    weight: Floats  # (blocks, p); 0 for a column that is constant there

    @classmethod
    def fit_apply(
        cls, values: Floats, adjustment: Adjustment, view: View, overwrite: bool = False
    ) -> tuple[Self, Floats]:
        blocks, all_rows = adjustment.blocks(view.within), adjustment.blocks(within=False)
        mean = all_rows.means(values)
        if np.isnan(mean).any():
            gaps = np.isnan(values)
            mean = ratio(all_rows.sums(np.where(gaps, 0, values)), all_rows.sums(1.0 - gaps), 0)
        deviations = centred(values, mean, overwrite)
        residual = total = all_rows.spreads(deviations)
        effects, offsets = adjustment.effects(deviations), np.zeros_like(mean)
        if adjustment.coding.rank:
            deviations -= adjustment.basis @ effects
        if blocks.count > 1:
            offsets = blocks.means(deviations)
            deviations -= blocks.expand(offsets)
        if adjustment.coding.rank or blocks.count > 1:
            residual = blocks.spreads(deviations)
        weight = column_weights(mean, total, residual, view.scale)
        deviations *= blocks.expand(weight)
        return cls(mean[..., 0, :], effects, offsets, weight), deviations

    def residual(self, values: Floats, basis: Floats, overwrite: bool = False) -> Floats:
        """Filled, and free of the confounds, but still with its cells' means and its units."""
        deviations = centred(values, self.mean[..., None, :], overwrite)
        if basis.size:
            deviations -= basis @ self.effects
        return deviations

    def apply(self, values: Floats, basis: Floats, cells: Cells, overwrite: bool = False) -> Floats:
        deviations = self.residual(values, basis, overwrite)
        if self.weight.shape[-2] == 1:
            deviations *= self.weight
        else:
            deviations -= cells.expand(self.offsets)
            deviations *= cells.expand(self.weight)
        return deviations

    @property
    def varies(self) -> Mask:
        return np.asarray(self.weight.any(axis=0))

    def columns(self, span: slice) -> Self:
        return type(self)(*(array[..., span] for array in vars(self).values()))

    @classmethod
    def joined(cls, scalers: list[Self]) -> Self:
        fields = zip(*(vars(scaler).values() for scaler in scalers), strict=True)
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in fields))
