"""Split-half reliability: fit two halves of the subjects apart, and correlate their saliences.

Each half is centred, adjusted and reduced on its own. X keeps the scales of the whole sample, so
that the factor serves both halves and p does not enter.
"""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.adjustment import Adjustment
from crossmode.core.association.factor import Factor, ResampledRows
from crossmode.core.association.sample import Sample
from crossmode.core.association.variant import Variant
from crossmode.core.splits import Split
from crossmode.core.statistics import paired_correlation, ratio


@dataclass(frozen=True, eq=False)
class Halving:
    variant: Variant
    sample: Sample
    adjustment: Adjustment
    factor: Factor
    n_columns: int
    count: int

    def reliability(self, split: Split) -> Floats:
        """(2, components): |r| between the halves' X saliences, and between their Y saliences."""
        (x, y), (other_x, other_y) = self._saliences(split.train), self._saliences(split.test)

        def covariance(left: Floats, right: Floats) -> Floats:
            sums = (self.factor.ones @ left) * (self.factor.ones @ right)
            products: Floats = (left * right).sum(axis=0) - sums / self.n_columns
            return products

        variances = np.maximum(covariance(x, x) * covariance(other_x, other_x), 0)
        x_r = ratio(covariance(x, other_x), np.sqrt(variances))
        y_r = paired_correlation(y, other_y) if len(y) > 2 else np.full(self.count, np.nan)
        return cast(Floats, np.minimum(np.abs([x_r, y_r]), 1))

    def _saliences(self, rows: Indices) -> tuple[Floats, Floats]:
        """A half is a resample that counts each of its rows once."""
        variant, sample = self.variant, self.sample
        counts = np.bincount(rows, minlength=len(sample.y))[None].astype(np.float64)
        x = ResampledRows(self.factor.values, self.adjustment.resampled(counts), variant.views)
        axes = variant.axes(x)
        if axes is not None and axes.shape[-1] < axes.shape[-2]:
            x = replace(x, values=x.values @ axes)
        else:
            axes = None  # To keep them all would only turn a copy of the factor.
        layout = variant.layout(sample.cells, sample.y.shape[1])
        modes = variant.decompose(variant.relate(x, sample.y, x.adjustment, layout), self.count)
        return (modes.x if axes is None else axes @ modes.x)[0], modes.y[0]
