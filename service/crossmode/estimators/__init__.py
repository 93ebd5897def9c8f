"""The prediction methods as scikit-learn estimators. docs/estimators.md is their manual."""

from crossmode.estimators.classifier import Classifier
from crossmode.estimators.loading import load
from crossmode.estimators.regressors import (
    CCA,
    PCR,
    PLS,
    AutoRegressor,
    PLSRegression,
    ReducedRankRegression,
    Ridge,
    SparseCCA,
    SparsePLS,
    SparseRRR,
)

__all__ = [
    "CCA",
    "PCR",
    "PLS",
    "AutoRegressor",
    "Classifier",
    "PLSRegression",
    "ReducedRankRegression",
    "Ridge",
    "SparseCCA",
    "SparsePLS",
    "SparseRRR",
    "load",
]
