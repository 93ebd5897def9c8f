"""All that an association analysis knows about its rows, apart from X."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.confounds import Confounds


def indicators(codes: Indices, count: int | None = None) -> Floats:
    """(rows, categories) of 0 and 1."""
    return np.asarray(codes[:, None] == np.arange(count or codes.max() + 1), dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Cells:
    """Each row's group × condition, numbered condition within group.

    Values are (…, n, columns). A batch of draws or resamples is a leading axis, here and in all
    that is built on cells.
    """

    codes: Indices
    groups: int = 1
    conditions: int = 1
    # (resamples, n): how often each row counts in every sum. By default, once.
    counts: Floats | None = None

    @classmethod
    def single(cls, n_rows: int) -> Self:
        return cls(np.zeros(n_rows, dtype=np.intp))

    def take(self, rows: Indices) -> Self:
        return replace(self, codes=self.codes[rows])

    @property
    def count(self) -> int:
        return self.groups * self.conditions

    @cached_property
    def merged(self) -> Cells:
        """The same rows as one cell."""
        return Cells(np.zeros_like(self.codes), counts=self.counts)

    @cached_property
    def rows(self) -> list[Indices]:
        return [np.flatnonzero(self.codes == cell) for cell in range(self.count)]

    @property
    def members(self) -> Sequence[Indices | slice]:
        """The same, but a slice where that spares a copy."""
        return [slice(None)] if self.count == 1 else self.rows

    @cached_property
    def indicators(self) -> Floats:
        return indicators(self.codes, self.count)

    @cached_property
    def sizes(self) -> Floats:
        """(…, cells)."""
        return self.sums(np.ones((len(self.codes), 1)))[..., 0]

    def counted(self, values: Floats) -> Floats:
        return values if self.counts is None else values * self.counts[..., None]

    def rooted(self, values: Floats) -> Floats:
        """Rows whose plain Gram matrix is the counted one."""
        return values if self.counts is None else values * np.sqrt(self.counts)[..., None]

    def sums(self, values: Floats) -> Floats:
        """(…, cells, columns)."""
        return cast(Floats, self._summing @ values)

    @cached_property
    def _summing(self) -> Floats:
        return self.counted(self.indicators).mT

    def means(self, values: Floats) -> Floats:
        """0 for a cell that a training set lacks."""
        return self.sums(values) / np.maximum(self.sizes, 1)[..., None]

    def lengths(self, values: Floats) -> Floats:
        if self.count == 1 and self.counts is None:
            squares: Floats = np.einsum("...ij,...ij->...j", values, values)
            return np.sqrt(squares[..., None, :])
        return np.sqrt(self.sums(np.square(values)))

    def spreads(self, deviations: Floats) -> Floats:
        """Standard deviations, with n − 1, of columns that are centred in each cell."""
        return self.lengths(deviations) / np.sqrt(np.maximum(self.sizes - 1, 1))[..., None]

    def expand(self, by_cell: Floats) -> Floats:
        """Each row's entry of `by_cell`, or something that broadcasts to it."""
        return by_cell if self.count == 1 else by_cell.take(self.codes, axis=-2)

    def centred(self, values: Floats) -> Floats:
        means = self.expand(self.means(values))
        centred: Floats = np.subtract(values, means, out=means if self.count > 1 else None)
        return centred


@dataclass(frozen=True, eq=False)
class Sample:
    y: Floats  # (n, q); it has no columns for task PLS and PCA
    confounds: Confounds
    cells: Cells

    def take(self, rows: Indices) -> Self:
        return type(self)(self.y[rows], self.confounds.take(rows), self.cells.take(rows))
