"""Null copies of Dᵀ F, in which the rows of D are permuted or flipped.

A rearranged D is no longer free of the confounds, and F does not see the part that is not. When
p ≫ n, losing that part shrinks every null value by more than the null's whole spread. So each
column is given its length back, with length measured as F measures it within a family or subject.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.algebra import (
    PROJECTION_TOLERANCE,
    Reals,
    extended,
    largest_singular_value,
    product,
    product_precision,
    project_out,
)
from crossmode.core.association.factor import tile_width
from crossmode.core.association.nulls import BATCH_CELLS, NullModel, design_batch_size
from crossmode.core.association.sample import indicators
from crossmode.core.resampling import Draws
from crossmode.core.statistics import ratio
from crossmode.core.tiles import spans

# How many null draws estimate the part of R Rᵀ that noise alone would give.
NOISE_DRAWS = 64
# From this many terms × rows × columns of F, draws are multiplied in single precision, unless
# there are so few units that a draw may tie with the sample.
SINGLE_PRECISION_FROM, FEWEST_UNTIED_UNITS = 2**18, 32


@dataclass(frozen=True, eq=False)
class UnitGram:
    """Ω: the Gram matrix of F's residuals, with zeros between rows of different units."""

    diagonal: Reals  # (n,)
    # The entries above the diagonal.
    first: Indices
    second: Indices
    entries: Reals
    times_nuisance: Floats  # (n, c): Ω N

    @classmethod
    def of(cls, residuals: Reals, nuisance: Floats, unit: Indices) -> Self:
        sizes, order = np.bincount(unit), np.argsort(unit, kind="stable")
        diagonal, times_nuisance = np.empty(len(unit), residuals.dtype), np.empty_like(nuisance)
        pairs = []
        for size in np.unique(sizes):
            alike = order[sizes[unit[order]] == size].reshape(-1, size)
            first, second = np.triu_indices(size, 1)
            for span in spans(len(alike), 1 + BATCH_CELLS // (size * residuals.shape[1])):
                rows = alike[span]
                grams = residuals[rows] @ residuals[rows].mT
                diagonal[rows] = grams.diagonal(axis1=1, axis2=2)
                times_nuisance[rows] = grams @ nuisance[rows]
                pairs.append((rows[:, first], rows[:, second], grams[:, first, second]))
        flat = (np.concatenate(arrays, axis=None) for arrays in zip(*pairs, strict=True))
        return cls(diagonal, next(flat), next(flat), next(flat), times_nuisance)

    def squared_lengths(self, rows: Reals) -> Floats:
        """The rows are overwritten."""
        squares = np.zeros(len(rows))
        for span in spans(len(self.entries), len(self.diagonal)):
            products = rows.take(self.first[span], axis=1)
            products *= rows.take(self.second[span], axis=1)
            squares += 2 * (products @ self.entries[span])
        squares += np.square(rows, out=rows) @ self.diagonal
        return squares


@dataclass(frozen=True, eq=False)
class Rearrangement:
    design: Reals  # (m, n)
    # (n, r + 2c): F less its fit to N, then N, then Ω N. The orthonormal N is what is projected out
    # of each rearranged design.
    probes: Reals
    metric: UnitGram
    nuisance_gram: Floats  # (c, c): Nᵀ Ω N
    # (m, r): Dᵀ F as it is.
    crossed: Floats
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
        (n_rows, rank), dependence = factor.shape, model.dependence
        large = design.size * rank >= SINGLE_PRECISION_FROM
        precision = product_precision(
            large and dependence.n_units >= FEWEST_UNTIED_UNITS, design, factor
        )
        probes = np.empty((n_rows, rank + 2 * nuisance.shape[1]), precision)
        for span in spans(rank, tile_width(n_rows)):
            probes[:, span] = project_out(nuisance, factor[:, span])
        metric = UnitGram.of(probes[:, :rank], nuisance, dependence.unit)
        probes[:, rank:] = np.hstack([nuisance, metric.times_nuisance])
        return cls(
            design.T.astype(precision, order="C"),
            probes,
            metric,
            nuisance.T @ metric.times_nuisance,
            design.T @ factor,
            np.empty((rank, 0)) if spent is None else spent,
            fixed,
        )

    @property
    def batch_size(self) -> int:
        return design_batch_size(len(self.design), self.probes)

    def observed(self) -> Floats:
        """(1, m, r)."""
        return self.completed(self.crossed[None].copy())

    def relations(self, draws: Floats | Indices) -> Reals:
        """(draws, m, r), for signs or for orders."""
        crossed, _, gains = self.products(draws)
        return self.completed(np.multiply(crossed, gains.astype(crossed.dtype), order="C"))

    def products(self, draws: Floats | Indices) -> tuple[Reals, Floats, Floats]:
        """For each draw: Dᵀ F after the projection, Dᵀ N before it, and what restores lengths."""
        if draws.dtype.kind == "f":
            moved = self.design[:, None] * draws.astype(self.design.dtype)
        else:
            moved = self.design.take(draws.astype(np.intp, copy=False), axis=1)
        moved = moved.reshape(-1, len(self.probes))
        crossed, rest = np.hsplit(moved @ self.probes, [len(self.spent)])
        lost, weighted = np.hsplit(rest.astype(np.float64), 2)
        whole = self.metric.squared_lengths(moved)
        left = whole + (lost * (lost @ self.nuisance_gram - 2 * weighted)).sum(axis=1)
        gains = np.sqrt(ratio(np.abs(whole), left * (left > PROJECTION_TOLERANCE * whole), 0))

        def by_draw(values: Reals) -> Reals:
            return values.reshape(len(self.design), len(draws), -1).swapaxes(0, 1)

        return by_draw(crossed), by_draw(lost), by_draw(gains)

    def completed(self, crossed: Reals) -> Reals:
        if self.fixed is not None:
            crossed += self.fixed
        if self.spent.size:
            spent = self.spent.astype(crossed.dtype)
            crossed -= product(product(crossed, spent), spent.T)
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
        noise = _relations(parts, draws.take(span)).astype(np.float64)
        signal -= (noise @ noise.mT).sum(axis=0) / count
    axes: Floats = np.linalg.eigh(signal)[1][:, ::-1]
    return axes


def _relations(parts: list[Rearrangement], draws: Floats | Indices) -> Reals:
    first, *others = (part.relations(draws) for part in parts)
    return sum(others, first)
