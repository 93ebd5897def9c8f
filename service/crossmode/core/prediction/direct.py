"""Build a training set's Gram matrix from its own rows: the form for p > n, and for small data."""

import math

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.standardised import Standardised, tile_spans
from crossmode.core.standardise import Standardiser
from crossmode.core.tiles import ALL, TiledMatrix

# Z is kept up to this size, and beyond it is read again when needed.
LARGEST_HELD_CELLS = 2**22


def primal_gram(x: TiledMatrix, basis: Floats, scale: bool) -> tuple[Standardised, Floats]:
    standardiser, z = Standardiser.fit_apply(x.read(), basis, scale, overwrite=True)
    return Standardised(x, basis, standardiser, z), z.T @ z


def dual_gram(
    x: TiledMatrix, basis: Floats, test_x: TiledMatrix, test_basis: Floats, scale: bool
) -> tuple[Standardised, Floats, Floats]:
    """Z, K = ZZᵀ and Z_test Zᵀ, in one pass over tiles of columns."""
    n_rows, n_columns = x.shape
    kernel, test_kernel = np.zeros((n_rows, n_rows)), np.zeros((len(test_basis), n_rows))
    hold = math.prod(x.shape) <= LARGEST_HELD_CELLS
    parts, tiles = [], []
    for columns in tile_spans(n_columns, n_rows):
        part, tile = Standardiser.fit_apply(x.read(ALL, columns), basis, scale, overwrite=True)
        kernel += tile @ tile.T
        test_kernel += part.apply(test_x.read(ALL, columns), test_basis, overwrite=True) @ tile.T
        parts.append(part)
        if hold:
            tiles.append(tile)
    standardiser = Standardiser(
        _joined([part.mean for part in parts]),
        _joined([part.effects for part in parts]),
        _joined([part.weight for part in parts]),
    )
    z = Standardised(x, basis, standardiser, _joined(tiles) if hold else None)
    return z, kernel, test_kernel


def _joined(tiles: list[Floats]) -> Floats:
    return tiles[0] if len(tiles) == 1 else np.concatenate(tiles, axis=-1)
