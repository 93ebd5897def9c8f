"""Sparse PLS and CCA as variants: tuned and fitted on any set of rows, and tested on others."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, repeat
from typing import Self, cast

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.adjustment import Adjustment, Scaler
from crossmode.core.association.held_out import HeldOutBlock, forward_splits
from crossmode.core.association.nulls import NullModel
from crossmode.core.association.sample import Sample
from crossmode.core.association.significance import FAR_ABOVE_LEVEL, Significance
from crossmode.core.association.variant import Variant
from crossmode.core.parallel import Work
from crossmode.core.sparse.folds import Folds
from crossmode.core.sparse.mode_search import tune_association
from crossmode.core.sparse.modes import Coupling, Penalties, SparseModes, growing_modes
from crossmode.core.sparse.solver import FINAL_TOLERANCE, ROUGH_TOLERANCE
from crossmode.core.sparse.table import Table
from crossmode.core.splits import Split, kfold_splits
from crossmode.core.standardise import spread
from crossmode.core.statistics import permutation_p, ratio
from crossmode.core.tiles import TiledMatrix

INNER_FOLDS = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class Sparse(Variant):
    canonical: bool
    # (n,): the rows that tuning holds out together.
    units: Indices
    seed: int = 0
    penalty: float | None = None
    y_penalty: float | None = None


@dataclass(frozen=True, eq=False)
class SparseStudy:
    variant: Sparse
    x: TiledMatrix
    sample: Sample


@dataclass(frozen=True, eq=False)
class SparseTraining:
    """Some of a study's rows, standardised on their own."""

    study: SparseStudy
    rows: Indices
    adjustment: Adjustment
    x_scaler: Scaler
    y_scaler: Scaler
    z: Floats
    y: Floats
    terms: Floats  # Y, with a block of columns for each cell
    exact: bool
    z_unit: float  # Z is `z` times this, which is 1 if `exact`

    @classmethod
    def of(cls, study: SparseStudy, rows: Indices, exact: bool = False) -> Self:
        sample, (view,) = study.sample.take(rows), study.variant.views
        adjustment = Adjustment.fit(sample)
        x_scaler, z = Scaler.fit_apply(study.x.read(rows), adjustment, view, overwrite=True)
        y_scaler, y = Scaler.fit_apply(sample.y, adjustment, view)
        terms = study.variant.layout(sample.cells, y.shape[1]).terms(y, sample.cells)
        unit = 1.0
        if not exact:
            # In the form that the solver works in, Z is held only once.
            table = Table(z, Folds.whole(len(z)), rough=True)
            z, unit = table.columns.T, table.unit
        return cls(study, rows, adjustment, x_scaler, y_scaler, z, y, terms, exact, unit)

    def growing(self, penalties: Iterable[Penalties]) -> Iterator[SparseModes]:
        """No mode, then one more at a time."""
        coupling = self._coupling(Folds.whole(len(self.rows)), rough=not self.exact)
        return growing_modes(
            coupling, penalties, FINAL_TOLERANCE if self.exact else ROUGH_TOLERANCE
        )

    def fit(self, n_modes: int) -> SparseModes:
        """Modes that these rows cannot support are zeros. CCA's scores have unit variance."""
        *_, modes = self.growing(list(islice(self.tuned(), n_modes)))
        u, v = modes.x_weights, modes.y_weights
        if lacking := n_modes - len(modes.modes):
            u, v = (np.pad(side, [(0, 0), (0, lacking)]) for side in (u, v))
        if self.study.variant.canonical:
            u, v = ratio(u, spread(self.own_scores(u)), 0), ratio(v, spread(self.terms @ v), 0)
        return replace(modes, x_weights=u, y_weights=v)

    def own_scores(self, x_weights: Floats) -> Floats:
        return cast(
            Floats, self.z_unit * (self.z @ x_weights.astype(self.z.dtype)).astype(np.float64)
        )

    def scores(self, rows: Indices, modes: SparseModes) -> tuple[Floats, Floats]:
        """The X and Y scores of other rows."""
        sample = self.study.sample.take(rows)
        basis, cells = self.adjustment.coding.basis(sample.confounds), sample.cells
        y = self.y_scaler.apply(sample.y, basis, cells)
        terms = self.study.variant.layout(cells, y.shape[1]).terms(y, cells)
        z = self.x_scaler.apply(self.study.x.read(rows), basis, cells, overwrite=True)
        return z @ modes.x_weights, terms @ modes.y_weights

    def _coupling(self, folds: Folds, rough: bool = True) -> Coupling:
        return Coupling.of(self.z, self.terms, folds, self.study.variant.canonical, rough=rough)

    def tuned(self) -> Iterator[Penalties]:
        variant = self.study.variant
        if variant.penalty is not None and variant.y_penalty is not None:
            return repeat(Penalties(variant.penalty, variant.y_penalty))
        units = variant.units[self.rows]
        if units.min() == units.max():  # one cluster cannot be held out from itself
            units = np.arange(len(units))
        n_folds = min(INNER_FOLDS, len(np.unique(units)))
        splits = kfold_splits(units, n_folds, variant.seed, strata=self.adjustment.cells.codes)
        folds = Folds.of([split.test for split in splits], self.adjustment.nuisance)
        return tune_association(self._coupling(folds), variant.penalty, variant.y_penalty)


def held_out_significance(
    study: SparseStudy, model: NullModel, level: float, work: Work
) -> Significance:
    """Test one mode after another, until one clearly fails or the data have no more."""
    splits = forward_splits(study.sample, model)
    evidence = [_evidence(study, split, model, number) for number, split in enumerate(splits)]
    totals = []
    for number in range(min(study.x.shape[1], study.sample.y.shape[1] * study.sample.cells.count)):
        totals.append(np.sum([next(block) for block in evidence], axis=0))
        work.report(1 - 0.5 ** (number + 1))
        if permutation_p(totals[-1][:1], totals[-1][1:, None])[0] > FAR_ABOVE_LEVEL * level:
            break
    statistic, null = np.transpose(totals)[0], np.transpose(totals)[1:]
    return Significance(statistic, np.maximum.accumulate(permutation_p(statistic, null)), null)


def _evidence(study: SparseStudy, split: Split, model: NullModel, number: int) -> Iterator[Floats]:
    """For each mode without end, one block's statistic and then its null draws."""
    training = SparseTraining.of(study, split.train)
    block = HeldOutBlock.of(study.sample, split.test, model, number)
    for modes in islice(training.growing(training.tuned()), 1, None):
        yield block.evidence(*training.scores(split.test, modes))
    while True:
        yield np.zeros(1 + block.n_draws)
