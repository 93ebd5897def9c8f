"""One split of the rows: its fit, its held-out scores, and those of its null draws."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.association.adjustment import Adjustment
from crossmode.core.association.algebra import Precision, product, product_precision
from crossmode.core.association.factor import FactorRows, TileSource, any_factor
from crossmode.core.association.fit import Fit
from crossmode.core.association.nulls import NullModel
from crossmode.core.association.relation import Layout, Modes, Relation
from crossmode.core.association.sample import Cells, Sample
from crossmode.core.association.variant import Variant
from crossmode.core.parallel import Work
from crossmode.core.resampling import Drawn
from crossmode.core.splits import Split
from crossmode.core.standardise import CONSTANT_TOLERANCE
from crossmode.core.tiles import TiledMatrix

# From this many cells, two views of tall X are held in single precision, for want of memory.
ROUNDED_FROM = 2**23


@dataclass(frozen=True, eq=False)
class Outline:
    """What folds need of the full fit. That leaves out its factor, which may be as large as X."""

    variant: Variant
    sample: Sample
    x: TiledMatrix
    layout: Layout
    count: int
    batch_size: int
    precision: Precision  # in which tall X is held
    # (n, q): Y free of the cells and confounds, which is what a draw rearranges.
    residual_y: Floats

    @classmethod
    def of(cls, fit: Fit) -> Self:
        sample, relation, layout = fit.sample, fit.relation, fit.relation.layout
        y = sample.cells.centred(relation.y_scaler.residual(sample.y, relation.adjustment.basis))
        count = len(fit.modes.singular)
        values = fit.factor.values
        precision = product_precision(len(values) > 1 and values.size >= ROUNDED_FROM, *values)
        return cls(fit.variant, sample, fit.source.x, layout, count, fit.batch_size, precision, y)


@dataclass(frozen=True, eq=False)
class Fold:
    """One split, with X standardised and reduced by its training rows alone."""

    variant: Variant
    split: Split
    training: Relation
    test_x: FactorRows  # the first view
    test_sample: Sample
    test_basis: Floats
    count: int
    # The test rows that are centred together. None when scores are pooled over splits.
    blocks: Cells | None
    model: NullModel | None
    residual_y: Floats
    # (rank, training rows): fits the confounds with no regard to cells. Cells that go with them
    # would tie the two held-out scores together, so for cell means both lose that fit.
    fitting: Floats | None

    @classmethod
    def of(
        cls, fit: Outline, split: Split, model: NullModel | None, pooled: bool, work: Work
    ) -> Self:
        variant, layout, n_train = fit.variant, fit.layout, len(split.train)
        training, test = fit.sample.take(split.train), fit.sample.take(split.test)
        adjustment = Adjustment.fit(training)
        x = fit.x.select(rows=np.concatenate([split.train, split.test]))
        source = TileSource(x, variant.views, adjustment, test)
        values = any_factor(source, work, fit.precision)
        if (axes := variant.axes(FactorRows(values[:, :n_train]))) is not None:
            values = values @ axes
        test_x, fitting, basis = values[:1, n_train:].copy(), None, adjustment.basis
        if layout.means.any() and basis.size:
            fitting = np.linalg.solve(basis.T @ basis, basis.T).astype(np.float64)
            test_x -= source.test_basis @ product(fitting, values[0, :n_train])
        blocks = Cells.single(len(split.test))
        if model and variant.flips and (site := model.dependence.site) is not None:
            # Flips would break up the differences between sites, which permutations keep.
            sites = np.unique(site[split.test], return_inverse=True)[1]
            blocks = Cells(sites, groups=int(sites.max()) + 1)
        return cls(
            variant,
            split,
            variant.relate(FactorRows(values[:, :n_train]), training.y, adjustment, layout),
            FactorRows(test_x),
            test,
            source.test_basis,
            fit.count,
            None if pooled else blocks,
            model,
            fit.residual_y,
            fitting,
        )

    def observed(self) -> tuple[Modes, Floats]:
        """The training modes, and the test rows' (2, rows, components) X and Y scores."""
        own = self.training
        terms = self._test_terms(own, self.test_sample.y)
        if self.fitting is not None:
            terms = terms - self.test_basis @ (self.fitting @ own.terms)
        return self._held_out(own, terms)

    def for_draws(self, count: int) -> Self:
        assert self.model is not None
        own = self.training
        precision = self.model.precision(own.weights[-1].values, *own.x.values)
        return replace(self, count=count, training=replace(own, x=own.x.rounded(precision)))

    def products(self, scores: Floats) -> Floats:
        """(…, 3, components): Σxy, Σx² and Σy²."""
        deviations = scores if self.blocks is None else self.blocks.centred(scores)
        squares, before = (np.einsum("...ij,...ij->...j", a, a) for a in (deviations, scores))
        # What centring leaves of a constant score is rounding error.
        squares *= squares > CONSTANT_TOLERANCE**2 * before
        return np.stack([np.einsum("...ij,...ij->...j", *deviations), *squares], axis=-2)

    def null(self, span: slice) -> Floats:
        assert self.model is not None
        return self.products(self._held_out(*self._moved(self.model.draws.take(span)))[1])

    def _held_out(self, training: Relation, terms: Floats) -> tuple[Modes, Floats]:
        modes = self.variant.decompose(training, self.count)
        return modes, np.stack([self.test_x.scores(modes.x), terms @ modes.y])

    def _test_terms(self, training: Relation, y: Floats) -> Floats:
        cells = self.test_sample.cells
        return training.layout.terms(training.y_scaler.apply(y, self.test_basis, cells), cells)

    def _moved(self, draws: Drawn) -> tuple[Relation, Floats]:
        """Residuals are rearranged, so that the confounds are fitted anew in every draw."""
        own, parts = self.training, (draws[:, self.split.train], draws[:, self.split.test])
        if draws.dtype.kind != "f":
            y, test_y = (self.residual_y.take(orders, axis=0) for orders in parts)
        elif own.layout.means.any():
            return self._flipped(*parts)
        else:
            y = self.residual_y[self.split.train] * parts[0][..., None]
            test_y = self.residual_y[self.split.test] * parts[1][..., None]
        moved = self.variant.relate(own.x, y, own.adjustment, own.layout)
        return moved, self._test_terms(moved, test_y)

    def _flipped(self, signs: Floats, test_signs: Floats) -> tuple[Relation, Floats]:
        """Cell means are not related anew: their weights and their residual terms are flipped."""
        own, (terms, test_terms) = self.training, self._residual_terms
        weights = [replace(each, values=each.values * signs[..., None]) for each in own.weights]
        test_terms = test_terms * test_signs[..., None]
        if self.fitting is not None:
            test_terms -= self.test_basis @ (self.fitting @ (terms * signs[..., None]))
        return replace(own, matrix=own.x.cross(weights)), test_terms

    @cached_property
    def _residual_terms(self) -> tuple[Floats, Floats]:
        terms = self.training.terms
        mean = terms.mean(axis=0)
        test_terms = self._test_terms(self.training, self.test_sample.y) - mean
        if self.fitting is None:
            return terms[:0], test_terms
        slopes, basis = self.fitting @ terms, self.training.adjustment.basis
        return terms - mean - basis @ slopes, test_terms - self.test_basis @ slopes
