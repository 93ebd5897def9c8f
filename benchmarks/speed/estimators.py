"""One fit of each estimator beside the peer that does the same work, in this process."""

from collections.abc import Callable
from functools import partial

import numpy as np
from cca_zoo.linear import RidgeCCA
from sklearn import cross_decomposition, linear_model
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from threadpoolctl import threadpool_limits

from benchmarks.harness import Comparison, median_seconds, planted
from crossmode import estimators

Fit = Callable[[np.ndarray, np.ndarray], object]
SHAPES = {
    "small": (70, 45, 14),
    "wide": (200, 20_000, 14),
    "square": (600, 600, 14),
    "tall": (10_000, 300, 14),
}


def standardised(*steps: object) -> Fit:
    return make_pipeline(StandardScaler(), *steps).fit


def regress(scores: np.ndarray, y: np.ndarray) -> object:
    return linear_model.LinearRegression().fit(scores, y)


def pls(x: np.ndarray, y: np.ndarray) -> object:
    return regress(cross_decomposition.PLSSVD(3).fit(x, y).transform(x), y)


def rrr(x: np.ndarray, y: np.ndarray) -> object:
    z, y = scale(x), scale(y)
    return np.linalg.eigh(y.T @ linear_model.Ridge(100).fit(z, y).predict(z))


def ridge_cca(x: np.ndarray, y: np.ndarray) -> object:
    views = [scale(x), scale(y)]
    return regress(RidgeCCA(3, shrinkage=[0.5, 0.0]).fit(views).transform(views)[0], y)


def lasso(x: np.ndarray, y: np.ndarray) -> object:
    z, y = scale(x), scale(y)
    emptying = np.linalg.norm(z.T @ y, axis=1).max() / len(z)
    return linear_model.MultiTaskLasso(0.3 * emptying, tol=1e-6).fit(z, y)


PAIRS: dict[str, tuple[object, str, Fit]] = {
    "ridge": (
        estimators.Ridge(),
        "`RidgeCV`, 25 penalties",
        standardised(linear_model.RidgeCV(np.logspace(-1, 7, 25))),
    ),
    "ridge-fixed": (estimators.Ridge(alpha=100), "`Ridge`", standardised(linear_model.Ridge(100))),
    "ols": (
        estimators.Ridge(alpha=0),
        "`LinearRegression`",
        standardised(linear_model.LinearRegression()),
    ),
    "rrr": (estimators.ReducedRankRegression(rank=3, alpha=100), "`Ridge`, `eigh`", rrr),
    "cca": (estimators.CCA(rank=3, alpha=0), "`CCA`", cross_decomposition.CCA(3).fit),
    "cca-ridge": (estimators.CCA(rank=3, alpha=100), "cca-zoo's `RidgeCCA`, regression", ridge_cca),
    "pls": (estimators.PLS(rank=3), "`PLSSVD`, regression", pls),
    "pls-regression": (
        estimators.PLSRegression(rank=10),
        "`PLSRegression`",
        cross_decomposition.PLSRegression(10).fit,
    ),
    "pcr": (
        estimators.PCR(rank=3),
        "`PCA`, regression",
        standardised(PCA(3), linear_model.LinearRegression()),
    ),
    "sparse-rrr": (estimators.SparseRRR(rank=14, penalty=0.3), "`MultiTaskLasso`", lasso),
}


def compare(name: str, shape: tuple[int, int, int]) -> Comparison:
    ours, peer_name, peer = PAIRS[name]
    x, y = planted(*shape)

    def best_seconds(fit: Fit) -> float:
        """With BLAS on all cores or on one, whichever is faster."""
        runs = 31 if x.size < 10_000 else 3
        timed = partial(median_seconds, lambda: fit(x, y), runs, warm_up=False)
        with threadpool_limits(1):
            single = timed()
        return min(single, timed())

    work = "{:,} × {:,} → {}; `{!r}.fit`".format(*shape, ours)
    return Comparison(work, peer_name, best_seconds(clone(ours).fit), best_seconds(peer))


ROWS = {
    f"estimator-{name}-{kind}": partial(compare, name, shape)
    for name in PAIRS
    for kind, shape in SHAPES.items()
}
