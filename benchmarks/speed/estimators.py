"""One fit of each estimator beside its nearest scikit-learn equivalent, in this process."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn import cross_decomposition, linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.harness import Comparison, median_seconds, planted
from crossmode import estimators

SHAPES = {"wide": (200, 20_000, 14), "tall": (10_000, 300, 14)}
PAIRS: dict[str, tuple[Callable[[], object], str, Callable[[], object]]] = {
    "ridge": (
        estimators.Ridge,
        "`RidgeCV`, 25 penalties",
        lambda: make_pipeline(StandardScaler(), linear_model.RidgeCV(np.logspace(-1, 7, 25))),
    ),
    "pls": (partial(estimators.PLS, rank=3), "`PLSSVD`", partial(cross_decomposition.PLSSVD, 3)),
    "pls-regression": (
        partial(estimators.PLSRegression, rank=10),
        "`PLSRegression`",
        partial(cross_decomposition.PLSRegression, 10),
    ),
    "cca": (partial(estimators.CCA, rank=3, alpha=0), "`CCA`", partial(cross_decomposition.CCA, 3)),
}


def compare(name: str, shape: tuple[int, int, int]) -> Comparison:
    ours, peer_name, peer = PAIRS[name]
    x, y = planted(*shape)

    def best_seconds(make: Callable[[], object]) -> float:
        """With BLAS on all cores or on one, whichever is faster."""
        fit = partial(median_seconds, lambda: make().fit(x, y), runs=3, warm_up=False)
        with threadpool_limits(1):
            single = fit()
        return min(single, fit())

    work = "{:,} × {:,} → {}; `{!r}.fit`".format(*shape, ours())
    return Comparison(work, f"scikit-learn {peer_name}", best_seconds(ours), best_seconds(peer))


ROWS = {
    f"estimator-{name}-{kind}": partial(compare, name, shape)
    for name in PAIRS
    for kind, shape in SHAPES.items()
}
