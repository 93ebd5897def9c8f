"""Weigh candidates by their held-out errors, in place of picking one."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.regression import transposed

# The common prior counts for as much as this many targets.
PRIOR_TARGETS = 0.5
POOLING_ROUNDS = 10
# The prior chances that X predicts nothing, and that plain ridge cannot be bettered.
NO_SIGNAL = 0.1
RIDGE_ALONE = 0.5
GAINS = (1.2, 1.5, 2.0)
# Each pair of rows enters cross-validation twice, once in each one's training set.
STACKING_EVIDENCE = 0.5
MIXTURE_PARTS = 3


def log_likelihoods(errors: Floats, n_rows: float) -> Floats:
    """Gaussian, for squared errors (…, candidates, q) and an unknown variance of each target."""
    floor = 1e-14 * errors.max(axis=-2, keepdims=True) + np.finfo(float).tiny
    likelihoods: Floats = -n_rows / 2 * np.log(np.maximum(errors, floor))
    return likelihoods


def posterior(logarithms: Floats) -> Floats:
    """Weights that sum to 1 over the candidates."""
    weights: Floats = np.exp(logarithms - logarithms.max(axis=-2, keepdims=True))
    weights /= weights.sum(axis=-2, keepdims=True)
    return weights


def shared_posterior(likelihoods: Floats, prior: Floats) -> Floats:
    """Each target's prior is what the other targets chose, and a little of the common `prior`.

    Like targets so pool their evidence, and one that is easy to predict cannot outvote the rest.
    """
    evidence = posterior(likelihoods)
    weights = np.zeros_like(evidence)
    candidates, targets = np.ones((1, len(prior))), np.ones((evidence.shape[-1], 1))
    for _ in range(POOLING_ROUNDS):
        # Products with ones sum a short axis several times sooner than `sum` does.
        np.subtract(weights @ targets + PRIOR_TARGETS * prior, weights, out=weights)
        weights *= evidence
        weights /= candidates @ weights
    return weights


def stack(residuals: Floats, stretch: bool) -> Floats:
    """Weights (candidates, q) from held-out residuals (candidates, m, q).

    They are the posterior mean over all mixtures of three candidates in equal parts and, with
    `stretch`, of two times a gain. The first candidate is the null model, and the second ridge.
    """
    n_candidates, n_rows, n_targets = residuals.shape
    mixtures, products, prior = _mixtures(n_candidates, stretch)
    by_target = np.ascontiguousarray(residuals.transpose(2, 0, 1))
    errors = products @ (by_target @ transposed(by_target)).reshape(n_targets, -1).T
    likelihoods = log_likelihoods(errors, STACKING_EVIDENCE * n_rows)
    # The prior speaks once for all targets, so each bears a share of it.
    prior = prior ** (1 / n_targets)
    return mixtures.T @ shared_posterior(likelihoods, prior / prior.sum())


@cache
def _mixtures(n_candidates: int, stretch: bool) -> tuple[Floats, Floats, Floats]:
    """Each mixture's weights, their products in pairs, and its prior chance."""
    each = np.eye(n_candidates)
    weights = np.mean(list(combinations_with_replacement(each, MIXTURE_PARTS)), axis=1)
    prior = np.full(len(weights), (1 - NO_SIGNAL - RIDGE_ALONE) / len(weights))
    prior[weights[:, 0] == 1] += NO_SIGNAL
    prior[weights[:, 1] == 1] += RIDGE_ALONE
    if stretch:
        # A negative weight on the null model stretches the others' predictions.
        pairs = np.mean(list(combinations_with_replacement(each[1:], 2)), axis=1)
        stretched = np.vstack([gain * pairs + (1 - gain) * each[0] for gain in GAINS])
        weights = np.vstack([weights, stretched])
        prior = np.concatenate([prior / 2, np.full(len(stretched), 1 / 2 / len(stretched))])
    products = (weights[:, :, None] * weights[:, None]).reshape(len(weights), -1)
    return weights, products, prior[:, None]
