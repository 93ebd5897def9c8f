"""Z, the standardised rows of X, as a view that is multiplied one tile at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.standardise import Standardiser
from crossmode.core.tiles import ALL, TiledMatrix, spans

TILE_CELLS = 2**18
# Thinner tiles would leave the matrix products waiting for memory.
THINNEST_TILE = 512


def tile_spans(length: int, across: int) -> list[slice]:
    """Cut the long side of a matrix whose other side is `across`."""
    return spans(length, max(THINNEST_TILE, TILE_CELLS // max(across, 1)))


@dataclass(frozen=True, eq=False)
class Standardised:
    x: TiledMatrix
    basis: Floats  # (rows, confound rank): the confounds of these rows
    standardiser: Standardiser
    held: Floats | None = None  # all of Z, when it is small

    @property
    def n_varying(self) -> int:
        return int(np.count_nonzero(self.standardiser.weight))

    def read(self, rows: slice | Indices = ALL, columns: slice | Indices = ALL) -> Floats:
        """Not to be overwritten. Columns must be in increasing order."""
        if self.held is not None:
            return self.held[rows][:, columns]
        whole = self.standardiser
        part = Standardiser(whole.mean[columns], whole.effects[:, columns], whole.weight[columns])
        return part.apply(self.x.read(rows, columns), self.basis[rows], overwrite=True)

    def tiles(self) -> Iterator[tuple[slice, slice, Floats]]:
        """The rows, columns and values of each tile."""
        for rows, columns in [(ALL, ALL)] if self.held is not None else self._cuts():
            yield rows, columns, self.read(rows, columns)

    def centred_tiles(self) -> Iterator[tuple[slice, slice, Floats]]:
        """Of X less its mean. Products with Z leave the confounds and scales to the thin side."""
        for rows, columns in self._cuts():
            tile = self.x.read(rows, columns)
            tile -= self.standardiser.mean[columns]
            if self.x.has_missing:
                tile[np.isnan(tile)] = 0
            yield rows, columns, tile

    def _cuts(self) -> list[tuple[slice, slice]]:
        n_rows, n_columns = self.x.shape
        if n_rows > n_columns:
            return [(rows, ALL) for rows in spans(n_rows, max(TILE_CELLS // n_columns, 64))]
        return [(ALL, columns) for columns in tile_spans(n_columns, n_rows)]

    def times(self, weights: Floats) -> Floats:
        """Z weights: (p, k) gives (rows, k)."""
        if self.held is not None:
            return cast(Floats, self.held @ weights)
        weights = self.standardiser.weight[:, None] * weights
        product = self.basis @ -(self.standardiser.effects @ weights)
        for rows, columns, tile in self.centred_tiles():
            product[rows] += tile @ weights[columns]
        return cast(Floats, product)

    def transpose_times(self, values: Floats) -> Floats:
        """Zᵀ values: (rows, k) gives (p, k)."""
        if self.held is not None:
            return cast(Floats, self.held.T @ values)
        product = self.standardiser.effects.T @ -(self.basis.T @ values)
        for rows, columns, tile in self.centred_tiles():
            product[columns] += tile.T @ values[rows]
        product *= self.standardiser.weight[:, None]
        return cast(Floats, product)

    def distances(self) -> Floats:
        """Each row's root mean square: how far that subject lies from the training mean."""
        squares = np.zeros(len(self.basis))
        for rows, _, tile in self.tiles():
            squares[rows] += np.einsum("ij,ij->i", tile, tile)
        return np.sqrt(squares / max(self.n_varying, 1))
