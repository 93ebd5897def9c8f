"""The best linear predictor that we can build."""

from dataclasses import dataclass

from crossmode.core.prediction.ridge import Ridge
from crossmode.core.prediction.training import Fit, TrainingSet


@dataclass(frozen=True)
class Auto:
    def fit(self, training: TrainingSet) -> Fit:
        return Ridge(per_target=True).fit(training)
