"""A table as each of a batch of resamples standardises it, with no copy for any of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.sparse.table import Columns, Table
from crossmode.core.sparse.weights import gather, times
from crossmode.core.tiles import spans

TILE_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Rescaled(Columns):
    """Columns that each resample also scales anew, in every cell of the design."""

    scales: Floats  # (folds, cells, m)
    membership: Floats  # (cells, n)

    def take(self, working: Indices) -> Self:
        return replace(self, values=self.values[working], scales=gather(self.scales, working))

    def scores(self, weights: Floats) -> Floats:
        if len(self.membership) == 1:
            return super().scores(weights * self.scales)
        scaled = weights[:, :, None] * self.scales[:, None]
        scores = super().scores(scaled.reshape(len(scaled), -1, scaled.shape[3]))
        own: Floats = (scores.reshape(*scaled.shape[:3], -1) * self.membership).sum(axis=2)
        return own

    def covariances(self, scores: Floats) -> Floats:
        if len(self.membership) == 1:
            return super().covariances(scores) * self.scales
        total: Floats = self.by_cell(scores[:, None] * self.membership[:, None]).sum(axis=1)
        return total

    def by_cell(self, scores: Floats) -> Floats:
        """(folds, cells, k, n), each zero outside its cell, gives (folds, cells, k, m)."""
        weights = self.folds.transposed(scores.reshape(len(scores), -1, scores.shape[3]))
        covariances = times(weights, self.values.mT).reshape(*scores.shape[:3], -1)
        covariances *= self.scales[:, :, None]
        return covariances

    def gram(self, fold: int) -> Floats:
        folds, precision = self.folds, self.values.dtype
        train, effects = folds.train[fold, 0], self.values @ folds.fitting[fold].astype(precision)
        gram = np.zeros((len(effects), len(effects)), precision)
        for members, scales in zip(self.membership, self.scales[fold], strict=True):
            present = np.flatnonzero(members * train)
            for span in spans(len(present), TILE_ROWS):
                rows = present[span]
                drawn = self.values.take(rows, axis=1)
                drawn -= np.dot(effects, folds.basis[fold][:, rows].astype(precision))
                drawn *= train[rows].astype(precision)
                gram += drawn @ drawn.T * np.outer(scales, scales)
        return gram


class ResampledTable(Table):
    """`variance` and `ridge` are those of the table that was resampled."""

    def __init__(self, columns: Rescaled, variance: Floats, ridge: float | None) -> None:
        super().__init__(columns.values.T, columns.folds, ridge, variance=variance)
        self.precision = columns.values.dtype.type
        scales = (columns.scales / self.unit).astype(self.precision)
        self.adjusted = self.rescaled = replace(columns, scales=scales)

    @cached_property
    def grams(self) -> Floats | None:
        folds = range(len(self.folds.train))
        return np.stack([self.rescaled.gram(fold) for fold in folds]) if self.tall else None

    def _cross(self, targets: Floats) -> Floats:
        """The targets come in a block for each cell."""
        blocks = targets.reshape(*self.rescaled.scales.shape[:2], -1, self.n_rows)
        return self.rescaled.by_cell(blocks).reshape(*targets.shape[:2], -1)
