"""What the tests of components share: their null model, and their steps."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

from crossmode.core.arrays import Floats
from crossmode.core.association.algebra import Precision, Reals, product_precision
from crossmode.core.association.sample import Cells
from crossmode.core.resampling import Dependence, Draws, GivenDraws

BATCH_CELLS = 2**19
LONGEST_BATCH = 250
# BLAS needs about this many rows in a product to reach its speed.
PRODUCT_ROWS = 128
# Draws are made once for all steps and splits, if they take no more than this.
HELD_CELLS = 2**22
# From this many terms × rows × columns of F, draws are multiplied in single precision, unless
# there are so few units that a draw may tie with the sample.
SINGLE_PRECISION_FROM, FEWEST_UNTIED_UNITS = 2**18, 32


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

    def precision(self, design: Floats, *factors: Floats) -> Precision:
        large = design.size * factors[0].shape[-1] >= SINGLE_PRECISION_FROM
        untied = self.dependence.n_units >= FEWEST_UNTIED_UNITS
        return product_precision(large and untied, design, *factors)

    def within_sites(self, values: Floats) -> Floats:
        if (site := self.dependence.site) is None:
            return values
        return Cells(site, groups=int(site.max()) + 1).centred(values)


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


def design_batch_size(width: int, n_terms: int, factor: Reals, share: float = 0.5) -> int:
    """For (n, width) designs that multiply a factor, each to give an R with `n_terms` rows.

    Beside a large factor, they may take this `share` of its size.
    """
    n_rows, rank = factor.shape[-2:]
    usual = batch_size(max(n_rows * width, rank * n_terms))
    return max(usual, min(PRODUCT_ROWS, int(share * rank)) // width)
