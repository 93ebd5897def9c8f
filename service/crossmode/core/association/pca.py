"""PCA: the SVD of standardised X alone, tested by shuffling each column on its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.adjustment import Scaler
from crossmode.core.association.factor import TileSource, singular_triplets, tile_width
from crossmode.core.association.nulls import (
    NullModel,
    Step,
    batch_size,
    project_out,
    singular_values,
)
from crossmode.core.association.relation import Modes, Relation
from crossmode.core.association.sample import Cells
from crossmode.core.association.variant import Anchored, Variant
from crossmode.core.parallel import Work, generator
from crossmode.core.resampling import Permutations
from crossmode.core.statistics import ratio
from crossmode.core.tiles import spans

# With this many times more columns than rows, the columns are shuffled once, in this many sets.
COLUMN_SETS = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class Principal(Variant):
    """X is its own other side, so a cross-loading is a loading."""

    def most_components(self, cells: Cells, q: int, p: int, free_rows: int) -> int:
        return min(p, free_rows)

    def decompose(self, relation: Relation, count: int | None = None) -> Modes:
        _, singular, directions = singular_triplets(relation.x.dense(), count)
        return Modes(singular, directions, np.empty((0, len(singular))))

    def scores(self, relation: Relation, modes: Modes) -> tuple[Floats, Floats]:
        scores = relation.x.scores(modes.x)[0]
        return scores, scores

    def steps(
        self, relation: Relation, modes: Modes, model: NullModel, source: TileSource, work: Work
    ) -> Iterator[Step]:
        assert isinstance(model.draws, Permutations)
        n_rows, n_columns = source.x.shape
        shuffle = ColumnShuffle(source, model.draws)
        if n_columns >= COLUMN_SETS * n_rows:
            yield WideShuffleStep.of(modes.singular, shuffle, work)
        else:
            yield ShuffleStep(modes.singular, shuffle, source.standardised(slice(None)).T.copy())

    def anchored(self, relation: Relation, modes: Modes) -> Anchored:
        """Z_bᵀ Z_b U / s, which is U S in the sample itself."""
        return Anchored(modes.y, x_weights=ratio(relation.x.scores(modes.x), modes.singular, 0))

    def agreement(self, relation: Relation, own: Modes, modes: Modes) -> Floats:
        products: Floats = (own.x * modes.x).sum(axis=0)
        return products


@dataclass(frozen=True, eq=False)
class ColumnShuffle:
    source: TileSource
    permutations: Permutations

    def orders(self, purpose: str, number: int, count: int) -> Indices:
        rng = generator(self.permutations.seed, purpose, number)
        return self.permutations.random(rng, count)

    def tile_gram(self, columns: slice) -> Floats:
        tile = self.source.standardised(columns).T
        orders = self.orders("tile shuffle", columns.start, len(tile))
        shuffled = np.take_along_axis(tile, orders, axis=1)
        return shuffled.T @ shuffled


@dataclass(frozen=True, eq=False)
class ShuffleStep:
    observed: Floats
    shuffle: ColumnShuffle
    columns: Floats  # (p, n)

    @property
    def batch_size(self) -> int:
        return batch_size(self.columns.size)

    def null(self, span: slice) -> Floats:
        return np.array([self._draw(number) for number in range(span.start, span.stop)])

    def _draw(self, number: int) -> Floats:
        source = self.shuffle.source
        orders = self.shuffle.orders("column shuffle", number, len(self.columns))
        shuffled = np.take_along_axis(self.columns, orders, axis=1).T
        if source.adjustment.coding.rank:
            _, shuffled = Scaler.fit_apply(shuffled, source.adjustment, source.views[0])
            shuffled *= np.linalg.norm(self.observed) / np.linalg.norm(shuffled)
        return singular_values(shuffled)[: len(self.observed)]


@dataclass(frozen=True, eq=False)
class WideShuffleStep:
    """Each draw reorders the Gram matrices of a few sets of columns that are already shuffled.

    In any one draw every column still has its own order, and p no longer enters.
    """

    observed: Floats
    shuffle: ColumnShuffle
    grams: Floats  # (sets, n, n)

    @classmethod
    def of(cls, observed: Floats, shuffle: ColumnShuffle, work: Work) -> Self:
        n_rows, n_columns = shuffle.source.x.shape
        tiles = spans(n_columns, min(max(n_rows, tile_width(n_rows)), n_columns // COLUMN_SETS))
        grams = np.zeros((COLUMN_SETS, n_rows, n_rows))
        for number, gram in enumerate(work.map(ColumnShuffle.tile_gram, shuffle, tiles)):
            grams[number % COLUMN_SETS] += gram
        return cls(observed, shuffle, grams)

    @property
    def batch_size(self) -> int:
        return batch_size(self.grams.size // COLUMN_SETS)

    def null(self, span: slice) -> Floats:
        return np.array([self._draw(number) for number in range(span.start, span.stop)])

    def _draw(self, number: int) -> Floats:
        orders = self.shuffle.orders("set shuffle", number, COLUMN_SETS)
        gram = np.zeros_like(self.grams[0])
        for part, order in zip(self.grams, orders, strict=True):
            gram += part.take(order, axis=0).take(order, axis=1)
        nuisance = self.shuffle.source.adjustment.nuisance
        squares = np.linalg.eigvalsh(project_out(nuisance, project_out(nuisance, gram).T))[::-1]
        shares = np.maximum(squares[: len(self.observed)], 0) / squares.sum()
        singular: Floats = np.sqrt(shares) * np.linalg.norm(self.observed)
        return singular
