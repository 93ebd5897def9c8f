"""Ridge CCA: U and V from the SVD of (ZᵀZ + αI)^-½ ZᵀY (YᵀY + α_y I)^-½."""

from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.components import (
    Readout,
    component_fit,
    fitted_directions,
    orthonormaliser,
)
from crossmode.core.prediction.regression import Regression, transposed
from crossmode.core.prediction.ridge_path import penalty_grid
from crossmode.core.prediction.training import Fit, TrainingSet
from crossmode.core.prediction.tuning import Fold, first_best
from crossmode.core.prediction.whitening import ledoit_wolf
from crossmode.core.statistics import ratio


@dataclass(frozen=True)
class Canonical:
    rank: int | None = None
    alpha: float | None = None
    alpha_y: float | None = None  # None is 0, unless Y has as many dimensions as rows
    readout: Readout = "regression"

    def fit(self, training: TrainingSet) -> Fit:
        rank, alpha = self.rank, self.alpha
        if rank is None or alpha is None:
            rank, alpha = self._tuned(training)
        principal = training.principal_for(alpha)
        y_axes = training.y_spectrum.axes
        along = principal.of_targets(y_axes)
        ridge = along.ridge(alpha)
        mixing = self._directions(training, along.cross, ridge, max(rank, 1))
        weights, y_weights = ridge @ mixing, y_axes @ mixing
        score_gram = weights.T @ (principal.eigenvalues[:, None] * weights)
        if self.readout == "regression":
            upper = orthonormaliser(score_gram)
            loadings = upper @ (upper.T @ (weights.T @ principal.cross))
        else:
            # Scores of equal length on both sides, as unit variance gives.
            y_lengths = np.linalg.norm(training.y @ y_weights, axis=0)
            stretch = ratio(y_lengths, np.sqrt(score_gram.diagonal()), 0)
            loadings = stretch[:, None] * np.linalg.pinv(y_weights)
        parameters = {
            "rank": rank,
            "alpha": alpha,
            "alpha_y": self._y_penalty(training),
            "readout": self.readout,
        }
        return component_fit(training, principal, weights, y_weights, loadings, parameters)

    def _y_penalty(self, regression: Regression) -> float:
        if self.alpha_y is not None:
            return self.alpha_y
        if len(regression.y_spectrum.eigenvalues) < regression.gram.dof:
            return 0.0
        # Unpenalised, such a Y would match any X score perfectly.
        share, mean = ledoit_wolf(regression)
        return mean * share / max(1 - share, 0.01)

    def _directions(
        self, regression: Regression, cross: Floats, weights: Floats, rank: int
    ) -> Floats:
        """V along Y's axes (…, l, k), from ZᵀY and W along those axes. U is W V."""
        roots = (regression.y_spectrum.eigenvalues + self._y_penalty(regression)) ** -0.5
        return roots[:, None] * fitted_directions(cross, weights, roots, rank)

    def _tuned(self, training: TrainingSet) -> tuple[int, float]:
        alphas = penalty_grid(training)[1::2] if self.alpha is None else np.array([self.alpha])
        most = self.rank or training.most_components
        errors = np.sum([self._errors(fold, alphas, most) for fold in training.folds], axis=0)
        least = self.rank or 0
        rank, penalty = first_best(errors.T[least:])
        return least + rank, float(alphas[penalty])

    def _errors(self, fold: Fold, alphas: Floats, most: int) -> Floats:
        ridge = fold.ridge_of_axes(alphas)
        cross = ridge.principal.cross
        mixing = self._directions(fold, cross, ridge.weights, most)
        mixing = mixing @ orthonormaliser(ridge.score_gram(mixing))
        loadings = transposed(ridge.weights @ mixing) @ (cross @ fold.y_spectrum.axes.T)
        return fold.errors_by_rank(ridge.predicted @ mixing, loadings, most)
