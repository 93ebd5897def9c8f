"""What kind of connectivity numbers are, so that a model is never applied to another kind."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from crossmode.core.arrays import Floats, Indices
from crossmode.core.tiles import spans
from crossmode.data.ranges import TILE_CELLS
from crossmode.errors import InvalidInputError

Measure = Literal["pearson", "ledoit_wolf", "partial"]
Scale = Literal["r", "z", "bounded", "unbounded"]
MEASURES = {
    "pearson": "Pearson correlations",
    "ledoit_wolf": "Ledoit-Wolf correlations",
    "partial": "partial correlations, from the Ledoit-Wolf covariance",
}
SCALES = {
    "r": "correlations (r)",
    "z": "Fisher's z",
    "bounded": "values within ±1, as correlations are",
    "unbounded": "values beyond ±1, which are no correlations",
}
CONFLICTS = ({"r", "z"}, {"r", "unbounded"}, {"z", "bounded"})
# Rounding, in text or in float32, stays below this.
ROUNDING = 1e-5
LARGEST_CORRELATION = 1 - 1e-7


class Connectivity(BaseModel, frozen=True):
    # Known if it was computed from time series.
    measure: Measure | None = None
    # A reader says "r" or "z" where it knows. Otherwise only the values' range tells anything.
    scale: Scale | None = None

    def seen_in(self, ranges: Floats) -> Self:
        """With a scale, given the ranges of the columns in use."""
        seen = "unbounded" if largest(ranges[1:]) > 1 + ROUNDING else "bounded"
        return self.model_copy(update={"scale": self.scale or seen})

    def refuse_unless_like(self, trained: Self, field: str) -> None:
        if self.measure and trained.measure and self.measure != trained.measure:
            found, wanted = MEASURES[self.measure], MEASURES[trained.measure]
            advice = f"Read it again with options.connectivity set to '{trained.measure}'."
        elif self.scale and trained.scale and {self.scale, trained.scale} in CONFLICTS:
            found, wanted = SCALES[self.scale], SCALES[trained.scale]
            advice = (
                "Read it again with options.fisher_z, or with options.already_z if it is z."
                if trained.scale in ("z", "unbounded")
                else "Upload correlations, without options.fisher_z."
            )
        else:
            return
        raise InvalidInputError(
            f"`{field}` holds {found}, but the model was trained on {wanted}. {advice}", field
        )


def to_fisher_z(values: NDArray[Any], columns: Indices | None = None) -> None:
    """In place. A correlation of ±1 becomes ±8.4 rather than infinite."""
    chosen = slice(None) if columns is None else columns
    for rows in spans(len(values), max(1, TILE_CELLS // values.shape[1])):
        tile = values[rows, chosen]
        if (size := largest(tile)) > 1 + ROUNDING:
            raise InvalidInputError(
                f"Fisher's z needs correlations, but the data has a value of size {size:.4g}. "
                "If the values are already z, leave options.fisher_z out.",
                "options.fisher_z",
            )
        values[rows, chosen] = np.arctanh(tile.clip(-LARGEST_CORRELATION, LARGEST_CORRELATION))


def largest(values: NDArray[Any]) -> float:
    return float(np.fmax.reduce(np.abs(values), axis=None, initial=0))
