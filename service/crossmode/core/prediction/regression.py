"""A least-squares problem, reduced to a Gram matrix: ZᵀZ (primal), or ZZᵀ when p > n (dual).

Weights are the p-long W in the primal form, and the n-long D with W = ZᵀD in the dual form. In
both, `gram.times(weights)` stands for ZᵀZ W, so each method is written once.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.tiles import spans

# Eigenvalues of a Gram matrix below this share of the largest are rounding error.
EIGENVALUE_TOLERANCE = 1e-13


@dataclass(frozen=True, eq=False)
class Spectrum:
    eigenvalues: Floats  # (r,), descending and positive
    axes: Floats  # (d, r): the principal axes, as weights of unit length


def spectrum_of(matrix: Floats, most: int, lean: bool = False) -> Spectrum:
    """The eigenpairs of a Gram matrix whose rank is at most `most`."""
    if lean:
        values, vectors = _lean_eigh(matrix)
    else:
        values, vectors = np.linalg.eigh(matrix)
        values, vectors = values[::-1].copy(), vectors[:, ::-1].copy()
    rank = min(most, int((values > EIGENVALUE_TOLERANCE * values[0]).sum()))
    return Spectrum(values[:rank], vectors[:, :rank])


def _lean_eigh(matrix: Floats) -> tuple[Floats, Floats]:
    """Descending, with no copy and no square workspace. It holds the GIL, unlike numpy's."""
    from scipy.linalg import eigh

    diagonal = matrix.diagonal().copy()
    matrix *= -1
    values, vectors = eigh(matrix.T, driver="evr", overwrite_a=True, check_finite=False)
    # LAPACK worked in the upper triangle, which the lower one restores.
    matrix *= -1
    for row in range(len(matrix)):
        matrix[row, row:] = matrix[row:, row]
    np.fill_diagonal(matrix, diagonal)
    return -values, vectors


def subtract_product(gram: Floats, factor: Floats) -> None:
    """gram −= factorᵀ factor, with no second p × p matrix."""
    for rows in spans(len(gram), 128):
        gram[rows] -= np.dot(factor[:, rows].T, factor)


def transposed(matrices: Floats) -> Floats:
    return matrices.swapaxes(-1, -2)


def leading_eigenpairs(matrices: Floats, count: int) -> tuple[Floats, Floats]:
    """Of small symmetric matrices (…, m, m). A pair whose eigenvalue is null is all zeros."""
    values, vectors = np.linalg.eigh(matrices)
    values, vectors = values[..., ::-1][..., :count], vectors[..., ::-1][..., :count]
    real = values > EIGENVALUE_TOLERANCE * values[..., :1]
    return values * real, vectors * real[..., None, :]


@dataclass(frozen=True, eq=False, kw_only=True)
class Gram:
    """Kinds differ in how they form the matrix, and in the products that they can do without it."""

    dual: bool
    dof: int  # the rows, less those that the intercept and the confounds use up
    lean: bool = False  # memory matters more than speed

    @cached_property
    def matrix(self) -> Floats:
        """(d, d)."""
        raise NotImplementedError

    @cached_property
    def trace(self) -> float:
        return float(self.matrix.trace())

    @cached_property
    def spectrum(self) -> Spectrum:
        spectrum = spectrum_of(self.matrix, self.dof, self.lean)
        if self.dual:
            spectrum.axes[...] /= np.sqrt(spectrum.eigenvalues)
        return spectrum

    def leading(self, count: int) -> Spectrum:
        """At least the first `count` axes, if there are as many."""
        return self.spectrum

    def for_ridge(self, alpha: float, cross: Floats) -> Spectrum:
        """At least the axes that span the ridge solution for this α."""
        return self.spectrum

    def times(self, weights: Floats, repeats: int = 1) -> Floats:
        """`repeats` is how many such products the caller will ask for."""
        return cast(Floats, self.matrix @ weights)

    def block(self, variables: Indices) -> Floats:
        return self.matrix[variables][:, variables]

    def lowered(self, weights: Floats) -> Floats:
        """`a.T @ lowered(b)` is the inner product of the p-long weights that a and b stand for."""
        return self.times(weights) if self.dual else weights


@dataclass(frozen=True, eq=False)
class FormedGram(Gram):
    formed: Floats

    @cached_property
    def matrix(self) -> Floats:
        return self.formed


@dataclass(frozen=True, eq=False)
class Principal:
    """The regression of Y on the principal scores of Z, in which a penalty is diagonal."""

    eigenvalues: Floats  # (r,)
    axes: Floats  # (d, r)
    cross: Floats  # (r, q): the scores' products with Y
    dual: bool

    def ridge(self, alpha: float | Floats) -> Floats:
        """(r, q), for one α or one for each target."""
        return self.cross / (self.eigenvalues[:, None] + alpha)

    def of_targets(self, directions: Floats) -> Principal:
        """The same, for the targets Y `directions`."""
        return Principal(self.eigenvalues, self.axes, self.cross @ directions, self.dual)


@dataclass(frozen=True, eq=False)
class Regression:
    gram: Gram
    y: Floats  # (n, q), standardised
    cross: Floats  # (d, q): ZᵀY, as weights

    @cached_property
    def principal(self) -> Principal:
        gram, spectrum = self.gram, self.gram.spectrum
        cross = spectrum.axes.T @ self.cross
        if gram.dual:
            cross *= spectrum.eigenvalues[:, None]
        return Principal(spectrum.eigenvalues, spectrum.axes, cross, gram.dual)

    def principal_along(self, part: Spectrum) -> Principal:
        """`principal`, or as much of it as lies along these axes."""
        if part is vars(self.gram).get("spectrum"):
            return self.principal
        cross = part.axes.T @ self.gram.lowered(self.cross)
        return Principal(part.eigenvalues, part.axes, cross, self.gram.dual)

    @cached_property
    def y_spectrum(self) -> Spectrum:
        """Of YᵀY. Methods work along these axes, so more targets than rows cost little."""
        n_rows, n_targets = self.y.shape
        if n_targets <= n_rows:
            return spectrum_of(self.y.T @ self.y, self.gram.dof)
        dual = FormedGram(self.y @ self.y.T, dual=True, dof=self.gram.dof).spectrum
        return Spectrum(dual.eigenvalues, self.y.T @ dual.axes)

    @property
    def most_components(self) -> int:
        return max(min(len(self.y_spectrum.eigenvalues), len(self.cross)), 1)

    @cached_property
    def related_axes(self) -> Floats:
        """Orthonormal directions of Y, (q, l), outside of which nothing covaries with Z."""
        if 2 * len(self.cross) < self.y.shape[1]:
            return np.asarray(np.linalg.qr(self.cross.T)[0], dtype=np.float64)
        return self.y_spectrum.axes
