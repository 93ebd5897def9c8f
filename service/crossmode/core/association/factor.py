"""A thin factor F of standardised X, with F Fᵀ = Z Zᵀ, to stand in for Z where p would enter.

For tall data F is Z itself. For wide data it comes from the Gram matrix, summed over tiles. A
direction u among F's columns has the scores F u, and the saliences Zᵀ (dual u).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.adjustment import Adjustment, Scaler, View
from crossmode.core.association.sample import Sample
from crossmode.core.parallel import Work
from crossmode.core.statistics import ratio
from crossmode.core.tiles import TiledMatrix, spans

# An eigenvalue of a Gram matrix below this share of the largest is rounding error.
RANK_TOLERANCE = 1e-13
TILE_CELLS = 2**18


def tile_width(n_rows: int) -> int:
    return max(32, TILE_CELLS // n_rows)


def eigenpairs(gram: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues that are not zero, largest first, and their vectors."""
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > RANK_TOLERANCE * values.max(initial=0))[::-1]
    return values[kept], vectors[:, kept]


def singular_triplets(matrix: Floats, count: int | None) -> tuple[Floats, Floats, Floats]:
    """Left vectors, singular values and right vectors: `count` of them, padded with zeros."""
    if matrix.shape[0] > matrix.shape[1]:
        right, singular, left = singular_triplets(matrix.T, count)
        return left, singular, right
    squares, left = eigenpairs(matrix @ matrix.T)
    singular, left = np.sqrt(squares[:count]), left[:, :count]
    if count is not None and (lacking := count - len(singular)):
        singular, left = np.pad(singular, (0, lacking)), np.pad(left, ((0, 0), (0, lacking)))
    return left, singular, matrix.T @ ratio(left, singular, 0)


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
        values, n_train = self.x.read(columns=columns), len(self.adjustment.basis)
        pieces = []
        for view in self.views:
            scaler, training = Scaler.fit_apply(values[:n_train], self.adjustment, view)
            pieces.append(training)
            if self.held_out:
                basis = self.adjustment.coding.basis(self.held_out.confounds)
                pieces.append(scaler.apply(values[n_train:], basis, self.held_out.cells))
        return pieces[0] if len(pieces) == 1 else np.vstack(pieces)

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

    def fold(self, weights: Floats) -> Floats:
        """`weights`, (views, rows, m), as weights on the rows of `values`."""
        return weights

    def cross(self, weights: Floats) -> Floats:
        """(m, r): the sum over views of weightsᵀ F."""
        products: Floats = (self.fold(weights).mT @ self.values).sum(axis=0)
        return products

    def scores(self, directions: Floats) -> Floats:
        """(views, rows, k)."""
        return self.values @ directions

    def dense(self) -> Floats:
        """(rows, r), in the first view."""
        first: Floats = self.values[0]
        return first

    @cached_property
    def gram(self) -> Floats:
        """(r, r): FᵀF, for a view that is centred in each cell."""
        rows = self.dense()
        return rows.T @ rows


@dataclass(frozen=True, eq=False)
class ResampledRows(FactorRows):
    """A resample of a factor's rows, centred and adjusted again without being copied."""

    counts: Indices
    rows: Indices
    adjustment: Adjustment
    views: tuple[View, ...]

    def scatter(self, weights: Floats) -> Floats:
        """Add up the weights of each row's copies, which are all alike."""
        summed = np.zeros((len(self.counts), weights.shape[1]))
        summed[self.rows] = weights * self.counts[self.rows, None]
        return summed

    def fold(self, weights: Floats) -> Floats:
        return np.stack(
            [
                self.scatter(self.adjustment.transposed(layer, view.within))
                for layer, view in zip(weights, self.views, strict=True)
            ]
        )

    def scores(self, directions: Floats) -> Floats:
        return np.stack(
            [
                self.adjustment.residual((layer @ directions)[self.rows], view.within)
                for layer, view in zip(self.values, self.views, strict=True)
            ]
        )

    def dense(self) -> Floats:
        return self.adjustment.residual(self.values[0, self.rows], self.views[0].within)

    @cached_property
    def gram(self) -> Floats:
        """Over the distinct rows alone, which are about two thirds of them."""
        drawn, first = np.unique(self.rows, return_index=True)
        roots = np.sqrt(self.counts[drawn, None])
        rows, nuisance = self.values[0, drawn], self.adjustment.nuisance[first] * roots
        rows *= roots
        rows -= nuisance @ (nuisance.T @ rows)
        gram: Floats = rows.T @ rows
        return gram
