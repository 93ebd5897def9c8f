"""What a model needs to say how far off it may be: interval widths, and who is an outlier."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices, Mask
from crossmode.core.prediction.model import LinearModel
from crossmode.core.prediction.problem import Problem
from crossmode.core.tiles import spans

QUANTILES = 1_000
DISTANCE_ROWS = 256
# A subject is far outside if this much farther out than 99 in 100 training subjects.
FAR = 1.5


@dataclass(frozen=True, eq=False)
class Conformal:
    """Cross-conformal intervals, from the absolute errors on every split's test rows."""

    quantiles: Floats  # (q, QUANTILES): at levels 1/QUANTILES, … 1
    count: Indices  # (q,): the distinct rows that they come from

    @classmethod
    def of(cls, observed: Floats, predicted: Floats, rows: Indices) -> Self:
        """`observed` (m, q) is NaN where a score is missing, and `rows` (m,) may repeat."""
        ordered = np.empty(observed.shape[::-1])
        # A block at a time, the transpose stays in the cache.
        for span in spans(len(rows), 512):
            ordered[:, span] = np.abs(predicted[span] - observed[span]).T
        known = ~np.isnan(ordered)
        ordered.sort(axis=1)
        seen = np.count_nonzero(known, axis=1)
        count = np.count_nonzero(known.take(np.unique(rows, return_index=True)[1], axis=1), axis=1)
        places = -(-np.outer(seen, np.arange(1, QUANTILES + 1)) // QUANTILES) - 1
        return cls(np.take_along_axis(ordered, places, axis=1), count)

    def half_widths(self, coverage: float) -> Floats:
        """(q,). NaN where too few subjects were tested to promise this coverage."""
        level = coverage * (self.count + 1) / np.maximum(self.count, 1)
        place = np.ceil(np.round(level * QUANTILES, 9)).astype(np.intp) - 1
        widths = self.quantiles[np.arange(len(place)), place.clip(0, QUANTILES - 1)]
        return np.where(place < QUANTILES, widths, np.nan)


def training_distances(problem: Problem, model: LinearModel) -> Floats:
    """`Standardised.distances` of a sample of the training rows, in rising order."""
    n_rows = len(problem.y)
    rows = np.linspace(0, n_rows - 1, min(n_rows, DISTANCE_ROWS)).astype(np.intp)
    z = model.standardised(problem.x.select(rows), problem.confounds.take(rows))
    return np.sort(z.distances())


def far_distance(training: Floats) -> float:
    """Past this distance, a subject is unlike the training subjects."""
    return FAR * float(training[int(0.99 * len(training))])


def recognised(distances: Floats, training: Floats) -> Mask:
    """The rows that lie exactly as far out as a training row, and so are that row."""
    if len(np.unique(training.round(9))) <= 0.95 * len(training):
        # Few and discrete variables put different subjects in one place.
        return np.zeros(len(distances), dtype=bool)
    nearest = np.searchsorted((training[1:] + training[:-1]) / 2, distances)
    return np.isclose(distances, training[nearest], rtol=1e-12, atol=0)
