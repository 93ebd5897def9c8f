"""The half of a bootstrap that p does not enter: refit each resample on the factor.

What is left for the X side is a set of weights on X's rows, which `tile_replicates` applies.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.adjustment import Adjustment
from crossmode.core.association.factor import ResampledRows
from crossmode.core.association.fit import Fit, correlating_weights, y_weights
from crossmode.core.association.relation import Relation
from crossmode.core.association.rescaling import Kind, Precision, Reals, Rescaling, stack
from crossmode.core.association.tile_replicates import RowWeights
from crossmode.core.resampling import BootstrapDraws

Small = Kind | Literal["cell_means"]


@dataclass(frozen=True, eq=False)
class Replicates:
    """A batch of resamples."""

    rows: RowWeights
    # (resamples, m, k) by kind, and (resamples, cells, k) for the cells' mean X scores.
    y: dict[Small, Floats]


@dataclass(frozen=True, eq=False)
class Resampler:
    fit: Fit
    draws: BootstrapDraws
    loadings: bool
    # The components whose cross-loadings are replicated.
    crossed: Indices
    precision: Precision

    def batch(self, span: slice) -> Replicates:
        """A span that stops at 0 stands for the sample itself."""
        ones = np.ones((1, len(self.fit.sample.y)), dtype=np.intp)
        direct: list[Floats] = []
        rescalings: dict[bool, list[Rescaling]] = defaultdict(list)
        small: dict[Small, list[Floats]] = defaultdict(list)
        for counts in self.draws.counts(span) if span.stop else ones:
            x, relation = self._resample(counts)
            weights: dict[bool, dict[Kind, Floats]] = defaultdict(dict)
            direct += self._saliences(x, relation, weights, small)
            if self.loadings:
                self._loadings(relation, weights, small)
            for within, by_kind in weights.items():
                original = self.fit.source.adjustment.blocks(within)
                designs = self._designs(relation, original.count, "salience" in by_kind)
                rescalings[within].append(Rescaling.of(x, original, within, by_kind, designs))
        rows = RowWeights(
            stack(direct, self.precision) if direct else None,
            [Rescaling.stacked(alike, self.precision) for alike in rescalings.values()],
        )
        return Replicates(rows, {kind: np.stack(arrays) for kind, arrays in small.items()})

    @cached_property
    def square_v(self) -> Reals | None:
        """V, if all the components are described and R_b U follows from the X side's replicates."""
        fit, v = self.fit, self.fit.modes.y
        rescaled = fit.variant.anchored(fit.relation, fit.modes).x_weights is not None
        if len(v) != v.shape[1] or not (rescaled and fit.variant.views[0].scale):
            return None
        return v.astype(self.precision) if np.allclose(v @ v.T, np.eye(len(v)), 0, 1e-9) else None

    def _designs(self, relation: Relation, n_blocks: int, rescaled: bool) -> list[Floats]:
        """Each block's columns of D, for the rows of R_b U that need the resample's scales."""
        layout = relation.layout
        wanted = ~layout.means & (rescaled and self.square_v is None)
        return [relation.weights[-1][:, wanted & (layout.cell == c)] for c in range(n_blocks)]

    def _resample(self, counts: Indices) -> tuple[ResampledRows, Relation]:
        fit, rows = self.fit, np.repeat(np.arange(len(counts)), counts)
        sample = fit.sample.take(rows)
        adjustment = Adjustment.fit(sample)
        x = ResampledRows(fit.factor.values, counts, rows, adjustment, fit.variant.views)
        return x, fit.variant.relate(x, sample.y, adjustment, fit.relation.layout)

    def _saliences(
        self,
        x: ResampledRows,
        relation: Relation,
        weights: dict[bool, dict[Kind, Floats]],
        small: dict[Small, list[Floats]],
    ) -> list[Floats]:
        """Returns the weights, if any, that apply to the sample's own Z with no rescaling."""
        fit, direct = self.fit, []
        anchored = fit.variant.anchored(relation, fit.modes)
        small["salience"].append(anchored.y)
        if relation.layout.means.any():
            small["cell_means"].append(x.adjustment.cells.means(x.scores(fit.modes.x)[0]))
        if anchored.x_weights is None:
            assert fit.factor.dual is not None
            assert anchored.x_directions is not None
            return [(fit.factor.dual @ anchored.x_directions).T]
        for layer, view in zip(anchored.x_weights, x.views, strict=True):
            if view.scale:
                weights[view.within]["salience"] = layer
            else:
                direct.append(x.scatter(x.adjustment.transposed(layer, view.within)).T)
        return [np.sum(direct, axis=0)] if direct else []

    def _loadings(
        self,
        relation: Relation,
        weights: dict[bool, dict[Kind, Floats]],
        small: dict[Small, list[Floats]],
    ) -> None:
        """From the resample's own components, matched by their index alone."""
        variant, modes, adjustment = self.fit.variant, self.fit.modes, relation.adjustment
        own = variant.decompose(relation, len(modes.singular))
        own = own.signed(np.where(variant.agreement(relation, own, modes) < 0, -1.0, 1.0))
        x_scores, y_scores = variant.scores(relation, own)
        y = y_weights(relation, own.y, x_scores, y_scores)
        within = variant.views[0].within
        blocks = adjustment.blocks(within)
        small["loading"].append(y.loading)
        weights[within]["loading"] = correlating_weights(x_scores, blocks)
        if len(self.crossed):
            balanced = y_scores[:, self.crossed] * variant.balance(adjustment.cells)
            small["cross_loading"].append(y.cross_loading[:, self.crossed])
            weights[within]["cross_loading"] = correlating_weights(balanced, blocks)
