"""Fill, centre, remove confounds and scale: learned on training rows, applied to any rows."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from crossmode.core.arrays import Floats

# Below these shares of a column's size, and of its spread, what is left is rounding error.
CONSTANT_TOLERANCE = 1e-13
EXPLAINED_TOLERANCE = 1e-7


def observed_mean(values: Floats) -> Floats:
    """Column means over the cells that are not NaN; 0 for an empty column."""
    mean: Floats = values.mean(axis=0)
    gaps = np.flatnonzero(np.isnan(mean))
    if len(gaps):
        counts = np.maximum((~np.isnan(values[:, gaps])).sum(axis=0), 1)
        mean[gaps] = np.nansum(values[:, gaps], axis=0) / counts
    return mean


def centred(values: Floats, mean: Floats, overwrite: bool = False) -> Floats:
    """values − mean, in which a missing cell is 0: it takes the mean."""
    deviations: Floats = np.subtract(values, mean, out=values if overwrite else None)
    # BLAS finds a NaN several times sooner than a sum does.
    flat = deviations.ravel("K")
    if np.isnan(np.vdot(flat, flat)):
        deviations[np.isnan(deviations)] = 0
    return deviations


def spread(deviations: Floats) -> Floats:
    """Standard deviations, with n − 1, of centred columns."""
    squares: Floats = np.einsum("ij,ij->j", deviations, deviations)
    return np.sqrt(squares / max(len(deviations) - 1, 1))


def column_weights(mean: Floats, total: Floats, residual: Floats, scale: bool) -> Floats:
    """What each column is multiplied by, given its spread before and after the confounds."""
    varies = (total > CONSTANT_TOLERANCE * np.abs(mean)) & (residual > EXPLAINED_TOLERANCE * total)
    weights: Floats = np.divide(
        1, residual if scale else 1, out=np.zeros_like(residual), where=varies
    )
    return weights


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Z = (X − mean − Q effects) × weight, where Q is `ConfoundCoding.basis` of the same rows."""

    mean: Floats  # (p,)
    effects: Floats  # (confound rank, p)
    weight: Floats  # (p,): 1 / standard deviation, or 1 if unscaled; 0 for a constant column

    @classmethod
    def fit_apply(
        cls,
        values: Floats,
        basis: Floats | None = None,
        scale: bool = True,
        overwrite: bool = False,
    ) -> tuple[Self, Floats]:
        """Learn from training rows, and return them standardised too: in place if `overwrite`."""
        mean = observed_mean(values)
        deviations = centred(values, mean, overwrite)
        residual = total = spread(deviations)
        effects = np.empty((0, values.shape[1]))
        if basis is not None and basis.size:
            effects = basis.T @ deviations
            deviations -= basis @ effects
            residual = spread(deviations)
        weight = column_weights(mean, total, residual, scale)
        deviations *= weight
        return cls(mean, effects, weight), deviations

    def apply(self, values: Floats, basis: Floats | None = None, overwrite: bool = False) -> Floats:
        deviations = centred(values, self.mean, overwrite)
        if basis is not None and basis.size:
            deviations -= basis @ self.effects
        deviations *= self.weight
        return deviations

    def baseline(self, basis: Floats) -> Floats:
        """What the mean and the confounds alone predict, in the data's units."""
        return cast(Floats, self.mean + basis @ self.effects)

    @property
    def unit(self) -> Floats:
        """One standardised unit in the data's units; 0 for a constant column."""
        units: Floats = np.divide(
            1, self.weight, out=np.zeros_like(self.weight), where=self.weight > 0
        )
        return units


def standardise(values: Floats, basis: Floats | None = None, scale: bool = True) -> Floats:
    return Standardiser.fit_apply(values, basis, scale)[1]
