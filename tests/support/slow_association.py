"""Slow, obvious versions of the association methods, to hold their fast forms against."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import linalg

from crossmode.core.association.pca import Principal
from crossmode.core.association.pipeline import Inference, associate
from crossmode.core.association.pls import Multiblock, Task
from crossmode.core.association.sample import Cells, Sample
from crossmode.core.association.stability import BootstrapPlan
from crossmode.core.association.variant import Variant
from crossmode.core.confounds import Confounds
from crossmode.core.parallel import Work
from crossmode.core.resampling import Bootstraps, Dependence
from crossmode.core.tiles import TiledMatrix
from tests.support.association import planted, residuals

N, EVERY = 48, slice(None)
FREE = Dependence.of(np.arange(N))
shapes = pytest.mark.parametrize("p", [9, 110])
with_confounds = pytest.mark.parametrize("n_confounds", [0, 3])


@dataclass(frozen=True)
class Slow:
    x: np.ndarray
    y: np.ndarray
    confounds: np.ndarray
    group: np.ndarray

    @classmethod
    def draw(cls, p, n_confounds, groups=1, q=4):
        x, y = planted(N, p, q, seed=p)
        rng = np.random.default_rng(1)
        group = np.arange(N) % (groups + 1) % groups
        confounds = rng.normal(size=(N, n_confounds)) + group[:, None] / 2
        x = x + confounds @ rng.normal(size=(n_confounds, p)) + rng.normal(size=(groups, p))[group]
        return cls(x * rng.uniform(0.5, 3, p), y + confounds.sum(axis=1)[:, None], confounds, group)

    def take(self, rows):
        return Slow(*(values[rows] for values in vars(self).values()))

    @property
    def members(self):
        return [self.group == level for level in np.unique(self.group)]

    def within(self, values, scale=True):
        values = residuals(values, *self.members, self.confounds)
        for rows in self.members if scale else ():
            values[rows] /= values[rows].std(axis=0, ddof=1)
        return values

    def adjusted(self):
        slopes = np.linalg.lstsq(np.column_stack([self.confounds, *self.members]), self.x)[0]
        return residuals(self.x - self.confounds @ slopes[: self.confounds.shape[1]])

    def means(self):
        return np.array([self.adjusted()[rows].mean(axis=0) for rows in self.members])

    def relation(self, name):
        x, y = (self.within(values, name != "covariance") for values in (self.x, self.y))
        blocks = [y[rows].T @ x[rows] / (rows.sum() - 1) for rows in self.members]
        task = self.means() - self.means().mean(axis=0)
        if name == "multiblock":
            stacked = np.vstack([part for pair in zip(task, blocks, strict=True) for part in pair])
            return stacked / np.linalg.norm(stacked, axis=1, keepdims=True)
        return task if name == "task" else np.vstack(blocks)

    def sample(self, variant):
        has_y = type(variant) not in (Task, Principal) and not getattr(variant, "of_means", False)
        cells = Cells(self.group, groups=len(self.members))
        return Sample(self.y if has_y else self.y[:, :0], Confounds.numeric(self.confounds), cells)

    def fast(self, variant, components=2, **inference):
        inference = Inference(components=components, **inference)
        return associate(variant, TiledMatrix.of(self.x), self.sample(variant), inference, Work())

    def bootstrap(self, count=30, **options):
        draws = Bootstraps.of(FREE, count, 0, self.group)
        rows = [np.repeat(np.arange(N), counts) for counts in draws.counts(EVERY)]
        return BootstrapPlan(draws, FREE.unit, **options), rows


VARIANTS = {
    "pls": Variant(),
    "covariance": Variant(scale=False),
    "task": Task(centring="within_condition"),
    "multiblock": Multiblock(centring="within_condition"),
}


def whitened_svd(z, y, alpha=0, alpha_y=0):
    left, right = (
        linalg.fractional_matrix_power(side.T @ side + penalty * np.eye(side.shape[1]), -0.5)
        for side, penalty in ((z, alpha), (y, alpha_y))
    )
    u, s, v = np.linalg.svd(left @ z.T @ y @ right, full_matrices=False)
    return left @ u * np.sqrt(N - 1), s, right @ v.T * np.sqrt(N - 1)
