"""`auto`: an average of ridge, low-rank and sparse fits, weighted by their held-out errors.

The candidates cover the ways in which a linear signal can be simple: spread over all variables,
held in a few directions of Y, or held in a few variables. Their average is one coefficient matrix.
"""

from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.averaging import Blend
from crossmode.core.prediction.elimination import eliminate
from crossmode.core.prediction.regression import Regression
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
        pilots = _pilot_fits(training, float(path.best(path.errors().sum(axis=1))))
        dense, observed = _dense(SoftRidge(training, path), pilots), path.residuals[0]
        residuals = [observed - each.predicted for each in dense.values()]
        error = min(float(np.vdot(each, each)) for each in residuals)
        sparse = list(eliminate(training, pilots, observed, error))
        residuals += [observed - each.predicted for each in sparse]
        blend = Blend.of(np.array(residuals), y_axes)
        along = sum(blend.part(place, each.weights) for place, each in enumerate(dense.values()))
        weights = training.in_features(principal.axes @ along, principal.dual)
        for place, each in enumerate(sparse, len(dense)):
            weights[each.variables] += blend.part(place, each.weights)
        names = [*dense, *(f"sparse, {len(each.variables)} variables" for each in sparse)]
        return Fit(weights, composition=dict(zip(names[1:], blend.shares[1:], strict=True)))


def _dense(soft: SoftRidge, pilots: list[Floats]) -> dict[str, DenseCandidate]:
    training, ridge = soft.training, soft.of_targets(shared)
    candidates = {
        "null": DenseCandidate(0 * ridge.weights, 0 * ridge.predicted),
        "ridge": ridge,
        "rescaled ridge": soft.of_targets(rescaled),
    }
    if training.y_spectrum.axes.shape[1] == 1:
        return candidates
    covariances = [each.cross for each in [*training.folds, training]]
    return candidates | {
        "ridge per target": soft.of_targets(separate),
        "rescaled low rank": soft.of_directions(covariances, "identity", rescaled),
        "whitened low rank": soft.of_directions(pilots, "shrinkage", separate),
    }


def _pilot_fits(training: TrainingSet, alpha: float) -> list[Floats]:
    """Ridge in each inner fold and in the whole set, to find directions and variables by."""
    alpha = min(alpha, PILOT_PENALTY * training.principal.eigenvalues.mean())
    return [_solve(regression, alpha) for regression in [*training.folds, training]]


def _solve(regression: Regression, alpha: float) -> Floats:
    if regression.gram.lean or isinstance(regression, TrainingSet):
        return regression.principal.axes @ regression.principal.ridge(alpha)
    # For one α, solving takes a seventh of the time of an eigendecomposition.
    penalised = regression.gram.matrix.copy()
    penalised.flat[:: len(penalised) + 1] += alpha
    return np.asarray(np.linalg.solve(penalised, regression.cross), dtype=np.float64)
