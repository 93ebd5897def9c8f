"""The time of the few numpy calls that a job cannot do without, on perfectly shared cores."""

from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import median_seconds
from benchmarks.wide import PREDICT_PERMUTATIONS, SPLITS, training_sizes
from crossmode.limits import available_cores

FOLDS, HELD_OUT, GRID = 5, 2_000, 21
PERMUTATIONS, CV_PERMUTATIONS, BOOTSTRAPS, PLANTED = 1_000, 200, 500, 3
CONFOUND_TERMS, LANCZOS_STEPS, BATCH = 6, 32, 128
# The share of the subjects that a resample draws.
DRAWN = 0.63


@cache
def _seconds(kernel: str, *size: int) -> float:
    matrix = np.random.default_rng(0).normal(size=size[:2])
    matrix = matrix.astype(np.float32) if kernel == "single" else matrix
    other = np.ones(size[1:], matrix.dtype) if kernel in ("product", "single") else matrix
    square = matrix + matrix.T if kernel == "eigh" else matrix
    call = {
        "gram": lambda: matrix @ matrix.T,
        "product": lambda: matrix @ other,
        "single": lambda: matrix @ other,
        "eigh": lambda: np.linalg.eigh(square),
        "standardise": lambda: (matrix - matrix.mean(axis=0)) / matrix.std(axis=0),
        "shuffle": lambda: np.random.default_rng(0).permuted(matrix, axis=1),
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
    """Products are in single precision, and one serves all the steps of a null draw.

    The sparse methods have no such floor; they are set beside that of `pls`.
    """
    # The weights that each subject has, and the rows of R. Means compare two groups.
    width, m = {
        **dict.fromkeys(["task_pls", "pls_da", "contrast_pls"], (1, 1)),
        "seed_pls": (3, 3),
        "groups": (q, 2 * q),
        "multiblock_pls": (q + 1, 2 * q + 2),
    }.get(case, (q, q))
    side, k = min(n, p), min(m, PLANTED)
    # For each resample: X's means, variances and confound fit, and three kinds of replicate.
    on_x = 2 + CONFOUND_TERMS * (case == "confounds") + 3 * k
    total = _gram(n, p) if p > n or case in ("cca", "pca") else _seconds("standardise", n, p)
    resample = _rows(on_x, n, p)
    if case == "pca":
        gram = _seconds("gram", side, n) / 2 + LANCZOS_STEPS * _seconds("single", 1, side, side)
        draw = gram + _each("standardise", side, n) / 2
        return total + PERMUTATIONS * draw + BOOTSTRAPS * (resample + gram)
    if case == "cca":
        total += _seconds("eigh", side, side)
        side = p if p + q <= n / 2 else min(p, n // 10)
        resample += _seconds("gram", side, int(DRAWN * n))
    roots = _seconds("eigh", m, m)
    draw = _each("shuffle", 1, n) + _rows(width, n, side)
    refit = draw + _each("standardise", width, n) + roots
    cv_draws = PERMUTATIONS if case == "cv" else CV_PERMUTATIONS
    return (
        (1 + FOLDS) * total * (1 + (case == "multiblock_pls"))
        + PERMUTATIONS * (draw + min(k + 1, m) * roots / 2)
        + BOOTSTRAPS * (resample + refit + _rows(k, side, n))
        + FOLDS * cv_draws * ((1 - 1 / FOLDS) * refit + _rows(m, side, n // FOLDS))
    )


def _rows(count: int, inner: int, outer: int) -> float:
    """That many rows of a product which has enough of them to run at full speed."""
    return count * _seconds("single", BATCH, inner, outer) / BATCH


def _each(kernel: str, count: int, length: int) -> float:
    return count * _seconds(kernel, BATCH, length) / BATCH
