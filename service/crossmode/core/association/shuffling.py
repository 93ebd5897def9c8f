"""The test of PCA: null copies of X in which each column is shuffled on its own."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.algebra import (
    Reals,
    largest_eigenvalue,
    product_precision,
    project_out,
    small_gram,
)
from crossmode.core.association.factor import TileSource, tile_width
from crossmode.core.association.nulls import NullModel, batch_size
from crossmode.core.parallel import Work, generator
from crossmode.core.resampling import Permutations
from crossmode.core.statistics import ratio
from crossmode.core.tiles import spans

# With this many times more columns than rows, the columns are shuffled once, in this many sets.
COLUMN_SETS = 8
# Enough for thousands of different draws, even from two columns.
FEWEST_ORDERS = 64
SINGLE_PRECISION_FROM = 2**14
# The stretch is fitted to shuffled copies of the factor: fewer, if they would pass these cells.
STRETCH_DRAWS, STRETCH_CELLS, STRETCH_ROUNDS = 8, 2**22, 4


@dataclass(frozen=True, eq=False)
class ColumnShuffle:
    source: TileSource
    permutations: Permutations

    def orders(self, purpose: str, number: int, count: int) -> Indices:
        return self.permutations.random(generator(self.permutations.seed, purpose, number), count)

    def keys(self, columns: Floats) -> Floats:
        """Columns take their draws in the order of these, so that their own order has no effect."""
        return cast(Floats, generator(0, "column keys").normal(size=len(columns)) @ columns)

    def in_order(self, columns: Floats) -> Floats:
        """(columns, n)."""
        return columns.T[np.argsort(self.keys(columns))]

    def tile_keys(self, columns: slice) -> Floats:
        return self.keys(self.source.standardised(columns))

    def tile_gram(self, numbered: tuple[int, Indices]) -> Floats:
        number, columns = numbered
        tile = self.in_order(self.source.standardised(columns))
        shuffled = np.take_along_axis(tile, self.orders("tile shuffle", number, len(tile)), axis=1)
        return cast(Floats, shuffled.T @ shuffled)

    def set_grams(self, work: Work) -> Floats:
        """(sets, n, n): the Gram matrices of sets of columns, each column shuffled on its own."""
        n_rows, n_columns = self.source.x.shape
        tiles = spans(n_columns, min(max(n_rows, tile_width(n_rows)), n_columns // COLUMN_SETS))
        order = np.argsort(np.concatenate(list(work.map(ColumnShuffle.tile_keys, self, tiles))))
        numbered = [(tile.start, np.sort(order[tile])) for tile in tiles]
        grams = np.zeros((COLUMN_SETS, n_rows, n_rows))
        for number, gram in enumerate(work.map(ColumnShuffle.tile_gram, self, numbered)):
            grams[number % COLUMN_SETS] += gram
        return grams


@dataclass(frozen=True, eq=False)
class Readjustment:
    """Removes the confounds from shuffled columns.

    That would also make relatives less alike than they are in the data. So what they share and
    what they do not are first stretched, for each size of family, by what they are about to lose.
    """

    nuisance: Floats
    unit: Indices
    # (2, n, 1): for the family's mean, and for the rest.
    stretch: Floats | None = None

    @classmethod
    def of(cls, factor: Floats, nuisance: Floats, unit: Indices, shuffle: ColumnShuffle) -> Self:
        if nuisance.shape[1] == 1 or unit.max() + 1 == len(unit):
            return cls(nuisance, unit)
        rank, width = factor.shape[1], 2 * tile_width(len(unit))
        draws, shuffled = min(STRETCH_DRAWS, max(1, STRETCH_CELLS // factor.size)), []
        for span in spans(draws * rank, width):
            columns = factor.T[np.arange(span.start, span.stop) % rank]
            orders = shuffle.orders("likeness", span.start, len(columns))
            shuffled.append(np.take_along_axis(columns, orders, axis=1).T)
        stretch = np.ones((2, len(unit), 1))
        found = cls(nuisance, unit, stretch)
        wanted = draws * found._sums_of_squares(factor[:, span] for span in spans(rank, width))
        for _ in range(STRETCH_ROUNDS):
            stretch *= np.sqrt(ratio(wanted, found._sums_of_squares(map(found.apply, shuffled)), 1))
        return found

    def apply(self, values: Reals) -> Reals:
        if self.nuisance.shape[1] == 1:
            return values  # Shuffled columns are still centred.
        if self.stretch is not None:
            means, rest = self._parts(values)
            values = (means * self.stretch[0] + rest * self.stretch[1]).astype(values.dtype)
        return project_out(self.nuisance.astype(values.dtype), values)

    def _parts(self, values: Floats) -> tuple[Floats, Floats]:
        sizes, order = np.bincount(self.unit), np.argsort(self.unit)
        sums = np.add.reduceat(values[order], np.cumsum(sizes) - sizes)
        means = (sums / sizes[:, None])[self.unit]
        return means, values - means

    def _sums_of_squares(self, tiles: Iterable[Floats]) -> Floats:
        size = np.bincount(self.unit)[self.unit]
        by_row = np.zeros((2, len(size)))
        for tile in tiles:
            by_row += [np.einsum("ij,ij->i", part, part) for part in self._parts(tile)]
        return np.array([np.bincount(size, part)[size] for part in by_row], np.float64)[..., None]


@dataclass(frozen=True, eq=False)
class ShuffleStep:
    """Every singular value against the largest one of X with each column shuffled on its own.

    Drawing an order takes ten times as long as applying it, so a draw deals out orders from one
    pool. Very wide X is shuffled once, in sets, and a draw reorders each set's Gram matrix. Either
    way, every column has its own independent order in any one draw.
    """

    observed: Floats
    seed: int
    readjustment: Readjustment
    # (p, n) columns, or (sets, n, n) Gram matrices.
    pieces: Reals
    pool: NDArray[Any]  # (at least as many orders as pieces, n)

    @classmethod
    def of(
        cls, singular: Floats, factor: Floats, source: TileSource, model: NullModel, work: Work
    ) -> Self:
        assert isinstance(model.draws, Permutations)
        shuffle, (n_rows, n_columns) = ColumnShuffle(source, model.draws), source.x.shape
        if n_columns >= COLUMN_SETS * n_rows:
            pieces = shuffle.set_grams(work)
        elif n_columns > n_rows:
            pieces = shuffle.in_order(source.standardised(slice(None)))
        else:
            pieces = shuffle.in_order(factor)
            factor = pieces.T
        nuisance, unit = source.adjustment.nuisance, model.dependence.unit
        readjustment = Readjustment.of(factor, nuisance, unit, shuffle)
        pieces = pieces.astype(product_precision(pieces.size >= SINGLE_PRECISION_FROM, factor), "C")
        pool = np.empty((max(len(pieces), FEWEST_ORDERS), n_rows), np.min_scalar_type(n_rows))
        for span in spans(len(pool), tile_width(n_rows)):
            pool[span] = shuffle.orders("pool", span.start, span.stop - span.start)
        return cls(singular, model.seed, readjustment, pieces, pool)

    @property
    def batch_size(self) -> int:
        return batch_size(min(self.pieces.shape[-2:]) ** 2 + self.pieces.size // 16)

    def null(self, span: slice) -> Floats:
        grams = np.stack([self._gram(number) for number in range(span.start, span.stop)])
        grams /= np.trace(grams, axis1=1, axis2=2)[:, None, None]
        largest: Floats = np.sqrt(largest_eigenvalue(grams)) * np.linalg.norm(self.observed)
        return largest.repeat(len(self.observed), axis=1)

    def _gram(self, number: int) -> Reals:
        pieces, adjust, n_rows = self.pieces, self.readjustment.apply, self.pool.shape[1]
        dealt = generator(self.seed, "column shuffle", number).permutation(len(self.pool))
        if pieces.ndim == 3:
            gram = np.zeros_like(pieces[0])
            for piece, order in zip(pieces, self.pool[dealt[: len(pieces)]], strict=True):
                gram += piece.take(order, axis=0).take(order, axis=1)
            return adjust(adjust(gram).T)
        shuffled = np.empty_like(pieces)
        for span in spans(len(pieces), tile_width(4 * n_rows)):
            starts = n_rows * np.arange(span.start, span.stop)[:, None]
            pieces.take(self.pool[dealt[span]] + starts, out=shuffled[span], mode="clip")
            shuffled[span] = adjust(shuffled[span].T).T
        return small_gram(shuffled.T)
