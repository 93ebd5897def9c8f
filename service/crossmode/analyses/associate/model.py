"""The stored model: all that it takes to project new subjects onto the components."""

from collections.abc import Callable, Mapping
from typing import cast

import numpy as np
import pyarrow as pa

from crossmode.analyses.associate.cells import COLUMNS, CellNames
from crossmode.analyses.associate.spec import AssociateSpec
from crossmode.analyses.associate.study import Study
from crossmode.analyses.associate.tables import numbered
from crossmode.analyses.result import Findings, FittedModel, ModelCard, flattened
from crossmode.analyses.spec import NewSubjects
from crossmode.analyses.tidy import tidy
from crossmode.core.arrays import Floats
from crossmode.core.association.adjustment import Scaler
from crossmode.core.association.factor import tile_width
from crossmode.core.association.fit import Solution
from crossmode.core.association.relation import Layout
from crossmode.core.association.sample import Cells
from crossmode.core.confounds import ConfoundCoding
from crossmode.core.statistics import paired_correlation
from crossmode.core.tiles import spans
from crossmode.data.subjects import Subjects

PARAMETERS = {"scale", "centring", "x_reduction", "y_reduction", "alpha", "alpha_y", "seeds"}


def fitted_model(
    spec: AssociateSpec, study: Study, layout: Layout, solution: Solution
) -> FittedModel:
    arrays = flattened(
        x=solution.x_scaler, y=solution.y_scaler, confounds=solution.adjustment.coding
    )
    arrays |= {
        "x_columns": study.x_columns,
        "x_salience": solution.x.salience,
        "y_salience": solution.y.salience,
        "layout": np.stack([layout.cell, layout.variable]),
    }
    parameters = spec.model_dump(mode="json", include=PARAMETERS, exclude_none=True)
    parameters |= {"components": solution.x_scores.shape[1], **study.cell_names.levels}
    inputs = study.subjects.inputs
    if study.y_names != inputs.y.terms:
        inputs = inputs.model_copy(update={"y": type(inputs.y)()})
    card = ModelCard(
        analysis=spec.analysis,
        name=spec.method,
        method=spec.method,
        parameters=parameters,
        inputs=inputs,
        geometry=study.subjects.geometry,
    )
    return FittedModel(card, arrays)


def apply(model: FittedModel, subjects: Subjects, request: NewSubjects) -> Findings:
    """`predicted` is the X score. With `y`, the Y scores and their correlations come too."""
    arrays, has_y = model.arrays, bool(request.y and model.card.inputs.y.variables)
    coding, x_scaler = model.part("confounds", ConfoundCoding), model.part("x", Scaler)
    basis = coding.basis(subjects.confounds)
    cells = Cells.single(subjects.n_rows)
    if has_y or len(x_scaler.weight) > 1:
        parameters = cast(dict[str, list[str]], model.card.parameters)
        levels = {name: parameters[name] for name in COLUMNS if name in parameters}
        cells = CellNames(levels).cells(subjects)
    x, saliences = subjects.x.select(columns=arrays["x_columns"]), arrays["x_salience"]
    x_scores = np.zeros((subjects.n_rows, saliences.shape[1]))
    for span in spans(x.shape[1], tile_width(subjects.n_rows)):
        tile = x_scaler.columns(span).apply(x.read(columns=span), basis, cells)
        x_scores += tile @ saliences[span]
    y_scores, tables = np.full_like(x_scores, np.nan), {}
    if has_y:
        y = model.part("y", Scaler).apply(subjects.y, basis, cells)
        scored = ~np.isnan(subjects.y).all(axis=1)
        y_scores[scored] = (Layout(*arrays["layout"]).terms(y, cells) @ arrays["y_salience"])[
            scored
        ]
        tables["components"] = _agreement(x_scores[scored], y_scores[scored])
    components = numbered(saliences.shape[1])
    targets = pa.table({"target": [f"component_{k}" for k in components], "component": components})
    predictions = tidy(
        {"row": subjects.keys, "component": targets},
        {"predicted": x_scores, "x_score": x_scores, "y_score": y_scores},
    )
    return Findings({"predictions": predictions, **tables})


def _agreement(x_scores: Floats, y_scores: Floats) -> pa.Table:
    correlation = paired_correlation(x_scores, y_scores) if len(x_scores) > 2 else np.nan
    columns = {"correlation": correlation, "n_rows": len(x_scores)}
    return tidy({"component": numbered(x_scores.shape[1])}, columns)


def _saliences(model: FittedModel) -> pa.Table:
    names, saliences = model.card.inputs.x.variables, model.arrays["x_salience"]
    variables = [names[column] for column in model.arrays["x_columns"].tolist()]
    axes = {"component": numbered(saliences.shape[1]), "variable": variables}
    return tidy(axes, {"salience": saliences.T})


MODEL_TABLES: Mapping[str, Callable[[FittedModel], pa.Table]] = {"saliences": _saliences}
