"""The X side of one training set: all the costly work, which every method and every Y shares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.prediction.inner import InnerFeatures, InnerSplit
from crossmode.core.prediction.regression import Gram, Spectrum
from crossmode.core.prediction.standardised import Standardised
from crossmode.core.splits import Split, kfold_splits

INNER_FOLDS = 5
# More held-out rows than this would barely change a choice, so large sets use fewer folds.
ENOUGH_HELD_OUT = 2_000
LARGEST_FOLD = 2_500
# Without a penalty, a Gram matrix worse than this would lose the eighth digit of the weights.
WORST_CONDITION = 1e7
SINGULAR_TOLERANCE = 1e-9
LARGEST_SVD_CELLS = 2**24


@dataclass(frozen=True, eq=False)
class Features:
    train: Standardised
    test: Standardised
    gram: Gram
    test_kernel: Floats | None  # Z_test Zᵀ, in the dual form
    units: Indices  # (n,): training rows that tuning must hold out together
    seed: int
    reused: bool = False  # for many Ys

    def test_scores(self, weights: Floats, dual: bool) -> Floats:
        if dual and self.test_kernel is not None:
            return cast(Floats, self.test_kernel @ weights)
        return self.test.times(weights)

    @cached_property
    def clustered(self) -> bool:
        return bool(np.bincount(self.units).max() > 1)

    @cached_property
    def nuisance(self) -> Floats:
        """(n, c): an orthonormal basis of the intercept and the confounds."""
        n_rows = len(self.units)
        return np.hstack([np.full((n_rows, 1), n_rows**-0.5), self.train.basis])

    @cached_property
    def inner_splits(self) -> list[InnerSplit]:
        n_rows, units = len(self.units), self.units
        if units.min() == units.max():
            # One subject cannot be held out from itself.
            units = np.arange(n_rows)
        count = min(max(INNER_FOLDS, math.ceil(n_rows / LARGEST_FOLD)), len(np.unique(units)))
        splits = kfold_splits(units, count, self.seed)
        return [InnerSplit.of(split, self.nuisance) for split in leading(splits, ENOUGH_HELD_OUT)]

    @property
    def held_out_rows(self) -> Indices:
        return np.concatenate([split.test for split in self.inner_splits])

    @cached_property
    def inner_features(self) -> list[InnerFeatures]:
        return [InnerFeatures.of(split, self.gram, self.train) for split in self.inner_splits]

    def principal_scores(self, rows: Indices) -> Floats:
        """(rows, r): these training rows along the principal axes."""
        spectrum = self.gram.spectrum
        if self.gram.dual:
            return spectrum.axes[rows] * spectrum.eigenvalues
        return cast(Floats, self.train.read(rows) @ spectrum.axes)

    @cached_property
    def accurate_spectrum(self) -> Spectrum | None:
        """From an SVD of Z itself, if its Gram matrix is too ill-conditioned to invert."""
        values = self.gram.spectrum.eigenvalues
        expected = min(self.gram.dof, self.train.n_varying)
        sound = np.count_nonzero(values * WORST_CONDITION > values[:1])
        if sound >= expected or math.prod(self.train.x.shape) > LARGEST_SVD_CELLS:
            return None
        _, singular, axes = np.linalg.svd(self.train.read(), full_matrices=False)
        rank = min(expected, np.count_nonzero(singular > SINGULAR_TOLERANCE * singular[0]))
        return Spectrum(singular[:rank] ** 2, axes[:rank].T)


def leading(splits: Sequence[Split], held_out: int) -> Sequence[Split]:
    """As many of the first splits as it takes to hold out this many rows."""
    return splits[: int(np.searchsorted(np.cumsum([len(s.test) for s in splits]), held_out)) + 1]
