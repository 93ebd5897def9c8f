"""What a user would run instead, timed on one fold or a few resamples, on perfectly shared cores.

A peer has none of our options, so it does less work than the job that it is set beside.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from benchmarks.harness import median_seconds, planted
from benchmarks.wide import PREDICT_PERMUTATIONS, SPLITS, training_sizes
from benchmarks.wide.floors import BOOTSTRAPS, PERMUTATIONS
from crossmode.limits import available_cores

ALPHAS = np.logspace(-1, 7, 20)
RANKS = [1, 2, 3]
RESAMPLES = 5


def _tuned_rrr(z: np.ndarray, y: np.ndarray) -> None:
    """`RidgeCV` and an SVD in each inner fold, which score every rank, and then on all rows."""
    for train, test in [*KFold(5).split(z), (slice(None), slice(1))]:
        ridge = RidgeCV(ALPHAS).fit(z[train], y[train])
        directions = np.linalg.svd(ridge.predict(z[train]), full_matrices=False)[2]
        ridge.predict(z[test]) @ directions.T


def _fit(method: str) -> Callable[[np.ndarray, np.ndarray], object]:
    pls = GridSearchCV(PLSRegression(), {"n_components": RANKS})
    return {
        "ols": LinearRegression().fit,
        "ridge": RidgeCV(ALPHAS).fit,
        "pls": pls.fit,
        "pls_regression": pls.fit,
        "pcr": GridSearchCV(
            make_pipeline(PCA(), LinearRegression()), {"pca__n_components": RANKS}
        ).fit,
    }.get(method, _tuned_rrr)


def _shared_seconds(call: Callable[[], object]) -> float:
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        first = median_seconds(call, runs=1, warm_up=False)
        return (first if first > 1 else median_seconds(call, 3, False)) / available_cores()


@cache
def fit_seconds(method: str, n: int, p: int, q: int) -> float:
    x, y = planted(n, p, q)
    return _shared_seconds(lambda: _fit(method)(scale(x), scale(y)))


def predict(case: str, n: int, p: int, q: int) -> float:
    """scikit-learn. `auto`, `cca` and the options are set beside its nearest thing to `rrr`."""
    method = case if case in ("ols", "ridge", "pls", "pls_regression", "pcr") else "rrr"
    draws = 1 + PREDICT_PERMUTATIONS * (case == "permutations")
    return SPLITS * draws * sum(fit_seconds(method, size, p, q) for size in training_sizes(case, n))


def associate(case: str, n: int, p: int, q: int) -> float:
    """pyplsc's behaviour PLS."""
    return _pyplsc_seconds(n, p, q)


@cache
def _pyplsc_seconds(n: int, p: int, q: int) -> float:
    from pyplsc import PLSC

    model, seconds = PLSC(random_state=0), 0.0
    model.fit(*planted(n, p, q))
    count = max(RESAMPLES, 10**6 // (n * p))
    for step, wanted in ((model.permute, PERMUTATIONS), (model.bootstrap, BOOTSTRAPS)):
        seconds += (
            _shared_seconds(partial(step, count, n_jobs=1, print_prog=False)) * wanted / count
        )
    return seconds
