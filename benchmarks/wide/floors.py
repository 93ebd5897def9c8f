"""The time of the few numpy calls that a job cannot do without, on perfectly shared cores."""

from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import median_seconds
from benchmarks.wide import PREDICT_PERMUTATIONS, SPLITS, training_sizes
from crossmode.execution.threads import available_cores

FOLDS, HELD_OUT, GRID = 5, 2_000, 21
PERMUTATIONS, CV_PERMUTATIONS, BOOTSTRAPS, PLANTED = 1_000, 200, 500, 3


@cache
def _seconds(kernel: str, *size: int) -> float:
    matrix = np.random.default_rng(0).normal(size=size[:2])
    other = np.ones(size[1:]) if kernel == "product" else matrix
    square = matrix + matrix.T if kernel == "eigh" else matrix
    call = {
        "gram": lambda: matrix @ matrix.T,
        "product": lambda: matrix @ other,
        "eigh": lambda: np.linalg.eigh(square),
        "standardise": lambda: (matrix - matrix.mean(axis=0)) / matrix.std(axis=0),
    }[kernel]
    with threadpool_limits(1):
        return median_seconds(call, runs=3) / available_cores()


def _gram(n: int, p: int) -> float:
    return _seconds("standardise", n, p) + _seconds("gram", min(n, p), max(n, p))


def predict(case: str, n: int, p: int, q: int) -> float:
    """Sparse solvers have no such floor; they are set beside that of `rrr`."""
    first, *others = training_sizes(case, n)
    # Tall training sets can subtract their test rows from one Gram matrix.
    grams = SPLITS + 1 if p > n or case == "imputation" else 1
    fits = sum(_fit(case, size, p, q) + _gram(size, p) for size in others)
    return grams * _gram(n, p) + (SPLITS + 1) * _fit(case, first, p, q) + SPLITS * fits


def _fit(case: str, n_train: int, p: int, q: int) -> float:
    partial = case in ("pls", "pls_regression")
    side, held_out = min(n_train, p), min(n_train, HELD_OUT)
    # Of each training set: what X alone needs, and what each Y needs.
    of_x = 0 if partial else _seconds("eigh", side, side)
    of_y = _seconds("product", n_train, side, q)
    if not partial and case not in ("ols", "pcr") and (n_train <= HELD_OUT or case == "auto"):
        of_y += _seconds("product", held_out, side, GRID * q)
    if case not in ("ols", "ridge"):
        # The inner folds' held-out rows are scored, and removed from the sums.
        of_x += _seconds("gram", side, held_out) + _seconds("product", held_out, side, side)
        of_y += _seconds("product", held_out, side, 3 * q)
    if case == "pcr":
        of_x += FOLDS * _seconds("eigh", *[min(p, int(0.8 * n_train))] * 2)
    return of_x + of_y * (1 + PREDICT_PERMUTATIONS * (case == "permutations"))


def associate(case: str, n: int, p: int, q: int) -> float:
    side, gram = min(n, p), _gram(n, p)
    if case == "pca":
        return PERMUTATIONS * (gram + _seconds("eigh", side, side) / 2)
    # Two groups double the rows of R, and a multi-block R takes two views of X.
    q *= 2 if case in ("groups", "multiblock_pls") else 1
    views = 2 if case == "multiblock_pls" else 1
    draw = _seconds("product", side, n, 10 * q) / 10 + _seconds("eigh", q, q)
    draws = (PLANTED + 1) * PERMUTATIONS + FOLDS * (
        PERMUTATIONS if case == "cv" else CV_PERMUTATIONS
    )
    bootstrap = (2 + 3 * PLANTED) * _seconds("product", BOOTSTRAPS // 10, n, p) * 10
    return views * ((1 + FOLDS) * gram + draws * draw) + bootstrap
