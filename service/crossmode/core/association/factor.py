"""A thin factor F of standardised X, with F Fᵀ = Z Zᵀ, to stand in for Z where p would enter.

For tall data F is Z itself. For wide data it comes from the Gram matrix, summed over tiles. A
direction u among F's columns has the scores F u, and the saliences Zᵀ dual(u).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.adjustment import Adjustment, Scaler, View
from crossmode.core.association.algebra import Precision, Reals, eigenpairs, product
from crossmode.core.association.design import Design
from crossmode.core.association.sample import Sample
from crossmode.core.parallel import Work
from crossmode.core.statistics import ratio
from crossmode.core.tiles import TiledMatrix, spans

TILE_CELLS = 2**18


def tile_width(n_rows: int) -> int:
    return max(16, TILE_CELLS // n_rows)


def signal_shares(factor: Floats) -> Floats:
    """For each principal axis of wide data, the share of its variance that is above the mean."""
    squares = np.square(factor).sum(axis=0)
    return np.maximum(1 - ratio(squares.sum() / len(factor), squares, 1), 0)


@dataclass(frozen=True, eq=False)
class Factor:
    values: Floats  # (views, n, r)
    ones: Floats  # (r,): a direction's saliences sum to ones · u
    # Unless F is Z, F over these (views × n, 1) sizes has orthogonal columns, of squared length
    # `squares`.
    squares: Floats | None = None
    sizes: Floats | float = 1

    def onto(self, axes: Floats) -> Self:
        """Keep only these principal axes, (r, a), of a factor that has one view."""
        scores = self.values[0] @ axes
        return type(self)(scores[None], self.ones @ axes, np.einsum("ij,ij->j", scores, scores))

    def dual(self, directions: Floats) -> Floats:
        """(…, views × n, k): the weights on Z's rows that give these directions' saliences."""
        assert self.squares is not None
        rows = self.values.reshape(-1, len(self.ones))
        return product(directions.mT / self.squares, rows.T).mT / self.sizes**2


@dataclass(frozen=True, eq=False)
class TileSource:
    """X with its training rows first, and how to standardise a tile of it."""

    x: TiledMatrix
    views: tuple[View, ...]
    adjustment: Adjustment
    held_out: Sample | None = None

    @property
    def height(self) -> int:
        return len(self.views) * self.x.shape[0]

    @property
    def is_tall(self) -> bool:
        return self.x.shape[1] <= self.height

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
    if source.is_tall:
        return Factor(_whole(source, work), np.ones(source.x.shape[1]))
    gram, row_sums, sizes = _gram(source, work)
    squares, vectors = eigenpairs(gram)
    values = np.multiply(vectors * np.sqrt(squares), sizes, order="C")
    ones = (row_sums / sizes[:, 0] ** 2) @ values / squares
    return Factor(values.reshape(len(source.views), source.x.shape[0], -1), ones, squares, sizes)


def any_factor(source: TileSource, work: Work, tall_precision: Precision) -> Reals:
    """(views, n, r), for scores alone. Cholesky's factor is far cheaper than principal axes."""
    from scipy.linalg.lapack import dpstrf

    if source.is_tall:
        return _whole(source, work, tall_precision)
    gram, _, sizes = _gram(source, work)
    lower, pivots, rank, _ = dpstrf(gram, lower=True)
    values: Floats = np.tril(lower)[np.argsort(pivots), : max(rank, 1)] * sizes
    return values.reshape(len(source.views), source.x.shape[0], -1)


def _whole(source: TileSource, work: Work, precision: Precision = np.float64) -> Reals:
    n_rows, n_columns = source.x.shape
    values = np.empty((source.height, n_columns), precision)
    tiles = spans(n_columns, tile_width(n_rows))
    for span, tile in zip(tiles, work.map(TileSource.standardised, source, tiles), strict=True):
        values[:, span] = tile
    return values.reshape(-1, n_rows, n_columns)


def _gram(source: TileSource, work: Work) -> tuple[Floats, Floats, Floats]:
    """Z Zᵀ with each view over its size, the sums of Z's rows, and those (height, 1) sizes.

    Otherwise a view in units such as teslas would be lost in the rounding of a standardised one.
    """
    height = source.height
    gram, row_sums = np.zeros((height, height)), np.zeros(height)
    tiles = spans(source.x.shape[1], max(height, tile_width(height)))
    for tile_gram, tile_sums in work.map(TileSource.gram, source, tiles):
        gram += tile_gram
        row_sums += tile_sums
    traces = gram.diagonal().reshape(len(source.views), -1).sum(axis=1)
    sizes = np.sqrt(np.where(traces > 0, traces, 1)).repeat(source.x.shape[0])[:, None]
    gram /= sizes
    gram /= sizes.T
    return gram, row_sums, sizes


@dataclass(frozen=True, eq=False)
class FactorRows:
    """Rows of a factor that are already centred and free of confounds."""

    values: Floats  # (views, n, r)

    def rounded(self, precision: Precision) -> FactorRows:
        return FactorRows(self.values.astype(precision, copy=False))

    def cross(self, weights: Sequence[Design]) -> Floats:
        """(…, m, r): Dᵀ F, summed over the views."""
        first, *others = (self.cross_view(design, view) for view, design in enumerate(weights))
        return sum(others, first)

    def cross_view(self, design: Design, view: int) -> Floats:
        return design.cross(self.values[view])

    def scores(self, directions: Floats, view: int = 0) -> Floats:
        """(…, n, k)."""
        return product(directions.mT, self.values[view].T).mT

    def each(self, function: Callable[[Floats], Floats]) -> Floats:
        """A function of the first view that depends on it only through its Gram matrix."""
        return function(self.values[0])

    def each_gram(self, function: Callable[[Floats], Floats]) -> Floats:
        """A function of that Gram matrix itself, which needs no copy of tall rows."""
        return function(self.values[0].T @ self.values[0])

    @cached_property
    def gram(self) -> Floats:
        """(…, r, r): FᵀF."""
        return self.each_gram(lambda gram: gram)


@dataclass(frozen=True, eq=False)
class ResampledRows(FactorRows):
    """A batch of resamples of a factor's rows, centred and adjusted again without being copied."""

    adjustment: Adjustment
    views: tuple[View, ...]

    def cross_view(self, design: Design, view: int) -> Floats:
        adjustment, values = self.adjustment, self.values[view]
        if design.blocks.count == 1:
            weights = adjustment.transposed(design.values, self.views[view].within)
            return replace(design, values=weights).cross(values)
        # Y is centred in each cell already, but its blocks are not each free of the confounds.
        design = replace(design, values=adjustment.cells.counted(design.values))
        crossed = design.cross(values)
        if adjustment.coding.rank:
            slopes = product(adjustment.cells.counted(adjustment.within_basis).mT, values)
            crossed -= design.cross(adjustment.within_basis) @ slopes
        return crossed

    def scores(self, directions: Floats, view: int = 0) -> Floats:
        return self.adjustment.residual(super().scores(directions, view), self.views[view].within)

    def _tiles(self, number: int, height: int) -> Iterator[Floats]:
        """One resample's distinct rows, about two thirds of all, centred in each cell."""
        assert self.adjustment.cells.counts is not None
        counts, nuisance = self.adjustment.cells.counts[number], self.adjustment.nuisance[number]
        overlap, drawn = product(nuisance.T * counts, self.values[0]), np.flatnonzero(counts)
        for span in spans(len(drawn), height):
            rows = self.values[0, drawn[span]]
            rows -= np.dot(nuisance[drawn[span]].astype(rows.dtype), overlap)
            rows *= np.sqrt(counts[drawn[span], None], dtype=rows.dtype)
            yield rows

    def each(self, function: Callable[[Floats], Floats]) -> Floats:
        count, n_rows, _ = self.adjustment.nuisance.shape
        return np.stack([function(*self._tiles(number, n_rows)) for number in range(count)])

    def each_gram(self, function: Callable[[Floats], Floats]) -> Floats:
        rank, found = self.values.shape[-1], []
        for number in range(len(self.adjustment.nuisance)):
            tiles = self._tiles(number, max(3 * rank, tile_width(rank)))
            found.append(function(sum((rows.T @ rows for rows in tiles), np.zeros((rank, rank)))))
        return np.stack(found)
