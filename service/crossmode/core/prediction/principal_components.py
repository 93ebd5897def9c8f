"""Principal component regression: least squares on the first k principal scores of Z."""

from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.components import component_fit
from crossmode.core.prediction.training import Fit, TrainingSet
from crossmode.core.prediction.tuning import Fold, first_best


@dataclass(frozen=True)
class PrincipalComponents:
    rank: int | None = None

    def fit(self, training: TrainingSet) -> Fit:
        rank = self.rank
        if rank is None:
            most = max(len(fold.principal.eigenvalues) for fold in training.folds)
            (rank,) = first_best(np.sum([_errors(fold, most) for fold in training.folds], axis=0))
        principal = training.principal_along(training.gram.leading(max(rank, 1)))
        loadings = principal.ridge(0)[: max(rank, 1)]
        weights = np.eye(len(principal.eigenvalues), len(loadings))
        return component_fit(training, principal, weights, loadings.T, loadings, {"rank": rank})


def _errors(fold: Fold, most: int) -> Floats:
    return fold.errors_by_rank(fold.features.own_scores, fold.principal.ridge(0), most)
