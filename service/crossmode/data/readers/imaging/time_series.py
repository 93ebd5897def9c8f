"""Connectivity from one subject's time series."""

from dataclasses import replace
from typing import cast

import numpy as np

from crossmode.core.arrays import Floats, Mask
from crossmode.core.confounds import Confounds, confound_basis
from crossmode.data.connectivity import MEASURES, Measure
from crossmode.data.readers.imaging.scans import Scan
from crossmode.data.readers.imaging.variables import float_type
from crossmode.errors import InvalidInputError, listing

FLAT_TOLERANCE = 1e-10
MIN_DEGREES_OF_FREEDOM = 3
DECONFOUNDED = "Confounds were regressed out of the time series."


def correlated(scan: Scan, measure: Measure, confounds: Floats | None) -> Scan:
    """The region × region matrix of a series. A region with no values gets missing edges."""
    series = np.asarray(scan.values, dtype=np.float64)
    notices = [f"Time series (time in rows) were turned into {MEASURES[measure]}."]
    gaps = np.isnan(series)
    covered = np.asarray(~gaps.all(axis=0))
    if np.isinf(series).any() or not covered.any():
        raise InvalidInputError(f"{listing([scan.source])} holds an infinite value, or no value.")
    complete = np.asarray(~(gaps & covered).any(axis=1))
    if not complete.all():
        notices.append("Time points with a missing value were left out.")
    if confounds is not None:
        notices.append(DECONFOUNDED)
    basis = _basis(scan, confounds, complete)
    scores, flat = _standardised(series[np.ix_(complete, covered)] if gaps.any() else series, basis)
    matrix = correlations = _correlations(scores, measure)
    if flat.any():
        # Shrinkage gives such a region a variance, and so a defined correlation of 0.
        outcome = "missing" if measure == "pearson" else "0"
        notices.append(f"A region's signal is constant, so its edges are {outcome}.")
        if measure == "pearson":
            correlations[flat] = correlations[:, flat] = np.nan
    if not covered.all():
        matrix = np.full((len(covered), len(covered)), np.nan)
        matrix[np.ix_(covered, covered)] = correlations
    return replace(
        scan, form="matrix", values=matrix, measure=measure, notices=(*scan.notices, *notices)
    )


def deconfounded(scan: Scan, confounds: Floats) -> Scan:
    """A series that keeps its time points, and its mean, without what the confounds explain."""
    basis = _basis(scan, confounds, np.ones(len(scan.values), dtype=bool))
    values = (scan.values - basis @ (basis.T @ scan.values)).astype(float_type(scan.values.dtype))
    return replace(scan, values=values, notices=(*scan.notices, DECONFOUNDED))


def _basis(scan: Scan, confounds: Floats | None, kept: Mask) -> Floats:
    n_kept = int(kept.sum())
    if confounds is not None and len(confounds) != len(kept):
        raise InvalidInputError(
            f"{listing([scan.source])} has {len(kept):,} time points, but its confounds have "
            f"{len(confounds):,}. If volumes were dropped, drop the same rows of the confounds."
        )
    basis = np.empty((n_kept, 0))
    if confounds is not None and n_kept:
        basis = confound_basis(Confounds.numeric(confounds[kept]))
    if n_kept - basis.shape[1] < MIN_DEGREES_OF_FREEDOM:
        raise InvalidInputError(
            f"{listing([scan.source])} has {n_kept:,} complete time points and {basis.shape[1]:,} "
            "confounds, which leaves too few. Leave the file out, or use fewer confounds."
        )
    return basis


def _standardised(series: Floats, basis: Floats) -> tuple[Floats, Mask]:
    size = np.abs(series).max(axis=0)
    residuals = series - series.mean(axis=0)
    if basis.size:
        residuals -= basis @ (basis.T @ residuals)
    spread = np.sqrt(np.einsum("tr,tr->r", residuals, residuals) / len(residuals))
    flat = spread <= FLAT_TOLERANCE * size
    return residuals / np.where(flat, np.inf, spread), flat


def _correlations(scores: Floats, measure: Measure) -> Floats:
    covariance = scores.T @ scores / len(scores)
    if measure == "pearson" or not covariance.any():
        return cast(Floats, covariance)
    matrix = _shrunk(scores, covariance)
    if measure == "partial":
        matrix = np.asarray(np.linalg.inv(matrix))
    scale = np.sqrt(np.diag(matrix))
    return np.asarray((-1 if measure == "partial" else 1) * matrix / np.outer(scale, scale))


def _shrunk(scores: Floats, covariance: Floats) -> Floats:
    """(1 − s)·S + s·μI, with Ledoit and Wolf's (2004) s = min(β², δ²) / δ²."""
    n_times, n_regions = scores.shape
    target = np.trace(covariance) / n_regions * np.eye(n_regions)
    delta = np.sum((covariance - target) ** 2)
    beta = (np.mean(np.vecdot(scores, scores) ** 2) - np.sum(covariance**2)) / n_times
    shrinkage = min(beta, delta) / delta if delta else 0.0
    return np.asarray((1 - shrinkage) * covariance + shrinkage * target)
