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
    project_out,
)
from crossmode.core.association.factor import tile_width
from crossmode.core.association.nulls import BATCH_CELLS, NullModel, design_batch_size
from crossmode.core.association.sample import indicators
from crossmode.core.resampling import Drawn, Draws, by_size
from crossmode.core.statistics import ratio
from crossmode.core.tiles import spans

# How many null draws estimate the part of R Rᵀ that noise alone would give.
NOISE_DRAWS = 64


@dataclass(frozen=True, eq=False)
class UnitGram:
    """Ω: the Gram matrix of F's residuals, with zeros between rows of different units."""

    # For each size of unit: their (units, size) rows, and their (units, size, size) blocks of Ω.
    blocks: list[tuple[Indices, Reals]]

    @classmethod
    def of(cls, residuals: Reals, unit: Indices) -> Self:
        blocks = []
        for alike in by_size(unit):
            for span in spans(len(alike), 1 + BATCH_CELLS // (alike.shape[1] * residuals.shape[1])):
                own = residuals[alike[span]]
                blocks.append((alike[span], own @ own.mT))
        return cls(blocks)

    def times(self, values: Floats) -> Floats:
        found = np.empty_like(values)
        for rows, grams in self.blocks:
            found[rows] = grams @ values[rows]
        return found

    def squared_lengths(self, columns: Reals) -> Floats:
        squares = np.zeros(columns.shape[1])
        for rows, grams in self.blocks:
            own = columns.take(rows, axis=0)
            if rows.shape[1] == 1:
                squares += grams.ravel() @ np.square(own, out=own)[:, 0]
            else:
                squares += np.einsum("uij,uij->j", own, grams @ own)
        return squares


@dataclass(frozen=True, eq=False)
class Rearrangement:
    # D is `design`, (n, w), times `mixing`, (w, m), where that is the cheaper way to hold it.
    design: Reals
    mixing: Floats | None
    # (n, r + 2c): F less its fit to N, then N, then Ω N. The orthonormal N is what is projected out
    # of each rearranged design.
    probes: Reals
    metric: UnitGram
    lengths: Floats  # (m,): squared, and kept by every flip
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
        mixing: Floats | None = None,
    ) -> Self:
        """`removed` is an orthonormal basis of what is not tested; F also lacks `explained`."""
        if mixing is not None and len(mixing) >= mixing.shape[1]:
            design, mixing = design @ mixing, None

        def mixed(columns: Floats) -> Floats:
            return columns if mixing is None else columns @ mixing

        design, nuisance, fixed = project_out(removed, design), removed, None
        if (site := model.dependence.site) is not None:
            nuisance = extended(nuisance, indicators(site))
            fixed = mixed(nuisance.T @ design).T @ (nuisance.T @ factor)
            design = project_out(nuisance, design)
        if explained is not None:
            nuisance = extended(nuisance, explained)
        (n_rows, rank), precision = factor.shape, model.precision(design, factor)
        probes = np.empty((n_rows, rank + 2 * nuisance.shape[1]), precision)
        for span in spans(rank, tile_width(n_rows)):
            probes[:, span] = project_out(nuisance, factor[:, span])
        metric = UnitGram.of(probes[:, :rank], model.dependence.unit)
        weighted = metric.times(nuisance)
        probes[:, rank:] = np.hstack([nuisance, weighted])
        return cls(
            design.astype(precision, order="C"),
            mixing,
            probes,
            metric,
            metric.squared_lengths(mixed(design)),
            nuisance.T @ weighted,
            mixed(factor.T @ design).T,
            np.empty((rank, 0)) if spent is None else spent,
            fixed,
        )

    @property
    def batch_size(self) -> int:
        return design_batch_size(self.design.shape[1], len(self.crossed), self.probes)

    def observed(self) -> Floats:
        """(1, m, r)."""
        return self.completed(self.crossed[None].copy())

    def relations(self, draws: Drawn) -> Reals:
        """(draws, m, r), for signs or for orders."""
        crossed, _, gains = self.products(draws)
        return self.completed(np.multiply(crossed, gains.astype(crossed.dtype), order="C"))

    def products(self, draws: Drawn) -> tuple[Reals, Floats, Floats]:
        """For each draw: Dᵀ F after the projection, Dᵀ N before it, and what restores lengths."""
        flips, rank = draws.dtype.kind == "f", len(self.spent)
        if flips:
            moved = self.design[:, None] * draws.T.astype(self.design.dtype, order="C")[..., None]
        else:
            moved = self.design.take(draws.T, axis=0)
        found = (moved.reshape(len(moved), -1).T @ self.probes).reshape(*moved.shape[1:], -1)
        if self.mixing is not None:
            found = self.mixing.T.astype(found.dtype) @ found
            moved = moved if flips else moved @ self.mixing
        whole = (
            self.lengths if flips else self.metric.squared_lengths(moved.reshape(len(moved), -1))
        )
        whole = whole.reshape(-1, len(self.lengths))
        lost, weighted = np.split(found[..., rank:].astype(np.float64), 2, axis=-1)
        left = whole + (lost * (product(lost, self.nuisance_gram) - 2 * weighted)).sum(axis=-1)
        gains = np.sqrt(ratio(np.abs(whole), left * (left > PROJECTION_TOLERANCE * whole), 0))
        return found[..., :rank], lost, gains[..., None]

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
        return self.parts[-1].batch_size

    def null(self, span: slice) -> Floats:
        return largest_singular_value(_relations(self.parts, self.draws.take(span)))


def signal_axes(observed: Floats, parts: list[Rearrangement], draws: Draws) -> Floats:
    """Eigenvectors of R Rᵀ less its mean under the null, strongest first.

    R's own singular vectors would not do: when p ≫ n they lean towards the noisiest cells, or
    towards what the scores have in common, and leave part of a true component behind.
    """
    # R's columns lie in the span of D's rows, which may be far fewer than its columns.
    rows = parts[-1].design
    span = (
        np.linalg.qr(rows.T.astype(np.float64))[0]
        if len(observed) > len(rows)
        else np.eye(len(observed))
    )
    observed, count = span.T @ observed, min(NOISE_DRAWS, len(draws))
    signal = observed @ observed.T
    for batch in spans(count, parts[-1].batch_size):
        noise = span.T @ np.hstack(list(_relations(parts, draws.take(batch))))
        signal -= noise @ noise.T / count
    axes: Floats = span @ np.linalg.eigh(signal)[1][:, ::-1]
    return axes


def _relations(parts: list[Rearrangement], draws: Drawn) -> Reals:
    first, *others = (part.relations(draws) for part in parts)
    return sum(others, first)
