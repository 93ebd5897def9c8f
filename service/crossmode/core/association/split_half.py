"""Split-half reliability: fit two halves of the subjects apart, and correlate their saliences.

Each half is centred, adjusted and reduced on its own. X keeps the scales of the whole sample, so
that the factor serves both halves and p does not enter.
"""

from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.adjustment import Adjustment
from crossmode.core.association.factor import Factor, FactorRows
from crossmode.core.association.sample import Sample
from crossmode.core.association.variant import Variant
from crossmode.core.splits import Split
from crossmode.core.statistics import paired_correlation, ratio


@dataclass(frozen=True, eq=False)
class Halving:
    variant: Variant
    sample: Sample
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
        return np.minimum(np.abs([x_r, y_r]), 1)

    def _saliences(self, rows: Indices) -> tuple[Floats, Floats]:
        variant, half = self.variant, self.sample.take(rows)
        adjustment = Adjustment.fit(half)
        values = np.stack(
            [
                adjustment.residual(layer[rows], view.within)
                for layer, view in zip(self.factor.values, variant.views, strict=True)
            ]
        )
        axes = variant.axes(values[0])
        x = FactorRows(values if axes is None else values @ axes)
        layout = variant.layout(half.cells, half.y.shape[1])
        modes = variant.decompose(variant.relate(x, half.y, adjustment, layout), self.count)
        return modes.x if axes is None else axes @ modes.x, modes.y
