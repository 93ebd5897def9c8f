"""PCA: the SVD of standardised X alone, tested by shuffling each column on its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, cast

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.association.algebra import are_few, eigenpairs, leading_pairs, singular_triplets
from crossmode.core.association.factor import TileSource
from crossmode.core.association.nulls import NullModel, Step
from crossmode.core.association.relation import Modes, Relation
from crossmode.core.association.sample import Cells
from crossmode.core.association.shuffling import ShuffleStep
from crossmode.core.association.variant import Anchored, Variant
from crossmode.core.parallel import Work
from crossmode.core.statistics import ratio

# From this many rows for each column, the Gram matrix stands in for the rows.
TALL_FROM = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Principal(Variant):
    """X is its own other side, so a cross-loading is a loading."""

    shares_draws: ClassVar[bool] = False

    def most_components(self, cells: Cells, q: int, p: int, free_rows: int) -> int:
        return min(p, free_rows)

    def decompose(self, relation: Relation, count: int | None = None) -> Modes:
        x, (_, n_rows, rank) = relation.x, relation.x.values.shape
        if n_rows > TALL_FROM * rank:
            scaled = x.each_gram(partial(_gram_axes, count=count))
        else:
            scaled = x.each(partial(_scaled_axes, count=count))
        singular = np.linalg.norm(scaled, axis=-2)
        return Modes(singular, ratio(scaled, singular[..., None, :], 0), scaled[..., :0, :])

    def scores(self, relation: Relation, modes: Modes) -> tuple[Floats, Floats]:
        scores = relation.x.scores(modes.x)
        return scores, scores

    def steps(
        self, relation: Relation, modes: Modes, model: NullModel, source: TileSource, work: Work
    ) -> Iterator[Step]:
        yield ShuffleStep.of(modes.singular, relation.x.values[0], source, model, work.stage(0, 0))

    def anchored(self, relation: Relation, modes: Modes) -> Anchored:
        """Z_bᵀ Z_b U / s, which is U S in the sample itself."""
        weights = ratio(relation.x.scores(modes.x), modes.singular, 0)
        return Anchored(weights[..., :0, :], x_weights=[weights])

    def agreement(self, relation: Relation, own: Modes, modes: Modes) -> Floats:
        return cast(Floats, own.x.mT @ modes.x)


def _scaled_axes(rows: Floats, count: int | None) -> Floats:
    """(r, count): U S."""
    if count and are_few(count, min(rows.shape)) and rows.any():
        squares, axes = leading_pairs(lambda axis: (rows @ axis) @ rows, rows.shape[1], count)
        return axes * np.sqrt(squares)
    _, singular, axes = singular_triplets(rows, count)
    return axes * singular


def _gram_axes(gram: Floats, count: int | None) -> Floats:
    """The same from FᵀF, which takes one pass over tall rows, in place of two for each step."""
    squares, axes = eigenpairs(gram, count)
    return axes * np.sqrt(squares)
