"""The form for n ≫ p: sum XᵀX and XᵀY once, and subtract each training set's other rows.

After Engstrøm and Jensen's fast cross-validation. Sums are taken about an origin inside the data,
so values near 1e6 lose nothing. Columns that subtraction cannot serve are summed afresh: those with
missing cells, and those whose spread lies almost wholly outside the training set.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices, Mask
from crossmode.core.parallel import Work
from crossmode.core.prediction.direct import free_rows
from crossmode.core.prediction.regression import Gram
from crossmode.core.prediction.standardised import Standardised, tile_spans
from crossmode.core.splits import Split
from crossmode.core.standardise import Standardiser, centred, column_weights, observed_mean
from crossmode.core.tiles import ALL, TiledMatrix, spans

# A training set with less than this share of a column's sum of squares would lose digits.
SMALLEST_SHARE = 1e-4
ORIGIN_ROWS = 33
BATCH_ROWS = 4_096
TILE_ROWS = 1_024


@dataclass(frozen=True, eq=False)
class Sums:
    gram: Floats  # (p, p): XᵀX
    cross: Floats  # (p, q + 1): Xᵀ[Y 1]

    def add(self, other: Self) -> None:
        self.gram[...] += other.gram
        self.cross[...] += other.cross


@dataclass(frozen=True, eq=False)
class Shifted:
    x: TiledMatrix
    origin: Floats  # (p,)
    y: Floats  # (n, q + 1): Y about its own origin, and a column of ones

    def sums(self, rows: Indices) -> Sums:
        def tile_sums(span: slice) -> Sums:
            tile = self.x.read(rows[span])
            tile -= self.origin
            return Sums(tile.T @ tile, tile.T @ self.y[rows[span]])

        first, *others = spans(len(rows), TILE_ROWS) or [ALL]
        sums = tile_sums(first)
        for span in others:
            sums.add(tile_sums(span))
        return sums


def _sums(shifted: Shifted, rows: Indices) -> Sums:
    return shifted.sums(rows)


def _origin(sample: Floats) -> Floats:
    """The median is exact for a constant column, and heeds no outlier."""
    middle: Floats = np.sort(sample, axis=0)[len(sample) // 2]
    return middle


@dataclass(frozen=True, eq=False)
class Totals:
    shifted: Shifted
    total: Sums
    y_squares: Floats  # (q,)
    # The sums of the test sets, by their rows, when they were the pieces of the total.
    pieces: dict[bytes, Sums]

    @classmethod
    def of(cls, x: TiledMatrix, y: Floats, splits: Sequence[Split], work: Work) -> Self:
        n_rows, n_columns = x.shape
        sample = np.linspace(0, n_rows - 1, ORIGIN_ROWS).astype(np.intp)
        y = y - _origin(y[sample])
        shifted = Shifted(x, _origin(x.read(sample)), np.column_stack([y, np.ones(n_rows)]))
        tests = [split.test for split in splits]
        room = min(work.memory_bytes // 8 // 4, n_rows * n_columns)
        keep = len(tests) * n_columns**2 <= room and _partition(tests, n_rows)
        batches = tests if keep else [np.arange(n_rows)[s] for s in spans(n_rows, BATCH_ROWS)]
        total, pieces = shifted.sums(sample[:0]), {}
        for rows, sums in zip(batches, work.map(_sums, shifted, batches), strict=True):
            total.add(sums)
            if keep:
                pieces[rows.tobytes()] = sums
        return cls(shifted, total, np.einsum("ij,ij->j", y, y), pieces)

    def training_sums(self, rows: Indices) -> Sums:
        others = np.delete(np.arange(len(self.shifted.y)), rows)
        if len(others) > len(rows):
            return self.shifted.sums(rows)
        if piece := self.pieces.get(others.tobytes()):
            return Sums(self.total.gram - piece.gram, self.total.cross - piece.cross)
        sums = self.shifted.sums(others)
        np.subtract(self.total.gram, sums.gram, out=sums.gram)
        np.subtract(self.total.cross, sums.cross, out=sums.cross)
        return sums

    def gram(
        self, rows: Indices, basis: Floats, scale: bool
    ) -> tuple[Standardised, Gram, Floats | None]:
        """Z and ZᵀZ of the training rows, and Zᵀ times Y as given where the sums can tell it."""
        sums, x, n_rows = self.training_sums(rows), self.shifted.x.select(rows), len(rows)
        gram, shift = sums.gram, sums.cross[:, -1] / n_rows
        _subtract_product(gram, n_rows**0.5 * shift[None])
        mean = self.shifted.origin + shift
        afresh = np.flatnonzero(~_sound(gram.diagonal(), self.total.gram.diagonal()))
        effects = np.empty((0, len(mean)))
        if plain := not len(afresh) and not basis.size:
            total = residual = _spread(gram, n_rows)
        else:
            mean[afresh] = _means(x.select(ALL, afresh))
            effects, gram[afresh] = _products(x, mean, basis, afresh)
            gram[:, afresh] = gram[afresh].T
            total = _spread(gram, n_rows)
            _subtract_product(gram, effects)
            residual = _residual_spread(x, mean, basis, effects, gram, total)
        weight = column_weights(mean, total, residual, scale)
        gram *= weight
        gram *= weight[:, None]
        cross = self._cross(rows, sums, shift) if plain else None
        return (
            Standardised(x, basis, Standardiser(mean, effects, weight)),
            Gram(gram, False, free_rows(basis)),
            None if cross is None else cross * weight[:, None],
        )

    def _cross(self, rows: Indices, sums: Sums, shift: Floats) -> Floats | None:
        y = self.shifted.y[rows, :-1]
        y_sum = y.sum(axis=0)
        if not _sound(np.einsum("ij,ij->j", y, y) - y_sum**2 / len(y), self.y_squares).all():
            return None
        cross: Floats = sums.cross[:, :-1] - np.outer(shift, y_sum)
        return cross


def _partition(tests: list[Indices], n_rows: int) -> bool:
    return sum(map(len, tests)) == n_rows and np.bincount(np.concatenate(tests)).max() == 1


def _sound(part: Floats, whole: Floats) -> Mask:
    """False for NaN too."""
    return part >= SMALLEST_SHARE * whole


def _spread(gram: Floats, n_rows: int) -> Floats:
    return np.sqrt(np.maximum(gram.diagonal(), 0) / (n_rows - 1))


def _subtract_product(gram: Floats, factor: Floats) -> None:
    """gram −= factorᵀ factor, with no second p × p matrix."""
    for rows in spans(len(gram), 64):
        gram[rows] -= factor[:, rows].T @ factor


def _means(x: TiledMatrix) -> Floats:
    tiles = (x.read(ALL, columns) for columns in spans(x.shape[1], 64))
    return np.concatenate([np.empty(0), *map(observed_mean, tiles)])


def _products(
    x: TiledMatrix, mean: Floats, basis: Floats, columns: Indices
) -> tuple[Floats, Floats]:
    """With D the centred X: basisᵀ D, and these columns' rows of DᵀD."""
    products = np.zeros((basis.shape[1] + len(columns), len(mean)))
    for rows in tile_spans(*x.shape):
        tile = centred(x.read(rows), mean)
        products += np.hstack([basis[rows], tile[:, columns]]).T @ tile
    return products[: basis.shape[1]].copy(), products[basis.shape[1] :]


def _residual_spread(
    x: TiledMatrix, mean: Floats, basis: Floats, effects: Floats, gram: Floats, total: Floats
) -> Floats:
    """Columns that the confounds nearly explain have their products summed from the residuals."""
    n_rows = len(basis)
    close = np.flatnonzero(~_sound(_spread(gram, n_rows) ** 2, total**2))
    if len(close):
        residuals = Standardised(x, basis, Standardiser(mean, effects, np.ones(len(mean))))
        gram[close] = sum(tile[:, close].T @ tile for _, _, tile in residuals.tiles())
        gram[:, close] = gram[close].T
    return _spread(gram, n_rows)
