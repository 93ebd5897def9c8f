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
from crossmode.core.prediction.footprint import Footprint
from crossmode.core.prediction.regression import subtract_product
from crossmode.core.prediction.standardised import Standardised
from crossmode.core.splits import Split
from crossmode.core.standardise import Standardiser, column_weights, observed_mean
from crossmode.core.tiles import ALL, TiledMatrix, spans

# A training set with less than this share of a column's sum of squares would lose digits.
SMALLEST_SHARE = 1e-4
ORIGIN_ROWS = 33
BATCH_ROWS = 4_096
TILE_ROWS = 2_048


@dataclass(frozen=True, eq=False)
class Sums:
    gram: Floats  # (p, p): XᵀX
    cross: Floats  # (p, q + 1): Xᵀ[Y 1]
    y: Floats  # (2, q + 1): the sums of [Y 1] and of its squares

    def add(self, other: Self) -> None:
        self.gram[...] += other.gram
        self.cross[...] += other.cross
        self.y[...] += other.y

    def less(self, other: Self, overwrite: bool) -> Sums:
        gram = np.subtract(self.gram, other.gram, out=other.gram if overwrite else None)
        return Sums(gram, self.cross - other.cross, self.y - other.y)


@dataclass(frozen=True, eq=False)
class Shifted:
    x: TiledMatrix
    origin: Floats  # (p,)
    y: Floats  # (n, q + 1): Y about its own origin, and a column of ones

    def sums(self, rows: Indices) -> Sums:
        def tile_sums(span: slice) -> Sums:
            tile, y = self.x.read(rows[span]), self.y[rows[span]]
            tile -= self.origin
            y_sums = np.stack([y.sum(axis=0), np.einsum("ij,ij->j", y, y)])
            return Sums(tile.T @ tile, tile.T @ y, y_sums)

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
    # The sums of the test sets, by their rows, when they were the pieces of the total.
    pieces: dict[bytes, Sums]

    @classmethod
    def of(
        cls, x: TiledMatrix, y: Floats, splits: Sequence[Split], footprint: Footprint, work: Work
    ) -> Self:
        n_rows, n_columns = x.shape
        sample = np.linspace(0, n_rows - 1, ORIGIN_ROWS).astype(np.intp)
        shifted = Shifted(x, _origin(x.read(sample)), np.ones((n_rows, y.shape[1] + 1)))
        np.subtract(y, _origin(y[sample]), out=shifted.y[:, :-1])
        tests = [split.test for split in splits]
        spare = work.memory_bytes - footprint.shared_bytes
        spare -= work.executor.workers * footprint.training_set_bytes(lean=False)
        room = min(spare // 8, n_rows * n_columns)
        keep = len(tests) * n_columns**2 <= room and _partition(tests, n_rows)
        batches = tests if keep else [np.arange(n_rows)[s] for s in spans(n_rows, BATCH_ROWS)]
        total, pieces = shifted.sums(sample[:0]), {}
        keys = (rows.tobytes() for rows in batches)
        for sums in footprint.map(work, _sums, shifted, batches):
            total.add(sums)
            if keep:
                pieces[next(keys)] = sums
            del sums  # Before the next p × p matrix is made.
        return cls(shifted, total, pieces)

    def training_sums(self, rows: Indices) -> Sums:
        others = np.delete(np.arange(len(self.shifted.y)), rows)
        if len(others) > len(rows):
            return self.shifted.sums(rows)
        if piece := self.pieces.get(others.tobytes()):
            return self.total.less(piece, overwrite=False)
        return self.total.less(self.shifted.sums(others), overwrite=True)

    def gram(
        self, rows: Indices, basis: Floats, scale: bool
    ) -> tuple[Standardised, Floats, Floats | None]:
        """Z and ZᵀZ of the training rows, and Zᵀ times Y as given where the sums can tell it."""
        sums, x, n_rows = self.training_sums(rows), self.shifted.x.select(rows), len(rows)
        gram, shift = sums.gram, sums.cross[:, -1] / n_rows
        subtract_product(gram, n_rows**0.5 * shift[None])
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
            subtract_product(gram, effects)
            residual = _residual_spread(x, mean, basis, effects, gram, total)
        weight = column_weights(mean, total, residual, scale)
        gram *= weight
        gram *= weight[:, None]
        cross = self._cross(sums, shift, n_rows) if plain else None
        return (
            Standardised(x, basis, Standardiser(mean, effects, weight)),
            gram,
            None if cross is None else cross * weight[:, None],
        )

    def _cross(self, sums: Sums, shift: Floats, n_rows: int) -> Floats | None:
        y_sum, y_squares = sums.y[:, :-1]
        if not _sound(y_squares - y_sum**2 / n_rows, self.total.y[1, :-1]).all():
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


def _means(x: TiledMatrix) -> Floats:
    tiles = (x.read(ALL, columns) for columns in spans(x.shape[1], 64))
    return np.concatenate([np.empty(0), *map(observed_mean, tiles)])


def _products(
    x: TiledMatrix, mean: Floats, basis: Floats, columns: Indices
) -> tuple[Floats, Floats]:
    """With D the centred X: basisᵀ D, and these columns' rows of DᵀD."""
    products = np.zeros((basis.shape[1] + len(columns), len(mean)))
    centring = Standardiser(mean, products[:0], np.ones(len(mean)))
    for rows, _, tile in Standardised(x, basis[:, :0], centring).centred_tiles():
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
