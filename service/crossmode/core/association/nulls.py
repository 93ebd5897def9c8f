"""Null draws for one step of a test. p never enters: every draw is a product with the factor."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.factor import eigenpairs
from crossmode.core.association.relation import Relation
from crossmode.core.association.sample import indicators
from crossmode.core.resampling import Dependence, Draws, SignFlips
from crossmode.core.statistics import ratio
from crossmode.core.tiles import spans

BATCH_CELLS = 2**19
LONGEST_BATCH = 50
# What a projection leaves of a unit vector is rounding error below this length.
PROJECTION_TOLERANCE = 1e-7
# How many sign flips estimate the part of R Rᵀ that noise alone would give.
NOISE_DRAWS = 64


@dataclass(frozen=True, eq=False)
class NullModel:
    """How rows may be rearranged when there is no association."""

    draws: Draws
    dependence: Dependence
    seed: int

    @property
    def fixed_sites(self) -> Indices | None:
        """Permutations keep differences between sites as they are. Sign flips must be told to."""
        return self.dependence.site if isinstance(self.draws, SignFlips) else None


class Step(Protocol):
    """Tests one component, or several at once."""

    @property
    def observed(self) -> Floats:
        """(components,)."""

    @property
    def batch_size(self) -> int: ...

    def null(self, span: slice) -> Floats:
        """(draws, components)."""


def batch_size(cells_per_draw: int) -> int:
    return min(LONGEST_BATCH, max(1, BATCH_CELLS // cells_per_draw))


def project_out(basis: Floats, values: Floats) -> Floats:
    return values - basis @ (basis.T @ values)


def extended(basis: Floats, columns: Floats) -> Floats:
    """An orthonormal basis that spans `columns` too."""
    rest = project_out(basis, ratio(columns, np.linalg.norm(columns, axis=0), 0))
    vectors, singular, _ = np.linalg.svd(rest, full_matrices=False)
    return np.hstack([basis, vectors[:, singular > PROJECTION_TOLERANCE]])


def small_gram(matrices: Floats) -> Floats:
    wide = matrices if matrices.shape[-2] <= matrices.shape[-1] else matrices.mT
    return wide @ wide.mT


def singular_values(matrices: Floats) -> Floats:
    """Of each matrix in a stack, largest first."""
    squares = np.asarray(np.linalg.eigvalsh(small_gram(matrices)), dtype=np.float64)[..., ::-1]
    return np.sqrt(np.maximum(squares, 0))


def largest_singular_value(matrices: Floats) -> Floats:
    """(draws, 1)."""
    return singular_values(matrices)[:, :1]


@dataclass(frozen=True, eq=False)
class Rearrangement:
    """Null copies of Dᵀ F, in which D's rows are moved or flipped and then projected again."""

    design: Floats  # (m, n)
    factor: Floats  # (n, r)
    nuisance: Floats  # (n, c), orthonormal
    overlap: Floats  # (c, r): nuisanceᵀ F
    # Give each column of D back the length that it had before it was rearranged.
    keep_lengths: bool
    # (m, r): the part of R that lies between sites, and stays as it is.
    fixed: Floats | None = None

    @classmethod
    def of_correlations(
        cls, design: Floats, factor: Floats, nuisance: Floats, sites: Indices | None
    ) -> Self:
        design, fixed = project_out(nuisance, design), None
        if sites is not None:
            nuisance = extended(nuisance, indicators(sites))
            design, fixed = _split_off(nuisance, design, factor)
        return cls(design.T.copy(), factor, nuisance, nuisance.T @ factor, True, fixed)

    @classmethod
    def of_means(cls, relation: Relation, model: NullModel) -> Self:
        """Flips of each unit's residuals from its cells' means: a wild bootstrap."""
        adjustment, factor = relation.adjustment, relation.x.values[0]
        design = adjustment.transposed(relation.weights[0], within=False)
        nuisance, fixed = adjustment.nuisance, None
        if (sites := model.fixed_sites) is not None:
            between = extended(nuisance[:, :0], np.hstack([indicators(sites), adjustment.basis]))
            design, fixed = _split_off(between, design, factor)
            nuisance = extended(nuisance, indicators(sites))
        design = _undo_shrinkage(design, nuisance, model.dependence.unit)
        return cls(design.T.copy(), factor, nuisance, nuisance.T @ factor, False, fixed)

    @property
    def batch_size(self) -> int:
        return batch_size(len(self.design) * max(self.factor.shape))

    def products(self, draws: Floats | Indices) -> tuple[Floats, Floats]:
        """Dᵀ F after the projection, and Dᵀ N before it, for each draw of signs or orders."""
        if draws.dtype.kind == "f":
            moved = self.design[:, None] * draws
        else:
            moved = self.design.take(draws.astype(np.intp, copy=False), axis=1)
        moved = moved.reshape(-1, len(self.factor))
        lost = moved @ self.nuisance
        crossed = moved @ self.factor
        crossed -= lost @ self.overlap
        stack = (len(self.design), len(draws), -1)
        return crossed.reshape(stack).swapaxes(0, 1), lost.reshape(stack).swapaxes(0, 1)

    def relations(self, draws: Floats | Indices) -> Floats:
        """(draws, m, r)."""
        crossed, lost = self.products(draws)
        if self.keep_lengths:
            whole = np.einsum("mn,mn->m", self.design, self.design)
            left = whole - np.square(lost).sum(axis=2)
            left[left < PROJECTION_TOLERANCE * whole] = 0
            crossed *= np.sqrt(ratio(whole, left, 0))[..., None]
        return crossed if self.fixed is None else crossed + self.fixed

    def unmoved(self) -> Floats:
        return self.relations(np.ones((1, len(self.factor))))


def _split_off(basis: Floats, design: Floats, factor: Floats) -> tuple[Floats, Floats]:
    """The design outside the span of `basis`, and the part of R that comes from inside it."""
    return project_out(basis, design), (design.T @ basis) @ (basis.T @ factor)


def _undo_shrinkage(design: Floats, nuisance: Floats, unit: Indices) -> Floats:
    """Residuals are smaller than errors. Multiply each unit's rows by (I − H)^-½ to make up."""
    sizes, order = np.bincount(unit), np.argsort(unit, kind="stable")
    corrected = np.empty_like(design)
    for size in np.unique(sizes):
        rows = order[sizes[unit[order]] == size].reshape(-1, size)
        shares, vectors = np.linalg.eigh(np.eye(size) - nuisance[rows] @ nuisance[rows].mT)
        gains = np.sqrt(ratio(np.ones(1), shares * (shares > PROJECTION_TOLERANCE), 0))
        corrected[rows] = (vectors * gains[:, None]) @ vectors.mT @ design[rows]
    return corrected


@dataclass(frozen=True, eq=False)
class ProjectedStep:
    """The largest singular value of what is left of R once earlier X scores are projected out."""

    rearrangement: Rearrangement
    draws: Draws

    @property
    def observed(self) -> Floats:
        return largest_singular_value(self.rearrangement.unmoved()).ravel()

    @property
    def batch_size(self) -> int:
        return self.rearrangement.batch_size

    def null(self, span: slice) -> Floats:
        return largest_singular_value(self.rearrangement.relations(self.draws.take(span)))


@dataclass(frozen=True, eq=False)
class WildStep:
    """Draws of the noise in R, which hold whether or not R has true components."""

    observed: Floats
    parts: list[Rearrangement]
    draws: Draws
    # (m, d): the noise is measured along these directions among R's rows.
    directions: Floats
    # Give the length along each direction, in place of the largest singular value.
    separately: bool = False

    @classmethod
    def of(cls, relation: Relation, model: NullModel) -> Self:
        parts = []
        if relation.layout.means.any():
            parts.append(Rearrangement.of_means(relation, model))
        if not relation.layout.means.all():
            design, factor = relation.weights[-1], relation.x.values[-1]
            nuisance = relation.adjustment.nuisance
            parts.append(Rearrangement.of_correlations(design, factor, nuisance, model.fixed_sites))
        return cls(np.empty(0), parts, model.draws, np.eye(len(relation.layout)))

    @property
    def batch_size(self) -> int:
        return self.parts[0].batch_size

    def noise(self, signs: Floats) -> Floats:
        return self.directions.T @ sum(part.relations(signs) for part in self.parts)

    def null(self, span: slice) -> Floats:
        noise = self.noise(self.draws.take(span))
        if self.separately:
            return np.asarray(np.linalg.norm(noise, axis=2))
        return largest_singular_value(noise)

    def signal_axes(self, relation: Relation, model: NullModel) -> Floats:
        """Eigenvectors of R Rᵀ less its noise, strongest first, within the range of the design."""
        possible = _design_range(relation.weights)
        observed = possible.T @ relation.x.cross(relation.weights)
        signal = observed @ observed.T
        flips = SignFlips.of(model.dependence, NOISE_DRAWS, model.seed + 1)
        for span in spans(len(flips), self.batch_size):
            noise = replace(self, directions=possible).noise(flips.take(span))
            signal -= (noise @ noise.mT).sum(axis=0) / len(flips)
        axes: Floats = possible @ np.linalg.eigh(signal)[1][:, ::-1]
        return axes


def _design_range(weights: Floats) -> Floats:
    """An orthonormal basis of where R's columns can lie, whatever the units of R's rows."""
    gram = (weights.mT @ weights).sum(axis=0)
    lengths = np.sqrt(np.diag(gram))
    _, vectors = eigenpairs(ratio(gram, np.outer(lengths, lengths), 0))
    basis: Floats = np.linalg.qr(vectors * lengths[:, None])[0]
    return basis
