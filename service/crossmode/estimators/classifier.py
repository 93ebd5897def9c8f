"""Classification as a job does it: by regression on a label's indicator columns."""
# ruff: noqa: N803 (scikit-learn calls the features X)

from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from crossmode.core.arrays import Floats
from crossmode.core.prediction.classes import choose, evidence
from crossmode.estimators.frames import refuse_other_order
from crossmode.estimators.linear import LinearRegressor
from crossmode.estimators.regressors import AutoRegressor


@dataclass(repr=False, eq=False)
class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Chooses the class whose chance X raises most, which serves balanced accuracy."""

    # By default, `AutoRegressor()`.
    estimator: LinearRegressor | None = None

    def fit(
        self, X: ArrayLike, y: ArrayLike, confounds: Any = None, clusters: ArrayLike | None = None
    ) -> Self:
        refuse_other_order(X, y=y)
        labels = check_array(column_or_1d(y, warn=True), dtype=None, ensure_2d=False)
        check_classification_targets(labels)
        classes = np.unique(labels)
        regressor = clone(self.estimator or AutoRegressor())
        indicators = labels[:, None] == classes
        return self.adopt(regressor.fit(X, indicators, confounds, clusters), classes)

    def adopt(self, regressor: LinearRegressor, classes: NDArray[Any]) -> Self:
        """Become fitted, given a regressor of these classes' indicators."""
        self.estimator_, self.classes_ = regressor, classes
        self.n_features_in_ = regressor.n_features_in_
        return self

    def decision_function(self, X: ArrayLike, confounds: Any = None) -> Floats:
        """What X adds to each class's chance, over its share. Of two classes, the second's lead."""
        evidences = self._evidence(X, confounds)
        return evidences[:, 1] - evidences[:, 0] if len(self.classes_) == 2 else evidences

    def predict(self, X: ArrayLike, confounds: Any = None) -> NDArray[Any]:
        chosen = choose(self._evidence(X, confounds))
        return cast(NDArray[Any], self.classes_[chosen])

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: Any = None, confounds: Any = None
    ) -> float:
        """Accuracy, as for every scikit-learn classifier."""
        return float(accuracy_score(y, self.predict(X, confounds), sample_weight=sample_weight))

    def _evidence(self, X: ArrayLike, confounds: Any) -> Floats:
        check_is_fitted(self)
        model, z = self.estimator_.model_, self.estimator_.standardised(X, confounds)
        coding = model.y_coding
        return evidence(model.predict(z), coding.baseline(z.basis), coding.standardiser.mean)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
