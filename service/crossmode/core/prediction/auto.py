"""`auto`: an average of ridge, low-rank and sparse fits, weighted by their held-out errors.

The candidates cover the ways in which a linear signal can be simple: spread over all variables,
held in a few directions of Y, or held in a few variables. Their average is one coefficient matrix.
"""

from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.averaging import Blend
from crossmode.core.prediction.elimination import eliminate
from crossmode.core.prediction.ridge_path import path_of_rows
from crossmode.core.prediction.soft_ridge import (
    DenseCandidate,
    SoftRidge,
    rescaled,
    separate,
    shared,
)
from crossmode.core.prediction.training import Fit, TrainingSet

# The pilot fit's α is at most this many mean eigenvalues, so that it tells variables apart.
PILOT_PENALTY = 3


@dataclass(frozen=True)
class Auto:
    def fit(self, training: TrainingSet) -> Fit:
        principal, y_axes = training.principal, training.y_spectrum.axes
        if not len(principal.eigenvalues) or not y_axes.size:
            nothing = {"ridge": np.zeros(training.y.shape[1])}
            return Fit(np.zeros_like(training.cross), training.gram.dual, composition=nothing)
        path = path_of_rows(training.ridge_path, training, training.features)
        pilots, fitted = _pilot_fits(training, float(path.best(path.errors().sum(axis=1))))
        dense, observed = _dense(SoftRidge(training, path), fitted), path.residuals[0].copy()
        del path  # It may be a copy, as large as all the candidates together.
        predictions = [each.predicted for each in dense.values()]
        error = min(float(np.square(observed - each).sum()) for each in predictions)
        sparse = list(eliminate(training, pilots, observed, error))
        blend = Blend.of(observed, predictions + [each.predicted for each in sparse], y_axes)
        along = sum(blend.part(place, each.weights) for place, each in enumerate(dense.values()))
        weights = training.in_features(principal.axes @ np.asarray(along), principal.dual)
        for place, each in enumerate(sparse, len(dense)):
            weights[each.variables] += blend.part(place, each.weights)
        names = [*dense, *(f"sparse, {len(each.variables)} variables" for each in sparse)]
        return Fit(weights, composition=dict(zip(names[1:], blend.shares[1:], strict=True)))


def _dense(soft: SoftRidge, fitted: Floats) -> dict[str, DenseCandidate]:
    training, ridge = soft.training, soft.of_targets(shared)
    candidates = {
        "null": DenseCandidate(0 * ridge.weights, 0 * ridge.predicted),
        "ridge": ridge,
        "rescaled ridge": soft.of_targets(rescaled),
    }
    if (y_axes := training.y_spectrum.axes).shape[1] == 1:
        return candidates
    crosses = [(each.gram, each.cross @ y_axes) for each in [*training.folds, training]]
    covariances = np.array([cross.T @ gram.lowered(cross) for gram, cross in crosses])
    return candidates | {
        "ridge per target": soft.of_targets(separate),
        "rescaled low rank": soft.of_directions(covariances, "identity", rescaled),
        "whitened low rank": soft.of_directions(fitted, "shrinkage", separate),
    }


def _pilot_fits(training: TrainingSet, alpha: float) -> tuple[Floats, Floats]:
    """Ridge in each inner fold and in the whole set, to find variables and directions by.

    Along Y's l axes, it gives the weights (folds + 1, d, l) and YᵀŶ (folds + 1, l, l).
    """
    y_axes = training.y_spectrum.axes
    whole = training.principal.of_targets(y_axes)
    alpha = min(alpha, PILOT_PENALTY * whole.eigenvalues.mean())
    fits = [fold.solved(alpha, y_axes) for fold in training.folds]
    ridge = whole.ridge(alpha)
    fits.append((whole.axes @ ridge, whole.cross.T @ ridge))
    weights, fitted = zip(*fits, strict=True)
    return np.array(weights), np.array(fitted)
