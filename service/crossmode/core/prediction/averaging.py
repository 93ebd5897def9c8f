"""Weigh candidates by their held-out errors, in place of picking one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from typing import Self, cast

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.regression import transposed
from crossmode.core.tiles import spans

# Each pair of rows enters cross-validation twice, once in each one's training set.
EVIDENCE = 0.5
# The prior chances that X predicts nothing, and that plain ridge cannot be bettered.
NO_SIGNAL = 0.1
RIDGE_ALONE = 0.5
MIXTURE_PARTS = 3
BATCH_CELLS = 2**18


def log_likelihoods(errors: Floats, n_rows: float) -> Floats:
    """Gaussian, for squared errors (…, candidates, q) and an unknown variance of each target."""
    floor = 1e-14 * errors.max(axis=-2, keepdims=True) + np.finfo(float).tiny
    likelihoods: Floats = -EVIDENCE * n_rows / 2 * np.log(np.maximum(errors, floor))
    return likelihoods


def pooled(likelihoods: Floats, log_prior: Floats | float = 0) -> Floats:
    """Add to each target's own evidence that of the others and the prior, at 1/√q of its weight.

    Targets are neither copies of each other, which would earn 1, nor unrelated, which would earn 0.
    """
    share: float = likelihoods.shape[-1] ** -0.5
    common: Floats = likelihoods.sum(axis=-1, keepdims=True) + log_prior
    return (1 - share) * likelihoods + share * common


def posterior(logarithms: Floats) -> Floats:
    """Weights that sum to 1 over the candidates."""
    weights: Floats = np.exp(logarithms - logarithms.max(axis=-2, keepdims=True))
    weights /= weights.sum(axis=-2, keepdims=True)
    return weights


@dataclass(frozen=True, eq=False)
class Blend:
    """The mean of two weightings of the candidates: by target, and by principal axis of Y.

    What targets have in common often wants another model than what sets them apart.
    """

    by_target: Floats  # (candidates, q)
    by_axis: Floats  # (candidates, r)
    axes: Floats  # (q, r)

    @classmethod
    def of(cls, observed: Floats, predictions: Sequence[Floats], axes: Floats) -> Self:
        """From the held-out Y (m, q), and each candidate's predictions of it."""
        (n_rows, n_targets), count = observed.shape, len(predictions)
        by_target, by_axis = (np.zeros((side, count, count)) for side in axes.shape)
        for rows in spans(n_rows, 1 + BATCH_CELLS // (count * n_targets)):
            residuals = np.stack([(observed[rows] - each[rows]).T for each in predictions], axis=1)
            by_target += residuals @ transposed(residuals)
            residuals = np.tensordot(axes.T, residuals, 1)
            by_axis += residuals @ transposed(residuals)
        return cls(stack(by_target, n_rows), stack(by_axis, n_rows), axes)

    def part(self, candidate: int, weights: Floats) -> Floats:
        """What a candidate with these weights (…, q) adds to the average."""
        part: Floats = weights * self.by_target[candidate]
        along = (weights @ self.axes) * self.by_axis[candidate]
        # What the axes do not span, such as a target in tiny units, keeps its own weighting.
        part += (along - part @ self.axes) @ self.axes.T / 2
        return part

    @property
    def shares(self) -> Floats:
        """(candidates, q): the mean weight that each target gives each candidate."""
        squares = np.square(self.axes) / 2
        shares: Floats = self.by_target * (1 - squares.sum(axis=1)) + self.by_axis @ squares.T
        return shares


def stack(residual_products: Floats, n_rows: int) -> Floats:
    """Weights (candidates, q) from the held-out residuals' (q, candidates, candidates).

    They are the posterior mean over all mixtures of three candidates in equal parts. The
    first candidate is the null model, and the second ridge.
    """
    n_targets, n_candidates, _ = residual_products.shape
    mixtures, products, log_prior = _mixtures(n_candidates)
    errors = residual_products.reshape(n_targets, -1) @ products
    return cast(Floats, mixtures @ posterior(pooled(log_likelihoods(errors.T, n_rows), log_prior)))


@cache
def _mixtures(n_candidates: int) -> tuple[Floats, Floats, Floats]:
    """In a column for each mixture, its weights and their products in pairs; and its log prior."""
    each = np.eye(n_candidates)
    weights = np.mean(list(combinations_with_replacement(each, MIXTURE_PARTS)), axis=1)
    prior = np.full(len(weights), (1 - NO_SIGNAL - RIDGE_ALONE) / len(weights))
    prior[weights[:, 0] == 1] += NO_SIGNAL
    prior[weights[:, 1] == 1] += RIDGE_ALONE
    weights = weights.T.copy()
    return weights, (weights[:, None] * weights).reshape(-1, len(prior)), np.log(prior)[:, None]
