"""CCA: the SVD of (YᵀY + α_y I)^-½ YᵀZ (ZᵀZ + αI)^-½, after PCA of either side if asked for.

Weights are scaled by √(n − 1), so that without a penalty the scores have unit variance.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self, cast

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.association.algebra import (
    PROJECTION_TOLERANCE,
    eigenpairs,
    largest_singular_value,
    singular_triplets,
    small_gram,
)
from crossmode.core.association.factor import FactorRows, TileSource
from crossmode.core.association.nulls import NullModel, Step
from crossmode.core.association.rearrangement import Rearrangement
from crossmode.core.association.relation import Modes, Relation
from crossmode.core.association.sample import Cells
from crossmode.core.association.variant import Anchored, Variant
from crossmode.core.parallel import Work
from crossmode.core.statistics import ratio

# Added to a Gram matrix, as a share of its diagonal, so that a resample may be rank-deficient.
JITTER = 1e-12
ZERO_CORRELATION = 1e-7


@dataclass(frozen=True, eq=False, kw_only=True)
class Canonical(Variant):
    x_reduction: int | None = None
    y_reduction: int | None = None
    alpha: float = 0
    alpha_y: float = 0
    whitens: ClassVar[bool] = True

    @property
    def penalised(self) -> bool:
        return self.alpha > 0 or self.alpha_y > 0

    def most_components(self, cells: Cells, q: int, p: int, free_rows: int) -> int:
        return min(q, p, free_rows, self.x_reduction or p, self.y_reduction or q)

    def axes(self, x: FactorRows) -> Floats:
        return eigenpairs(x.gram)[1][..., : self.x_reduction]

    def y_whitener(self, relation: Relation) -> Floats:
        y, kept = relation.adjustment.cells.rooted(relation.y), self.y_reduction
        if y.shape[-1] > y.shape[-2]:
            _, singular, axes = singular_triplets(y, None)
            squares = np.square(singular)
        else:
            squares, axes = eigenpairs(y.mT @ y)
        return ratio(axes[..., :kept], np.sqrt(squares[..., None, :kept] + self.alpha_y), 0)

    def regress(self, x: FactorRows, products: Floats) -> Floats:
        """(ZᵀZ + αI)⁻¹ products."""
        gram, diagonal = x.gram.astype(np.float64), np.arange(x.gram.shape[-1])
        squares = gram[..., diagonal, diagonal]
        gram[..., diagonal, diagonal] += np.where(squares > 0, self.alpha + JITTER * squares, 1)
        # Draws that share X share its inverse too.
        shared = gram.ndim < products.ndim
        slopes = np.linalg.inv(gram) @ products if shared else np.linalg.solve(gram, products)
        return np.asarray(slopes, dtype=np.float64)

    def decompose(self, relation: Relation, count: int | None = None) -> Modes:
        whitener = self.y_whitener(relation)
        products = _products(relation).mT @ whitener
        slopes = self.regress(relation.x, products)
        squares, vectors = eigenpairs(products.mT @ slopes, count)
        if count is None:
            kept = slice(min(len(products), np.sum(squares > ZERO_CORRELATION**2)))
            squares, vectors = squares[kept], vectors[:, kept]
        singular = np.sqrt(np.minimum(squares, 1))
        vectors = vectors * np.sqrt(relation.adjustment.cells.sizes[..., None] - 1)
        x = ratio(slopes @ vectors, singular[..., None, :], 0)
        return Modes(singular, x, whitener @ vectors)

    def steps(
        self, relation: Relation, modes: Modes, model: NullModel, source: TileSource, work: Work
    ) -> Iterator[Step]:
        x, nuisance = relation.x.values[0], relation.adjustment.nuisance
        x = x / np.sqrt(np.einsum("ij,ij->j", x, x) + self.alpha)
        y = relation.y @ self.y_whitener(relation)
        # All of Y's variates, also those beyond the last component, so that they span its side.
        whitened = model.within_sites(y).T @ x
        y_axes, _, x_axes = np.linalg.svd(whitened, full_matrices=len(whitened) > x.shape[1])
        variates = y @ y_axes
        for index in range(len(modes.singular)):
            rest = Rearrangement.of(
                variates[:, index:], x, nuisance, model, variates[:, :index], x_axes[:index].T
            )
            yield CanonicalStep.of(rest, self.penalised)
            del rest

    def details(self, singular: Floats) -> dict[str, Floats]:
        """Wilks' Λ is Π (1 − r²) over a component and all later ones."""
        wilks: Floats = np.cumprod(1 - np.square(singular[::-1]))[::-1]
        return {} if self.penalised else {"wilks_lambda": wilks}

    def anchored(self, relation: Relation, modes: Modes) -> Anchored:
        """Each side's weights when the other side's score is regressed on it."""
        products, whitener = _products(relation), self.y_whitener(relation)
        y = whitener @ (whitener.mT @ (products @ modes.x))
        return Anchored(y, x_directions=self.regress(relation.x, products.mT @ modes.y))

    def agreement(self, relation: Relation, own: Modes, modes: Modes) -> Floats:
        """By the Y scores, since the weights of correlated columns say little."""
        return cast(
            Floats,
            (relation.y @ own.y).mT @ relation.adjustment.cells.counted(relation.y @ modes.y),
        )


@dataclass(frozen=True, eq=False)
class CanonicalStep:
    """−log of Wilks' Λ for the remaining variates or, with a penalty, their largest root."""

    observed: Floats
    # With an orthonormal design, which `shape` takes back to the variates.
    rearrangement: Rearrangement
    shape: Floats
    penalised: bool

    @classmethod
    def of(cls, rest: Rearrangement, penalised: bool) -> Self:
        basis, shape = np.linalg.qr(rest.design.astype(np.float64))
        observed = _statistic(rest.observed(), penalised).ravel()
        return cls(
            observed,
            replace(rest, design=basis.astype(rest.design.dtype, order="C")),
            shape.T,
            penalised,
        )

    @property
    def batch_size(self) -> int:
        return self.rearrangement.batch_size

    def null(self, span: slice) -> Floats:
        crossed, lost, gains = self.rearrangement.products(span)
        # The projection leaves the variates with the Gram matrix I − lost lostᵀ. Undo that.
        axes, overlap, _ = np.linalg.svd(lost, full_matrices=False)
        stretch = 1 / np.sqrt(np.maximum(1 - overlap**2, PROJECTION_TOLERANCE)) - 1
        crossed = crossed + (axes * stretch[:, None]) @ (axes.mT @ crossed)
        if self.penalised:
            # X may now be wider than n, where the lengths that count are those that F measures.
            crossed *= gains * np.sqrt(np.abs(1 - np.square(lost).sum(axis=2, keepdims=True)))
        return _statistic(self.rearrangement.completed(self.shape @ crossed), self.penalised)


def _products(relation: Relation) -> Floats:
    """YᵀZ."""
    return relation.matrix * (relation.adjustment.cells.sizes[..., None] - 1)


def _statistic(whitened: Floats, penalised: bool) -> Floats:
    if penalised:
        return largest_singular_value(whitened)
    gram = small_gram(whitened)
    logs: Floats = np.linalg.slogdet((1 + JITTER) * np.eye(gram.shape[-1]) - gram)[1]
    return -logs[:, None]
