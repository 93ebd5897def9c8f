"""Ever sparser ridge fits: halve the variables, and penalise the rest by their last weights.

Reweighting so is a step toward the group lasso. Each inner fold picks its variables from its own
rows, so its held-out predictions are honest. Stacks run over the folds, then the whole set.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.prediction.training import TrainingSet
from crossmode.core.prediction.tuning import Fold
from crossmode.core.statistics import ratio
from crossmode.core.tiles import ALL

MOST_VARIABLES = 512
# Penalties suppose at least this R², since ridge's own may miss a sparse signal altogether.
LEAST_R2 = 0.25


@dataclass(frozen=True, eq=False)
class SparseCandidate:
    variables: Indices  # (k,)
    weights: Floats  # (k, q), from the whole training set
    predicted: Floats  # (m, q), for the folds' held-out rows


@dataclass(frozen=True, eq=False)
class _Subsets:
    """Each fold's regression on its own k variables."""

    variables: Indices  # (folds + 1, k)
    gram: Floats  # (folds + 1, k, k)
    cross: Floats  # (folds + 1, k, q)
    held_out: list[Floats]  # each (held-out rows, k)

    def keeping(self, places: Indices) -> _Subsets:
        each = np.arange(len(places))[:, None]
        return _Subsets(
            self.variables[each, places],
            self.gram[each[..., None], places[..., None], places[:, None]],
            self.cross[each, places],
            [rows[:, kept] for rows, kept in zip(self.held_out, places, strict=False)],
        )


def eliminate(
    training: TrainingSet, ridge_fits: Floats, observed: Floats, error: float
) -> Iterator[SparseCandidate]:
    """From the weights of a ridge fit in each fold and in the whole set, and its held-out error."""
    sizes = _sizes(training, ridge_fits)
    count = min(sizes.shape[1], len(training.y), MOST_VARIABLES)
    subsets = _subsets(training, np.sort(_largest(sizes, count), axis=1))
    total = float(np.vdot(observed, observed)) or 1.0
    variances = subsets.gram.diagonal(0, 1, 2) / len(training.y)
    variances = np.maximum(variances, 1e-9 * variances.max() or 1)
    # Correlated variables share their weights, but each keeps its own correlations with Y.
    sizes = np.vecdot(subsets.cross, subsets.cross) / variances
    each = np.arange(len(sizes))[:, None]
    while True:
        # The signal's variance is shared among the variables in proportion to their sizes.
        unexplained = min(max(error / total, 1e-6), 1 - LEAST_R2)
        shares = ratio(sizes, sizes.sum(axis=1, keepdims=True), 0) + 1e-12
        penalised, diagonal = subsets.gram.copy(), np.arange(count)
        penalised[:, diagonal, diagonal] += unexplained / (1 - unexplained) * variances / shares
        weights = np.linalg.solve(penalised, subsets.cross)
        predicted = np.vstack([x @ w for x, w in zip(subsets.held_out, weights, strict=False)])
        yield SparseCandidate(subsets.variables[-1], weights[-1], predicted)
        if (count := count // 2) < 2:
            return
        error = min(error, float(np.square(observed - predicted).sum()))
        sizes = np.sqrt(np.vecdot(weights, weights) * variances)
        kept = _largest(sizes, count)
        subsets, sizes, variances = subsets.keeping(kept), sizes[each, kept], variances[each, kept]


def _sizes(training: TrainingSet, fits: Floats) -> Floats:
    """(folds + 1, p): the length of each variable's weights, times its spread."""
    if not training.gram.dual:
        sizes: Floats = np.linalg.norm(fits, axis=2) * np.sqrt(
            np.abs(training.gram.matrix.diagonal())
        )
        return sizes
    z, (_, n_rows, n_targets) = training.features.train, fits.shape
    duals = fits.swapaxes(1, 2).reshape(-1, n_rows)
    squares = np.empty((len(fits), z.x.shape[1]))
    for _, columns, tile in z.tiles():
        weights = (duals @ tile).reshape(len(fits), n_targets, -1)
        spreads = np.einsum("np,np->p", tile, tile)
        squares[:, columns] = np.einsum("fqp,fqp->fp", weights, weights) * spreads
    return np.sqrt(squares)


def _largest(sizes: Floats, count: int) -> Indices:
    return np.argpartition(-sizes, count - 1, axis=1)[:, :count]


def _subsets(training: TrainingSet, variables: Indices) -> _Subsets:
    grams, crosses, held_out = [], [], []
    splits = [*training.features.inner_splits, None]
    for regression, split, own in zip([*training.folds, training], splits, variables, strict=True):
        if training.gram.dual:
            z = training.features.train.read(ALL, own)
            if split:
                z = split.residualise(z)
                held_out.append(z[split.test])
                z = z[split.train]
            grams.append(z.T @ z)
            crosses.append(z.T @ regression.y)
        else:
            if isinstance(regression, Fold):
                inner = regression.features
                held_out.append(inner.split.refitted(inner.rows[:, own]))
            grams.append(regression.gram.block(own))
            crosses.append(regression.cross[own])
    return _Subsets(variables, np.array(grams), np.array(crosses), held_out)
