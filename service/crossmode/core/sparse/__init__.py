"""The ℓ1 family: sparse RRR, PLS and CCA. docs/methods/sparse.md gives the formulas.

All inner folds are solved at once, so arrays here have the folds first and the variables last.
"""
