"""The contrasts of `contrast_pls`, written in the spec or uploaded as a table."""

import numpy as np

from crossmode.analyses.associate.spec import ContrastTable
from crossmode.analyses.associate.study import Study
from crossmode.core.arrays import Floats
from crossmode.data.blocks import Catalogue
from crossmode.errors import InvalidInputError, listing

Given = dict[str, list[float]] | list[list[float]] | ContrastTable
# Weights such as 0.33, 0.33, −0.67 sum to zero as nearly as they were typed.
SUM_TOLERANCE = 0.02


def contrast_matrix(given: Given, study: Study, catalogue: Catalogue) -> tuple[list[str], Floats]:
    """The contrasts' names, and their weights as columns of unit length."""
    rows = study.cell_names.names
    if study.y_names:
        rows = [f"{cell}: {y}".removeprefix(": ") for cell in rows for y in study.y_names]
    contrasts = _named(given, rows, catalogue)
    if not contrasts:
        raise InvalidInputError("The table of contrasts has no column of numbers.", "contrasts")
    for name, weights in contrasts.items():
        if len(weights) != len(rows):
            fault = f"has {len(weights)} weights, and needs {len(rows)}: for {listing(rows, 12)}"
        elif not np.isfinite(weights).all() or not weights.any():
            fault = "has an empty cell, or nothing but zeros"
        elif not study.y_names and abs(weights.sum()) > SUM_TOLERANCE * np.abs(weights).sum():
            fault = f"sums to {weights.sum():g}, and a contrast of cell means must sum to 0"
        else:
            continue
        raise InvalidInputError(f"The contrast {listing([name])} {fault}.", "contrasts")
    matrix = np.column_stack(list(contrasts.values()))
    if not study.y_names:
        matrix -= matrix.mean(axis=0)
    return list(contrasts), matrix / np.linalg.norm(matrix, axis=0)


def _named(given: Given, rows: list[str], catalogue: Catalogue) -> dict[str, Floats]:
    if isinstance(given, list):
        given = {f"contrast {number}": weights for number, weights in enumerate(given, start=1)}
    if isinstance(given, dict):
        return {name: np.array(weights, dtype=np.float64) for name, weights in given.items()}
    dataset = catalogue(given.dataset)
    order = np.arange(dataset.n_rows)
    for cells in [
        *(key.values for key in dataset.labels.keys.values()),
        *dataset.labels.text.values(),
    ]:
        if len(cells) == len(rows) and set(cells) == set(rows):
            order = np.array([cells.index(row) for row in rows])
    return {
        name: np.array(dataset.values[order, column], dtype=np.float64)
        for column, name in enumerate(dataset.columns)
        if dataset.ranges[0, column] and name not in dataset.labels.bookkeeping
    }
