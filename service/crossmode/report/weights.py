"""The weights of X's variables as a file in the shape that X came in."""

from typing import Literal

import numpy as np

from crossmode.analyses.jobs import model_table
from crossmode.analyses.result import FittedModel, Result
from crossmode.data.geometry import Geometry
from crossmode.errors import InvalidInputError, NotFoundError, listing
from crossmode.report.rows import Rows
from crossmode.report.shaped_files import ShapedFile, shaped_file

ComponentMeasure = Literal[
    "loading", "cross_loading", "salience", "bootstrap_ratio", "loading_ratio"
]
ModelMeasure = Literal["pattern", "coefficient"]


def component_weights(
    result: Result, component: int, measure: ComponentMeasure, fdr: float | None = None
) -> ShapedFile:
    """With `fdr`, a variable whose q-value is higher gets no weight."""
    if "x_weights" not in result.tables:
        raise NotFoundError(
            "Only an `associate` job has components. For a model's weights, GET "
            "/v1/models/{id}/weights."
        )
    geometry, table = _known(result.geometry, "x_weights"), Rows(result.tables["x_weights"])
    if component not in (described := table.distinct("component")):
        raise NotFoundError(
            f"Component {component} has no weights: this job has them for the first "
            f"{len(described)}. Run it with a higher `components`."
        )
    weights = table.where(component=component)
    for column in (measure, "q_value") if fdr else (measure,):
        if not weights.has(column):
            raise NotFoundError(
                f"Component {component} has no `{column}`. Ratios need `bootstraps`, and q-values "
                "also need a component that passed the test."
            )
    values = weights.numbers(measure)
    if fdr:
        values = np.where(weights.numbers("q_value") <= fdr, values, np.nan)
    return shaped_file(geometry, weights.values("variable"), values)


def model_weights(
    model: FittedModel, target: str | None, measure: ModelMeasure, standardised: bool = False
) -> ShapedFile:
    if model.card.analysis != "predict":
        raise NotFoundError(
            "Only a model that predicts has coefficients and patterns. For this one's components, "
            "GET /v1/jobs/{id}/weights."
        )
    geometry, targets = _known(model.card.geometry, f"{measure}s"), model.card.inputs.y.terms
    if target is None and len(targets) == 1:
        target = targets[0]
    if target not in targets:
        received = "no `target`" if target is None else f"the target {listing([target])}"
        raise InvalidInputError(
            f"Received {received}. Choose one of {listing(targets, 40)}.", "target"
        )
    weights = Rows(model_table(model, f"{measure}s")).where(target=target)
    if weights.has("role"):
        weights = weights.where(role="x")
    values = weights.numbers("standardised" if standardised else measure)
    return shaped_file(geometry, weights.values("variable"), values)


def _known(geometry: Geometry | None, table: str) -> Geometry:
    if geometry is None:
        raise NotFoundError(
            "X is a plain table, or comes from several blocks, so it has no shape to put weights "
            f"back in. The table `{table}` has them by name."
        )
    return geometry
