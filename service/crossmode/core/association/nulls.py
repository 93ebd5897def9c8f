"""What the tests of components share: their null model, their steps, and some linear algebra."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.association.sample import Cells
from crossmode.core.parallel import generator
from crossmode.core.resampling import Dependence, Draws
from crossmode.core.statistics import ratio

BATCH_CELLS = 2**19
LONGEST_BATCH = 50
# What a projection leaves of a unit vector is rounding error below this length.
PROJECTION_TOLERANCE = 1e-7
LANCZOS_STEPS = 32


@dataclass(frozen=True, eq=False)
class NullModel:
    """How rows may be rearranged when there is no association."""

    draws: Draws
    dependence: Dependence
    seed: int

    def within_sites(self, values: Floats) -> Floats:
        if (site := self.dependence.site) is None:
            return values
        return Cells(site, groups=site.max() + 1).centred(values)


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


def largest_singular_value(matrices: Floats) -> Floats:
    """(draws, 1), for a stack of matrices."""
    return np.sqrt(np.maximum(largest_eigenvalue(small_gram(matrices)), 0))


def largest_eigenvalue(grams: Floats) -> Floats:
    """(draws, 1). Large matrices are first reduced, all at once, by Lanczos' recurrence."""
    count, size, _ = grams.shape
    if size > 2 * LANCZOS_STEPS:
        reduced = np.zeros((count, LANCZOS_STEPS + 1, LANCZOS_STEPS))
        start = generator(0, "Lanczos").normal(size=size)
        vector, previous = np.tile(start / np.linalg.norm(start), (count, 1)), np.zeros(1)
        for step in range(LANCZOS_STEPS):
            product = (grams @ vector[..., None])[..., 0] - previous
            reduced[:, step, step] = np.vecdot(product, vector)
            product -= reduced[:, step, step, None] * vector
            reduced[:, step + 1, step] = np.sqrt(np.vecdot(product, product))
            length = reduced[:, step + 1, step, None]
            vector, previous = product / np.where(length > 0, length, 1), length * vector
        grams = reduced[:, :-1]
    return np.asarray(np.linalg.eigvalsh(grams)[:, -1:], dtype=np.float64)
