"""The members of the PLS family that compare cells or classes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.adjustment import Adjustment, View
from crossmode.core.association.design import Design
from crossmode.core.association.factor import FactorRows, TileSource
from crossmode.core.association.flips import SideBySide, flip_step, rank_steps
from crossmode.core.association.nulls import NullModel, Step
from crossmode.core.association.relation import MEAN, Layout, Modes, Relation
from crossmode.core.association.sample import Cells, Sample
from crossmode.core.association.variant import Variant
from crossmode.core.parallel import Work
from crossmode.core.resampling import numbered_rows
from crossmode.core.statistics import ratio

Centring = Literal["within_group", "within_condition", "grand", "interaction"]
CENTRED = View(within=False, scale=False)


def centring_matrix(centring: Centring, cells: Cells) -> Floats:
    """(cells, cells): takes cell means to their deviations. Every mean is unweighted."""

    def deviations(count: int) -> Floats:
        return np.eye(count) - 1 / count

    if centring == "grand":
        return deviations(cells.count)
    groups = np.eye(cells.groups) if centring == "within_group" else deviations(cells.groups)
    over = np.eye if centring == "within_condition" else deviations
    return np.asarray(np.kron(groups, over(cells.conditions)), dtype=np.float64)


@dataclass(frozen=True, eq=False, kw_only=True)
class Discriminant(Variant):
    """Y holds the indicators of a label. Classes may differ in variance, so signs are flipped."""

    flips: ClassVar[bool] = True

    def most_components(self, cells: Cells, q: int, p: int, free_rows: int) -> int:
        return min(q - 1, p, free_rows)

    def strata(self, sample: Sample) -> Indices:
        return numbered_rows(sample.y == 1)

    def steps(
        self, relation: Relation, modes: Modes, model: NullModel, source: TileSource, work: Work
    ) -> Iterator[Step]:
        """Correlations with indicators are weighted class means, and are tested as such."""
        means = replace(relation.layout, variable=np.full(len(relation.layout), MEAN))
        return rank_steps(replace(relation, layout=means), modes.singular, model, work)


@dataclass(frozen=True, eq=False, kw_only=True)
class CellComparison(Variant):
    flips: ClassVar[bool] = True

    def balance(self, cells: Cells) -> Floats:
        """R counts every cell equally, so its cross-loadings must, or other effects leak in."""
        sizes = cells.sizes[..., None]
        return cells.expand(sizes.mean(axis=-2, keepdims=True) / np.maximum(sizes, 1))


@dataclass(frozen=True, eq=False, kw_only=True)
class Task(CellComparison):
    """R holds the centred cell means of unscaled X."""

    centring: Centring

    @property
    def views(self) -> tuple[View, ...]:
        return (CENTRED,)

    def layout(self, cells: Cells, n_variables: int) -> Layout:
        return Layout.of(cells, True, n_variables)

    def most_components(self, cells: Cells, q: int, p: int, free_rows: int) -> int:
        mean_rank = round(centring_matrix(self.centring, cells).diagonal().sum())
        return int(min(mean_rank + min(cells.count * q, free_rows), p))

    def weights(self, terms: list[Design], cells: Cells) -> list[Design]:
        means, *others = super().weights(terms, cells)
        centred = means.values @ centring_matrix(self.centring, cells)
        return [replace(means, values=centred), *others]

    def steps(
        self, relation: Relation, modes: Modes, model: NullModel, source: TileSource, work: Work
    ) -> Iterator[Step]:
        return rank_steps(relation, modes.singular, model, work)


@dataclass(frozen=True, eq=False, kw_only=True)
class Multiblock(Task):
    """R holds the rows of task PLS and of behaviour PLS, each scaled to unit length."""

    @property
    def views(self) -> tuple[View, ...]:
        return CENTRED, View(within=True, scale=self.scale)

    def relate(self, x: FactorRows, y: Floats, adjustment: Adjustment, layout: Layout) -> Relation:
        relation = super().relate(x, y, adjustment, layout)
        gains = ratio(np.ones(1), np.linalg.norm(relation.matrix, axis=-1), 0)
        weights = [design.scaled(gains) for design in relation.weights]
        return replace(relation, weights=weights, matrix=relation.matrix * gains[..., None])


@dataclass(frozen=True, eq=False, kw_only=True)
class Contrasts(CellComparison):
    """No SVD: V holds the user's contrasts of the cell means, or of the cell correlations."""

    matrix: Floats  # (m, k), with columns of unit length
    of_means: bool
    free_sign: ClassVar[bool] = False

    @property
    def views(self) -> tuple[View, ...]:
        return (CENTRED,) if self.of_means else super().views

    def layout(self, cells: Cells, n_variables: int) -> Layout:
        return Layout.of(cells, self.of_means, n_variables)

    def most_components(self, cells: Cells, q: int, p: int, free_rows: int) -> int:
        return int(self.matrix.shape[1])

    def decompose(self, relation: Relation, count: int | None = None) -> Modes:
        contrasts = self.matrix[:, :count]
        saliences = relation.matrix.mT @ contrasts
        y = np.broadcast_to(contrasts, (*saliences.shape[:-2], *contrasts.shape))
        return Modes(np.linalg.norm(saliences, axis=-2), saliences, y)

    def steps(
        self, relation: Relation, modes: Modes, model: NullModel, source: TileSource, work: Work
    ) -> Iterator[Step]:
        yield SideBySide(
            [
                flip_step(relation, model, contrast[:, None], singular, restricted=True)
                for contrast, singular in zip(self.matrix.T, modes.singular, strict=True)
            ]
        )

    def familywise(self, p_values: Floats) -> Floats:
        """Holm's adjustment, since contrasts have no order."""
        order = np.argsort(p_values)
        adjusted = np.empty_like(p_values)
        adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
        return np.minimum(adjusted, 1)

    def replicate_gain(self, modes: Modes) -> Floats:
        return np.ones_like(modes.singular)
