"""A model fitted on all rows, which predicts from X in the data's own units."""

from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from crossmode.core.arrays import Floats, Indices, Mask
from crossmode.core.confounds import ConfoundCoding, Confounds
from crossmode.core.parallel import Work
from crossmode.core.prediction.problem import PreparedSplit, Problem, Trial
from crossmode.core.prediction.standardised import Standardised
from crossmode.core.prediction.targets import TargetCoding
from crossmode.core.prediction.training import Fit, Method, TrainingSet
from crossmode.core.standardise import Standardiser
from crossmode.core.statistics import ratio
from crossmode.core.tiles import TiledMatrix


@dataclass(frozen=True, eq=False)
class LinearModel:
    x_coding: Standardiser
    y_coding: TargetCoding
    confound_coding: ConfoundCoding
    confound_products: Indices  # (pairs, 2): the terms of each square or interaction
    x_weights: Floats  # (p, k): Z x_weights are the X scores
    loadings: Floats  # (k, q): from the X scores to standardised predictions
    y_weights: Floats  # (q, k): standardised Y times these gives the Y scores; (q, 0) if none
    x_covariances: Floats  # (p, k): of Z with the training rows' X scores; (p, 0) if not wanted
    parameters: dict[str, Any] = field(default_factory=dict)
    composition: dict[str, Floats] = field(default_factory=dict)
    selected: Mask | None = None

    def standardised(self, x: TiledMatrix, confounds: Confounds | None = None) -> Standardised:
        basis = self.confound_coding.basis(confounds) if confounds else np.empty((x.shape[0], 0))
        return Standardised(x, basis, self.x_coding)

    def predict(self, z: Standardised) -> Floats:
        return self.y_coding.restore(z.times(self.x_weights) @ self.loadings, z.basis)

    @property
    def standardised_coefficients(self) -> Floats:
        return cast(Floats, self.x_weights @ self.loadings)

    @property
    def coefficients(self) -> Floats:
        """(p, q), in the data's units; with a rank-normal transform, in normal scores."""
        unit = self.y_coding.standardiser.unit
        return self.x_coding.weight[:, None] * self.standardised_coefficients * unit

    def offsets(self) -> tuple[Floats, Floats]:
        """The intercept (q,), and the coefficients of the confounds' terms and their products."""
        coding, coefficients = self.confound_coding, self.coefficients
        y_coding, term_mean = self.y_coding.standardiser, coding.term_mean
        effects = coding.whitener @ (y_coding.effects - self.x_coding.effects @ coefficients)
        intercept = y_coding.mean - self.x_coding.mean @ coefficients - coding.design_mean @ effects
        intercept -= term_mean @ effects[: len(term_mean)]
        # Products were taken of centred terms: multiply them out.
        products = effects[len(term_mean) :]
        for (left, right), effect in zip(self.confound_products, products, strict=True):
            effects[left] -= term_mean[right] * effect
            effects[right] -= term_mean[left] * effect
            intercept += term_mean[left] * term_mean[right] * effect
        return intercept, effects

    def patterns(self) -> Floats:
        """(p, q): each variable's covariance with each prediction, over that one's variance.

        These are the activation patterns of Haufe et al. (2014), in the data's units.
        """
        covariances = self.x_covariances @ self.loadings
        variances = np.einsum("pq,pq->q", covariances, self.standardised_coefficients)
        slopes = ratio(covariances, variances, 0)
        return self.x_coding.unit[:, None] * slopes * self.y_coding.standardiser.weight


def fit(problem: Problem, method: Method, work: Work | None = None) -> LinearModel:
    """Tune and fit on all rows, just as for a job's stored model, but without patterns."""
    prepared = problem.prepare_single_fit(work or Work())
    trial = prepared.with_targets(problem.y)
    return linear_model(prepared, trial, method.fit(trial.training), patterns=False)


def linear_model(
    prepared: PreparedSplit, trial: Trial, fitted: Fit, patterns: bool = True
) -> LinearModel:
    training = trial.training
    n_rows, n_targets = training.y.shape
    x_weights = training.in_features(fitted.x_weights, fitted.dual)
    loadings = np.eye(n_targets) if fitted.loadings is None else fitted.loadings
    signs = np.ones(len(loadings))
    y_weights = np.empty((n_targets, 0))
    if fitted.modes and len(signs):
        # An eigenvector's sign is arbitrary: make each component's largest weight positive.
        signs = np.sign(x_weights[np.abs(x_weights).argmax(axis=0), np.arange(len(signs))])
        y_weights = fitted.modes.y_weights * signs
    products = _score_products(training, fitted) * signs if patterns else x_weights[:, :0]
    return LinearModel(
        x_coding=prepared.features.train.standardiser,
        y_coding=trial.coding,
        confound_coding=prepared.confounds,
        confound_products=prepared.problem.confounds.products,
        x_weights=x_weights * signs,
        loadings=loadings * signs[:, None],
        y_weights=y_weights,
        x_covariances=products / (n_rows - 1),
        parameters=fitted.parameters,
        composition=fitted.composition,
        selected=fitted.selected,
    )


def _score_products(training: TrainingSet, fitted: Fit) -> Floats:
    """ZᵀZ W."""
    z, gram = training.features.train, training.gram
    if gram.dual and not fitted.dual:
        return z.transpose_times(z.times(fitted.x_weights))
    return training.in_features(gram.times(fitted.x_weights), gram.dual)
