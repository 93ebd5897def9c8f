"""Remove confounds and standardise, in the presence of cells.

Confound slopes are fitted within cells and shared by them, as in an analysis of covariance, so a
difference between cells is never mistaken for a confound's effect. With one cell, all of this is
`Standardiser`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Mask
from crossmode.core.association.sample import Cells, Sample
from crossmode.core.confounds import ConfoundCoding
from crossmode.core.standardise import centred, column_weights, observed_mean, spread

# A confound with less than this share of its length left within cells only tells the cells apart.
BETWEEN_CELLS_TOLERANCE = 1e-7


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
        within, singular, directions = np.linalg.svd(
            sample.cells.centred(basis), full_matrices=False
        )
        kept = singular > BETWEEN_CELLS_TOLERANCE
        rotation = directions[kept].T / singular[kept]
        coding = ConfoundCoding(coding.term_mean, coding.design_mean, coding.whitener @ rotation)
        return cls(sample.cells, coding, basis @ rotation, within[:, kept])

    def blocks(self, within: bool) -> Cells:
        """The sets of rows that are centred and scaled together."""
        return self.cells if within else Cells.single(len(self.basis))

    def residual(self, values: Floats, within: bool) -> Floats:
        if self.coding.rank:
            values = values - self.basis @ (self.within_basis.T @ values)
        return self.blocks(within).centred(values)

    def transposed(self, weights: Floats, within: bool) -> Floats:
        """The weights that do to raw rows what `weights` do to their residuals."""
        weights = self.blocks(within).centred(weights)
        if self.coding.rank:
            weights -= self.within_basis @ (self.basis.T @ weights)
        return weights

    @cached_property
    def nuisance(self) -> Floats:
        """An orthonormal basis of the cell indicators and the confounds."""
        lengths = np.sqrt(np.maximum(self.cells.sizes, 1))
        return np.hstack([self.cells.indicators / lengths, self.within_basis])


@dataclass(frozen=True, eq=False)
class Scaler:
    """Z = (X − mean − basis effects − offsets) × weight, with a row of the last two per block."""

    mean: Floats  # (p,)
    effects: Floats  # (confound rank, p)
    offsets: Floats  # (blocks, p)
    weight: Floats  # (blocks, p); 0 for a column that is constant there

    @classmethod
    def fit_apply(cls, values: Floats, adjustment: Adjustment, view: View) -> tuple[Self, Floats]:
        blocks = adjustment.blocks(view.within)
        mean = observed_mean(values)
        deviations = centred(values, mean)
        residual = total = spread(deviations)
        effects = adjustment.within_basis.T @ deviations
        offsets = np.zeros((1, len(mean)))
        if len(effects):
            deviations -= adjustment.basis @ effects
            residual = spread(deviations)
        if blocks.count > 1:
            offsets = blocks.means(deviations)
            deviations -= blocks.expand(offsets)
            residual = blocks.spreads(deviations)
        weight = column_weights(mean, total, np.atleast_2d(residual), view.scale)
        deviations *= blocks.expand(weight)
        return cls(mean, effects, offsets, weight), deviations

    def residual(self, values: Floats, basis: Floats) -> Floats:
        """Filled, and free of the confounds, but still with its cells' means and its units."""
        return centred(values, self.mean) - basis @ self.effects

    def apply(self, values: Floats, basis: Floats, cells: Cells) -> Floats:
        blocks = cells if len(self.weight) > 1 else Cells.single(len(values))
        deviations = self.residual(values, basis) - blocks.expand(self.offsets)
        return deviations * blocks.expand(self.weight)

    @property
    def varies(self) -> Mask:
        return np.asarray(self.weight.any(axis=0))

    def columns(self, span: slice) -> Self:
        return type(self)(*(array[..., span] for array in vars(self).values()))

    @classmethod
    def joined(cls, scalers: list[Self]) -> Self:
        fields = zip(*(vars(scaler).values() for scaler in scalers), strict=True)
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in fields))
