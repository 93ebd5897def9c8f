"""Bootstrap sparse modes. Each resample selects its variables anew, from the sample's modes.

A batch of resamples is solved at once, as the folds of `core.sparse`, on one copy of X.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Mask
from crossmode.core.association.adjustment import Adjustment, Scaler
from crossmode.core.association.fit import Solution, Weights, correlating_weights
from crossmode.core.association.rescaling import VARIANCE_TOLERANCE, Kind
from crossmode.core.association.sample import Cells
from crossmode.core.association.sparse import SparseStudy, SparseTraining
from crossmode.core.association.stability import (
    Bootstrap,
    BootstrapPlan,
    StabilityRule,
    block_means,
    replicate_spread,
)
from crossmode.core.association.tile_replicates import fisher_z
from crossmode.core.parallel import Work
from crossmode.core.sparse.folds import Folds
from crossmode.core.sparse.modes import Coupling, SparseModes, default_ridge, followed_modes
from crossmode.core.sparse.resampled import ResampledTable, Rescaled
from crossmode.core.sparse.table import TALL, Table, rough_precision
from crossmode.core.sparse.weights import times
from crossmode.core.standardise import centred, spread
from crossmode.core.statistics import ratio
from crossmode.core.tiles import spans

# Over √n, so that a resample's own error stays far below the spread of resamples.
RESAMPLE_TOLERANCE = 0.025
# A batch waits for its slowest resample, so it fills only the cache. But BLAS is quickest with
# multiples of 8 vectors. The size follows from the data alone, whatever the executor.
CACHED_CELLS, ROUND_BATCH, MOST_CELLS = 2**19, 8, 2**23


@dataclass(frozen=True, eq=False)
class _Source:
    """X as every resample reads it: filled, and in units of `size`."""

    columns: Floats  # (p, n)
    squares: Floats
    size: Floats  # (p,)
    # Those of the sample's Z.
    variance: Floats
    ridge: float | None

    @classmethod
    def of(cls, training: SparseTraining) -> Self:
        study, z = training.study, training.z
        values = centred(study.x.read(), training.x_scaler.mean, overwrite=True)
        # About a typical value, so that a resample without an outlier keeps its variance's digits.
        for rows in map(np.flatnonzero, study.sample.cells.indicators.T):
            typical = np.median(values[rows[:: max(1, len(rows) // 5)]], axis=0)
            values[rows if len(rows) < len(values) else ...] -= typical
        size = spread(values) * training.x_scaler.varies
        values *= ratio(np.ones(1), size, 0)
        columns = values.T.astype(rough_precision(z), order="C")
        ridge = default_ridge(z, study.variant.canonical)
        return cls(columns, np.square(columns), size, np.square(spread(z)), ridge)

    def standardised(self, adjustment: Adjustment) -> Rescaled:
        """By each resample's own means, confounds and spreads. A constant column becomes 0."""
        cells, values = adjustment.cells, self.columns.T
        assert cells.counts is not None
        folds = Folds.resampled(cells.counts, adjustment.nuisance)
        total = times(cells.counted(cells.indicators).mT, self.squares.T)
        left, effects = total.copy(), times(folds.fitting.mT, values)
        for cell, rows in enumerate(cells.members):
            # ‖x − N e‖² = ‖x‖² − eᵀ (2 Nᵀx − NᵀN e), which is ‖x‖² − ‖e‖² for a single cell.
            explained, fitting = effects, folds.fitting[:, rows].mT
            if cells.count > 1:
                overlap = fitting @ folds.basis[..., rows].mT
                explained = 2 * times(fitting, values[rows]) - overlap @ effects
            left[:, cell] -= np.einsum("brj,brj->bj", effects, explained)
        left[left <= VARIANCE_TOLERANCE[values.dtype] * total] = np.inf
        scales = np.sqrt(np.maximum(cells.sizes - 1, 1)[..., None] / left)
        return Rescaled(self.columns, folds, scales, cells.indicators.T)


@dataclass(frozen=True, eq=False)
class SparseResampler:
    study: SparseStudy
    adjustment: Adjustment
    x: _Source
    y: Table
    modes: SparseModes
    plan: BootstrapPlan

    @classmethod
    def of(cls, training: SparseTraining, modes: SparseModes, plan: BootstrapPlan) -> Self:
        study, terms = training.study, training.terms
        y = Table(terms, Folds.whole(len(terms)), default_ridge(terms, study.variant.canonical))
        return cls(study, training.adjustment, _Source.of(training), y, modes, plan)

    @property
    def batch_size(self) -> int:
        (p, n), q = self.x.columns.shape, self.y.n_variables
        vectors = q + self.adjustment.nuisance.shape[1] + len(self.modes.modes)
        # Arrays by row are more, and in double precision.
        cells = vectors * (p + 8 * (n + q)) + p * p * (n >= TALL * p)
        cached = CACHED_CELLS // cells // ROUND_BATCH * ROUND_BATCH
        return cached or min(ROUND_BATCH, MOST_CELLS // cells + 1)

    def moments(self, span: slice) -> list[Floats]:
        """For X, Y and the networks: sums of the replicates and their squares, (2, 4, rows, k).

        A span that stops at 0 stands for the sample itself.
        """
        counts = self.plan.draws.counts(span) if span.stop else np.ones((1, self.y.n_rows))
        x, y = self.replicates(counts.astype(np.float64))
        if self.plan.block_of is None:
            return [_moments(x), _moments(y)]
        side_by_side = Weights(*map(np.hstack, vars(x).values()))
        means = vars(block_means(side_by_side, self.plan.block_of, self.x.size > 0)[0])
        blocks = Weights(*(np.array(np.hsplit(each, len(counts))) for each in means.values()))
        return [_moments(x), _moments(y), _moments(blocks)]

    def replicates(self, counts: Floats) -> tuple[Weights, Weights]:
        """X's and Y's weights in each resample, (resamples, variables, k)."""
        variant, adjustment = self.study.variant, self.adjustment.resampled(counts)
        cells, q = adjustment.cells, self.study.sample.y.shape[1]
        layout, (view,) = variant.layout(cells, q), variant.views
        y = Scaler.fit_apply(self.study.sample.y, adjustment, view)[1]
        terms = layout.terms(y, cells)
        z = standard = self.x.standardised(adjustment)
        if not variant.scale:
            z = replace(z, scales=(z.scales > 0) * self.x.size)
        u, v = self._saliences(z, terms, cells)
        train = z.folds.train.mT
        scores = np.concatenate([ratio(z.scores(u.mT).mT, train, 0), terms @ v], axis=2)
        if variant.canonical:
            x_spread, y_spread = np.split(cells.merged.spreads(scores), 2, axis=2)
            u, v = ratio(u, x_spread, 0), ratio(v, y_spread, 0)
        with_x = standard.covariances(
            ratio(cells.counted(correlating_weights(scores, cells)), train, 0).mT
        )
        x_own, x_cross = np.split(np.clip(with_x, -1, 1).mT, 2, axis=2)
        y_cross, y_own = np.split(layout.correlations(y, cells, scores), 2, axis=2)
        return Weights(u, x_own, x_cross), Weights(v, y_own, y_cross)

    def _saliences(self, z: Rescaled, terms: Floats, cells: Cells) -> tuple[Floats, Floats]:
        """Signed so that their Y scores agree with those of the sample's saliences."""
        x = ResampledTable(z, self.x.variance, self.x.ridge)
        targets = np.multiply(terms.mT, z.folds.train / self.y.unit, order="C")
        coupling = Coupling.between(x, self.y, targets, y_test=np.empty((*targets.shape[:2], 0)))
        u, v = followed_modes(coupling, self.modes.modes, RESAMPLE_TOLERANCE / x.n_rows**0.5)
        alike = cells.merged.sums((terms @ v.mT) * (terms @ self.modes.y_weights))
        signs = np.where(alike < 0, -1.0, 1.0)
        return u.mT * signs, v.mT * signs


def _moments(weights: Weights) -> Floats:
    salience, loading, cross_loading = (
        each.astype(np.float64, copy=False) for each in vars(weights).values()
    )
    kinds = salience, loading, fisher_z(cross_loading), 1.0 * (salience != 0)
    return np.stack([[each.sum(axis=0), np.einsum("bjk,bjk->jk", each, each)] for each in kinds], 1)


def sparse_bootstrap(
    resampler: SparseResampler, solution: Solution, passed: Mask, work: Work
) -> Bootstrap:
    plan, x_varies = resampler.plan, solution.x_scaler.varies
    batches = spans(len(plan.draws), resampler.batch_size) + [slice(0, 0)] * plan.includes_sample
    totals = reduce(
        lambda sums, more: list(map(np.add, sums, more, strict=True)),
        work.map(SparseResampler.moments, resampler, batches),
    )
    parts = [(solution.x, x_varies), (solution.y, np.asarray(resampler.y.values.any(axis=0)))]
    if plan.block_of is not None:
        means, sizes = block_means(solution.x, plan.block_of, x_varies)
        parts.append((means, sizes > 0))
    count, n_units = len(plan.draws) + plan.includes_sample, int(plan.unit.max()) + 1
    rule, stabilities = StabilityRule(plan, passed), []
    for (weights, varies), moments in zip(parts, totals, strict=True):
        errors = replicate_spread(moments, count)
        spreads: dict[Kind, Floats] = {"salience": errors[0]}
        if plan.loadings:
            spreads |= {"loading": errors[1], "cross_loading": errors[2][:, passed]}
        stability = rule.of(weights, weights.salience, spreads, n_units, varies)
        stabilities.append(replace(stability, selection_frequency=moments[0, 3] / count))
    x, y, *blocks = stabilities
    return Bootstrap(x, y, blocks[0] if blocks else None, None)
