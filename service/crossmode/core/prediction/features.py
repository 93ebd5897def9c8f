"""The X side of one training set: all the costly work, which every method and every Y shares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.prediction.lazy import Lazy
from crossmode.core.prediction.regression import Gram, Spectrum, subtract_product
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
class InnerSplit(Split):
    """Rows are numbered within the training set."""

    # (n, c): the intercept and confounds, orthonormal on the inner training rows.
    nuisance: Floats

    def residualise(self, values: Floats) -> Floats:
        """All n rows, less the mean and confounds as fitted on the inner training rows."""
        return values - self.nuisance @ (self.nuisance[self.train].T @ values[self.train])


@dataclass(frozen=True, eq=False)
class InnerFeatures:
    gram: Gram
    held_out: Floats  # (held-out rows, d): times weights, these give the rows' scores

    @Lazy
    def held_out_scores(self) -> Floats:
        """(held-out rows, r): along the principal axes."""
        return self.held_out @ self.gram.spectrum.axes


@dataclass(frozen=True, eq=False)
class Features:
    train: Standardised
    test: Standardised
    gram: Gram
    test_kernel: Floats | None  # Z_test Zᵀ, in the dual form
    units: Indices  # (n,): training rows that tuning must hold out together
    seed: int

    def test_scores(self, weights: Floats, dual: bool) -> Floats:
        if dual and self.test_kernel is not None:
            return self.test_kernel @ weights
        return self.test.times(weights)

    @Lazy
    def clustered(self) -> bool:
        return bool(np.bincount(self.units).max() > 1)

    @Lazy
    def nuisance(self) -> Floats:
        """(n, c): an orthonormal basis of the intercept and the confounds."""
        n_rows = len(self.units)
        return np.hstack([np.full((n_rows, 1), n_rows**-0.5), self.train.basis])

    @Lazy
    def inner_splits(self) -> list[InnerSplit]:
        n_rows, units = len(self.units), self.units
        if units.min() == units.max():
            # One cluster cannot be held out from itself.
            units = np.arange(n_rows)
        count = min(max(INNER_FOLDS, math.ceil(n_rows / LARGEST_FOLD)), len(np.unique(units)))
        splits = kfold_splits(units, count, self.seed)
        return [self._inner(split) for split in leading(splits, ENOUGH_HELD_OUT)]

    @property
    def held_out_rows(self) -> Indices:
        return np.concatenate([split.test for split in self.inner_splits])

    def _inner(self, split: Split) -> InnerSplit:
        kept = self.nuisance[split.train]
        values, vectors = np.linalg.eigh(kept.T @ kept)
        seen = values > SINGULAR_TOLERANCE
        nuisance = self.nuisance @ (vectors[:, seen] / np.sqrt(values[seen]))
        return InnerSplit(split.train, split.test, nuisance)

    @Lazy
    def inner_features(self) -> list[InnerFeatures]:
        build = self._inner_dual if self.gram.dual else self._inner_primal
        return [build(split) for split in self.inner_splits]

    def _inner_dual(self, split: InnerSplit) -> InnerFeatures:
        nuisance = split.nuisance[split.train]
        kernel = split.residualise(self.gram.matrix[:, split.train])
        kernel -= (kernel @ nuisance) @ nuisance.T
        return InnerFeatures(self._inner_gram(kernel[split.train], split), kernel[split.test])

    def _inner_primal(self, split: InnerSplit) -> InnerFeatures:
        # Z is orthogonal to the nuisance, so the held-out rows alone tell its effects on the rest.
        rows, nuisance = self.train.read(split.test), split.nuisance[split.test]
        effects = -nuisance.T @ rows
        matrix = rows.T @ rows
        np.subtract(self.gram.matrix, matrix, out=matrix)
        subtract_product(matrix, effects)
        return InnerFeatures(self._inner_gram(matrix, split), rows - nuisance @ effects)

    def _inner_gram(self, matrix: Floats, split: InnerSplit) -> Gram:
        dof = len(split.train) - split.nuisance.shape[1]
        return Gram(matrix, self.gram.dual, dof, self.gram.lean)

    def principal_scores(self, rows: Indices) -> Floats:
        """(rows, r): these training rows along the principal axes."""
        spectrum = self.gram.spectrum
        if self.gram.dual:
            return spectrum.axes[rows] * spectrum.eigenvalues
        return self.train.read(rows) @ spectrum.axes

    @Lazy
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
