"""Row-sparse reduced-rank regression (Chen and Huang 2012).

minimise ‖Y − Z B A‖² / 2(n − 1) + λ Σⱼ ‖Bⱼ‖ + ridge · ‖B‖² / 2,   with A Aᵀ = I
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.sparse.folds import Folds
from crossmode.core.sparse.solver import Lasso, Solution
from crossmode.core.sparse.table import Table
from crossmode.core.sparse.tuning import COARSE, FINE, PENALTIES, RANK_GAIN, best_on_path
from crossmode.core.sparse.weights import gather


@dataclass(frozen=True, eq=False)
class SparseRegression:
    """Ŷ = Z weights directions, with the strongest component first."""

    weights: Floats  # B, (p, k)
    directions: Floats  # A, (k, q)


def sparse_rrr(
    z: Floats, y: Floats, rank: int, penalty: float, ridge: float = 0.0
) -> SparseRegression:
    """Fit centred Z (n, p) and Y (n, q). `penalty` is a share of the least λ that selects none."""
    folds = Folds.whole(len(z))
    x_table, y_table = Table(z, folds, ridge), Table(y, folds)
    lasso = Lasso(x_table, x_table.cross(folds.training(y_table.columns)))
    solution = lasso.fit(lasso.start(rank), penalty)
    rotation = _principal_axes(lasso, solution)[0]
    weights = rotation @ solution.weights.dense(z.shape[1])[0]
    return SparseRegression(
        weights.T * (y_table.unit / x_table.unit), rotation @ solution.directions[0]
    )


def tune_sparse_rrr(
    z: Floats,
    y: Floats,
    tests: Sequence[Indices],
    confounds: Floats,
    rank: int | None = None,
    penalties: Sequence[float] = PENALTIES,
    ridge: float = 0.0,
) -> tuple[int, float]:
    """The rank and penalty with the least squared error on the inner folds' `tests`.

    A coarse full-rank path, cut to every rank, picks the rank. A path at that rank, from a little
    before the coarse one's best, picks the penalty.
    """
    folds = Folds.of(tests, confounds)
    x_table, y_table = Table(z, folds, ridge, rough=True), Table(y, folds)
    lasso = Lasso(x_table, x_table.cross(folds.training(y_table.columns)))
    if rank is None:
        best, errors = _search(lasso, y_table.test_columns, y.shape[1], penalties[::2])
        errors = errors[: min(len(z) - 1, z.shape[1])]
        rank = 1 + int(np.argmax(errors <= errors.min() * (1 + RANK_GAIN)))
        penalties = penalties[max(2 * best - 2, 0) :]
    if len(penalties) == 1:
        return rank, penalties[0]
    return rank, penalties[_search(lasso, y_table.test_columns, rank, penalties, cut=False)[0]]


def _search(
    lasso: Lasso, observed: Floats, rank: int, penalties: Sequence[float], cut: bool = True
) -> tuple[int, Floats]:
    """The best penalty's position, and its error with 1, 2, … `rank` components."""
    errors: list[Floats] = []

    def trials() -> Iterator[tuple[float, bool]]:
        for solution in lasso.path(rank, penalties):
            errors.append(_errors_by_rank(lasso, solution, observed))
            saturated = lasso.table.is_saturated(solution.weights)
            yield errors[-1].min() if cut else errors[-1][-1], saturated

    best = best_on_path(trials(), COARSE if cut else FINE)
    return best, errors[best]


def _errors_by_rank(lasso: Lasso, solution: Solution, observed: Floats) -> Floats:
    rotation = _principal_axes(lasso, solution)
    predicted = rotation @ lasso.table.test_scores(solution.weights)
    aimed = rotation @ solution.directions @ observed
    gains = np.einsum("fkn,fkn->k", predicted, 2 * aimed - predicted)
    errors: Floats = np.maximum(np.vdot(observed, observed) - gains.cumsum(), 0)
    return errors


def _principal_axes(lasso: Lasso, solution: Solution) -> Floats:
    """The rotation of B and A that orders the components by what they explain, (folds, k, k)."""
    weights = solution.weights
    explained = weights.values @ (solution.directions @ gather(lasso.cross, weights.working)).mT
    return np.linalg.eigh(explained + explained.mT)[1].mT[:, ::-1]
