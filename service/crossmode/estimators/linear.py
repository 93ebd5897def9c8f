"""What all the regressors share: scikit-learn's conventions around `core.prediction.model`."""
# ruff: noqa: N803 (scikit-learn calls the features X)

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import TypeAdapter
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin, TransformerMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import assert_all_finite, check_array, check_is_fitted, validate_data

from crossmode.analyses.predict.checks import Shape, check_models
from crossmode.analyses.predict.spec import Model
from crossmode.core.arrays import Floats, Indices
from crossmode.core.confounds import ConfoundCoding
from crossmode.core.prediction.model import LinearModel, fit
from crossmode.core.prediction.problem import Problem
from crossmode.core.prediction.standardised import Standardised
from crossmode.core.tiles import TiledMatrix
from crossmode.data.subjects import Factor, Inputs, Schema
from crossmode.data.variables import absent_columns
from crossmode.errors import InvalidInputError
from crossmode.estimators.frames import (
    label_text,
    new_confounds,
    refuse_other_order,
    training_confounds,
)

MODELS: TypeAdapter[Model] = TypeAdapter(Model)
# Parameters of the whole job, as opposed to one of its models.
JOB_PARAMETERS = ("scale", "rank_normal", "seed")


@dataclass(repr=False, eq=False, kw_only=True)
class LinearRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Parameters are named as in a job's spec, and one that is None is tuned by `fit`."""

    method: ClassVar[str]
    scale: bool = True
    rank_normal: bool = False
    seed: int = 0

    def fit(
        self, X: ArrayLike, y: ArrayLike, confounds: Any = None, clusters: ArrayLike | None = None
    ) -> Self:
        """`confounds` are regressed out of X and y. Tuning holds `clusters` out whole."""
        own = {
            field.name: np.asarray(getattr(self, field.name)).tolist()
            for field in fields(self)
            if field.name not in JOB_PARAMETERS
        }
        spec = MODELS.validate_python({"method": self.method, **own})
        refuse_other_order(X, y=y, confounds=confounds, clusters=clusters)
        validate_data(self, X, y, skip_check_array=True)
        x = _matrix(X, ensure_all_finite="allow-nan", ensure_min_samples=3, estimator=self)
        values = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y", estimator=self)
        if len(values) != len(x):
            raise InvalidInputError(f"X has {len(x):,} rows and y has {len(values):,}. Match them.")
        targets = values.reshape(len(x), -1)
        schema, terms = training_confounds(confounds, len(x))
        shape = Shape(len(x), x.shape[1], targets.shape[1], ConfoundCoding.fit(terms).rank)
        check_models([spec], shape)
        options = {name: getattr(self, name) for name in JOB_PARAMETERS}
        problem = Problem(TiledMatrix.of(x), targets, terms, _units(clusters, len(x)), **options)
        inputs = Inputs(x=Schema(), y=Schema(), confounds=schema)
        return self.adopt(fit(problem, spec.solver()), inputs, flat=values.ndim == 1)

    def adopt(self, model: LinearModel, inputs: Inputs, flat: bool) -> Self:
        """Become fitted. With `flat`, predictions are a vector, as y was."""
        self.model_, self.inputs_, self.parameters_ = model, inputs, model.parameters
        self._targets = 0 if flat else slice(None)
        self.coef_ = model.coefficients.T[self._targets]
        self.intercept_ = model.offsets()[0][self._targets]
        self._affine = not (
            inputs.confounds.variables or inputs.x.missing_codes or model.y_coding.normal
        )
        return self

    def predict(self, X: ArrayLike, confounds: Any = None) -> Floats:
        """In y's own units, with the confounds' part."""
        x = self._features(X, confounds)
        if self._affine:
            with np.errstate(invalid="ignore"):
                predicted: Floats = x @ self.coef_.T + self.intercept_
            # A missing or infinite cell shows here, which spares a search of X.
            if np.isfinite(predicted).all():
                return predicted
        return self.model_.predict(self._standardised(x, confounds))[:, self._targets]

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: Any = None, confounds: Any = None
    ) -> float:
        """The targets' mean R². As in a job, it is of what the confounds leave unexplained."""
        z = self.standardised(X, confounds)
        baseline = self.model_.y_coding.baseline(z.basis)
        observed = np.asarray(y, dtype=np.float64).reshape(baseline.shape) - baseline
        predicted = self.model_.predict(z) - baseline
        return float(r2_score(observed, predicted, sample_weight=sample_weight))

    def standardised(self, X: ArrayLike, confounds: Any) -> Standardised:
        return self._standardised(self._features(X, confounds), confounds)

    def _features(self, X: ArrayLike, confounds: Any) -> Floats:
        """A DataFrame's columns are matched by name, and any others it has are passed over."""
        check_is_fitted(self, "model_")
        refuse_other_order(X, confounds=confounds)
        if hasattr(self, "feature_names_in_") and isinstance(X, pd.DataFrame):
            return _matrix(_named_columns(X, self.feature_names_in_), ensure_all_finite=False)
        x = _matrix(X, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=False, skip_check_array=True)
        return x

    def _standardised(self, x: Floats, confounds: Any) -> Standardised:
        assert_all_finite(x, allow_nan=True, input_name="X")
        if codes := self.inputs_.x.missing_codes:
            x = x.copy()
            for column, name in enumerate(self.inputs_.x.variables):
                x[np.isin(x[:, column], codes.get(name, ())), column] = np.nan
        terms = new_confounds(confounds, self.inputs_, len(x))
        return self.model_.standardised(TiledMatrix.of(x), terms)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(repr=False, eq=False)
class LowRankRegressor(TransformerMixin, LinearRegressor):  # type: ignore[misc]
    rank: int | None = None

    @property
    def x_weights_(self) -> Floats:
        """(features, components), on standardised X."""
        return self.model_.x_weights

    @property
    def y_weights_(self) -> Floats:
        """(targets, components), on standardised y."""
        return self.model_.y_weights

    def transform(self, X: ArrayLike, y: ArrayLike | None = None, confounds: Any = None) -> Any:
        """The X scores or, given y, the pair of X scores and Y scores."""
        z = self.standardised(X, confounds)
        x_scores = z.times(self.x_weights_)
        if y is None:
            return x_scores
        targets = np.asarray(y, dtype=np.float64).reshape(len(x_scores), -1)
        return x_scores, self.model_.y_coding.apply(targets, z.basis) @ self.y_weights_

    def fit_transform(
        self, X: ArrayLike, y: ArrayLike, confounds: Any = None, clusters: ArrayLike | None = None
    ) -> Any:
        return self.fit(X, y, confounds, clusters).transform(X, confounds=confounds)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        numbers = range(1, self.x_weights_.shape[1] + 1)
        return np.array([f"component_{number}" for number in numbers], dtype=object)


def _matrix(table: Any, **rules: Any) -> Floats:
    if isinstance(table, pd.DataFrame):
        # scikit-learn would look at each column in turn, which takes longer than a wide fit.
        table = table.to_numpy(np.float64, na_value=np.nan)
    # float32 is kept as it is, since tiles are read as float64.
    x: Floats = check_array(table, dtype=(np.float64, np.float32), input_name="X", **rules)
    return x


def _named_columns(table: pd.DataFrame, names: Any) -> pd.DataFrame:
    if np.array_equal(table.columns, names):
        return table
    frame = table.rename(columns=str)
    if absent := pd.Index(names).difference(frame.columns, sort=False).to_list():
        raise absent_columns(absent, "X")
    return frame.loc[:, list(names)]


def _units(clusters: ArrayLike | None, n_rows: int) -> Indices:
    if clusters is None:
        return np.arange(n_rows)
    codes = Factor.of("clusters", [label_text(label) for label in np.ravel(clusters)]).codes
    if len(codes) != n_rows or (codes < 0).any():
        raise InvalidInputError(
            f"`clusters` names {(codes >= 0).sum():,} rows and X has {n_rows:,}. Give a label for "
            "each row of X."
        )
    return codes
