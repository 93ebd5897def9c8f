"""A thin factor F of standardised X, with F Fᵀ = Z Zᵀ, to stand in for Z where p would enter.

For tall data F is Z itself. For wide data it comes from the Gram matrix, summed over tiles. A
direction u among F's columns has the scores F u, and the saliences Zᵀ (dual u).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.adjustment import Adjustment, Scaler, View
from crossmode.core.association.algebra import eigenpairs, product, project_out
from crossmode.core.association.sample import Sample
from crossmode.core.parallel import Work
from crossmode.core.statistics import ratio
from crossmode.core.tiles import TiledMatrix, spans

TILE_CELLS = 2**18


def tile_width(n_rows: int) -> int:
    return max(32, TILE_CELLS // n_rows)


def signal_shares(factor: Floats) -> Floats:
    """For each principal axis of wide data, the share of its variance that is above the mean."""
    squares = np.square(factor).sum(axis=0)
    return np.maximum(1 - ratio(squares.sum() / len(factor), squares, 1), 0)


@dataclass(frozen=True, eq=False)
class Factor:
    values: Floats  # (views, n, r)
    dual: Floats | None  # (views × n, r), or None where F is Z
    ones: Floats  # (r,): a direction's saliences sum to ones · u

    def onto(self, axes: Floats) -> Self:
        """Keep only these principal axes, (r, a), of a factor that has one view."""
        scores = self.values[0] @ axes
        return type(self)(scores[None], scores / np.square(scores).sum(axis=0), self.ones @ axes)


@dataclass(frozen=True, eq=False)
class TileSource:
    """X with its training rows first, and how to standardise a tile of it."""

    x: TiledMatrix
    views: tuple[View, ...]
    adjustment: Adjustment
    held_out: Sample | None = None

    def standardised(self, columns: slice | Indices) -> Floats:
        """(views × rows, columns)."""
        n_train = len(self.adjustment.basis)
        pieces = [self.x.read(columns=columns) for _ in self.views]
        for values, view in zip(pieces, self.views, strict=True):
            scaler, _ = Scaler.fit_apply(values[:n_train], self.adjustment, view, overwrite=True)
            if self.held_out:
                scaler.apply(values[n_train:], self.test_basis, self.held_out.cells, overwrite=True)
        return pieces[0] if len(pieces) == 1 else np.vstack(pieces)

    @cached_property
    def test_basis(self) -> Floats:
        assert self.held_out is not None
        return self.adjustment.coding.basis(self.held_out.confounds)

    def gram(self, columns: slice) -> tuple[Floats, Floats]:
        tile = self.standardised(columns)
        return tile @ tile.T, tile.sum(axis=1)


def thin_factor(source: TileSource, work: Work) -> Factor:
    n_rows, n_columns = source.x.shape
    height = len(source.views) * n_rows
    if n_columns <= height:
        values, tiles = np.empty((height, n_columns)), spans(n_columns, tile_width(height))
        for span, tile in zip(tiles, work.map(TileSource.standardised, source, tiles), strict=True):
            values[:, span] = tile
        return Factor(values.reshape(-1, n_rows, n_columns), None, np.ones(n_columns))
    gram, row_sums = np.zeros((height, height)), np.zeros(height)
    tiles = spans(n_columns, max(height, tile_width(height)))
    for tile_gram, tile_sums in work.map(TileSource.gram, source, tiles):
        gram += tile_gram
        row_sums += tile_sums
    squares, vectors = eigenpairs(gram)
    values = np.ascontiguousarray(vectors * np.sqrt(squares))
    dual = values / squares
    return Factor(values.reshape(len(source.views), n_rows, -1), dual, row_sums @ dual)


@dataclass(frozen=True, eq=False)
class FactorRows:
    """Rows of a factor that are already centred and free of confounds."""

    values: Floats  # (views, n, r)

    def fold(self, weights: Floats, view: int) -> Floats:
        """One view's `weights`, (…, n, m), as weights on the rows of `values`."""
        return weights

    def cross(self, weights: Floats) -> Floats:
        """(…, m, r): weightsᵀ F, summed over the views, which are the first axis of `weights`."""
        first, *others = (
            product(self.fold(layer, view).mT, self.values[view])
            for view, layer in enumerate(weights)
        )
        return sum(others, first)

    def scores(self, directions: Floats, view: int = 0) -> Floats:
        """(…, n, k)."""
        return product(directions.mT, self.values[view].T).mT

    def each(self, function: Callable[[Floats], Floats]) -> Floats:
        """A function of the first view that depends on it only through its Gram matrix."""
        return function(self.values[0])

    @cached_property
    def gram(self) -> Floats:
        """(…, r, r): FᵀF."""
        return self.each(lambda rows: rows.T @ rows)


@dataclass(frozen=True, eq=False)
class ResampledRows(FactorRows):
    """A batch of resamples of a factor's rows, centred and adjusted again without being copied."""

    adjustment: Adjustment
    views: tuple[View, ...]

    def fold(self, weights: Floats, view: int) -> Floats:
        return self.adjustment.transposed(weights, self.views[view].within)

    def scores(self, directions: Floats, view: int = 0) -> Floats:
        return self.adjustment.residual(super().scores(directions, view), self.views[view].within)

    def each(self, function: Callable[[Floats], Floats]) -> Floats:
        """Over the distinct rows alone, about two thirds of them, centred in each cell."""
        all_counts, found = self.adjustment.cells.counts, []
        assert all_counts is not None
        for counts, nuisance in zip(all_counts, self.adjustment.nuisance, strict=True):
            drawn = np.flatnonzero(counts)
            roots = np.sqrt(counts[drawn, None])
            found.append(
                function(project_out(nuisance[drawn] * roots, self.values[0, drawn] * roots))
            )
        return np.stack(found)
