"""The X side of an inner fold, as the whole training set's less the held-out rows' part.

Z is orthogonal to the intercept and confounds, so the held-out rows alone tell how those are
refitted without them. No fold forms a Gram matrix of its own until a method needs one.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.prediction.regression import Gram, subtract_product
from crossmode.core.prediction.standardised import Standardised
from crossmode.core.splits import Split
from crossmode.core.tiles import ALL

UNSEEN = 1e-9


@dataclass(frozen=True, eq=False)
class InnerSplit(Split):
    """Rows are numbered within the training set."""

    # (n, c): the intercept and confounds, orthonormal on the inner training rows.
    nuisance: Floats

    @classmethod
    def of(cls, split: Split, nuisance: Floats) -> Self:
        kept = nuisance[split.train]
        values, vectors = np.linalg.eigh(kept.T @ kept)
        seen = values > UNSEEN
        return cls(split.train, split.test, nuisance @ (vectors[:, seen] / np.sqrt(values[seen])))

    def residualise(self, values: Floats) -> Floats:
        """All n rows, less the mean and confounds as fitted on the inner training rows."""
        return cast(
            Floats, values - self.nuisance @ (self.nuisance[self.train].T @ values[self.train])
        )

    @cached_property
    def held_out_nuisance(self) -> Floats:
        return self.nuisance[self.test]

    def refitted(self, held_out: Floats) -> Floats:
        """M `held_out`: `residualise` for just the held-out rows of standardised values."""
        return cast(
            Floats, held_out + self.held_out_nuisance @ (self.held_out_nuisance.T @ held_out)
        )


@dataclass(frozen=True, eq=False)
class _PrimalGram(Gram):
    whole: Floats  # the whole set's ZᵀZ
    split: InnerSplit
    rows: Floats  # of Z, held out

    @property
    def tall(self) -> bool:
        """The held-out rows are larger than the matrix, which is then the cheaper to work with."""
        return len(self.rows) > len(self.whole)

    @cached_property
    def matrix(self) -> Floats:
        return self._downdated(ALL)

    def block(self, variables: Indices) -> Floats:
        return super().block(variables) if self.tall else self._downdated(variables)

    def times(self, weights: Floats, repeats: int = 1) -> Floats:
        if repeats > 1 or self.tall:
            return cast(Floats, self.matrix @ weights)
        return cast(
            Floats, self.whole @ weights - self.rows.T @ self.split.refitted(self.rows @ weights)
        )

    def _downdated(self, variables: slice | Indices) -> Floats:
        rows = self.rows[:, variables]
        block: Floats = rows.T @ rows
        np.subtract(self.whole[variables][:, variables], block, out=block)
        subtract_product(block, self.split.held_out_nuisance.T @ rows)
        return block


@dataclass(frozen=True, eq=False)
class _DualGram(Gram):
    whole: Floats  # the whole set's ZZᵀ
    split: InnerSplit

    @cached_property
    def matrix(self) -> Floats:
        train = self.split.train
        return _projected(self.split.residualise(self.whole[:, train])[train], self.split)

    def times(self, weights: Floats, repeats: int = 1) -> Floats:
        if repeats > 1:
            return cast(Floats, self.matrix @ weights)
        padded = np.zeros((len(self.whole), *weights.shape[1:]))
        padded[self.split.train] = weights
        return self.split.residualise(self.whole @ padded)[self.split.train]


def _projected(kernel: Floats, split: InnerSplit) -> Floats:
    nuisance = split.nuisance[split.train]
    kernel -= (kernel @ nuisance) @ nuisance.T
    return kernel


@dataclass(frozen=True, eq=False)
class InnerFeatures:
    split: InnerSplit
    gram: Gram
    whole: Gram
    rows: Floats  # (held-out rows, d): of Z, or of its products with the fold's training rows

    @classmethod
    def of(cls, split: InnerSplit, whole: Gram, z: Standardised) -> Self:
        gram: Gram
        dof, lean = len(split.train) - split.nuisance.shape[1], whole.lean
        if whole.dual:
            rows = _projected(whole.matrix[split.test][:, split.train], split)
            gram = _DualGram(whole.matrix, split, dual=True, dof=dof, lean=lean)
        else:
            rows = z.read(split.test)
            gram = _PrimalGram(whole.matrix, split, rows, dual=False, dof=dof, lean=lean)
        return cls(split, gram, whole, rows)

    def scores(self, weights: Floats) -> Floats:
        """Of the held-out rows."""
        return self.split.refitted(self.rows @ weights)

    @cached_property
    def own_scores(self) -> Floats:
        """Of the held-out rows, along the fold's principal axes."""
        return self.scores(self.gram.spectrum.axes)

    @cached_property
    def whole_scores(self) -> Floats:
        """Of the held-out rows, along the whole set's principal axes."""
        spectrum = self.whole.spectrum
        if self.whole.dual:
            return self.split.refitted(spectrum.axes[self.split.test] * spectrum.eigenvalues)
        return self.scores(spectrum.axes)
