"""The matrix R = Dᵀ Z that a variant builds, held as its design weights D, and R's modes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices, Mask
from crossmode.core.association.adjustment import Adjustment, Scaler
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

    def terms(self, y: Floats, cells: Cells) -> Floats:
        """(n, m): standardised Y with a block of columns per cell, and cell indicators."""
        if cells.count == 1 and len(self) == y.shape[-1]:
            return y
        with_ones = np.concatenate([y, np.ones((*y.shape[:-1], 1))], axis=-1)
        terms: Floats = with_ones.take(self.variable, axis=-1)
        terms *= cells.codes[:, None] == self.cell
        return terms

    def correlations(self, terms: Floats, cells: Cells, scores: Floats) -> Floats:
        """(m, k): a score's r with each column of Y in its cell, and with each cell's indicator."""
        all_rows, lengths = cells.merged, cells.lengths(cells.centred(scores))[..., self.cell, :]
        if self.means.any():
            terms = all_rows.centred(terms)
            lengths[..., self.means, :] = all_rows.lengths(all_rows.centred(scores))
        products = terms.mT @ cells.counted(scores)
        return np.clip(ratio(products, lengths * all_rows.lengths(terms).mT, 0), -1, 1)


@dataclass(frozen=True, eq=False)
class Relation:
    """Rows that are ready to be decomposed: the sample, a training set, or a batch of draws."""

    x: FactorRows
    adjustment: Adjustment
    layout: Layout
    y_scaler: Scaler
    terms: Floats  # (…, n, m); Y scores are terms @ V
    weights: Floats  # (views, …, n, m); R is x.cross(weights)


@dataclass(frozen=True, eq=False)
class Modes:
    singular: Floats  # (…, k)
    x: Floats  # (…, r, k): U, among the columns of the factor
    y: Floats  # (…, m, k): V

    def take(self, components: slice | Indices) -> Self:
        return type(self)(self.singular[components], self.x[:, components], self.y[:, components])

    def signed(self, signs: Floats) -> Self:
        return type(self)(self.singular, self.x * signs[..., None, :], self.y * signs[..., None, :])
