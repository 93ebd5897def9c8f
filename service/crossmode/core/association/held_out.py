"""Count the real modes on held-out subjects, for methods whose fit is too costly to permute.

Subjects are dealt into blocks, and each block is scored by a fit to the blocks before it. Given
those, a block's evidence is fresh, so the blocks' statistics add up as if they were independent.

If fewer than j modes are real, then however the weights were found, the covariance of the first j
X scores with the first j Y scores is singular. So mode j is tested by the smallest canonical
correlation of those scores, signed by their determinant, which every fit expects to be positive.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.algebra import extended, project_out
from crossmode.core.association.nulls import NullModel, batch_size
from crossmode.core.association.sample import Sample, indicators
from crossmode.core.confounds import confound_basis
from crossmode.core.parallel import generator
from crossmode.core.resampling import Permutations
from crossmode.core.splits import Split, kfold_splits
from crossmode.core.statistics import ratio
from crossmode.core.tiles import spans

# How many blocks there are, and how many of them only train. The first layout that fits is used.
LAYOUTS = ((5, 2), (3, 1), (2, 1))
# The subjects, or families, that a block should have beyond its confounds.
LEAST_FREE_UNITS = 15
COLLINEAR = 1e-8


def forward_splits(sample: Sample, model: NullModel) -> list[Split]:
    """Each split trains on all the blocks before its test block. Families stay whole."""
    dependence = model.dependence
    used = _nuisance(sample, dependence.site).shape[1]
    count, first = next(
        (each for each in LAYOUTS if dependence.n_units / each[0] - used >= LEAST_FREE_UNITS),
        LAYOUTS[-1],
    )
    folds = kfold_splits(dependence.unit, count, model.seed, strata=sample.cells.codes)
    blocks = [fold.test for fold in folds]
    return [Split(np.sort(np.concatenate(blocks[:b])), blocks[b]) for b in range(first, count)]


@dataclass(frozen=True, eq=False)
class HeldOutBlock:
    nuisance: Floats  # (rows, c), orthonormal
    permutations: Permutations
    n_draws: int
    number: int

    @classmethod
    def of(cls, sample: Sample, rows: Indices, model: NullModel, number: int) -> Self:
        dependence = replace(model.dependence, levels=[at[rows] for at in model.dependence.levels])
        own, n_draws = sample.take(rows), len(model.draws)
        permutations = Permutations.of(dependence, n_draws, model.seed, own.cells.codes)
        return cls(_nuisance(own, dependence.site), permutations, n_draws, number)

    def evidence(self, x_scores: Floats, y_scores: Floats) -> Floats:
        """For the last of these modes, the statistic and then its null draws."""
        n_rows, n_modes = x_scores.shape
        free = n_rows - self.nuisance.shape[1] - (n_modes - 1)
        if free < 2 or (x := self._basis(x_scores)) is None or (y := self._basis(y_scores)) is None:
            return np.zeros(1 + self.n_draws)
        left, _, right = np.linalg.svd(x.T @ y)
        # These two signs make up that of the determinant.
        x_variates = x @ left * np.sign(np.linalg.det(left))
        y_variate = y @ right[-1] * np.sign(np.linalg.det(right))
        probes = np.hstack([self.nuisance, x_variates])
        random = generator(self.permutations.seed, "held-out block", self.number)
        products = [y_variate[None] @ probes] + [
            y_variate[self.permutations.random(random, span.stop - span.start)] @ probes
            for span in spans(self.n_draws, batch_size(n_rows))
        ]
        regained, covariance = np.hsplit(np.vstack(products), [-1])
        # Reordering brings back some of what was projected out, which must not count as length.
        lengths = np.sqrt(np.maximum(1 - np.square(regained).sum(axis=1), 0))
        return ratio(free * covariance[:, 0], lengths, undefined=0)

    def _basis(self, scores: Floats) -> Floats | None:
        """The scores less the nuisance, orthonormal and with their signs. None if collinear."""
        basis, triangle = np.linalg.qr(project_out(self.nuisance, scores))
        if (np.abs(triangle.diagonal()) <= COLLINEAR * np.linalg.norm(scores, axis=0)).any():
            return None
        oriented: Floats = basis * np.sign(triangle.diagonal())
        return oriented


def _nuisance(sample: Sample, site: Indices | None) -> Floats:
    """An orthonormal basis of the sites, and of each cell's own mean and confounds.

    Cells have their own scales and weights, so a confound's trace in a score differs by cell.
    """
    cells = sample.cells.indicators
    confounds = confound_basis(sample.confounds)
    terms = [cells, *(confounds * cell[:, None] for cell in cells.T)]
    if site is not None:
        terms.append(indicators(site))
    return extended(np.empty((len(cells), 0)), np.hstack(terms))
