"""The one resampler: permutations, sign flips and bootstraps that respect subjects and clusters.

Each kind is a sequence of draws. Draw i depends on the seed and on i alone, so any worker can make
any span of them. When no more distinct draws exist than were asked for, all but the identity are
enumerated, which makes (1 + count) / (1 + draws) an exact p-value.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from crossmode.core.arrays import Floats, Indices
from crossmode.core.parallel import generator

# Clusters with more subjects than this, on average, are sites. Smaller ones are families.
LARGEST_MEAN_FAMILY = 8
# (draws, rows): row numbers, or signs for `SignFlips`.
Drawn = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Dependence:
    """Which rows belong together. Subjects stay within a site, and families move whole."""

    # A number from 0 for each row, at each depth: the outermost cluster first, the subject last.
    levels: list[Indices]
    # How many of the leading levels are sites.
    site_depth: int

    @classmethod
    def of(cls, subject: Indices, clusters: Sequence[Indices] = ()) -> Self:
        """`clusters` has a code for each row, outermost first. Of several, the first is a site."""
        levels, parent = [], np.zeros(len(subject), dtype=np.intp)
        for codes in (*clusters, subject):
            parent = np.unique(parent * (codes.max() + 2) + codes + 1, return_inverse=True)[1]
            levels.append(parent)
        sizes = [(parent.max() + 1) / (level.max() + 1) for level in levels[:-1]]
        large = sum(size > LARGEST_MEAN_FAMILY for size in sizes)
        return cls(levels, int(max(large, len(clusters) > 1)))

    @property
    def site(self) -> Indices | None:
        return self.levels[self.site_depth - 1] if self.site_depth else None

    @property
    def unit(self) -> Indices:
        """What is flipped or drawn as a whole: the family, or else the subject."""
        return self.levels[self.site_depth]

    @property
    def n_units(self) -> int:
        return int(self.unit.max()) + 1


class Draws(Protocol):
    def __len__(self) -> int: ...

    def take(self, span: slice) -> Drawn: ...


@dataclass(frozen=True, eq=False)
class GivenDraws:
    """Draws that are at hand, such as the user's own."""

    rows: Drawn

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, span: slice) -> Drawn:
        return self.rows[span]


@dataclass(frozen=True, eq=False)
class Permutations:
    """Orders of the rows: `values[order]` is one permuted copy."""

    n_rows: int
    # Each is (pools, blocks, rows of a block). The blocks of a pool trade places.
    swaps: list[Indices]
    count: int
    exhaustive: bool
    seed: int

    @classmethod
    def of(
        cls,
        dependence: Dependence,
        count: int,
        seed: int,
        cells: Indices | None = None,
        within_subject: bool = False,
    ) -> Self:
        """Every row stays in its cell. `within_subject` also reorders each subject's own rows."""
        n_rows = len(dependence.unit)
        levels = [*dependence.levels, np.arange(n_rows)] if within_subject else dependence.levels
        cells = np.zeros(n_rows, dtype=np.intp) if cells is None else cells
        swaps = _swaps(levels, dependence.site_depth, cells)
        log_distinct = sum(len(swap) * math.lgamma(swap.shape[1] + 1) for swap in swaps)
        exhaustive = log_distinct < math.log(count + 1.5)
        count = round(math.exp(log_distinct)) - 1 if exhaustive else count
        return cls(n_rows, swaps, count, exhaustive, seed)

    def __len__(self) -> int:
        return self.count

    def take(self, span: slice) -> Indices:
        numbers = range(self.count)[span]
        if not self.exhaustive:
            return self._shuffled([generator(self.seed, "permutation", i) for i in numbers], 1)
        orders = [self._numbered(number + 1) for number in numbers]
        return np.array(orders, dtype=np.intp).reshape(-1, self.n_rows)

    def random(self, rng: np.random.Generator, count: int) -> Indices:
        """(count, rows): independent orders from one generator."""
        return self._shuffled([rng], count)

    def _shuffled(self, generators: list[np.random.Generator], each: int) -> Indices:
        count = len(generators) * each
        orders = np.tile(np.arange(self.n_rows), (count, 1))
        for swap in self.swaps:
            pools, blocks, _ = swap.shape
            places = np.empty((len(generators), each, pools, blocks), dtype=np.intp)
            places[:] = np.arange(pools * blocks).reshape(pools, blocks)
            for rng, own in zip(generators, places, strict=True):
                rng.permuted(own, axis=2, out=own)
            if swap.size == blocks == self.n_rows and (np.diff(swap.ravel()) == 1).all():
                return places.reshape(count, blocks)  # Free shuffling needs no look-up.
            sources = swap.reshape(pools * blocks, -1)[places].reshape(count, swap.size)
            orders[:, swap.ravel()] = np.take_along_axis(orders, sources, axis=1)
        return orders

    def _numbered(self, number: int) -> Indices:
        order = np.arange(self.n_rows)
        for pool in (pool for swap in self.swaps for pool in swap):
            waiting, places = list(range(len(pool))), []
            while waiting:
                number, place = divmod(number, len(waiting))
                places.append(waiting.pop(place))
            order[pool] = order[pool[places]]
        return order


def by_size(codes: Indices, order: Indices | None = None) -> list[Indices]:
    """The places that share a code, in `order`: one (codes, size) array for each size."""
    order = np.argsort(codes, kind="stable") if order is None else order
    sizes = np.bincount(codes)[codes[order]]
    return [order[sizes == size].reshape(-1, size) for size in dict.fromkeys(sizes.tolist())]


def _swaps(levels: list[Indices], site_depth: int, cells: Indices) -> list[Indices]:
    """From the rows up, pool the blocks that have the same parent and the same make-up."""
    parents, order, kind = [np.zeros_like(cells), *levels], np.arange(len(cells)), cells.copy()
    swaps = []
    for depth in reversed(range(site_depth, len(levels))):
        # The sort is stable, so the blocks within these stay whole.
        order = order[np.lexsort((kind[order], levels[depth][order]))]
        for blocks in by_size(levels[depth], order):
            make_up, parent = numbered_rows(kind[blocks]), parents[depth][blocks[:, 0]]
            pools = by_size(numbered_rows(np.c_[make_up, parent]))
            swaps += [blocks[alike] for alike in pools if alike.shape[1] > 1]
            kind[blocks] = blocks.shape[1] * len(cells) + make_up[:, None]
    return swaps


def numbered_rows(rows: NDArray[Any]) -> Indices:
    """The same number for rows that are equal. `np.unique` is slow at this."""
    order = np.lexsort(rows.T[::-1])
    numbers = np.zeros(len(rows), dtype=np.intp)
    numbers[order[1:]] = np.cumsum((rows[order[1:]] != rows[order[:-1]]).any(axis=1))
    return numbers


@dataclass(frozen=True, eq=False)
class SignFlips:
    """A sign for each row, the same for all the rows of a family or subject."""

    unit: Indices
    count: int
    exhaustive: bool
    seed: int

    @classmethod
    def of(cls, dependence: Dependence, count: int, seed: int) -> Self:
        others = 2**dependence.n_units - 1
        return cls(dependence.unit, min(count, others), others <= count, seed)

    def __len__(self) -> int:
        return self.count

    def take(self, span: slice) -> Floats:
        n_units = int(self.unit.max()) + 1
        flipped = [
            (number + 1) >> np.arange(n_units) & 1
            if self.exhaustive
            else generator(self.seed, "sign flip", number).integers(2, size=n_units)
            for number in range(self.count)[span]
        ]
        signs: Floats = 1.0 - 2.0 * np.array(flipped).reshape(-1, n_units)[:, self.unit]
        return signs


class BootstrapDraws(Protocol):
    def __len__(self) -> int: ...

    def counts(self, span: slice) -> Indices:
        """(draws, rows): how often each row is drawn."""


@dataclass(frozen=True, eq=False)
class Bootstraps:
    """Families or subjects drawn with replacement, among those that are in the same cells."""

    unit: Indices
    # Units sorted by stratum, and for each of them where its stratum starts and stops.
    units: Indices
    starts: Indices
    stops: Indices
    count: int
    seed: int

    @classmethod
    def of(
        cls, dependence: Dependence, count: int, seed: int, cells: Indices | None = None
    ) -> Self:
        cells = np.zeros_like(dependence.unit) if cells is None else cells
        occupied = np.zeros((dependence.n_units, cells.max() + 1), dtype=bool)
        occupied[dependence.unit, cells] = True
        stratum = numbered_rows(occupied)
        units = np.argsort(stratum, kind="stable")
        starts = np.searchsorted(stratum[units], stratum[units], side="left")
        stops = np.searchsorted(stratum[units], stratum[units], side="right")
        return cls(dependence.unit, units, starts, stops, count, seed)

    def __len__(self) -> int:
        return self.count

    def counts(self, span: slice) -> Indices:
        drawn = [
            self.units[generator(self.seed, "bootstrap", number).integers(self.starts, self.stops)]
            for number in range(self.count)[span]
        ]
        return _tally(drawn, len(self.units))[:, self.unit]


@dataclass(frozen=True, eq=False)
class GivenBootstraps(GivenDraws):
    def counts(self, span: slice) -> Indices:
        return _tally(list(self.rows[span]), self.rows.shape[1])


def _tally(drawn: list[Indices], length: int) -> Indices:
    return np.array([np.bincount(draw, minlength=length) for draw in drawn]).reshape(-1, length)
