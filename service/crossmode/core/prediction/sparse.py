"""The ℓ1 family as prediction methods. Only X's weights are sparse: every target is predicted."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.prediction.components import orthonormaliser, scored_fit
from crossmode.core.prediction.training import Fit, TrainingSet
from crossmode.core.sparse.folds import Folds
from crossmode.core.sparse.mode_search import tune_prediction
from crossmode.core.sparse.modes import Coupling, Penalties, sparse_modes
from crossmode.core.sparse.rrr import sparse_rrr, tune_sparse_rrr
from crossmode.core.sparse.tuning import PENALTIES

# Each mode's choice builds on the last, so luck in the folds adds up. Small tables deal them again.
MOST_REPEATS, REPEATED_CELLS = 4, 2**15


@dataclass(frozen=True)
class SparseReducedRank:
    rank: int | None = None
    penalty: float | None = None
    ridge: float = 0.0

    def fit(self, training: TrainingSet) -> Fit:
        z, y, y_axes = _tables(training)
        rank, penalty = self.rank and min(self.rank, y.shape[1]), self.penalty
        if rank is None or penalty is None:
            penalties = PENALTIES if penalty is None else [penalty]
            rank, penalty = tune_sparse_rrr(z, y, *_folds(training), rank, penalties, self.ridge)
        found = sparse_rrr(z, y, rank, penalty, self.ridge)
        parameters = {"rank": rank, "penalty": penalty, "ridge": self.ridge}
        y_weights = y_axes @ found.directions.T
        return _fit(training, z @ found.weights, found.weights, y_weights, y_weights.T, parameters)


@dataclass(frozen=True)
class SparsePairs:
    """Sparse CCA if `canonical`, or else sparse PLS. Y is regressed on the X scores."""

    canonical: bool
    rank: int | None = None
    penalty: float | None = None
    ridge: float | None = None

    def fit(self, training: TrainingSet) -> Fit:
        z, y, y_axes = _tables(training)
        if self.rank and self.penalty:
            chosen = [Penalties(self.penalty)] * self.rank
        else:
            folds = Folds.of(*_folds(training, min(MOST_REPEATS, REPEATED_CELLS // z.size)))
            tuning = Coupling.of(z, y, folds, self.canonical, self.ridge, rough=True)
            chosen = tune_prediction(tuning, self.rank, self.penalty)
            del tuning
        # A model of rank 0 still reports a first mode.
        penalties = chosen or [Penalties(self.penalty or PENALTIES[0])]
        coupling = Coupling.of(z, y, Folds.whole(len(z)), self.canonical, self.ridge)
        modes = sparse_modes(coupling, penalties)
        scores = z @ modes.x_weights
        upper = orthonormaliser(scores.T @ scores)
        parameters: dict[str, Any] = {
            "rank": len(chosen),
            "penalty": penalties[0].x,
            "mode_penalties": " ".join(f"{penalty.x:.3g}" for penalty in penalties),
        }
        if self.canonical:
            parameters["ridge"] = coupling.x.ridge
        loadings = upper @ (upper.T @ (scores.T @ training.y))
        y_weights = y_axes @ modes.y_weights
        return _fit(training, scores, modes.x_weights, y_weights, loadings, parameters)


def _tables(training: TrainingSet) -> tuple[Floats, Floats, Floats]:
    """Z, Y along its principal axes, and those axes. Repeated targets then cost nothing."""
    y_axes = training.y_spectrum.axes
    if not y_axes.size:
        y_axes = np.zeros((len(y_axes), 1))
    return training.features.train.read(), training.y @ y_axes, y_axes


def _folds(training: TrainingSet, repeats: int = 1) -> tuple[list[Indices], Floats]:
    features = training.features
    dealt = [
        features,
        *(replace(features, seed=features.seed + more) for more in range(1, repeats)),
    ]
    return [split.test for each in dealt for split in each.inner_splits], features.train.basis


def _fit(
    training: TrainingSet,
    scores: Floats,
    weights: Floats,
    y_weights: Floats,
    loadings: Floats,
    parameters: dict[str, Any],
) -> Fit:
    squares = np.square(scores).sum(axis=0)
    # Fewer selected variables than components leave the last components as rounding error.
    squares *= squares > 1e-20 * squares.max(initial=0)
    fit = Fit(weights, False, loadings, parameters)
    fit = scored_fit(training, fit, y_weights, squares, scores.T @ training.y)
    selected = (fit.x_weights != 0).any(axis=1) & (fit.parameters["rank"] > 0)
    return replace(fit, selected=selected)
