"""The tuned sparse methods beside scikit-learn and cca-zoo, on the shapes of `benchmarks.wide`.

A peer tunes one training set on one core, with as many folds and penalties as crossmode. Its time
for all splits or bootstraps is extrapolated from that, and shared perfectly among the cores.
"""

import warnings
from contextlib import contextmanager
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, MultiTaskElasticNetCV, MultiTaskLasso
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_limits

from benchmarks.harness import (
    Comparison,
    job_memory_bound,
    median_seconds,
    planted,
    running_service,
    settled_seconds,
)
from benchmarks.wide import SHAPES, SPLITS
from benchmarks.zoo import IPLSCCA, PMDCCA
from crossmode import estimators
from crossmode.core.prediction.features import INNER_FOLDS
from crossmode.core.sparse.folds import Folds
from crossmode.core.sparse.mode_search import X_PENALTIES
from crossmode.core.sparse.modes import Coupling, Penalties, sparse_modes
from crossmode.core.sparse.rrr import sparse_rrr
from crossmode.core.sparse.tuning import PENALTIES
from crossmode.core.splits import Split, kfold_splits
from crossmode.core.standardise import Standardiser, standardise
from crossmode.limits import available_cores

# A peer's path ends at this share of its first penalty, which spares it the densest fits. On the
# small shape scikit-learn can afford all of crossmode's path, which is also its own default.
PEER_PATH_END, WHOLE_PATH_END = 0.04, PENALTIES[-1]
# cca-zoo's own is 1e-6.
PEER_TOLERANCE = 1e-3
NEW_SUBJECTS, BOOTSTRAPS, PEER_BOOTSTRAPS = 1_000, 500, 10
# At ten times the size, the peer tunes on one inner fold alone. For `associate` it is told the
# penalty, and fits fewer bootstraps.
LARGE_SHAPES, LARGE_PEER_BOOTSTRAPS = ("wide×10", "tall×10"), 2
CHECKED_PENALTY = 0.3
OURS = {
    "sparse_rrr": estimators.SparseRRR,
    "sparse_pls": estimators.SparsePLS,
    "sparse_cca": estimators.SparseCCA,
}
PEERS = {
    "sparse_rrr": "`MultiTaskElasticNetCV`",
    "sparse_pls": "cca-zoo `PMDCCA`",
    "sparse_cca": "cca-zoo `IPLSCCA`",
}


@contextmanager
def _as_peer():
    ignored = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
    with threadpool_limits(1), ignored:
        yield


def _pmd(rank: int, bound: float, tolerance: float = PEER_TOLERANCE) -> PMDCCA:
    return PMDCCA(rank, l1_bound=[bound, 1], tol=tolerance, random_state=0)


def _ipls(rank: int, l1: float, shape: tuple, tolerance: float = PEER_TOLERANCE) -> IPLSCCA:
    """With the ridges of `sparse_cca`, in scikit-learn's units."""
    n, p, q = shape
    l2 = p / (n + p) * (n - 1) / n
    alphas, ratios = [l1 + l2, q / (n + q) * (n - 1)], [l1 / (l1 + l2), 0]
    return IPLSCCA(rank, alpha=alphas, l1_ratio=ratios, tol=tolerance, random_state=0)


def check_agreement(method: str, z: np.ndarray, y: np.ndarray) -> None:
    """At one penalty, both sides must find the same weights."""
    (n, p), q = z.shape, y.shape[1]
    if method == "sparse_rrr":
        fit = sparse_rrr(z, y, q, CHECKED_PENALTY)
        alpha = CHECKED_PENALTY * np.linalg.norm(z.T @ y, axis=1).max() / n
        ours, theirs = (
            fit.weights @ fit.directions,
            MultiTaskLasso(alpha, tol=1e-8).fit(z, y).coef_.T,
        )
    else:
        coupling = Coupling.of(z, y, Folds.whole(n), canonical=method == "sparse_cca")
        (mode,) = sparse_modes(coupling, [Penalties(CHECKED_PENALTY)]).modes
        peer, score = _pmd(1, np.abs(mode.u).sum() / p**0.5, 1e-8), y @ mode.v
        if method == "sparse_cca":
            peer = _ipls(
                1, mode.share * np.abs(z.T @ score).max() / n / score.std(), (n, p, q), 1e-8
            )
        ours, theirs = mode.u, peer.fit([z, y]).weights_[0][:, 0]
        theirs = theirs * np.sign(ours @ theirs) / np.linalg.norm(theirs)
    gap = np.linalg.norm(ours - theirs) / np.linalg.norm(ours)
    assert gap < 1e-3, f"the weights differ from the peer's by {gap:.1e}"


def _read_out(model, z: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    weights = model.fit([z, y]).weights_[0]
    return LinearRegression().fit(z @ weights, y).predict(new @ weights)


def _zoo(method: str, rank: int, share: float, z: np.ndarray, y: np.ndarray):
    """`share` is of the largest ℓ1 norm for PLS, and of the largest penalty for CCA."""
    if method == "sparse_pls":
        return _pmd(rank, share)
    return _ipls(rank, share * np.abs(z.T @ y).max() / len(z), (*z.shape, y.shape[1]))


def _inner_folds(z: np.ndarray) -> list[Split]:
    return kfold_splits(np.arange(len(z)), INNER_FOLDS, seed=0)


def _tuned_zoo(method: str, rank: int, z: np.ndarray, y: np.ndarray, n_folds: int = INNER_FOLDS):
    """The peer is told the rank, and all its modes share one penalty."""
    shares = np.geomspace(0.9, 0.9 * PEER_PATH_END, len(X_PENALTIES))
    models = [_zoo(method, rank, share, z, y) for share in shares]
    errors = np.zeros(len(models))
    for fold in _inner_folds(z)[:n_folds]:
        parts, observed = (z[fold.train], y[fold.train], z[fold.test]), y[fold.test]
        errors += [np.square(observed - _read_out(model, *parts)).sum() for model in models]
    return models[errors.argmin()]


def _tuned_net(z: np.ndarray, y: np.ndarray, end: float, n_folds: int) -> MultiTaskElasticNetCV:
    folds = [(f.train, f.test) for f in _inner_folds(z)[:n_folds]]
    net = MultiTaskElasticNetCV(l1_ratio=1, alphas=len(PENALTIES), eps=end, cv=folds)
    return net.fit(z, y)


def _data(shape: str) -> tuple[np.ndarray, ...]:
    """X and Y, and those of new subjects."""
    n, p, q = SHAPES[shape]
    x, y = planted(n + NEW_SUBJECTS, p, q, seed=n)
    return x[:n], y[:n], x[n:], y[n:]


_seconds = partial(settled_seconds, slow=2)


def predict(method: str, shape: str) -> Comparison:
    x, y, new_x, new_y = _data(shape)
    cv = {"scheme": "kfold", "splits": SPLITS}
    with running_service() as service:
        spec = {"x": service.upload(x, "x"), "y": service.upload(y, "y"), "cv": cv}
        spec |= {"analysis": "predict", "models": [{"method": method}]}
        seconds = _seconds(partial(service.run, spec))
    train = slice(len(x) - len(x) // SPLITS)
    (x_scaler, z), (y_scaler, w) = (Standardiser.fit_apply(side[train]) for side in (x, y))
    new_z, new_w = x_scaler.apply(new_x), y_scaler.apply(new_y)
    ours, predictions = OURS[method]().fit(z, w), []
    n_folds = 1 if shape in LARGE_SHAPES else INNER_FOLDS

    def peer() -> None:
        if method == "sparse_rrr":
            end = WHOLE_PATH_END if shape == "small" else PEER_PATH_END
            predictions.append(_tuned_net(z, w, end, n_folds).predict(new_z))
        else:
            model = _tuned_zoo(method, max(ours.parameters_["rank"], 1), z, w, n_folds)
            predictions.append(_read_out(model, z, w, new_z))

    with _as_peer():
        if shape not in LARGE_SHAPES:
            check_agreement(method, z, w)
        peer_seconds = _seconds(peer) * SPLITS / available_cores()
    return Comparison(
        f"`predict`, {SPLITS} folds; R² {ours.score(new_z, new_w):.3f}",
        f"{PEERS[method]}, from one fold; R² {r2_score(new_w, predictions[0]):.3f}",
        seconds,
        peer_seconds,
        target=2,
    )


def associate(method: str, shape: str) -> Comparison:
    """The peer only tunes and bootstraps: it runs no test, and gives no loadings."""
    (x, y, *_), large = _data(shape), shape in LARGE_SHAPES
    with running_service() as service:
        spec = {"x": service.upload(x, "x"), "y": service.upload(y, "y")}
        spec |= {"analysis": "associate", "method": method, "bootstraps": BOOTSTRAPS}
        jobs, times = [], []

        def run() -> None:
            times.append(_seconds(lambda: jobs.append(service.run(spec))))

        # Watching the memory would slow a small job down.
        peak = service.peak_bytes(run) if large else run()
        weights = service.table(jobs[0], "x_weights").to_pandas()
        penalty = service.table(jobs[0], "components")["penalty"][0].as_py()
    rank, first = weights.component.max(), weights.salience[weights.component == 1]
    share = first.abs().sum() / len(first) ** 0.5 if method == "sparse_pls" else penalty
    random, models = np.random.default_rng(0), []

    def tune() -> None:
        sides = standardise(x), standardise(y)
        models.append(
            _zoo(method, rank, share, *sides) if large else _tuned_zoo(method, rank, *sides)
        )

    def resample() -> None:
        rows = random.integers(len(x), size=len(x))
        models[0].fit([standardise(x[rows]), standardise(y[rows])])

    draws = LARGE_PEER_BOOTSTRAPS if large else PEER_BOOTSTRAPS
    with _as_peer():
        peer_seconds = _seconds(tune)
        peer_seconds += BOOTSTRAPS * median_seconds(resample, draws, warm_up=False)
    return Comparison(
        f"`associate`, {BOOTSTRAPS} bootstraps of {rank} components",
        f"{PEERS[method]}, from {draws} bootstraps{', untuned' if large else ''}",
        times[0],
        peer_seconds / available_cores(),
        target=2,
        peak_bytes=peak,
        bound_bytes=job_memory_bound(*SHAPES[shape]) if large else None,
    )


ROWS = {
    f"{method}-{shape}{suffix}": partial(measure, method, shape)
    for measure, suffix, methods in [
        (predict, "", PEERS),
        (associate, "-associate", list(PEERS)[1:]),
    ]
    for method in methods
    for shape in SHAPES
}
