"""Null copies of Dᵀ F, in which the rows of D are permuted or flipped.

A rearranged D is no longer free of the confounds, and F does not see the part that is not. When
p ≫ n, losing that part shrinks every null value by more than the null's whole spread. So each
column is given its length back, with length measured as F measures it within a family or subject.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.nulls import (
    BATCH_CELLS,
    PROJECTION_TOLERANCE,
    NullModel,
    batch_size,
    extended,
    largest_singular_value,
    project_out,
)
from crossmode.core.association.sample import indicators
from crossmode.core.resampling import Draws
from crossmode.core.statistics import ratio
from crossmode.core.tiles import spans

# How many null draws estimate the part of R Rᵀ that noise alone would give.
NOISE_DRAWS = 64


@dataclass(frozen=True, eq=False)
class UnitGram:
    """Ω: the Gram matrix of F's residuals, with zeros between rows of different units."""

    diagonal: Floats  # (n,)
    # The entries above the diagonal.
    first: Indices
    second: Indices
    entries: Floats
    times_nuisance: Floats  # (n, c): Ω N

    @classmethod
    def of(cls, factor: Floats, nuisance: Floats, overlap: Floats, unit: Indices) -> Self:
        sizes, order = np.bincount(unit), np.argsort(unit, kind="stable")
        diagonal, times_nuisance, pairs = np.empty(len(unit)), np.empty_like(nuisance), []
        for size in np.unique(sizes):
            alike = order[sizes[unit[order]] == size].reshape(-1, size)
            first, second = np.triu_indices(size, 1)
            for span in spans(len(alike), 1 + BATCH_CELLS // (size * factor.shape[1])):
                rows = alike[span]
                fitted = nuisance[rows.ravel()] @ overlap
                residuals = factor[rows] - fitted.reshape(*rows.shape, -1)
                grams = residuals @ residuals.mT
                diagonal[rows] = grams.diagonal(axis1=1, axis2=2)
                times_nuisance[rows] = grams @ nuisance[rows]
                pairs.append((rows[:, first], rows[:, second], grams[:, first, second]))
        flat = (np.concatenate(arrays, axis=None) for arrays in zip(*pairs, strict=True))
        return cls(diagonal, next(flat), next(flat), next(flat), times_nuisance)

    def squared_lengths(self, rows: Floats) -> Floats:
        squares: Floats = np.square(rows) @ self.diagonal
        for span in spans(len(self.entries), len(self.diagonal)):
            products = rows.take(self.first[span], axis=1) * rows.take(self.second[span], axis=1)
            squares += 2 * (products @ self.entries[span])
        return squares


@dataclass(frozen=True, eq=False)
class Rearrangement:
    design: Floats  # (m, n)
    factor: Floats  # (n, r)
    nuisance: Floats  # (n, c): N, orthonormal, which is projected out of each rearranged design
    overlap: Floats  # (c, r): Nᵀ F
    metric: UnitGram
    # (r, j): orthonormal directions of F that earlier components have used up.
    spent: Floats
    # (m, r): the part of R that lies between sites, and stays as it is.
    fixed: Floats | None

    @classmethod
    def of(
        cls,
        design: Floats,
        factor: Floats,
        removed: Floats,
        model: NullModel,
        explained: Floats | None = None,
        spent: Floats | None = None,
    ) -> Self:
        """`removed` is an orthonormal basis of what is not tested; F also lacks `explained`."""
        design, nuisance, fixed = project_out(removed, design), removed, None
        if (site := model.dependence.site) is not None:
            nuisance = extended(nuisance, indicators(site))
            fixed = (design.T @ nuisance) @ (nuisance.T @ factor)
            design = project_out(nuisance, design)
        if explained is not None:
            nuisance = extended(nuisance, explained)
        overlap = nuisance.T @ factor
        metric = UnitGram.of(factor, nuisance, overlap, model.dependence.unit)
        spent = np.empty((factor.shape[1], 0)) if spent is None else spent
        return cls(design.T.copy(), factor, nuisance, overlap, metric, spent, fixed)

    @property
    def batch_size(self) -> int:
        return batch_size(len(self.design) * max(self.factor.shape))

    def observed(self) -> Floats:
        """(1, m, r)."""
        return self.completed((self.design @ self.factor)[None])

    def relations(self, draws: Floats | Indices) -> Floats:
        """(draws, m, r), for signs or for orders."""
        crossed, _, gains = self.products(draws)
        crossed *= gains
        return self.completed(crossed)

    def products(self, draws: Floats | Indices) -> tuple[Floats, Floats, Floats]:
        """For each draw: Dᵀ F after the projection, Dᵀ N before it, and what restores lengths."""
        if draws.dtype.kind == "f":
            moved = self.design[:, None] * draws
        else:
            moved = self.design.take(draws.astype(np.intp, copy=False), axis=1)
        moved = moved.reshape(-1, len(self.factor))
        lost, crossed = moved @ self.nuisance, moved @ self.factor
        crossed -= lost @ self.overlap
        weighted = self.metric.times_nuisance
        whole = self.metric.squared_lengths(moved)
        left = whole + (lost * (lost @ (self.nuisance.T @ weighted) - 2 * (moved @ weighted))).sum(
            1
        )
        gains = np.sqrt(ratio(np.abs(whole), left * (left > PROJECTION_TOLERANCE * whole), 0))

        def by_draw(values: Floats) -> Floats:
            return values.reshape(len(self.design), len(draws), -1).swapaxes(0, 1)

        return by_draw(crossed), by_draw(lost), by_draw(gains)

    def completed(self, crossed: Floats) -> Floats:
        if self.fixed is not None:
            crossed += self.fixed
        if self.spent.size:
            crossed -= (crossed @ self.spent) @ self.spent.T
        return crossed


@dataclass(frozen=True, eq=False)
class LargestRootStep:
    """Tests a value against the largest singular value of a rearranged R."""

    observed: Floats
    # One for each view of X. Their sum is R.
    parts: list[Rearrangement]
    draws: Draws

    @classmethod
    def of(cls, part: Rearrangement, draws: Draws) -> Self:
        return cls(np.linalg.norm(part.observed(), ord=2, axis=(1, 2)), [part], draws)

    @property
    def batch_size(self) -> int:
        return self.parts[0].batch_size

    def null(self, span: slice) -> Floats:
        return largest_singular_value(_relations(self.parts, self.draws.take(span)))


def signal_axes(observed: Floats, parts: list[Rearrangement], draws: Draws) -> Floats:
    """Eigenvectors of R Rᵀ less its mean under the null, strongest first.

    R's own singular vectors would not do: when p ≫ n they lean towards the noisiest cells, or
    towards what the scores have in common, and leave part of a true component behind.
    """
    signal, count = observed @ observed.T, min(NOISE_DRAWS, len(draws))
    for span in spans(count, parts[0].batch_size):
        noise = _relations(parts, draws.take(span))
        signal -= (noise @ noise.mT).sum(axis=0) / count
    axes: Floats = np.linalg.eigh(signal)[1][:, ::-1]
    return axes


def _relations(parts: list[Rearrangement], draws: Floats | Indices) -> Floats:
    first, *others = (part.relations(draws) for part in parts)
    return sum(others, first)
