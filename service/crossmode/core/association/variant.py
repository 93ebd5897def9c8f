"""Behaviour PLS, written as the steps that another variant may replace."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, cast

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.adjustment import Adjustment, Scaler, View
from crossmode.core.association.algebra import extended, singular_triplets
from crossmode.core.association.design import Design, written_out
from crossmode.core.association.factor import FactorRows, TileSource, signal_shares
from crossmode.core.association.largest_root import LargestRootStep, signal_axes
from crossmode.core.association.nulls import NullModel, Step
from crossmode.core.association.rearrangement import Rearrangement
from crossmode.core.association.relation import Layout, Modes, Relation
from crossmode.core.association.sample import Cells, Sample
from crossmode.core.parallel import Work


@dataclass(frozen=True, eq=False)
class Anchored:
    """A resample's saliences times S, with the other side's held as in the full sample."""

    y: Floats  # (…, m, k)
    # The X side: either (…, n, k) weights on the resample's standardised rows, for each view,
    x_weights: Sequence[Floats] = ()
    # or (…, r, k) directions among the columns of the full sample's factor.
    x_directions: Floats | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Variant:
    """R holds the correlations of Y with X, in one block for each cell."""

    scale: bool = True
    # Whether the null flips the signs of rows, in place of permuting them.
    flips: ClassVar[bool] = False
    # Whether the largest X salience is made positive.
    free_sign: ClassVar[bool] = True
    # Whether the test's steps use the null model's own draws.
    shares_draws: ClassVar[bool] = True
    # Whether every resample needs the factor's Gram matrix.
    whitens: ClassVar[bool] = False

    @property
    def views(self) -> tuple[View, ...]:
        """How X is prepared. Scores and loadings use the first view, correlations the last."""
        return (View(within=True, scale=self.scale),)

    def layout(self, cells: Cells, n_variables: int) -> Layout:
        return Layout.of(cells, False, n_variables)

    def most_components(self, cells: Cells, q: int, p: int, free_rows: int) -> int:
        return min(cells.count * q, p, free_rows)

    def strata(self, sample: Sample) -> Indices:
        """The categories whose sizes bootstraps and splits keep."""
        return sample.cells.codes

    def axes(self, x: FactorRows) -> Floats | None:
        """The principal axes of the factor to keep, if X is reduced."""
        return None

    def relate(self, x: FactorRows, y: Floats, adjustment: Adjustment, layout: Layout) -> Relation:
        scaler, y = Scaler.fit_apply(y, adjustment, View(within=True, scale=self.scale))
        weights = self.weights(layout.designs(y, adjustment.cells), adjustment.cells)
        return Relation(x, adjustment, layout, scaler, y, weights, x.cross(weights))

    def weights(self, terms: list[Design], cells: Cells) -> list[Design]:
        """D for each view, such that R = Dᵀ Z."""
        freedom = [cells.sizes[..., None] - view.within for view in self.views]
        return [
            replace(each, values=each.values / cells.expand(np.maximum(divisors, 1)))
            for each, divisors in zip(terms, freedom, strict=True)
        ]

    def decompose(self, relation: Relation, count: int | None = None) -> Modes:
        y, singular, x = singular_triplets(relation.matrix, count)
        return Modes(singular, x, y)

    def scores(self, relation: Relation, modes: Modes) -> tuple[Floats, Floats]:
        return relation.x.scores(modes.x), relation.y_scores(modes.y)

    def balance(self, cells: Cells) -> Floats:
        """What each row's Y score is multiplied by when X is correlated with it."""
        return np.ones((1, 1))

    def steps(
        self, relation: Relation, modes: Modes, model: NullModel, source: TileSource, work: Work
    ) -> Iterator[Step]:
        """The default test, made a step at a time, since it may stop early.

        If R has no more than j components, then D and F have nothing in common outside them.
        """
        design, factor = written_out(relation.weights), relation.x.values[0]
        nuisance = relation.adjustment.nuisance
        whole = Rearrangement.of(design, factor, nuisance, model)
        held = whole.hold(work) if len(modes.singular) > 1 else None
        whole = whole.using(held)
        yield LargestRootStep.of(whole)
        # Only what lies within sites is rearranged, so only its components are used up.
        inside = replace(whole, fixed=None)
        observed = inside.observed()[0]
        axes = signal_axes(observed, [inside])
        del whole, inside  # Each step holds a copy of F.
        saliences = observed.T @ axes
        if source.x.shape[1] > len(factor):
            saliences *= signal_shares(factor)[:, None]
        for index in range(1, len(modes.singular)):
            scores = design @ axes[:, :index]
            spent = extended(saliences[:, :0], saliences[:, :index])
            rest = design - scores @ axes[:, :index].T
            part = Rearrangement.of(rest, factor, nuisance, model, scores, spent)
            if held:
                mixing = np.eye(len(axes)) - axes[:, :index] @ axes[:, :index].T
                part = part.using(replace(held, mixing=mixing))
            yield LargestRootStep.of(part)
            del part

    def details(self, singular: Floats) -> dict[str, Floats]:
        """What else there is to say of each component, by name."""
        return {}

    def familywise(self, p_values: Floats) -> Floats:
        return np.maximum.accumulate(p_values)

    def anchored(self, relation: Relation, modes: Modes) -> Anchored:
        """R_b U and R_bᵀ V."""
        return Anchored(relation.matrix @ modes.x, [each @ modes.y for each in relation.weights])

    def replicate_gain(self, modes: Modes) -> Floats:
        """What the X saliences are multiplied by to be on the scale of their replicates."""
        return modes.singular

    def agreement(self, relation: Relation, own: Modes, modes: Modes) -> Floats:
        """(…, k, k): the inner product of each of a resample's components with each of ours."""
        return cast(Floats, own.y.mT @ modes.y)
