"""Count the real modes on held-out subjects, for methods whose fit is too costly to permute.

Subjects are dealt into blocks, and each block is scored by a fit to the blocks before it. Given
those, a block's evidence is fresh, so the blocks' statistics add up as if they were independent.

If fewer than j modes are real, then however the weights were found, the covariance of the first j
X scores with the first j Y scores is singular. So mode j is tested by the smallest canonical
correlation of those scores, signed by their determinant, which every fit expects to be positive.
"""

from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.splits import Split, kfold_splits
from crossmode.core.statistics import ratio

# How many blocks there are, and how many of them only train. The first layout that fits is used.
LAYOUTS = ((5, 2), (3, 1), (2, 1))
# The rows that a block should have beyond its confounds.
LEAST_FREE_ROWS = 15
COLLINEAR = 1e-8


def forward_splits(units: Indices, strata: Indices, n_nuisance: int, seed: int) -> list[Split]:
    """Each split trains on all the blocks before its test block. There must be two units."""
    n_units = len(np.unique(units))
    count, first = next(
        (layout for layout in LAYOUTS if n_units / layout[0] - n_nuisance >= LEAST_FREE_ROWS),
        LAYOUTS[-1],
    )
    blocks = [split.test for split in kfold_splits(units, count, seed, strata=strata)]
    return [Split(np.sort(np.concatenate(blocks[:b])), blocks[b]) for b in range(first, count)]


@dataclass(frozen=True, eq=False)
class HeldOutBlock:
    x_scores: Floats  # (rows, k)
    y_scores: Floats  # (rows, k)
    nuisance: Floats  # (rows, c), orthonormal: the intercept, confounds, cells and sites

    def evidence(self, count: int, orders: Indices) -> Floats:
        """For mode `count`, with Y's rows in each of `orders` (draws, rows). 0 if it has none."""
        free = len(self.nuisance) - self.nuisance.shape[1] - (count - 1)
        x, y = self._basis(self.x_scores, count), self._basis(self.y_scores, count)
        if free < 2 or x is None or y is None:
            return np.zeros(len(orders))
        left, _, right = np.linalg.svd(x.T @ y)
        x_variates = x @ left
        reordered = (y @ right[-1] * np.sign(np.linalg.det(x.T @ y)))[orders]
        # Reordering brings back some of what was projected out, which must not count as length.
        regained = reordered @ np.hstack([self.nuisance, x_variates[:, :-1]])
        lengths = np.sqrt(np.maximum(1 - np.square(regained).sum(axis=1), 0))
        return free * ratio(reordered @ x_variates[:, -1], lengths, undefined=0)

    def _basis(self, scores: Floats, count: int) -> Floats | None:
        """The first scores without the nuisance, orthonormal but each keeping its own sense."""
        scores = scores[:, :count]
        basis, triangle = np.linalg.qr(scores - self.nuisance @ (self.nuisance.T @ scores))
        lengths = triangle.diagonal()
        if (
            len(lengths) < count
            or (abs(lengths) <= COLLINEAR * np.linalg.norm(scores, axis=0)).any()
        ):
            return None
        oriented: Floats = basis * np.sign(lengths)
        return oriented
