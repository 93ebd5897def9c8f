"""Ridge averaged over α in place of tuned, for each target or for each of a few directions of Y.

Stacks of weights run over the inner folds, then the whole set. A fold's own rows have no say in
the weights and directions by which they are predicted.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import cast

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.averaging import log_likelihoods, pooled, posterior
from crossmode.core.prediction.regression import transposed
from crossmode.core.prediction.ridge_path import RidgePath
from crossmode.core.prediction.training import TrainingSet
from crossmode.core.prediction.whitening import Whitening, whitening_roots
from crossmode.core.statistics import ratio

# A gain counts for nothing until the square of its t statistic passes this.
CHANCE_GAIN = 2
MOST_DIRECTIONS = 32


@dataclass(frozen=True, eq=False)
class DenseCandidate:
    weights: Floats  # (r, q), along the principal axes
    predicted: Floats  # (m, q), for the folds' held-out rows


@dataclass(frozen=True, eq=False)
class HeldOutSums:
    """Sums of products over the held-out rows, (folds + 1, a, q): of all other folds, then all."""

    errors: Floats
    with_observed: Floats  # of the residuals with the observed values
    n_rows: int


Weighting = Callable[[HeldOutSums], Floats]


def shared(sums: HeldOutSums) -> Floats:
    """Each target's α leans toward what suits the others."""
    return posterior(pooled(log_likelihoods(sums.errors, sums.n_rows)))


def separate(sums: HeldOutSums) -> Floats:
    return posterior(log_likelihoods(sums.errors, sums.n_rows))


def rescaled(sums: HeldOutSums) -> Floats:
    """Each α's predictions are first multiplied by the gain that suits them best.

    Many noisy variables shrink predictions, even at α = 0. A large α with a large gain is PLS.
    """
    total = sums.errors[:, :1]
    products = np.maximum(total - sums.with_observed, 0)
    gains = ratio(products, total - 2 * sums.with_observed + sums.errors, 0)
    explained = np.minimum(gains * products, total)
    doubt = ratio(CHANCE_GAIN * (total - explained), sums.n_rows * explained, 1)
    weights = posterior(pooled(log_likelihoods(total - explained, sums.n_rows)))
    return weights * gains * np.maximum(1 - doubt, 0)


@dataclass(frozen=True, eq=False)
class SoftRidge:
    training: TrainingSet
    path: RidgePath  # of the rows that the inner folds hold out, fold by fold

    def of_targets(self, weighting: Weighting) -> DenseCandidate:
        weights = weighting(self._target_sums)
        return DenseCandidate(
            self._shrinkage(weights[-1]) * self.training.principal.cross,
            np.vstack(_predicted(self._residuals, weights)),
        )

    def of_directions(
        self, fitted: Floats, whitening: Whitening, weighting: Weighting
    ) -> DenseCandidate:
        """A soft form of the rank, along RRR's directions for YᵀŶ (folds + 1, l, l) on Y's axes."""
        training, axes = self.training, self.training.y_spectrum.axes
        roots = whitening_roots(training, whitening)
        directions = np.linalg.eigh(roots[:, None] * fitted * roots)[1][..., -MOST_DIRECTIONS:]
        there, back = (axes * roots) @ directions, transposed((axes / roots) @ directions)
        residuals = [own.T @ rows for own, rows in zip(there, self._residuals, strict=False)]
        weights = weighting(_sums(residuals))
        along = self._shrinkage(weights[-1]) * (training.principal.cross @ there[-1])
        predicted = zip(_predicted(residuals, weights), back, strict=False)
        return DenseCandidate(along @ back[-1], np.vstack([rows @ own for rows, own in predicted]))

    @cached_property
    def _residuals(self) -> list[Floats]:
        """Each fold's (a, q, rows). The first α predicts nothing, so its residuals are Y."""
        ends = np.cumsum([0, *(len(fold.held_out_y) for fold in self.training.folds)]).tolist()
        return [transposed(self.path.residuals[:, start:end]) for start, end in pairwise(ends)]

    @cached_property
    def _target_sums(self) -> HeldOutSums:
        return _sums(self._residuals)

    def _shrinkage(self, weights: Floats) -> Floats:
        """(r, q): the weighted sum of 1 / (λ + α)."""
        return cast(
            Floats,
            (1 / (self.training.principal.eigenvalues[:, None] + self.path.alphas)) @ weights,
        )


def _sums(residuals: list[Floats]) -> HeldOutSums:
    own = np.array([[np.vecdot(rows, rows), np.vecdot(rows, rows[0])] for rows in residuals])
    total = own.sum(axis=0, keepdims=True)
    # A lone fold has so many rows that it cannot overfit.
    sums = np.vstack([total - own if len(own) > 1 else own, total])
    return HeldOutSums(sums[:, 0], sums[:, 1], sum(rows.shape[-1] for rows in residuals))


def _predicted(residuals: list[Floats], weights: Floats) -> list[Floats]:
    """Each fold's (rows, q): the weighted sum over α of Y less the residuals."""
    of_residuals = -weights
    of_residuals[:, 0] += weights.sum(axis=1)
    return [np.einsum("aqm,aq->mq", *each) for each in zip(residuals, of_residuals, strict=False)]
