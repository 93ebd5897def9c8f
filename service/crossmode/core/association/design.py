"""Weights on rows that are zero outside their own cell, held and multiplied without the zeros."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices, Mask
from crossmode.core.association.algebra import Reals, product
from crossmode.core.association.sample import Cells
from crossmode.core.tiles import spans

# A block's rows are picked out of a large matrix this many at a time, to stay in cache.
PICKED_ROWS = 512


@dataclass(frozen=True, eq=False)
class Design:
    """Stands for (…, n, m). Its columns at `place` hold the `values` of each block in turn."""

    values: Floats  # (…, n, w)
    blocks: Cells
    place: Mask  # (m,)

    @property
    def columns(self) -> Indices:
        """(blocks, w)."""
        return np.flatnonzero(self.place).reshape(self.blocks.count, -1)

    def scaled(self, factors: Floats) -> Self:
        """Each column times its own of (…, m) factors."""
        return replace(self, values=self.values * self.blocks.expand(factors[..., self.columns]))

    def __matmul__(self, directions: Floats) -> Floats:
        """(…, n, k), from (…, m, k)."""
        if self.blocks.count == 1:
            return np.asarray(self.values @ directions.compress(self.place, axis=-2))
        batch = np.broadcast_shapes(self.values.shape[:-2], directions.shape[:-2])
        found = np.empty((*batch, self.values.shape[-2], directions.shape[-1]))
        for rows, columns in zip(self.blocks.rows, self.columns, strict=True):
            found[..., rows, :] = self.values.take(rows, axis=-2) @ directions[..., columns, :]
        return found

    def cross(self, other: Reals) -> Floats:
        """(…, m, r): Dᵀ times (…, n, r), multiplied in the latter's precision."""
        batch = np.broadcast_shapes(self.values.shape[:-2], other.shape[:-2])
        found = np.zeros((*batch, len(self.place), other.shape[-1]))
        if self.blocks.count == 1:
            found[..., self.place, :] = _cross(self.values, other)
            return found
        both = np.ascontiguousarray(self.values), np.ascontiguousarray(other)
        for rows, columns in zip(self.blocks.rows, self.columns, strict=True):
            for span in spans(len(rows), PICKED_ROWS):
                found[..., columns, :] += _cross(*(each.take(rows[span], -2) for each in both))
        return found


def _cross(values: Floats, other: Reals) -> Reals:
    return product(values.mT, other) if other.ndim == 2 else values.mT @ other


def written_out(designs: Sequence[Design]) -> Floats:
    """(…, n, m): the sum of designs that have different columns, with its zeros."""
    last = designs[-1]
    if last.blocks.count == 1 and last.place.all():
        return last.values
    found = np.zeros((*last.values.shape[:-1], len(last.place)))
    rows = np.arange(found.shape[-2])[:, None]
    for design in designs:
        found[..., rows, design.columns[design.blocks.codes]] = design.values
    return found
