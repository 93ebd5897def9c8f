"""Test a component against the largest singular value of what is left of a rearranged R."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.association.algebra import Reals, largest_singular_value
from crossmode.core.association.rearrangement import Rearrangement
from crossmode.core.tiles import spans

# How many null draws estimate the part of R Rᵀ that noise alone would give.
NOISE_DRAWS = 64


@dataclass(frozen=True, eq=False)
class LargestRootStep:
    observed: Floats
    # One for each view of X. Their sum is R.
    parts: list[Rearrangement]

    @classmethod
    def of(cls, part: Rearrangement) -> Self:
        return cls(np.linalg.norm(part.observed(), ord=2, axis=(1, 2)), [part])

    @property
    def batch_size(self) -> int:
        return max(part.batch_size for part in self.parts)

    def null(self, span: slice) -> Floats:
        return largest_singular_value(_relations(self.parts, span))


def signal_axes(observed: Floats, parts: list[Rearrangement]) -> Floats:
    """Eigenvectors of R Rᵀ less its mean under the null, strongest first.

    R's own singular vectors would not do: when p ≫ n they lean towards the noisiest cells, or
    towards what the scores have in common, and leave part of a true component behind.
    """
    first, m = parts[0], len(observed)
    # R's columns lie in the span of D's rows, which may be far fewer than m.
    basis = (
        np.linalg.qr(first.design.T.astype(np.float64))[0] if m > len(first.design) else np.eye(m)
    )
    observed, count = basis.T @ observed, min(NOISE_DRAWS, len(first.draws))
    signal = observed @ observed.T
    for span in spans(count, max(part.batch_size for part in parts)):
        noise = basis.T @ np.hstack(list(_relations(parts, span)))
        signal -= noise @ noise.T / count
    axes: Floats = basis @ np.linalg.eigh(signal)[1][:, ::-1]
    return axes


def _relations(parts: list[Rearrangement], span: slice) -> Reals:
    first, *others = (part.relations(span) for part in parts)
    return sum(others, first)
