"""The association pipeline for sparse variants, which are fitted anew to every set of rows."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.association.fit import Solution, Weights, correlating_weights
from crossmode.core.association.pipeline import (
    Association,
    Inference,
    NothingToDecomposeError,
    passing,
)
from crossmode.core.association.sample import Sample
from crossmode.core.association.significance import Significance
from crossmode.core.association.sparse import (
    Sparse,
    SparseStudy,
    SparseTraining,
    held_out_significance,
)
from crossmode.core.association.sparse_bootstrap import SparseResampler, sparse_bootstrap
from crossmode.core.association.validation import FEWEST_TEST_ROWS, Validation, likeness
from crossmode.core.parallel import Work
from crossmode.core.sparse.modes import SparseModes
from crossmode.core.splits import Split
from crossmode.core.standardise import observed_mean
from crossmode.core.statistics import paired_correlation, ratio
from crossmode.core.tiles import TiledMatrix


def associate_sparse(
    variant: Sparse, x: TiledMatrix, sample: Sample, inference: Inference, work: Work
) -> Association:
    study, significance = SparseStudy(variant, x, sample), None
    if model := inference.null_model:
        significance = held_out_significance(study, model, inference.level, work.stage(0, 0.2))
    training = SparseTraining.of(study, np.arange(len(sample.y)), exact=True)
    n_modes = max(inference.components or 1, len(significance.p_value) if significance else 1)
    modes = training.fit(n_modes)
    if not (n_modes := len(modes.modes)):
        raise NothingToDecomposeError
    if significance:
        tested = slice(n_modes)
        significance = Significance(*(each[..., tested] for each in vars(significance).values()))
    passed = passing(n_modes, significance, inference)
    solution = _solution(training, modes, len(passed))
    refits = _Refits(study, solution.x_scores, n_modes)
    plan, resampled, validation, reliability = inference.bootstrap, None, None, None
    resampler = plan and SparseResampler.of(training, modes.first(len(passed)), plan)
    del training  # It holds all of X, as the resampler does, and as every refit will.
    if resampler:
        resampled = sparse_bootstrap(resampler, solution, passed, work.stage(0.25, 0.75))
        del resampler
    if splits := inference.splits:
        validation = _validate(refits, splits, significance, work.stage(0.75, 0.95))
    if halves := inference.halves:
        reliability = np.array(list(work.stage(0.95, 1).map(_Refits.reliability, refits, halves)))
    details = {
        "penalty": np.array([each.penalties.x for each in modes.modes]),
        "y_penalty": np.array([each.penalties.y for each in modes.modes]),
    }
    return Association(solution, significance, resampled, validation, reliability, details)


def _solution(training: SparseTraining, modes: SparseModes, described: int) -> Solution:
    x_scores, y_scores = training.z @ modes.x_weights, training.terms @ modes.y_weights
    freedom = len(x_scores) - 1
    singular = np.abs((x_scores * y_scores).sum(axis=0)) / freedom
    total = np.square(singular).sum()
    if not training.study.variant.canonical:
        total = max(total, np.square(training.terms.T @ training.z / freedom).sum())
    return Solution(
        singular,
        ratio(np.square(singular), total),
        paired_correlation(x_scores, y_scores),
        *_weights(training, modes.first(described)),
        x_scores[:, :described],
        y_scores[:, :described],
        training.adjustment,
        training.x_scaler,
        training.y_scaler,
    )


def _weights(training: SparseTraining, modes: SparseModes) -> tuple[Weights, Weights]:
    z, terms, cells = training.z, training.terms, training.adjustment.cells
    variant = training.study.variant
    scores = np.hstack([z @ modes.x_weights, terms @ modes.y_weights])
    if not variant.scale:
        z = ratio(z, cells.expand(cells.spreads(z)), 0)
    x = np.clip(correlating_weights(scores, cells).T @ z, -1, 1).T
    layout = variant.layout(cells, training.y.shape[1])
    y, k = layout.correlations(training.y, cells, scores), modes.x_weights.shape[1]
    return Weights(modes.x_weights, x[:, :k], x[:, k:]), Weights(
        modes.y_weights, y[:, k:], y[:, :k]
    )


@dataclass(frozen=True, eq=False)
class _Refits:
    study: SparseStudy
    x_scores: Floats  # of the modes that are described
    n_modes: int  # all that are reported

    def held_out(self, split: Split) -> tuple[Floats, Floats]:
        """The test rows' X and Y scores (2, rows, k), and the modes' likeness to the full fit."""
        training = SparseTraining.of(self.study, split.train)
        modes = training.fit(self.n_modes)
        own = training.own_scores(modes.x_weights[:, : self.x_scores.shape[1]])
        scores = np.stack(training.scores(split.test, modes))
        return scores, likeness(own, self.x_scores[split.train])

    def reliability(self, split: Split) -> Floats:
        """(2, components): |r| between the halves' X saliences, and between their Y saliences."""
        one, other = (
            SparseTraining.of(self.study, rows).fit(self.x_scores.shape[1])
            for rows in (split.train, split.test)
        )
        y_r = paired_correlation(one.y_weights, other.y_weights)
        y_r[:] = y_r if len(one.y_weights) > 2 else np.nan
        return cast(Floats, np.abs([paired_correlation(one.x_weights, other.x_weights), y_r]))


def _validate(
    refits: _Refits, splits: list[Split], significance: Significance | None, work: Work
) -> Validation:
    """The test is made on held-out subjects already, so its p-values serve here too."""
    scores, alike = zip(*work.map(_Refits.held_out, refits, splits), strict=True)
    by_split = np.array([paired_correlation(*pair) for pair in scores])
    overall = np.where(np.isnan(by_split).all(axis=0), np.nan, observed_mean(by_split))
    described = refits.x_scores.shape[1]
    signed = [
        pair[..., :described] * np.where(np.diag(match) < 0, -1, 1)
        for pair, match in zip(scores, alike, strict=True)
    ]
    if min(len(split.test) for split in splits) < FEWEST_TEST_ROWS:
        x, y = np.concatenate(scores, axis=1)
        by_split[:], overall = np.nan, np.diag(likeness(x, y))
    p_values = np.full(refits.n_modes, np.nan)
    if significance:
        p_values[: len(significance.p_value)] = significance.p_value
    no_null = np.empty((0, refits.n_modes))
    return Validation(overall, p_values, no_null, by_split, np.abs(alike).argmax(axis=2), signed)
