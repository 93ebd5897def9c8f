"""One call of each estimator beside the peer that does the same work, in this process."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn import cross_decomposition, linear_model
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from threadpoolctl import threadpool_limits

from benchmarks.harness import Comparison, median_seconds, planted
from benchmarks.zoo import RidgeCCA
from crossmode import estimators

Fit = Callable[[np.ndarray, np.ndarray], object]
MOST_NEW_CELLS = 2 * 10**7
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


def best_seconds(call: Callable[[], object], cells: int) -> float:
    """With BLAS on all cores or on one, whichever is faster."""
    timed = partial(median_seconds, call, 31 if cells < 10**6 else 3, warm_up=False)
    with threadpool_limits(1):
        single = timed()
    return min(single, timed())


def compare_fit(name: str, shape: tuple[int, int, int]) -> Comparison:
    ours, peer_name, peer = PAIRS[name]
    x, y = planted(*shape)
    seconds = (best_seconds(partial(fit, x, y), x.size) for fit in (clone(ours).fit, peer))
    return Comparison("{:,} × {:,} → {}; `{!r}.fit`".format(*shape, ours), peer_name, *seconds)


def compare_predict(count: int, table: Callable, shape: tuple[int, int, int]) -> Comparison:
    """Every method predicts by the same code."""
    x, y = planted(*shape)
    new = table(planted(min(count, MOST_NEW_CELLS // shape[1]), shape[1], 1)[0])
    pair = estimators.Ridge(alpha=100).fit(table(x), y), PAIRS["ridge-fixed"][2](table(x), y)
    seconds = (best_seconds(partial(model.predict, new), new.size) for model in pair)
    return Comparison("`predict` for {:,} × {:,}".format(*new.shape), "`Ridge`", *seconds)


CALLS = {name: partial(compare_fit, name) for name in PAIRS} | {
    "predict-one": partial(compare_predict, 1, np.asarray),
    "predict-many": partial(compare_predict, 10_000, np.asarray),
    "predict-frame": partial(compare_predict, 10_000, lambda x: pd.DataFrame(x).add_prefix("x")),
}
ROWS = {
    f"estimator-{name}-{kind}": partial(compare, shape)
    for name, compare in CALLS.items()
    for kind, shape in SHAPES.items()
}
