"""A fitted model as plain arrays for the store, and the tables that it exports."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from crossmode.analyses.predict.models import ModelSpec
from crossmode.analyses.result import FittedModel, ModelCard, flattened
from crossmode.analyses.tidy import tidy
from crossmode.core.confounds import ConfoundCoding
from crossmode.core.prediction.conformal import Conformal, far_distance, training_distances
from crossmode.core.prediction.held_out import HeldOut
from crossmode.core.prediction.model import LinearModel
from crossmode.core.prediction.targets import NormalScores, TargetCoding
from crossmode.core.standardise import Standardiser
from crossmode.data.subjects import Subjects

OWN_ARRAYS = ("confound_products", "x_weights", "loadings", "y_weights", "x_covariances")
INTERCEPT = "(intercept)"


def stored_models(
    specs: Sequence[ModelSpec], models: Sequence[LinearModel], subjects: Subjects, held_out: HeldOut
) -> list[FittedModel]:
    distances = training_distances(held_out.problem, models[0])
    stored = []
    for spec, model, predicted in zip(specs, models, held_out.predicted, strict=True):
        parameters = {name: np.asarray(value).tolist() for name, value in model.parameters.items()}
        if model.composition:
            parameters["composition"] = {k: float(w.mean()) for k, w in model.composition.items()}
        card = ModelCard(
            analysis="predict",
            name=spec.label,
            method=spec.method,
            parameters=parameters,
            inputs=subjects.inputs,
            geometry=subjects.geometry,
        )
        arrays = {
            **{name: getattr(model, name) for name in OWN_ARRAYS},
            **flattened(
                x=model.x_coding,
                y=model.y_coding.standardiser,
                confounds=model.confound_coding,
                normal=model.y_coding.normal,
                conformal=Conformal.of(held_out.observed, predicted, held_out.rows),
            ),
            "far_distance": np.array([far_distance(distances)]),
            "training_distances": distances,
        }
        stored.append(FittedModel(card, arrays))
    return stored


def linear_model_of(model: FittedModel) -> LinearModel:
    arrays = model.arrays
    normal = model.part("normal", NormalScores) if "normal_values" in arrays else None
    return LinearModel(
        x_coding=model.part("x", Standardiser),
        y_coding=TargetCoding(model.part("y", Standardiser), normal),
        confound_coding=model.part("confounds", ConfoundCoding),
        confound_products=arrays["confound_products"],
        x_weights=arrays["x_weights"],
        loadings=arrays["loadings"],
        y_weights=arrays["y_weights"],
        x_covariances=arrays["x_covariances"],
        parameters=dict(model.card.parameters),
    )


def _coefficients(stored: FittedModel) -> pa.Table:
    model, inputs = linear_model_of(stored), stored.card.inputs
    intercept, effects = model.offsets()
    terms = inputs.confounds.terms
    terms = [*terms, *(f"{terms[left]}*{terms[right]}" for left, right in model.confound_products)]
    names = [INTERCEPT, *inputs.x.variables, *terms]
    roles = ["intercept"] + ["x"] * len(inputs.x.variables) + ["confound"] * len(terms)
    coefficients = np.vstack([intercept, model.coefficients, effects])
    standardised = np.full_like(coefficients, np.nan)
    standardised[1 : 1 + len(inputs.x.variables)] = model.standardised_coefficients
    return tidy(
        {"target": inputs.y.terms, "term": pa.table({"variable": names, "role": roles})},
        {"coefficient": coefficients.T, "standardised": standardised.T},
    )


def _patterns(stored: FittedModel) -> pa.Table:
    model, inputs = linear_model_of(stored), stored.card.inputs
    patterns = model.patterns()
    standardised = model.x_coding.weight[:, None] * patterns * model.y_coding.standardiser.unit
    return tidy(
        {"target": inputs.y.terms, "variable": inputs.x.variables},
        {"pattern": patterns.T, "standardised": standardised.T},
    )


def _x_weights(stored: FittedModel) -> pa.Table:
    count = stored.arrays["y_weights"].shape[1]
    return tidy(
        {"component": range(1, count + 1), "variable": stored.card.inputs.x.variables},
        {"weight": stored.arrays["x_weights"][:, :count].T},
    )


def _y_weights(stored: FittedModel) -> pa.Table:
    weights = stored.arrays["y_weights"].T
    return tidy(
        {"component": range(1, len(weights) + 1), "variable": stored.card.inputs.y.terms},
        {"weight": weights, "loading": stored.arrays["loadings"][: len(weights)]},
    )


MODEL_TABLES: Mapping[str, Callable[[FittedModel], pa.Table]] = {
    "coefficients": _coefficients,
    "patterns": _patterns,
    "x_weights": _x_weights,
    "y_weights": _y_weights,
}
