"""Weigh candidates by their held-out errors, in place of picking one."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.regression import transposed

# The common prior counts for as much as this many targets.
PRIOR_TARGETS = 0.5
POOLING_ROUNDS = 10
# The prior chances that X predicts nothing, that plain ridge is best, and that a gain helps.
NO_SIGNAL = 0.1
RIDGE_ALONE = 0.4
STRETCHED = 0.2
# When p ≫ n, noisy variables act as a penalty of their own, so even α = 0 may shrink too much.
GAINS = (1.15, 1.3, 1.5, 1.75, 2.0, 2.5)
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


def stack(residuals: Floats, n_dense: int) -> Floats:
    """Weights (candidates, q) from held-out residuals (candidates, m, q).

    They are the posterior mean over all mixtures of three candidates in equal parts. The first
    `n_dense` candidates, led by the null model and ridge, may also be stretched by a gain.
    """
    n_candidates, n_rows, n_targets = residuals.shape
    mixtures, products, prior = _mixtures(n_candidates, n_dense)
    by_target = np.ascontiguousarray(residuals.transpose(2, 0, 1))
    errors = products @ (by_target @ transposed(by_target)).reshape(n_targets, -1).T
    likelihoods = log_likelihoods(errors, STACKING_EVIDENCE * n_rows)
    # The prior speaks once for all targets, so each bears a share of it.
    prior = prior ** (1 / n_targets)
    return mixtures.T @ shared_posterior(likelihoods, prior / prior.sum())


@cache
def _mixtures(n_candidates: int, n_dense: int) -> tuple[Floats, Floats, Floats]:
    """Each mixture's weights, their products in pairs, and its prior chance."""
    choices = np.array(list(combinations_with_replacement(range(n_candidates), MIXTURE_PARTS)))
    plain = np.eye(n_candidates)[choices].mean(axis=1)
    prior = np.full(len(plain), (1 - NO_SIGNAL - RIDGE_ALONE - STRETCHED) / len(plain))
    prior[plain[:, 0] == 1] += NO_SIGNAL
    prior[plain[:, 1] == 1] += RIDGE_ALONE
    # A negative weight on the null model stretches the others' predictions.
    dense = plain[((choices > 0) & (choices < n_dense)).all(axis=1)]
    stretched = np.vstack([gain * dense + (1 - gain) * plain[0] for gain in GAINS])
    weights = np.vstack([plain, stretched])
    prior = np.concatenate([prior, np.full(len(stretched), STRETCHED / len(stretched))])
    products = (weights[:, :, None] * weights[:, None]).reshape(len(weights), -1)
    return weights, products, prior[:, None]
