"""The matrix R = Dᵀ Z that a variant builds, its design weights D, and its modes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices, Mask
from crossmode.core.association.adjustment import Adjustment, Scaler
from crossmode.core.association.design import Design, written_out
from crossmode.core.association.factor import FactorRows
from crossmode.core.association.sample import Cells
from crossmode.core.statistics import ratio

MEAN = -1


@dataclass(frozen=True, eq=False)
class Layout:
    """What each row of R is: in one cell, X's correlations with a column of Y, or X's mean."""

    cell: Indices
    variable: Indices  # a column of Y, or MEAN

    @classmethod
    def of(cls, cells: Cells, means: bool, n_variables: int) -> Self:
        """For each group, its means and then its correlations."""
        rows = []
        for group in np.arange(cells.count).reshape(cells.groups, -1).tolist():
            rows += [(cell, MEAN) for cell in group if means]
            rows += [(cell, variable) for cell in group for variable in range(n_variables)]
        return cls(*np.array(rows, dtype=np.intp).reshape(-1, 2).T)

    def __len__(self) -> int:
        return len(self.cell)

    @property
    def means(self) -> Mask:
        mask: Mask = self.variable == MEAN
        return mask

    def designs(self, y: Floats, cells: Cells) -> list[Design]:
        """The terms, for each view of X: cell indicators, or standardised Y in each cell."""
        of_means = Design(cells.indicators, cells.merged, self.means)
        of_y = Design(y, cells, ~self.means)
        return [each for each in (of_means, of_y) if each.place.any()] or [of_y]

    def terms(self, y: Floats, cells: Cells) -> Floats:
        """(…, n, m): the same, side by side and with their zeros."""
        return written_out(self.designs(y, cells))

    def correlations(self, y: Floats, cells: Cells, scores: Floats) -> Floats:
        """(m, k): a score's r with each column of Y in its cell, and with each cell's indicator."""
        found = np.zeros((*scores.shape[:-2], len(self), scores.shape[-1]))
        for design in self.designs(y, cells):
            blocks, terms = design.blocks, design.values
            deviations = blocks.centred(scores)
            terms = terms if terms is y else blocks.centred(terms)
            lengths = blocks.lengths(terms)[..., None] * blocks.lengths(deviations)[..., None, :]
            products = design.cross(cells.counted(deviations))[..., design.place, :]
            found[..., design.place, :] = ratio(products, lengths.reshape(products.shape), 0)
        return np.clip(found, -1, 1)


@dataclass(frozen=True, eq=False)
class Relation:
    """Rows that are ready to be decomposed: the sample, a training set, or a batch of draws."""

    x: FactorRows
    adjustment: Adjustment
    layout: Layout
    y_scaler: Scaler
    y: Floats  # (…, n, q), standardised
    weights: list[Design]  # D, for each view
    matrix: Floats  # (…, m, r): R, among the columns of the factor

    @property
    def terms(self) -> Floats:
        return self.layout.terms(self.y, self.adjustment.cells)

    def y_scores(self, directions: Floats) -> Floats:
        first, *others = self.layout.designs(self.y, self.adjustment.cells)
        return sum((each @ directions for each in others), first @ directions)


@dataclass(frozen=True, eq=False)
class Modes:
    singular: Floats  # (…, k)
    x: Floats  # (…, r, k): U, among the columns of the factor
    y: Floats  # (…, m, k): V

    def take(self, components: slice | Indices) -> Self:
        return type(self)(self.singular[components], self.x[:, components], self.y[:, components])

    def signed(self, signs: Floats) -> Self:
        return type(self)(self.singular, self.x * signs[..., None, :], self.y * signs[..., None, :])
