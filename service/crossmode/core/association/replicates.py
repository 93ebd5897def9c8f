"""The half of a bootstrap that p does not enter: refit a batch of resamples on the factor.

What is left for the X side is a set of weights on X's rows, which `tile_replicates` applies.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.algebra import Precision, Reals
from crossmode.core.association.factor import ResampledRows
from crossmode.core.association.fit import Fit, correlating_weights
from crossmode.core.association.relation import Relation
from crossmode.core.association.rescaling import Kind, Rescaling, by_row
from crossmode.core.association.ties import aligned
from crossmode.core.resampling import BootstrapDraws

Small = Kind | Literal["cell_means"]
# As a span of resamples, this stands for the sample itself.
SAMPLE = slice(0, 0)


@dataclass(frozen=True, eq=False)
class Replicates:
    """A batch of resamples."""

    # (resamples, m, k) by kind, and (resamples, cells, k) for the cells' mean X scores.
    y: dict[Small, Floats]
    # (resamples, k, n): salience weights that apply to the sample's own Z. They sum to 0.
    direct: Reals | None
    rescalings: list[Rescaling]


@dataclass(frozen=True, eq=False)
class Resampler:
    fit: Fit
    draws: BootstrapDraws
    loadings: bool
    # The components whose cross-loadings are replicated.
    crossed: Indices
    precision: Precision
    ties: list[Indices] = field(default_factory=list)

    def relation(self, span: slice) -> Relation:
        fit = self.fit
        counts = np.ones((1, len(fit.sample.y))) if span == SAMPLE else self.draws.counts(span)
        adjustment = fit.source.adjustment.resampled(counts.astype(np.float64))
        x = ResampledRows(fit.factor.values, adjustment, fit.variant.views)
        return fit.variant.relate(x, fit.sample.y, adjustment, fit.relation.layout)

    def agreement(self, span: slice) -> Floats:
        """Of the components up to the last that passed."""
        variant, relation, count = self.fit.variant, self.relation(span), self.crossed[-1] + 1
        own = variant.decompose(relation, count)
        return variant.agreement(relation, own, self.fit.modes.take(slice(count)))

    def batch(self, span: slice) -> Replicates:
        fit, variant, relation = self.fit, self.fit.variant, self.relation(span)
        x, adjustment = relation.x, relation.adjustment
        anchored = variant.anchored(relation, fit.modes)
        y: dict[Small, Floats] = {"salience": anchored.y}
        weights: dict[bool, dict[Kind, Floats]] = defaultdict(dict)
        direct = []
        if anchored.x_directions is not None:
            direct.append(fit.factor.dual(anchored.x_directions))
        for layer, view in zip(anchored.x_weights, variant.views, strict=False):
            if view.scale:
                weights[view.within]["salience"] = layer
            else:
                direct.append(adjustment.transposed(layer, view.within))
        if relation.layout.means.any():
            y["cell_means"] = adjustment.cells.means(x.scores(fit.modes.x))
        if self.loadings:
            y_loadings, x_weights = self._loadings(relation)
            y |= y_loadings
            weights[variant.views[0].within] |= x_weights
        return Replicates(
            y,
            by_row(np.sum(direct, axis=0), self.precision) if direct else None,
            [self._rescaling(relation, within, each) for within, each in weights.items()],
        )

    @cached_property
    def square_v(self) -> Floats | None:
        """V, if all the components are described and R_b U follows from the X side's replicates."""
        fit, v = self.fit, self.fit.modes.y
        if len(v) != v.shape[1] or fit.variant.whitens or not fit.variant.views[0].scale:
            return None
        return v if np.allclose(v @ v.T, np.eye(len(v)), 0, 1e-9) else None

    def y_side(self, batch: Replicates, scores: list[Floats]) -> dict[Small, Floats]:
        """The batch's `y`, with R_b U in the resamples' own scales, from all tiles' `scores`."""
        if not scores:
            return batch.y
        if self.square_v is not None:
            # V Vᵀ = I, so R_b U = V (R_bᵀ V)ᵀ U, which costs far less.
            return batch.y | {"salience": self.square_v @ scores[0]}
        blocks = [block for each in batch.rescalings for block in each.blocks]
        designs = [block.design for block in blocks if block.design.size]
        salience = batch.y["salience"].copy()
        salience[:, ~self.fit.relation.layout.means] = np.hstack(
            [design @ each.mT for design, each in zip(designs, scores, strict=True)]
        )
        return batch.y | {"salience": salience}

    def _rescaling(
        self, relation: Relation, within: bool, weights: dict[Kind, Floats]
    ) -> Rescaling:
        wanted = within and "salience" in weights and self.square_v is None
        design = relation.weights[-1].values[..., : None if wanted else 0]
        return Rescaling.of(relation.adjustment, within, weights, design, self.precision)

    def _loadings(self, relation: Relation) -> tuple[dict[Small, Floats], dict[Kind, Floats]]:
        """Y's, and the weights that give X's: from the resample's own components, by index."""
        variant, modes, adjustment = self.fit.variant, self.fit.modes, relation.adjustment
        own = variant.decompose(relation, len(modes.singular))
        agreement = variant.agreement(relation, own, modes)
        signs = np.where(agreement.diagonal(axis1=1, axis2=2) < 0, -1.0, 1.0)
        x_scores, y_scores = variant.scores(relation, own.signed(signs))
        # For each kind, the scores that Y's and X's variables are correlated with.
        balanced = y_scores * variant.balance(adjustment.cells)
        scores: dict[Kind, list[Floats]] = {"loading": [y_scores, x_scores]}
        if len(self.crossed):
            scores["cross_loading"] = [each[..., self.crossed] for each in (x_scores, balanced)]
        if self.ties:
            agreement *= signs[..., None]
            scores["aligned"] = [
                aligned(each, agreement, self.ties) for each in (x_scores, balanced)
            ]
        of_y = [each for each, _ in scores.values()]
        y = relation.layout.correlations(relation.y, adjustment.cells, np.concatenate(of_y, -1))
        edges = np.cumsum([each.shape[-1] for each in of_y[:-1]], dtype=np.intp)
        blocks = adjustment.blocks(variant.views[0].within)
        return (
            dict(zip(scores, np.split(y, edges, axis=-1), strict=True)),
            {kind: correlating_weights(of_x, blocks) for kind, (_, of_x) in scores.items()},
        )
