"""Rows A, C and D: cross-validated prediction, beside scikit-learn, cca-zoo and ikpls."""

import io
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from ikpls.fast_cross_validation.numpy import PLS
from joblib import Parallel, delayed
from sklearn.cross_decomposition import PLSSVD
from sklearn.linear_model import RidgeCV
from threadpoolctl import threadpool_limits

from benchmarks.harness import (
    Comparison,
    job_memory_bound,
    median_seconds,
    planted,
    running_service,
)
from benchmarks.zoo import RidgeCCA
from crossmode.core.splits import Split, kfold_splits, shuffle_splits
from crossmode.limits import available_cores

ALPHAS = np.logspace(0, 7, 20)
TEN_FOLDS = {"scheme": "kfold", "splits": 10}


def _job(x: np.ndarray, y: np.ndarray, **spec: Any) -> tuple[dict[str, Any], np.ndarray]:
    """The fields of our side of a comparison, and R² as (models, splits, targets)."""
    with running_service() as service:
        spec |= {"analysis": "predict", "x": service.upload(x, "x"), "y": service.upload(y, "y")}
        run = partial(service.run, spec)
        measured = {
            "seconds": median_seconds(run),
            "peak_bytes": service.peak_bytes(run),
            "bound_bytes": job_memory_bound(*x.shape, y.shape[1]),
        }
        metrics: pa.Table = service.table(run(), "metrics")
    return measured, metrics["r2"].to_numpy().reshape(len(spec["models"]), -1, y.shape[1])


def _standardised(values: np.ndarray, split: Split) -> tuple[np.ndarray, np.ndarray]:
    train = values[split.train]
    mean, spread = train.mean(axis=0), train.std(axis=0, ddof=1)
    return (train - mean) / spread, (values[split.test] - mean) / spread


def _r2(observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return 1 - np.square(observed - predicted).mean(axis=-2) / observed.var(axis=0)


def _three_models(
    x: np.ndarray, y: np.ndarray, split: Split, rank: int, alpha: float
) -> np.ndarray:
    (z, z_test), (t, t_test) = _standardised(x, split), _standardised(y, split)
    ridge = RidgeCV(ALPHAS).fit(z, t).coef_.T
    directions = np.linalg.svd(t.T @ (z @ ridge))[2][:rank]
    predicted = [z_test @ ridge @ directions.T @ directions]
    shrinkage = alpha / (alpha + len(z) - 1)
    canonical = RidgeCCA(rank, shrinkage=[shrinkage, 0.0]).fit([z, t]).weights_[0]
    for weights in (canonical, PLSSVD(rank, scale=False).fit(z, t).x_weights_):
        predicted.append(z_test @ weights @ np.linalg.lstsq(z @ weights, t)[0])
    return _r2(t_test, np.array(predicted))


def _on_processes(score: Callable[[Split], np.ndarray], splits: list[Split]) -> np.ndarray:
    """joblib keeps its processes warm between calls, with one BLAS thread in each."""
    cores = available_cores()
    shares = [splits[start::cores] for start in range(cores)]
    scores = Parallel(cores)(delayed(_each)(score, share) for share in shares)
    return np.array([scores[i % cores][i // cores] for i in range(len(splits))])


def _each(score: Callable[[Split], np.ndarray], splits: list[Split]) -> list[np.ndarray]:
    return [score(split) for split in splits]


def row_a() -> Comparison:
    x, y = planted(160, 2016, 14)
    rank, alpha = 10, 1000.0
    models = [
        {"method": "rrr", "rank": rank},
        {"method": "cca", "rank": rank, "alpha": alpha},
        {"method": "pls", "rank": rank},
    ]
    measured, ours = _job(x, y, models=models)
    splits = shuffle_splits(np.arange(len(x)), 100, 0.25, seed=0)
    peer = partial(_on_processes, partial(_three_models, x, y, rank=rank, alpha=alpha), splits)
    theirs = peer().swapaxes(0, 1)
    np.testing.assert_allclose(ours[1:], theirs[1:], atol=1e-7)
    # The two grids of α differ.
    np.testing.assert_allclose(ours[0].mean(), theirs[0].mean(), atol=0.005)
    return Comparison(
        "160 × 2,016 → 14; 100 splits; rank 10; tuned `rrr`, `cca`, `pls`",
        "`RidgeCV` + SVD, cca-zoo, `PLSSVD`; joblib",
        peer_seconds=median_seconds(peer, runs=3, warm_up=False),
        target=5,
        **measured,
    )


def _last_r2(observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return _r2(observed, predicted[-1])


def row_c() -> Comparison:
    x, y = planted(20_000, 1_000, 50)
    measured, ours = _job(x, y, models=[{"method": "pls_regression", "rank": 20}], cv=TEN_FOLDS)
    folds = np.empty(len(x), dtype=int)
    for number, split in enumerate(kfold_splits(np.arange(len(x)), 10, seed=0)):
        folds[split.test] = number

    def peer(jobs: int) -> dict[int, np.ndarray]:
        with redirect_stdout(io.StringIO()):
            return PLS(algorithm=2, ddof=1).cross_validate(x, y, 20, folds, _last_r2, None, jobs, 0)

    theirs = peer(1)
    np.testing.assert_allclose(ours[0], [theirs[fold] for fold in range(10)], atol=1e-7)
    return Comparison(
        "20,000 × 1,000 → 50; 10 folds; `pls_regression`, rank 20",
        "ikpls fast cross-validation",
        peer_seconds=min(median_seconds(partial(peer, jobs), 3) for jobs in (1, available_cores())),
        target=2,
        **measured,
    )


def row_d() -> Comparison:
    x, y = planted(20_000, 1_000, 50)
    measured, ours = _job(x, y, models=[{"method": "ridge"}], cv=TEN_FOLDS)
    splits = kfold_splits(np.arange(len(x)), 10, seed=0)[: available_cores()]
    score = partial(_ridge, x, y)
    _on_processes(partial(_ridge, x[:, :10], y), splits)
    start = time.perf_counter()
    theirs = _on_processes(score, splits)
    on_processes = (time.perf_counter() - start) / len(splits)
    with threadpool_limits(available_cores()):
        on_threads = median_seconds(partial(score, splits[0]), runs=1, warm_up=False)
    np.testing.assert_allclose(ours[0, : len(splits)].mean(), theirs.mean(), atol=0.001)
    return Comparison(
        "20,000 × 1,000 → 50; 10 folds; tuned `ridge`",
        f"`RidgeCV` in each fold, extrapolated from {len(splits)}",
        peer_seconds=10 * min(on_processes, on_threads),
        target=15,
        **measured,
    )


def _ridge(x: np.ndarray, y: np.ndarray, split: Split) -> np.ndarray:
    (z, z_test), (t, t_test) = _standardised(x, split), _standardised(y, split)
    return _r2(t_test, RidgeCV(ALPHAS).fit(z, t).predict(z_test))


ROWS = {"A": row_a, "C": row_c, "D": row_d}
