"""PCA: the SVD of standardised X alone, tested by shuffling each column on its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.algebra import (
    largest_eigenvalue,
    project_out,
    singular_triplets,
    small_gram,
)
from crossmode.core.association.factor import TileSource, tile_width
from crossmode.core.association.nulls import NullModel, Step, batch_size
from crossmode.core.association.relation import Modes, Relation
from crossmode.core.association.sample import Cells
from crossmode.core.association.variant import Anchored, Variant
from crossmode.core.parallel import Work, generator
from crossmode.core.resampling import Permutations
from crossmode.core.statistics import ratio
from crossmode.core.tiles import spans

# With this many times more columns than rows, the columns are shuffled once, in this many sets.
COLUMN_SETS = 8
STRETCH_DRAWS, STRETCH_ROUNDS = 8, 4
FEWEST_FOR_LANCZOS, LANCZOS_TOLERANCE = 100, 1e-9


@dataclass(frozen=True, eq=False, kw_only=True)
class Principal(Variant):
    """X is its own other side, so a cross-loading is a loading."""

    shares_draws: ClassVar[bool] = False

    def most_components(self, cells: Cells, q: int, p: int, free_rows: int) -> int:
        return min(p, free_rows)

    def decompose(self, relation: Relation, count: int | None = None) -> Modes:
        scaled = relation.x.each(partial(_scaled_axes, count=count))
        singular = np.linalg.norm(scaled, axis=-2)
        return Modes(singular, ratio(scaled, singular[..., None, :], 0), scaled[..., :0, :])

    def scores(self, relation: Relation, modes: Modes) -> tuple[Floats, Floats]:
        scores = relation.x.scores(modes.x)
        return scores, scores

    def steps(
        self, relation: Relation, modes: Modes, model: NullModel, source: TileSource, work: Work
    ) -> Iterator[Step]:
        yield ShuffleStep.of(modes.singular, relation.x.values[0], source, model, work)

    def anchored(self, relation: Relation, modes: Modes) -> Anchored:
        """Z_bᵀ Z_b U / s, which is U S in the sample itself."""
        weights = ratio(relation.x.scores(modes.x), modes.singular, 0)
        return Anchored(weights[..., :0, :], x_weights=[weights])

    def agreement(self, relation: Relation, own: Modes, modes: Modes) -> Floats:
        products: Floats = (own.x * modes.x).sum(axis=-2)
        return products


def _scaled_axes(rows: Floats, count: int | None) -> Floats:
    """(r, count): U S. A few axes of a large matrix come sooner from Lanczos' method."""
    if count is None or min(rows.shape) < max(FEWEST_FOR_LANCZOS, 16 * count) or not rows.any():
        _, singular, axes = singular_triplets(rows, count)
        return axes * singular
    from scipy.sparse.linalg import LinearOperator, eigsh

    size = rows.shape[1]
    gram = LinearOperator((size, size), lambda axis: (rows @ axis) @ rows, dtype=np.float64)
    squares, axes = eigsh(gram, count, tol=LANCZOS_TOLERANCE, rng=generator(0, "Lanczos"))
    scaled: Floats = (axes * np.sqrt(np.maximum(squares, 0)))[:, ::-1]
    return scaled


@dataclass(frozen=True, eq=False)
class ColumnShuffle:
    source: TileSource
    permutations: Permutations

    def orders(self, purpose: str, number: int, count: int) -> Indices:
        return self.permutations.random(generator(self.permutations.seed, purpose, number), count)

    def keys(self, columns: Floats) -> Floats:
        """Columns take their draws in the order of these, so that their own order has no effect."""
        return generator(0, "column keys").normal(size=len(columns)) @ columns

    def in_order(self, columns: Floats) -> Floats:
        """(columns, n)."""
        return columns.T[np.argsort(self.keys(columns))]

    def tile_keys(self, columns: slice) -> Floats:
        return self.keys(self.source.standardised(columns))

    def tile_gram(self, numbered: tuple[int, Indices]) -> Floats:
        number, columns = numbered
        tile = self.in_order(self.source.standardised(columns))
        shuffled = np.take_along_axis(tile, self.orders("tile shuffle", number, len(tile)), axis=1)
        return shuffled.T @ shuffled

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
        orders = shuffle.orders("likeness", 0, factor.shape[1] * STRETCH_DRAWS)
        shuffled = np.take_along_axis(np.tile(factor.T, (STRETCH_DRAWS, 1)), orders, axis=1).T
        stretch = np.ones((2, len(unit), 1))
        found = cls(nuisance, unit, stretch)
        wanted = STRETCH_DRAWS * found._sums_of_squares(factor)
        for _ in range(STRETCH_ROUNDS):
            stretch *= np.sqrt(ratio(wanted, found._sums_of_squares(found.apply(shuffled)), 1))
        return found

    def apply(self, values: Floats) -> Floats:
        if self.stretch is not None:
            values = (self._parts(values) * self.stretch).sum(axis=0)
        return project_out(self.nuisance, values)

    def _parts(self, values: Floats) -> Floats:
        sizes, order = np.bincount(self.unit), np.argsort(self.unit)
        sums = np.add.reduceat(values[order], np.cumsum(sizes) - sizes)
        means = (sums / sizes[:, None])[self.unit]
        return np.stack([means, values - means])

    def _sums_of_squares(self, values: Floats) -> Floats:
        size = np.bincount(self.unit)[self.unit]
        by_row = np.square(self._parts(values)).sum(axis=2)
        return np.array([np.bincount(size, part)[size] for part in by_row], np.float64)[..., None]


@dataclass(frozen=True, eq=False)
class ShuffleStep:
    """Every singular value against the largest one of X with each column shuffled on its own.

    Very wide X is shuffled once, in sets, and a draw reorders each set's Gram matrix. Every column
    still has its own order in any one draw, and p no longer enters.
    """

    observed: Floats
    shuffle: ColumnShuffle
    readjustment: Readjustment
    # (p, n) columns, or (sets, n, n) Gram matrices.
    pieces: Floats

    @classmethod
    def of(
        cls, singular: Floats, factor: Floats, source: TileSource, model: NullModel, work: Work
    ) -> Self:
        assert isinstance(model.draws, Permutations)
        shuffle, (n_rows, n_columns) = ColumnShuffle(source, model.draws), source.x.shape
        if n_columns <= n_rows:
            factor = shuffle.in_order(factor).T
        readjustment = Readjustment.of(
            factor, source.adjustment.nuisance, model.dependence.unit, shuffle
        )
        if n_columns >= COLUMN_SETS * n_rows:
            return cls(singular, shuffle, readjustment, shuffle.set_grams(work))
        columns = factor if n_columns <= n_rows else source.standardised(slice(None))
        return cls(singular, shuffle, readjustment, shuffle.in_order(columns))

    @property
    def batch_size(self) -> int:
        return batch_size(self.pieces.size)

    def null(self, span: slice) -> Floats:
        grams = np.stack([self._gram(number) for number in range(span.start, span.stop)])
        shares = largest_eigenvalue(grams) / np.trace(grams, axis1=1, axis2=2)[:, None]
        largest: Floats = np.sqrt(shares) * np.linalg.norm(self.observed)
        return largest.repeat(len(self.observed), axis=1)

    def _gram(self, number: int) -> Floats:
        orders = self.shuffle.orders("column shuffle", number, len(self.pieces))
        adjust = self.readjustment.apply
        if self.pieces.ndim == 2:
            return small_gram(adjust(np.take_along_axis(self.pieces, orders, axis=1).T))
        gram = np.zeros_like(self.pieces[0])
        for piece, order in zip(self.pieces, orders, strict=True):
            gram += piece.take(order, axis=0).take(order, axis=1)
        return adjust(adjust(gram).T)
