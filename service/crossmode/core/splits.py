"""Training and test sets. `units` numbers the rows that must stay together: a subject, a family."""

import heapq
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from crossmode.core.arrays import Indices, Mask
from crossmode.core.parallel import generator


@dataclass(frozen=True, eq=False)
class Split:
    train: Indices
    test: Indices

    @classmethod
    def holding_out(cls, test: Mask) -> Self:
        return cls(np.flatnonzero(~test), np.flatnonzero(test))


def shuffle_splits(
    units: Indices, count: int, test_fraction: float, seed: int, strata: Indices | None = None
) -> list[Split]:
    unit, sizes, stratum = _describe_units(units, strata)
    stratum_sizes = np.bincount(stratum)
    stratum_starts = np.cumsum(stratum_sizes) - stratum_sizes
    test_rows = math.ceil(round(test_fraction * len(unit), 9))
    splits = []
    for number in range(count):
        random = generator(seed, "shuffle", number)
        order = random.permutation(len(sizes))
        if len(stratum_sizes) > 1:
            # Spread each stratum evenly along the order, so that any prefix has its share.
            order = order[np.argsort(stratum[order], kind="stable")]
            own = stratum[order]
            place = (
                np.arange(len(order)) - stratum_starts[own] + random.random(len(stratum_sizes))[own]
            )
            order = order[np.argsort(place / stratum_sizes[own])]
        last = np.abs(np.cumsum(sizes[order[:-1]]) - test_rows).argmin()
        held_out = np.zeros(len(sizes), dtype=bool)
        held_out[order[: last + 1]] = True
        splits.append(Split.holding_out(held_out[unit]))
    return splits


def kfold_splits(
    units: Indices, folds: int, seed: int, repeats: int = 1, strata: Indices | None = None
) -> list[Split]:
    """`folds` is at most the number of units."""
    unit, sizes, stratum = _describe_units(units, strata)
    # Large units are dealt first, and small ones even out the folds. Coarse sizes leave room for
    # the shuffle to matter.
    magnitude = np.log2(sizes).astype(np.intp)
    splits = []
    for repeat in range(repeats):
        order = generator(seed, "kfold", repeat).permutation(len(sizes))
        order = order[np.lexsort((stratum[order], -magnitude[order]))]
        fold = np.empty(len(sizes), dtype=np.intp)
        fold[order] = _deal(sizes[order], folds)
        splits += leave_one_out(fold[unit])
    return splits


def leave_one_out(units: Indices) -> list[Split]:
    return [Split.holding_out(units == unit) for unit in np.unique(units)]


def _describe_units(units: Indices, strata: Indices | None) -> tuple[Indices, Indices, Indices]:
    """Each row's unit, counting from 0; each unit's size; and its most common stratum."""
    _, unit, sizes = np.unique(units, return_inverse=True, return_counts=True)
    stratum = np.zeros(len(sizes), dtype=np.intp)
    if strata is not None:
        pairs, counts = np.unique(np.stack([unit, strata]), axis=1, return_counts=True)
        pairs = pairs[:, np.lexsort((-counts, pairs[0]))]
        stratum = pairs[1, np.unique(pairs[0], return_index=True)[1]]
    return unit, sizes, stratum


def _deal(sizes: Indices, folds: int) -> Indices:
    """Give each unit in turn to the fold with the fewest rows."""
    if sizes.min() == sizes.max():
        return np.arange(len(sizes)) % folds
    loads = [(0, fold) for fold in range(folds)]
    dealt = []
    for size in sizes.tolist():
        load, fold = loads[0]
        heapq.heapreplace(loads, (load + size, fold))
        dealt.append(fold)
    return np.array(dealt, dtype=np.intp)
