"""What a method is given, a `TrainingSet`, and what it gives back, a `Fit`."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from crossmode.core.arrays import Floats, Mask
from crossmode.core.prediction.features import Features
from crossmode.core.prediction.regression import Principal, Regression
from crossmode.core.prediction.ridge_path import RidgePath, ridge_path
from crossmode.core.prediction.tuning import Fold, inner_folds


@dataclass(frozen=True, eq=False)
class TrainingSet(Regression):
    """Standardised training rows. Whatever is derived from them is shared by all methods.

    `features.train.read()` is Z itself, and `features.inner_splits` are the folds for tuning.
    """

    features: Features

    @cached_property
    def folds(self) -> list[Fold]:
        return inner_folds(self, self.features)

    @cached_property
    def ridge_path(self) -> RidgePath:
        return ridge_path(self, self.features, self.folds if self.features.clustered else None)

    def principal_for(self, alpha: float) -> Principal:
        """What a fit with this one α needs of `principal`, made more accurate if α is 0."""
        if alpha > 0 or (spectrum := self.features.accurate_spectrum) is None:
            return self.principal_along(self.gram.for_ridge(alpha, self.cross))
        cross = spectrum.axes.T @ self.features.train.transpose_times(self.y)
        return Principal(spectrum.eigenvalues, spectrum.axes, cross, dual=False)

    def in_features(self, weights: Floats, dual: bool) -> Floats:
        """The p-long form of any weights."""
        return self.features.train.transpose_times(weights) if dual else weights


@dataclass(frozen=True, eq=False)
class Modes:
    """Pairs of an X score, Z x_weights, and a Y score, Y y_weights."""

    y_weights: Floats  # (q, k)
    correlations: Floats  # (k,), on the training rows


@dataclass(frozen=True, eq=False)
class Fit:
    """Ŷ = Z x_weights loadings, in standardised units."""

    x_weights: Floats  # (p, k), or (n, k) if dual
    dual: bool = False
    loadings: Floats | None = None  # (k, q); None is the identity
    # As fitted, tuned or given: numbers, text, or an array with one number for each target.
    parameters: dict[str, Any] = field(default_factory=dict)
    modes: Modes | None = None
    selected: Mask | None = None  # (p,): the variables that a sparse method uses
    # The weight of each part of an average, for each target.
    composition: dict[str, Floats] = field(default_factory=dict)

    def read_out(self, scores: Floats) -> Floats:
        return scores if self.loadings is None else scores @ self.loadings


class Method(Protocol):
    """A frozen dataclass of parameters, in which None means "tune this"."""

    def fit(self, training: TrainingSet) -> Fit: ...
