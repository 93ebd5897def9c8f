"""Held-out residuals of ridge regression along a grid of penalties, from one decomposition."""

from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.prediction.features import ENOUGH_HELD_OUT, Features
from crossmode.core.prediction.regression import Regression, leading_eigenpairs, transposed
from crossmode.core.prediction.tuning import TIE, Fold
from crossmode.core.statistics import ratio
from crossmode.core.tiles import spans

GRID_POINTS = 20
BATCH_ROWS = 512
LARGEST_COPIED_CELLS = 2**14
# As a multiple of the largest eigenvalue: a penalty that leaves only the intercept.
NULL_PENALTY = 1e6
# A row that the confounds fit this well, such as a site's only subject, tells nothing about α.
FULL_LEVERAGE = 1 - 1e-9
# Near p = n, this much of Y is taken for noise, unless enough spare rows show that there is less.
USUAL_NOISE_SHARE = 1 / 30
FEWEST_SPARE_ROWS = 5


@dataclass(frozen=True, eq=False)
class RidgePath:
    alphas: Floats  # (a,), descending
    # (a, m, q). They are linear in Y, so `residuals @ directions` are those of Y directions.
    residuals: Floats
    # (m,): whose residuals they are. Generalised residuals belong to no row.
    rows: Indices

    def errors(self, directions: Floats | None = None) -> Floats:
        """(a, q), or (a, k) for the targets Y directions."""
        residuals = transposed(self.residuals)
        if directions is not None:
            residuals = directions.T @ residuals
        errors: Floats = np.vecdot(residuals, residuals)
        return errors

    def best(self, errors: Floats) -> Floats:
        """The largest α with the least error, for errors (a, …)."""
        least = errors <= errors.min(axis=0) + TIE * errors[0]
        return np.asarray(self.alphas[least.argmax(axis=0)])


def penalty_grid(regression: Regression) -> Floats:
    """From the intercept-only model down to where no eigenvalue feels the penalty."""
    values = regression.principal.eigenvalues
    if not len(values):
        return np.ones(1 + GRID_POINTS)
    largest = values[0]
    # Near p = n the smallest eigenvalues are noise, which chance would now and then reward.
    spare = 1 - len(values) / regression.gram.dof
    # Unscaled, one column in large units may put the largest eigenvalue far above all others.
    smallest = max(values[-1] * 1e-3, min(largest * 1e-10, np.median(values) * 1e-2))
    if spare <= 0.2:
        smallest = max(smallest, np.median(values) * _noise_share(regression))
    steps = np.arange(GRID_POINTS) / (GRID_POINTS - 1)
    grid = 30 * largest * (smallest / (30 * largest)) ** steps
    return np.concatenate([[NULL_PENALTY * largest], grid])


def _noise_share(regression: Regression) -> float:
    """The least share of a target's variance that may be noise, going by its least squares fit."""
    principal, dof = regression.principal, regression.gram.dof
    if (spare := dof - len(principal.eigenvalues)) < FEWEST_SPARE_ROWS:
        return USUAL_NOISE_SHARE
    explained = (principal.cross * principal.ridge(0)).sum(axis=0)
    unexplained = 1 - ratio(explained, np.square(regression.y).sum(axis=0), 0)
    return min(float(unexplained.min()) * dof / spare, USUAL_NOISE_SHARE)


def ridge_path(regression: Regression, features: Features, folds: list[Fold] | None) -> RidgePath:
    """By `folds` if given; else leave-one-out, or its generalised form where n ≫ p."""
    alphas, n_rows = penalty_grid(regression), len(regression.y)
    if folds is not None:
        residuals = np.hstack([_fold_residuals(fold, alphas) for fold in folds])
        return RidgePath(alphas, residuals, features.held_out_rows)
    if n_rows > max(ENOUGH_HELD_OUT, 2 * len(regression.gram.matrix)):
        return RidgePath(alphas, _generalised_residuals(regression, alphas), np.arange(0))
    # A large path is made for the inner folds' rows, so that `path_of_rows` needs no second one.
    large = n_rows > ENOUGH_HELD_OUT or regression.y.size > LARGEST_COPIED_CELLS
    rows = features.held_out_rows if large else np.arange(n_rows)
    return _leave_one_out(regression, features, alphas, rows)


def path_of_rows(path: RidgePath, regression: Regression, features: Features) -> RidgePath:
    """The path for just the rows that the inner folds hold out, in their order."""
    rows = features.held_out_rows
    if np.array_equal(path.rows, rows):
        return path
    if len(path.rows) == len(regression.y):
        return RidgePath(
            path.alphas, transposed(transposed(path.residuals).take(rows, axis=2)), rows
        )
    return _leave_one_out(regression, features, path.alphas, rows)


def _leave_one_out(
    regression: Regression, features: Features, alphas: Floats, rows: Indices
) -> RidgePath:
    # Laid out so for one matrix product, and long inner loops.
    residuals = np.empty((len(alphas), regression.y.shape[1], len(rows)))
    for span in spans(len(rows), BATCH_ROWS):
        _left_out(regression, features, alphas, rows[span], residuals[..., span])
    return RidgePath(alphas, transposed(residuals), rows)


def _left_out(
    regression: Regression, features: Features, alphas: Floats, rows: Indices, residuals: Floats
) -> None:
    """Write eᵢ / (1 − hᵢ − cᵢ): h is the ridge leverage, and c the intercept's and confounds'."""
    principal, scores = regression.principal, features.principal_scores(rows)
    inverse = 1 / (principal.eigenvalues + alphas[:, None])
    nuisance = np.square(features.nuisance[rows]).sum(axis=1)
    free = (1 - nuisance - inverse @ np.square(scores).T) * (nuisance < FULL_LEVERAGE)
    weights = inverse[:, None] * principal.cross.T.copy()
    flat = residuals.reshape(-1, len(rows), copy=False)
    np.matmul(weights.reshape(len(flat), scores.shape[1]), scores.T, out=flat)
    np.subtract(regression.y[rows].T.copy(), residuals, out=residuals)
    residuals *= ratio(np.ones(1), free, 0)[:, None]


def _fold_residuals(fold: Fold, alphas: Floats) -> Floats:
    return fold.held_out_y - fold.ridge(alphas, np.eye(fold.y.shape[1])).predicted


def _generalised_residuals(regression: Regression, alphas: Floats) -> Floats:
    """Every row takes the mean leverage, so any rotation of the rows will do: use the axes'."""
    principal, y, dof = regression.principal, regression.y, regression.gram.dof
    along = principal.cross / np.sqrt(principal.eigenvalues)[:, None]
    values, vectors = leading_eigenpairs(y.T @ y - along.T @ along, y.shape[1])
    across = (vectors * np.sqrt(np.abs(values))).T
    kept = principal.eigenvalues / (principal.eigenvalues + alphas[:, None])
    residuals = np.hstack(
        [(1 - kept)[:, :, None] * along, np.broadcast_to(across, (len(alphas), *across.shape))]
    )
    residuals /= (1 - kept.sum(axis=1) / dof)[:, None, None]
    return residuals
