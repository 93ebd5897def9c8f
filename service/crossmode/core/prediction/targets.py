"""The Y side of one training set: transform, fill and standardise, and the way back."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.inner import UNSEEN
from crossmode.core.standardise import Standardiser
from crossmode.core.statistics import ratio


@dataclass(frozen=True, eq=False)
class NormalScores:
    """Each target's training values beside their normal scores; between them it interpolates."""

    values: Floats  # (q, n), ascending
    scores: Floats  # (q, n)

    @classmethod
    def fit(cls, y: Floats) -> Self:
        from scipy.special import ndtri

        values, scores = np.zeros(y.shape[::-1]), np.zeros(y.shape[::-1])
        for target, column in enumerate(y.T):
            seen = np.sort(column[~np.isnan(column)])
            if len(seen):
                rank = (np.searchsorted(seen, seen) + np.searchsorted(seen, seen, "right") + 1) / 2
                padded = np.minimum(np.arange(len(y)), len(seen) - 1)
                # Blom's offsets.
                values[target] = seen[padded]
                scores[target] = ndtri((rank - 3 / 8) / (len(seen) + 1 / 4))[padded]
        return cls(values, scores)

    def forward(self, y: Floats) -> Floats:
        return np.where(np.isnan(y), np.nan, _interpolate(y, self.values, self.scores))

    def backward(self, scores: Floats) -> Floats:
        return _interpolate(scores, self.scores, self.values)


def _interpolate(points: Floats, knots: Floats, values: Floats) -> Floats:
    columns = points.reshape(-1, len(knots)).T.copy()
    for column, own_knots, own_values in zip(columns, knots, values, strict=True):
        # In order, each point is found beside the last one, several times sooner.
        order = column.argsort()
        column[order] = np.interp(column[order], own_knots, own_values)
    return columns.T.copy().reshape(points.shape)


@dataclass(frozen=True, eq=False)
class TargetCoding:
    standardiser: Standardiser
    normal: NormalScores | None

    @classmethod
    def fit_apply(
        cls, y: Floats, basis: Floats, scale: bool, rank_normal: bool
    ) -> tuple[Self, Floats]:
        """Learn from training rows, which are overwritten."""
        normal = NormalScores.fit(y) if rank_normal else None
        if normal:
            y = normal.forward(y)
        standardiser, coded = Standardiser.fit_apply(filled(y, basis), basis, scale, overwrite=True)
        return cls(standardiser, normal), coded

    def apply(self, y: Floats, basis: Floats) -> Floats:
        """A missing score is 0: it takes its baseline."""
        if self.normal:
            y = self.normal.forward(y)
        if (gaps := np.isnan(y)).any():
            y = np.where(gaps, self.standardiser.baseline(basis), y)
        return self.standardiser.apply(y, basis)

    def restore(self, coded: Floats, basis: Floats) -> Floats:
        """From standardised predictions (…, rows, q) to Y's own units."""
        restored = coded * self.standardiser.unit
        restored += self.standardiser.baseline(basis)
        return self.normal.backward(restored) if self.normal else restored

    def baseline(self, basis: Floats) -> Floats:
        """The prediction of the intercept and confounds alone."""
        baseline = self.standardiser.baseline(basis)
        return self.normal.backward(baseline) if self.normal else baseline


def filled(y: Floats, basis: Floats) -> Floats:
    """Fill gaps from the confounds, since the plain mean would leave their effect in the rest."""
    if not basis.size or not (gaps := np.isnan(y)).any():
        return y
    for target in np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0)):
        lacking, values = gaps[:, target], y[:, target]
        mean, count = values[~lacking].mean(), np.count_nonzero(~lacking)
        # The basis is orthonormal and centred, so its few rows that lack the score tell the rest.
        rows = basis[lacking]
        centre = -rows.sum(axis=0) / count
        cross = basis.T @ np.where(lacking, 0, values - mean)
        effects = _solved_without(np.vstack([rows, count**0.5 * centre]), cross)
        values[lacking] = mean + (rows - centre) @ effects
    return y


def _solved_without(rows: Floats, cross: Floats) -> Floats:
    """(I − rowsᵀ rows)⁺ cross, from the smaller of the two Gram matrices of `rows`."""
    dual = len(rows) < len(cross)
    lost, axes = np.linalg.eigh(rows @ rows.T if dual else rows.T @ rows)
    inverse = ratio(np.ones(1), (1 - lost) * (1 - lost > UNSEEN), 0)
    axes = rows.T @ axes if dual else axes
    along: Floats = axes @ (inverse * (cross @ axes))
    return cross + along if dual else along
