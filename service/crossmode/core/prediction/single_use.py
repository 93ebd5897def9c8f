"""A Gram matrix for one fit, of which no more is formed or decomposed than the method needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.regression import Gram, Spectrum, spectrum_of

# Below this side, a whole decomposition is as quick as a part of one.
SMALLEST_SIDE = 100
# So it is with fewer rows than these for each axis sought, or for each target solved for.
ROWS_FOR_AN_AXIS = 10
ROWS_FOR_A_TARGET = 5
# Forming the matrix costs as much as one product through Z for this many of its rows.
ROWS_FOR_A_PRODUCT = 40
# As a share of the trace. A weaker penalty leaves a system too ill-conditioned to solve.
WEAKEST_PENALTY = 1e-7


@dataclass(frozen=True, eq=False)
class SingleUseGram(Gram):
    factor: Floats  # Z in the primal form, and Zᵀ in the dual

    @cached_property
    def matrix(self) -> Floats:
        return cast(Floats, self.factor.T @ self.factor)

    @cached_property
    def trace(self) -> float:
        flat = self.factor.ravel("K")
        return float(flat @ flat)

    def times(self, weights: Floats, repeats: int = 1) -> Floats:
        if "matrix" in vars(self) or repeats * ROWS_FOR_A_PRODUCT > len(weights):
            return cast(Floats, self.matrix @ weights)
        return cast(Floats, ((weights.T @ self.factor.T) @ self.factor).T)

    def leading(self, count: int) -> Spectrum:
        from scipy.sparse.linalg import eigsh

        if not self._worth_a_part(count * ROWS_FOR_AN_AXIS) or not self.trace:
            return self.spectrum
        return self._within(eigsh(self.matrix, count, which="LA", rng=0)[1])

    def for_ridge(self, alpha: float, cross: Floats) -> Spectrum:
        from scipy.linalg import cho_factor, cho_solve

        weak = alpha <= WEAKEST_PENALTY * self.trace
        if not self._worth_a_part(cross.shape[1] * ROWS_FOR_A_TARGET) or weak:
            return self.spectrum
        penalised = self.matrix.copy()
        penalised.flat[:: len(penalised) + 1] += alpha
        root = cho_factor(penalised.T, lower=True, overwrite_a=True, check_finite=False)
        return self._within(np.linalg.qr(cho_solve(root, cross, check_finite=False))[0])

    def _worth_a_part(self, least_side: int) -> bool:
        side = self.factor.shape[1]
        return "spectrum" not in vars(self) and side >= max(SMALLEST_SIDE, least_side)

    def _within(self, basis: Floats) -> Spectrum:
        """The principal axes of Z within the span of these weights."""
        product = self.times(basis)
        lowered = product if self.dual else basis
        lengths = spectrum_of(basis.T @ lowered, self.dof)
        if not len(lengths.eigenvalues):
            return self.spectrum
        to_unit = lengths.axes / np.sqrt(lengths.eigenvalues)
        inner = spectrum_of((lowered @ to_unit).T @ (product @ to_unit), self.dof)
        return Spectrum(inner.eigenvalues, basis @ (to_unit @ inner.axes))
