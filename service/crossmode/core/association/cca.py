"""CCA: the SVD of (YᵀY + α_y I)^-½ YᵀZ (ZᵀZ + αI)^-½, after PCA of either side if asked for.

Weights are scaled by √(n − 1), so that without a penalty the scores have unit variance.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.association.factor import FactorRows, TileSource, eigenpairs
from crossmode.core.association.nulls import (
    PROJECTION_TOLERANCE,
    NullModel,
    Step,
    largest_singular_value,
    small_gram,
)
from crossmode.core.association.rearrangement import Rearrangement
from crossmode.core.association.relation import Modes, Relation
from crossmode.core.association.sample import Cells
from crossmode.core.association.variant import Anchored, Variant
from crossmode.core.parallel import Work
from crossmode.core.resampling import Draws
from crossmode.core.statistics import ratio

# Added to a Gram matrix, as a share of its diagonal, so that a resample may be rank-deficient.
JITTER = 1e-12
ZERO_CORRELATION = 1e-7


def wilks_lambda(correlations: Floats) -> Floats:
    """For each component, Π (1 − r²) over it and all later ones."""
    return np.cumprod(1 - np.square(correlations[::-1]))[::-1]


@dataclass(frozen=True, eq=False, kw_only=True)
class Canonical(Variant):
    x_reduction: int | None = None
    y_reduction: int | None = None
    alpha: float = 0
    alpha_y: float = 0

    @property
    def penalised(self) -> bool:
        return self.alpha > 0 or self.alpha_y > 0

    def most_components(self, cells: Cells, q: int, p: int, free_rows: int) -> int:
        return min(q, p, free_rows, self.x_reduction or p, self.y_reduction or q)

    def axes(self, training: Floats) -> Floats:
        return eigenpairs(training.T @ training)[1][:, : self.x_reduction]

    def y_whitener(self, y: Floats) -> Floats:
        squares, axes = eigenpairs(y.T @ y)
        kept = slice(self.y_reduction)
        return axes[:, kept] / np.sqrt(squares[kept] + self.alpha_y)

    def regress(self, x: FactorRows, products: Floats) -> Floats:
        """(ZᵀZ + αI)⁻¹ products."""
        squares = np.diag(x.gram)
        gram = x.gram + np.diag(np.where(squares > 0, self.alpha + JITTER * squares, 1))
        return np.asarray(np.linalg.solve(gram, products), dtype=np.float64)

    def decompose(self, relation: Relation, count: int | None = None) -> Modes:
        whitener = self.y_whitener(relation.terms)
        products = relation.x.cross(relation.terms[None]).T @ whitener
        slopes = self.regress(relation.x, products)
        squares, vectors = eigenpairs(products.T @ slopes)
        if count is None:
            count = min(len(products), int(np.sum(squares > ZERO_CORRELATION**2)))
        lacking = max(count - len(squares), 0)
        singular = np.sqrt(np.minimum(np.pad(squares[:count], (0, lacking)), 1))
        vectors = np.pad(vectors[:, :count], ((0, 0), (0, lacking))) * np.sqrt(
            len(relation.terms) - 1
        )
        return Modes(singular, ratio(slopes @ vectors, singular, 0), whitener @ vectors)

    def steps(
        self, relation: Relation, modes: Modes, model: NullModel, source: TileSource, work: Work
    ) -> Iterator[Step]:
        x, nuisance = relation.x.dense(), relation.adjustment.nuisance
        x = x / np.sqrt(np.square(x).sum(axis=0) + self.alpha)
        y = relation.terms @ self.y_whitener(relation.terms)
        # All of Y's variates, also those beyond the last component, so that they span its side.
        whitened = model.within_sites(y).T @ x
        y_axes, _, x_axes = np.linalg.svd(whitened, full_matrices=len(whitened) > x.shape[1])
        variates = y @ y_axes
        for index in range(len(modes.singular)):
            rest = Rearrangement.of(
                variates[:, index:], x, nuisance, model, variates[:, :index], x_axes[:index].T
            )
            yield CanonicalStep.of(rest, model.draws, self.penalised)

    def anchored(self, relation: Relation, modes: Modes) -> Anchored:
        """Each side's weights when the other side's score is regressed on it."""
        x, whitener = relation.x, self.y_whitener(relation.terms)
        x_scores, y_scores = self.scores(relation, modes)
        y = whitener @ (whitener.T @ (relation.terms.T @ x_scores))
        return Anchored(y, x_directions=self.regress(x, x.cross(y_scores[None]).T))

    def agreement(self, relation: Relation, own: Modes, modes: Modes) -> Floats:
        """By the Y scores, since the weights of correlated columns say little."""
        products: Floats = ((relation.terms @ own.y) * (relation.terms @ modes.y)).sum(axis=0)
        return products


@dataclass(frozen=True, eq=False)
class CanonicalStep:
    """−log of Wilks' Λ for the remaining variates or, with a penalty, their largest root."""

    observed: Floats
    # With an orthonormal design, which `shape` takes back to the variates.
    rearrangement: Rearrangement
    shape: Floats
    draws: Draws
    penalised: bool

    @classmethod
    def of(cls, rest: Rearrangement, draws: Draws, penalised: bool) -> Self:
        basis, shape = np.linalg.qr(rest.design.T)
        observed = _statistic(rest.observed(), penalised).ravel()
        return cls(observed, replace(rest, design=basis.T.copy()), shape.T, draws, penalised)

    @property
    def batch_size(self) -> int:
        return self.rearrangement.batch_size

    def null(self, span: slice) -> Floats:
        crossed, lost, gains = self.rearrangement.products(self.draws.take(span))
        # The projection leaves the variates with the Gram matrix I − lost lostᵀ. Undo that.
        axes, overlap, _ = np.linalg.svd(lost, full_matrices=False)
        stretch = 1 / np.sqrt(np.maximum(1 - overlap**2, PROJECTION_TOLERANCE)) - 1
        crossed = crossed + (axes * stretch[:, None]) @ (axes.mT @ crossed)
        if self.penalised:
            # X may now be wider than n, where the lengths that count are those that F measures.
            crossed *= gains * np.sqrt(np.abs(1 - np.square(lost).sum(axis=2, keepdims=True)))
        return _statistic(self.rearrangement.completed(self.shape @ crossed), self.penalised)


def _statistic(whitened: Floats, penalised: bool) -> Floats:
    if penalised:
        return largest_singular_value(whitened)
    gram = small_gram(whitened)
    logs: Floats = np.linalg.slogdet((1 + JITTER) * np.eye(gram.shape[-1]) - gram)[1]
    return -logs[:, None]
