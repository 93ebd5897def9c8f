"""A downloaded model file as a fitted estimator."""

from dataclasses import fields
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from crossmode.analyses.model_file import read_model
from crossmode.analyses.predict.stored import linear_model_of
from crossmode.analyses.result import ModelCard, Provenance
from crossmode.errors import InvalidInputError
from crossmode.estimators.classifier import Classifier
from crossmode.estimators.linear import LinearRegressor
from crossmode.estimators.regressors import REGRESSORS, Ridge


def load(file: str | Path | BinaryIO) -> LinearRegressor | Classifier:
    """The estimator that predicts as the service does: a `Classifier` if Y was one label."""
    model, provenance = read_model(file)
    card, inputs = model.card, model.card.inputs
    if card.analysis != "predict":
        raise InvalidInputError(
            f"This file holds the components of an '{card.analysis}' job, which predict nothing. "
            "Project new subjects with the service, or read its arrays with numpy.load."
        )
    regressor = _unfitted(card, provenance)
    regressor.adopt(linear_model_of(model), inputs, flat=len(inputs.y.terms) == 1)
    regressor.feature_names_in_ = np.array(inputs.x.variables, dtype=object)
    regressor.n_features_in_ = len(inputs.x.variables)
    regressor.target_names_, regressor.provenance_ = inputs.y.terms, provenance
    if len(inputs.y.variables) == len(inputs.y.levels) == 1:
        (classes,) = inputs.y.levels.values()
        return Classifier(_unfitted(card, provenance)).adopt(regressor, np.array(classes))
    return regressor


def _unfitted(card: ModelCard, provenance: Provenance) -> LinearRegressor:
    """With the parameters as the spec gave them, so that a clone is tuned afresh."""
    spec: dict[str, Any] = provenance.spec
    given = spec | next(model for model in spec["models"] if model["name"] == card.name)
    kind = REGRESSORS.get(card.method, Ridge)
    if card.method == "ols":
        given["alpha"] = 0.0
    return kind(**{field.name: given[field.name] for field in fields(kind) if field.name in given})
