"""Null copies of Dᵀ F, in which the rows of D are permuted or flipped.

A rearranged D is no longer free of the confounds, and F does not see the part that is not. When
p ≫ n, losing that part shrinks every null value by more than the null's whole spread. So each
column is given its length back, with length measured as F measures it within a family or subject.
"""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.algebra import (
    PROJECTION_TOLERANCE,
    Reals,
    extended,
    product,
    project_out,
)
from crossmode.core.association.factor import tile_width
from crossmode.core.association.nulls import BATCH_CELLS, NullModel, batch_size, design_batch_size
from crossmode.core.association.sample import indicators
from crossmode.core.parallel import Work
from crossmode.core.resampling import Drawn, Draws, by_size
from crossmode.core.statistics import ratio
from crossmode.core.tiles import spans

HELD_PRODUCT_CELLS, FEWEST_ROWS_A_TERM = 2**24, 16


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
class HeldProducts:
    """Dᵀ F in every draw. It serves each step whose design is D times some `mixing`."""

    values: Reals  # (draws, m, r)
    # How many of N's columns F lacks here. A step's own N begins with them.
    projected: int
    mixing: Floats | None = None

    def take(self, span: slice, lost: Floats, fit: Floats) -> Reals:
        """With the rest of N projected out too, given Dᵀ N and Nᵀ F."""
        values, later = self.values[span], slice(self.projected, None)
        values = values if self.mixing is None else self.mixing.T.astype(values.dtype) @ values
        return values - product(lost[..., later], fit[later].astype(values.dtype))


@dataclass(frozen=True, eq=False)
class Rearrangement:
    draws: Draws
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
    fit: Floats  # (c, r): Nᵀ F
    # With these, `probes` lacks F.
    held: HeldProducts | None = None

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
        fit = nuisance.T @ factor
        for rows in spans(n_rows, tile_width(rank)):
            probes[rows, :rank] = factor[rows] - nuisance[rows] @ fit
        metric = UnitGram.of(probes[:, :rank], model.dependence.unit)
        weighted = metric.times(nuisance)
        probes[:, rank:] = np.hstack([nuisance, weighted])
        return cls(
            model.draws,
            design.astype(precision, order="C"),
            mixing,
            probes,
            metric,
            metric.squared_lengths(mixed(design)),
            nuisance.T @ weighted,
            mixed(factor.T @ design).T,
            np.empty((rank, 0)) if spent is None else spent,
            fixed,
            fit,
        )

    def hold(self, work: Work) -> HeldProducts | None:
        """Unless they would take much memory, or too few rows to save any time."""
        (n_rows, m), count = self.design.shape, len(self.draws)
        if count * self.crossed.size > HELD_PRODUCT_CELLS or n_rows < FEWEST_ROWS_A_TERM * m:
            return None
        batches = work.map(Rearrangement.bare_products, self, spans(count, self.batch_size))
        return HeldProducts(np.concatenate(list(batches)), len(self.fit))

    def using(self, held: HeldProducts | None) -> Self:
        if held is None:
            return self
        probes = self.probes[:, len(self.spent) :].copy()
        return replace(self, probes=probes, held=held)

    @property
    def batch_size(self) -> int:
        beside = design_batch_size(self.design.shape[1], len(self.crossed), self.probes)
        return batch_size(max(self.design.size, self.crossed.size)) if self.held else beside

    def observed(self) -> Floats:
        """(1, m, r)."""
        return self.completed(self.crossed[None].copy())

    def relations(self, span: slice) -> Reals:
        """(draws, m, r), for any number of draws."""
        found = []
        for start in range(span.start, span.stop, self.batch_size):
            crossed, _, gains = self.products(slice(start, min(start + self.batch_size, span.stop)))
            found.append(np.multiply(crossed, gains.astype(crossed.dtype), order="C"))
        return self.completed(np.concatenate(found) if len(found) > 1 else found[0])

    def bare_products(self, span: slice) -> Reals:
        return self._probed(self._moved(self.draws.take(span)))[..., : len(self.spent)]

    def products(self, span: slice) -> tuple[Reals, Floats, Floats]:
        """For each draw: Dᵀ F after the projection, Dᵀ N before it, and what restores lengths."""
        draws, whole = self.draws.take(span), self.lengths
        moved = self._moved(draws)
        crossed, rest = np.split(self._probed(moved), [-2 * len(self.fit)], axis=-1)
        lost, weighted = np.split(rest.astype(np.float64), 2, axis=-1)
        if draws.dtype.kind != "f":
            moved = moved if self.mixing is None else moved @ self.mixing
            whole = self.metric.squared_lengths(moved.reshape(len(moved), -1))
            whole = whole.reshape(len(draws), -1)
        left = whole + (lost * (product(lost, self.nuisance_gram) - 2 * weighted)).sum(axis=-1)
        gains = np.sqrt(ratio(np.abs(whole), left * (left > PROJECTION_TOLERANCE * whole), 0))
        return (
            self.held.take(span, lost, self.fit) if self.held else crossed,
            lost,
            gains[..., None],
        )

    def _moved(self, draws: Drawn) -> Reals:
        """(n, draws, w), for signs or for orders."""
        if draws.dtype.kind != "f":
            return self.design.take(draws.T, axis=0)
        signs = draws.T.astype(self.design.dtype, order="C")
        rows, signs = self.design[:, None], signs[..., None]
        return cast(Reals, rows * signs)

    def _probed(self, moved: Reals) -> Reals:
        found: Reals = (moved.reshape(len(moved), -1).T @ self.probes).reshape(*moved.shape[1:], -1)
        if self.mixing is not None:
            found = self.mixing.T.astype(found.dtype) @ found
        return found

    def completed(self, crossed: Reals) -> Reals:
        if self.fixed is not None:
            crossed += self.fixed
        if self.spent.size:
            spent = self.spent.astype(crossed.dtype)
            crossed -= product(product(crossed, spent), spent.T)
        return crossed
