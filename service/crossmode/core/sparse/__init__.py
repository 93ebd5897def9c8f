"""The ℓ1 family: sparse RRR, PLS and CCA. docs/methods/sparse.md gives the formulas.

All inner folds are solved at once, so arrays here have the folds first and the variables last.
"""


def peak_bytes(n_rows: int, n_variables: int, n_targets: int, n_folds: int = 5) -> int:
    """What tuning one model holds: copies of Z, and each fold's covariances and working sets."""
    side = min(n_rows, n_variables)
    return 8 * (3 * n_rows * n_variables + n_folds * (5 * n_targets * n_variables + 4 * side**2))
