"""A least-squares problem, reduced to a Gram matrix: ZᵀZ (primal), or ZZᵀ when p > n (dual).

Weights are the p-long W in the primal form, and the n-long D with W = ZᵀD in the dual form. In
both, `gram.matrix @ weights` stands for ZᵀZ W, so each method is written once.
"""

from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.lazy import Lazy

# Eigenvalues of a Gram matrix below this share of the largest are rounding error.
EIGENVALUE_TOLERANCE = 1e-13
# Past this side, an eigendecomposition's workspace matters more than its speed.
LARGE_GRAM = 2_500


@dataclass(frozen=True, eq=False)
class Spectrum:
    eigenvalues: Floats  # (r,), descending and positive
    axes: Floats  # (d, r): the principal axes, as weights of unit length


def spectrum_of(matrix: Floats, most: int) -> Spectrum:
    """The eigenpairs of a Gram matrix whose rank is at most `most`."""
    values, vectors = np.linalg.eigh(matrix) if len(matrix) <= LARGE_GRAM else _lean_eigh(matrix)
    first = len(values) - min(most, int((values > EIGENVALUE_TOLERANCE * values[-1]).sum()))
    return Spectrum(values[first:][::-1].copy(), vectors[:, first:][:, ::-1].copy())


def _lean_eigh(matrix: Floats) -> tuple[Floats, Floats]:
    from scipy.linalg import eigh

    values, vectors = eigh(matrix.T, driver="evr", check_finite=False)
    return values, vectors


def transposed(matrices: Floats) -> Floats:
    return matrices.swapaxes(-1, -2)


def leading_eigenpairs(matrices: Floats, count: int) -> tuple[Floats, Floats]:
    """Of small symmetric matrices (…, m, m). A pair whose eigenvalue is null is all zeros."""
    values, vectors = np.linalg.eigh(matrices)
    values, vectors = values[..., ::-1][..., :count], vectors[..., ::-1][..., :count]
    real = values > EIGENVALUE_TOLERANCE * values[..., :1]
    return values * real, vectors * real[..., None, :]


@dataclass(frozen=True, eq=False)
class Gram:
    matrix: Floats  # (d, d)
    dual: bool
    dof: int  # the rows, less those that the intercept and the confounds use up

    @Lazy
    def spectrum(self) -> Spectrum:
        spectrum = spectrum_of(self.matrix, self.dof)
        if self.dual:
            spectrum.axes[...] /= np.sqrt(spectrum.eigenvalues)
        return spectrum

    def lowered(self, weights: Floats) -> Floats:
        """`a.T @ lowered(b)` is the inner product of the p-long weights that a and b stand for."""
        return self.matrix @ weights if self.dual else weights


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


@dataclass(frozen=True, eq=False)
class Regression:
    gram: Gram
    y: Floats  # (n, q), standardised
    cross: Floats  # (d, q): ZᵀY, as weights

    @Lazy
    def principal(self) -> Principal:
        gram, spectrum = self.gram, self.gram.spectrum
        cross = spectrum.axes.T @ self.cross
        if gram.dual:
            cross *= spectrum.eigenvalues[:, None]
        return Principal(spectrum.eigenvalues, spectrum.axes, cross, gram.dual)

    @Lazy
    def y_spectrum(self) -> Spectrum:
        """Of YᵀY. Methods work along these axes, so more targets than rows cost little."""
        n_rows, n_targets = self.y.shape
        if n_targets <= n_rows:
            return spectrum_of(self.y.T @ self.y, self.gram.dof)
        dual = Gram(self.y @ self.y.T, True, self.gram.dof).spectrum
        return Spectrum(dual.eigenvalues, self.y.T @ dual.axes)
