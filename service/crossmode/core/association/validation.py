"""Do the components hold in other subjects? Correlations of held-out scores."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.adjustment import Adjustment
from crossmode.core.association.factor import FactorRows, TileSource, any_factor
from crossmode.core.association.fit import Fit
from crossmode.core.association.nulls import NullModel
from crossmode.core.association.relation import Layout, Modes, Relation
from crossmode.core.association.sample import Cells, Sample
from crossmode.core.association.variant import Variant
from crossmode.core.lazy import Lazy
from crossmode.core.parallel import Work
from crossmode.core.resampling import Drawn
from crossmode.core.splits import Split
from crossmode.core.standardise import CONSTANT_TOLERANCE
from crossmode.core.statistics import permutation_p, ratio
from crossmode.core.tiles import TiledMatrix, spans

# With a test set smaller than this, the held-out scores of all splits are pooled.
FEWEST_TEST_ROWS = 5


@dataclass(frozen=True, eq=False)
class Validation:
    correlation: Floats  # (components,)
    p_value: Floats  # (components,)
    null: Floats  # (draws, components)
    # (splits, components): the held-out r, and the most similar component of the full fit.
    split_correlation: Floats
    matched: Indices
    # For each split, (2, test rows, components): X and Y scores, signed like the full fit's.
    scores: list[Floats]


@dataclass(frozen=True, eq=False)
class Outline:
    """What folds need of the full fit. That leaves out its factor, which may be as large as X."""

    variant: Variant
    sample: Sample
    x: TiledMatrix
    layout: Layout
    count: int
    batch_size: int
    # (n, q): Y free of the cells and confounds, which is what a draw rearranges.
    residual_y: Floats

    @classmethod
    def of(cls, fit: Fit) -> Self:
        sample, relation, layout = fit.sample, fit.relation, fit.relation.layout
        y = sample.cells.centred(relation.y_scaler.residual(sample.y, relation.adjustment.basis))
        count = len(fit.modes.singular)
        return cls(fit.variant, sample, fit.source.x, layout, count, fit.batch_size, y)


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
        values = any_factor(source, work)
        if (axes := variant.axes(values[0, :n_train])) is not None:
            values = values @ axes
        test_x, fitting, basis = values[:1, n_train:].copy(), None, adjustment.basis
        if layout.means.any() and basis.size:
            fitting = np.linalg.solve(basis.T @ basis, basis.T).astype(np.float64)
            test_x -= source.test_basis @ (fitting @ values[0, :n_train])
        blocks = Cells.single(len(split.test))
        if model and variant.flips and (site := model.dependence.site) is not None:
            # Flips would break up the differences between sites, which permutations keep.
            sites = np.unique(site[split.test], return_inverse=True)[1]
            blocks = Cells(sites, groups=sites.max() + 1)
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

    def for_draws(self) -> Self:
        assert self.model is not None
        own = self.training
        precision = self.model.precision(own.weights[-1].values, *own.x.values)
        return replace(self, training=replace(own, x=own.x.rounded(precision)))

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

    @Lazy
    def _residual_terms(self) -> tuple[Floats, Floats]:
        terms = self.training.terms
        mean = terms.mean(axis=0)
        test_terms = self._test_terms(self.training, self.test_sample.y) - mean
        if self.fitting is None:
            return terms[:0], test_terms
        slopes, basis = self.fitting @ terms, self.training.adjustment.basis
        return terms - mean - basis @ slopes, test_terms - self.test_basis @ slopes


def cross_validate(
    fit: Outline, splits: list[Split], model: NullModel | None, x_scores: Floats, work: Work
) -> Validation:
    """A split's component j is scored as component j. `x_scores` only label and sign it."""
    pooled = min(len(split.test) for split in splits) < FEWEST_TEST_ROWS
    count, described = fit.count, x_scores.shape[1]
    n_draws = len(model.draws) if model else 0
    # The first row is the observed one, and the others are null draws.
    totals = np.zeros((1 + n_draws, 3 if pooled else 2, count))
    correlations, matched, scores = [], [], []
    for number, split in enumerate(splits):
        stage = work.stage(number / len(splits), (number + 1) / len(splits))
        fold = Fold.of(fit, split, model, pooled, stage.stage(0, 0.3))
        modes, own = fold.observed()
        alike = likeness(fold.training.x.scores(modes.x[:, :described]), x_scores[split.train])
        fold = fold.for_draws() if n_draws else fold
        nulls = stage.stage(0.3, 1).map(Fold.null, fold, spans(n_draws, fit.batch_size))
        products = np.concatenate([fold.products(own)[None], *nulls])
        r = np.full((1 + n_draws, count), np.nan) if pooled else _correlation(products)
        totals += products if pooled else np.stack([np.nan_to_num(r), ~np.isnan(r)], axis=1)
        correlations.append(r[0])
        matched.append(np.abs(alike).argmax(axis=1))
        scores.append(own[..., :described] * np.where(np.diag(alike) < 0, -1, 1))
        del fold  # It may hold all of X, and so will the next.
    overall = _correlation(totals) if pooled else ratio(totals[:, 0], totals[:, 1])
    p_values = permutation_p(overall[0], overall[1:]) if n_draws else np.full(count, np.nan)
    return Validation(
        overall[0], p_values, overall[1:], np.array(correlations), np.array(matched), scores
    )


def _correlation(products: Floats) -> Floats:
    return ratio(products[:, 0], np.sqrt(products[:, 1] * products[:, 2]))


def likeness(left: Floats, right: Floats) -> Floats:
    lengths = np.outer(np.linalg.norm(left, axis=0), np.linalg.norm(right, axis=0))
    return ratio(left.T @ right, lengths, 0)
