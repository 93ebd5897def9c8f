"""All that an association analysis knows about its rows, apart from X."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.confounds import Confounds


def indicators(codes: Indices, count: int | None = None) -> Floats:
    """(rows, categories) of 0 and 1."""
    return np.asarray(codes[:, None] == np.arange(count or codes.max() + 1), dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Cells:
    """Each row's group × condition, numbered condition within group."""

    codes: Indices
    groups: int = 1
    conditions: int = 1

    @classmethod
    def single(cls, n_rows: int) -> Self:
        return cls(np.zeros(n_rows, dtype=np.intp))

    def take(self, rows: Indices) -> Self:
        return replace(self, codes=self.codes[rows])

    @property
    def count(self) -> int:
        return self.groups * self.conditions

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.codes, minlength=self.count)

    @cached_property
    def members(self) -> list[Indices | slice]:
        if self.count == 1:
            return [slice(None)]
        return [np.flatnonzero(self.codes == cell) for cell in range(self.count)]

    @cached_property
    def indicators(self) -> Floats:
        return indicators(self.codes, self.count)

    def means(self, values: Floats) -> Floats:
        """(cells, columns); 0 for a cell that a training set lacks."""
        return self.indicators.T @ values / np.maximum(self.sizes, 1)[:, None]

    def expand(self, by_cell: Floats) -> Floats:
        """Each row's entry of `by_cell`, or something that broadcasts to it."""
        return by_cell if self.count == 1 else by_cell[self.codes]

    def centred(self, values: Floats) -> Floats:
        return values - self.expand(self.means(values))

    def spreads(self, deviations: Floats) -> Floats:
        """(cells, columns): standard deviations, with n − 1, of columns centred in each cell."""
        squares = self.indicators.T @ np.square(deviations)
        return np.sqrt(squares / np.maximum(self.sizes - 1, 1)[:, None])


@dataclass(frozen=True, eq=False)
class Sample:
    y: Floats  # (n, q); it has no columns for task PLS and PCA
    confounds: Confounds
    cells: Cells

    def take(self, rows: Indices) -> Self:
        return type(self)(self.y[rows], self.confounds.take(rows), self.cells.take(rows))
