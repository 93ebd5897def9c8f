"""`auto`: an average of ridge, low-rank, PLS and sparse fits, weighted by their held-out errors.

The candidates cover the ways in which a linear signal can be simple: spread over all variables,
held in a few directions of Y, or held in a few variables. Their average is one coefficient matrix.
"""

from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.averaging import log_likelihoods, posterior, shared_posterior, stack
from crossmode.core.prediction.elimination import eliminate
from crossmode.core.prediction.partial import PartialSvd, tuned_svd
from crossmode.core.prediction.regression import Regression, transposed
from crossmode.core.prediction.ridge_path import RidgePath, path_of_rows
from crossmode.core.prediction.training import Fit, TrainingSet
from crossmode.core.prediction.whitening import Whitening, whitening_roots

LOW_RANK: dict[str, Whitening] = {"low rank": "identity", "whitened low rank": "shrinkage"}
# Penalties are weighed afresh without each of this many parts of the held-out rows.
PARTS = 5
# The pilot fit's α is at most this many mean eigenvalues, so that it tells variables apart.
PILOT_PENALTY = 3


@dataclass(frozen=True, eq=False)
class _DenseCandidate:
    weights: Floats  # (r, q), along the principal axes
    residuals: Floats  # (m, q), of the held-out rows

    @property
    def error(self) -> float:
        return float(np.vdot(self.residuals, self.residuals))


@dataclass(frozen=True)
class Auto:
    def fit(self, training: TrainingSet) -> Fit:
        principal, y_values = training.principal, training.y_spectrum.eigenvalues
        if not len(principal.eigenvalues) or not len(y_values):
            nothing = {"ridge": np.zeros(training.y.shape[1])}
            return Fit(np.zeros_like(training.cross), training.gram.dual, composition=nothing)
        path = path_of_rows(training.ridge_path, training, training.features)
        observed = path.residuals[0]
        alpha = float(path.best(path.errors().sum(axis=1)))
        pilots = _pilot_fits(training, alpha)
        dense = {
            "null": _DenseCandidate(np.zeros_like(principal.cross), observed),
            "ridge": _averaged_ridge(training, path),
            **(_low_rank(training, path, pilots) if len(y_values) > 1 else {}),
        }
        if principal.dual:
            dense |= _partial(training, observed, to_beat=dense["ridge"].error)
        error = min(each.error for each in dense.values())
        sparse = list(eliminate(training, pilots, observed, error))
        residuals = [each.residuals for each in dense.values()]
        residuals += [observed - each.predicted for each in sparse]
        # When p > n, noisy variables act as a penalty about the size of the least eigenvalue. If
        # ridge wants less than that on top, even α = 0 may shrink too much.
        stretch = principal.dual and bool(alpha < principal.eigenvalues[-1])
        shares = stack(np.array(residuals), stretch)
        along = np.einsum("crq,cq->rq", [c.weights for c in dense.values()], shares[: len(dense)])
        weights = training.in_features(principal.axes @ along, principal.dual)
        for candidate, share in zip(sparse, shares[len(dense) :], strict=True):
            weights[candidate.variables] += candidate.weights * share
        names = [*dense, *(f"sparse, {len(each.variables)} variables" for each in sparse)]
        return Fit(weights, composition=dict(zip(names[1:], shares[1:], strict=True)))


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


def _averaged_ridge(training: TrainingSet, path: RidgePath) -> _DenseCandidate:
    """Each target averages over α, leaning toward what suits the others."""
    prior = np.full((len(path.alphas), 1), 1 / len(path.alphas))
    weights = shared_posterior(_likelihoods(path.residuals), prior)
    return _DenseCandidate(
        _shrinkage(training, path, weights[-1]) * training.principal.cross,
        _mixed(path.residuals, weights),
    )


def _low_rank(
    training: TrainingSet, path: RidgePath, pilots: list[Floats]
) -> dict[str, _DenseCandidate]:
    """Each of RRR's directions averages over α on its own: a soft form of the rank.

    Held-out rows are judged along the directions of the fold that has not seen them.
    """
    axes, folds = training.y_spectrum.axes, training.folds
    pairs = zip([*folds, training], pilots, strict=True)
    fitted = np.array([(each.cross @ axes).T @ each.gram.lowered(w @ axes) for each, w in pairs])
    ends = np.cumsum([len(fold.held_out_y) for fold in folds]).tolist()
    spans = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
    candidates = {}
    for name, whitening in LOW_RANK.items():
        roots = whitening_roots(training, whitening)
        directions = np.linalg.eigh(roots[:, None] * fitted * roots)[1]
        there, back = (axes * roots) @ directions, transposed((axes / roots) @ directions)
        residuals = np.empty((len(path.alphas), len(roots), ends[-1]))
        for fold, rows in enumerate(spans):
            np.matmul(there[fold].T, transposed(path.residuals[:, rows]), out=residuals[..., rows])
        residuals = transposed(residuals)
        weights = posterior(_likelihoods(residuals))
        mixed = _mixed(residuals, weights)
        along = _shrinkage(training, path, weights[-1]) * (training.principal.cross @ there[-1])
        candidates[name] = _DenseCandidate(
            along @ back[-1], np.vstack([mixed[rows] @ back[f] for f, rows in enumerate(spans)])
        )
    return candidates


def _partial(training: TrainingSet, observed: Floats, to_beat: float) -> dict[str, _DenseCandidate]:
    """PLS, where it beats ridge: it suits a few traits that show faintly in many variables."""
    rank, predicted = tuned_svd(training)
    if not rank or np.square(observed - predicted).sum() >= to_beat:
        return {}
    fit, principal = PartialSvd(rank).fit(training), training.principal
    along = principal.eigenvalues[:, None] * (principal.axes.T @ fit.read_out(fit.x_weights))
    return {"pls": _DenseCandidate(along, observed - predicted)}


def _parts(n_rows: int) -> list[slice]:
    return [slice(n_rows * part // PARTS, n_rows * (part + 1) // PARTS) for part in range(PARTS)]


def _likelihoods(residuals: Floats) -> Floats:
    """(PARTS + 1, a, q): of each α without each part of the rows, and last with all rows."""
    parts = [transposed(residuals[:, rows]) for rows in _parts(residuals.shape[1])]
    errors = np.array([np.vecdot(part, part) for part in parts])
    total = errors.sum(axis=0, keepdims=True)
    return log_likelihoods(np.vstack([total - errors, total]), residuals.shape[1])


def _mixed(residuals: Floats, weights: Floats) -> Floats:
    """Each part's residuals, averaged over α with the weights that its own rows had no say in."""
    parts = zip(_parts(residuals.shape[1]), weights, strict=False)
    return np.vstack([np.einsum("amq,aq->mq", residuals[:, rows], own) for rows, own in parts])


def _shrinkage(training: TrainingSet, path: RidgePath, weights: Floats) -> Floats:
    """(r, q): the weighted mean of 1 / (λ + α)."""
    return (1 / (training.principal.eigenvalues[:, None] + path.alphas)) @ weights
