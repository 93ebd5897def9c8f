"""Ridge regression, W = (ZᵀZ + αI)⁻¹ZᵀY. With α = 0 it is the minimum-norm least squares."""

from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.training import Fit, TrainingSet


@dataclass(frozen=True)
class Ridge:
    alpha: float | tuple[float, ...] | None = None  # one for all targets, or one for each
    per_target: bool = False  # tune one α for each target

    def fit(self, training: TrainingSet) -> Fit:
        alpha = self._tuned(training) if self.alpha is None else np.array(self.alpha, dtype=float)
        least = float(alpha.min())
        principal = training.principal if alpha.ndim and least else training.principal_for(least)
        return Fit(
            principal.axes @ principal.ridge(alpha),
            principal.dual,
            parameters={"alpha": alpha if alpha.ndim else float(alpha)},
        )

    def _tuned(self, training: TrainingSet) -> Floats:
        path = training.ridge_path
        return path.best(path.errors() if self.per_target else path.errors().sum(axis=1))
