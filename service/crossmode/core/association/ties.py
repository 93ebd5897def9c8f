"""Components that are so close in strength that resamples mix them.

The data then fix the space that they span, but not its axes. No variable can be given to one of
them rather than another, but each can be tested against all of them together.
"""

from itertools import pairwise

import numpy as np

from crossmode.core.arrays import Floats, Indices, Mask

# Neighbours are tied if resamples move more than this share of a component past their boundary.
TIED_FROM = 0.05


def nearest_rotation(agreement: Floats) -> Floats:
    """(…, k, k): what turns a resample's components towards the sample's (Procrustes)."""
    left, _, right = np.linalg.svd(agreement)
    return np.asarray(left @ right, dtype=np.float64)


def tied_runs(agreement: Floats, passed: Mask) -> list[Indices]:
    """Runs of neighbours that have all passed, from some resamples' `Variant.agreement`."""
    moved = np.square(nearest_rotation(agreement)).mean(axis=0)
    edges = [
        edge
        for edge in range(1, len(moved))
        if moved[:edge, edge:].sum() <= TIED_FROM or not passed[edge - 1 : edge + 1].all()
    ]
    return [np.arange(*ends) for ends in pairwise([0, *edges, len(moved)]) if np.diff(ends) > 1]


def aligned(scores: Floats, agreement: Floats, ties: list[Indices]) -> Floats:
    """The scores of the tied components, with each run turned to match the sample's."""
    turned = [scores[..., run] @ nearest_rotation(agreement[:, run[:, None], run]) for run in ties]
    return np.concatenate(turned, axis=-1)
