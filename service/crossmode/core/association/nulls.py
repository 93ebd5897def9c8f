"""What the tests of components share: their null model, and their steps."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

from crossmode.core.arrays import Floats
from crossmode.core.association.sample import Cells
from crossmode.core.resampling import Dependence, Draws, GivenDraws

BATCH_CELLS = 2**19
LONGEST_BATCH = 250
# BLAS needs about this many rows in a product to reach its speed.
PRODUCT_ROWS = 128
# Draws are made once for all steps and splits, if they take no more than this.
HELD_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class NullModel:
    """How rows may be rearranged when there is no association."""

    draws: Draws
    dependence: Dependence
    seed: int

    def held(self) -> Self:
        if len(self.draws) * len(self.dependence.unit) > HELD_CELLS:
            return self
        return replace(self, draws=GivenDraws(self.draws.take(slice(None))))

    def within_sites(self, values: Floats) -> Floats:
        if (site := self.dependence.site) is None:
            return values
        return Cells(site, groups=site.max() + 1).centred(values)


class Step(Protocol):
    """Tests one component, or several at once."""

    @property
    def observed(self) -> Floats:
        """(components,)."""

    @property
    def batch_size(self) -> int: ...

    def null(self, span: slice) -> Floats:
        """(draws, components)."""


def batch_size(cells_per_draw: int) -> int:
    return min(LONGEST_BATCH, max(1, BATCH_CELLS // cells_per_draw))


def design_batch_size(n_terms: int, factor: Floats) -> int:
    """For designs that multiply a factor. Beside a large one, they may take a quarter as much."""
    n_rows, rank = factor.shape[-2:]
    return max(batch_size(n_terms * max(n_rows, rank)), min(PRODUCT_ROWS, rank // 4) // n_terms)
