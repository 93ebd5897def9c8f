"""Tuned `sparse_rrr` beside scikit-learn's MultiTaskElasticNetCV, on the same folds."""

import time
import warnings
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import MultiTaskElasticNetCV
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_limits

from benchmarks.harness import Comparison, job_memory_bound, median_seconds, running_service
from crossmode.core.prediction.features import INNER_FOLDS
from crossmode.core.sparse.tuning import PENALTIES
from crossmode.core.splits import kfold_splits
from crossmode.execution.threads import available_cores

# The peer's path ends at this share of its first penalty, well before its default of 0.001,
# which spares it the densest fits.
PEER_PATH_END = 0.04
PEER_SPLITS = 3


def row_sparse(n: int, p: int, q: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Twenty variables give half of Y's variance, through three components."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, p))
    signal = x[:, :20] @ random.normal(size=(20, 3)) @ random.normal(size=(3, q))
    return x, signal / signal.std() + random.normal(size=(n, q))


def peer_r2(x: np.ndarray, y: np.ndarray, train: np.ndarray) -> float:
    z, w = ((side - side[train].mean(0)) / side[train].std(0, ddof=1) for side in (x, y))
    folds = kfold_splits(np.arange(train.sum()), INNER_FOLDS, seed=0)
    peer = MultiTaskElasticNetCV(
        l1_ratio=1,
        alphas=len(PENALTIES),
        eps=PEER_PATH_END,
        cv=[(fold.train, fold.test) for fold in folds],
        n_jobs=available_cores(),
    )
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        return r2_score(w[~train], peer.fit(z[train], w[train]).predict(z[~train]))


def compare(n: int, p: int, q: int, splits: int) -> Comparison:
    x, y = row_sparse(n, p, q)
    with running_service() as service:
        spec = {
            "analysis": "predict",
            "x": service.upload(x, "x"),
            "y": service.upload(y, "y"),
            "models": [{"method": "sparse_rrr"}],
            "cv": {"scheme": "shuffle", "splits": splits},
        }
        jobs = []
        peak = service.peak_bytes(lambda: jobs.append(service.run(spec)))
        seconds = median_seconds(partial(service.run, spec), runs=3, warm_up=False)
        roles = service.table(jobs[0], "splits")["role"].to_pandas().to_numpy().reshape(splits, n)
        r2 = service.table(jobs[0], "metrics")["r2"].to_numpy().reshape(splits, q)
    start = time.perf_counter()
    theirs = np.mean([peer_r2(x, y, role == "train") for role in roles[:PEER_SPLITS]])
    peer_seconds = (time.perf_counter() - start) / PEER_SPLITS * splits
    ours = r2[:PEER_SPLITS].mean()
    assert ours > theirs - 0.01, f"held-out R² is {ours:.3f}, and the peer's {theirs:.3f}"
    return Comparison(
        f"{n:,} × {p:,} → {q}; {splits} splits; tuned `sparse_rrr`; R² {ours:.3f}",
        f"scikit-learn `MultiTaskElasticNetCV`, from {PEER_SPLITS} splits; R² {theirs:.3f}",
        seconds,
        peer_seconds,
        target=2,
        peak_bytes=peak,
        bound_bytes=job_memory_bound(n, p, q),
    )


ROWS = {
    "sparse-wide": partial(compare, 160, 2_016, 14, splits=100),
    "sparse-tall": partial(compare, 4_000, 300, 14, splits=20),
}
