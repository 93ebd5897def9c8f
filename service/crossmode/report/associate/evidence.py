"""What an `associate` job's tests support. Words and figures both go by this."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crossmode.analyses.associate import Spec
from crossmode.analyses.result import Result
from crossmode.core.arrays import Mask
from crossmode.report.parts import FALSE_DISCOVERY_RATE
from crossmode.report.rows import Row, Rows
from crossmode.report.wording import short

MOST_FEATURED = 4


def discoveries(weights: Rows, test: str = "q_value") -> Mask:
    return weights.numbers(test) <= FALSE_DISCOVERY_RATE


def strongest(weights: Rows, most: int) -> Rows:
    """By the size of their loadings."""
    return weights.take(np.argsort(-np.abs(weights.numbers("loading")), kind="stable")[:most])


@dataclass(frozen=True, eq=False)
class Evidence:
    result: Result

    @cached_property
    def spec(self) -> Spec:
        return Spec.model_validate(self.result.provenance.spec)

    def has(self, table: str) -> bool:
        return table in self.result.tables

    def rows(self, table: str, **values: object) -> Rows:
        return Rows(self.result.tables[table]).where(**values)

    @cached_property
    def components(self) -> list[Row]:
        return self.rows("components").records()

    @cached_property
    def described(self) -> list[Row]:
        """The components that have weights and scores."""
        return self.components[: len(self.rows("scores").distinct("component"))]

    @cached_property
    def tested(self) -> bool:
        return self.rows("components").has("p_value")

    @cached_property
    def passed(self) -> list[Row]:
        return [row for row in self.components if self.passes(row)]

    @cached_property
    def featured(self) -> list[Row]:
        """The components that the report goes into: those that passed, or else the first ones."""
        passed = [row for row in self.described if self.passes(row)]
        return (passed or self.described[: 1 if self.tested else None])[:MOST_FEATURED]

    def passes(self, row: Row) -> bool:
        return row["p_value"] is not None and bool(row["p_value"] <= self.spec.level)

    def generalises(self, row: Row) -> bool | None:
        """None if that was not tested, or with too few draws to pass."""
        too_few = 1 / (1 + self.n_draws("cv_nulls")) > self.spec.level
        if too_few or row["cv_p_value"] is None or row["cv_correlation"] is None:
            return None
        return bool(row["cv_p_value"] <= self.spec.level and row["cv_correlation"] > 0)

    @property
    def noun(self) -> str:
        return "contrast" if self.spec.method == "contrast_pls" else "component"

    def name(self, row: Row) -> str:
        """To start a sentence or a title with."""
        if "contrast" in row:
            return f"Contrast “{short(row['contrast'], 36)}”"
        return f"Component {row['component']}"

    def caution(self, row: Row) -> str:
        """For the caption of a figure that could be taken for a finding."""
        if self.passes(row):
            return ""
        how = "did not pass the test" if self.tested else "was not tested"
        return f"This {self.noun} {how}, so the pattern may be noise."

    @cached_property
    def n_variables(self) -> int:
        return len(self.result.tables["x_weights"]) // len(self.described)

    def n_draws(self, table: str = "nulls") -> int:
        """A small design has fewer distinct permutations than the spec asks for."""
        return len(self.rows(table, component=1)) if self.has(table) else 0

    @property
    def could_pass(self) -> bool:
        """Whether there were draws enough. Holm's adjustment multiplies the least p-value."""
        adjusted = self.noun == "contrast" and self.spec.test == "sequential"
        return (len(self.components) if adjusted else 1) / (1 + self.n_draws()) <= self.spec.level

    @property
    def compares_means(self) -> bool:
        """Whether Y is only the design's cells."""
        return self.has("design_scores") and self.spec.method != "multiblock_pls"

    @property
    def is_correlational(self) -> bool:
        return not self.compares_means and self.spec.method not in ("pca", "pls_da")

    @property
    def has_y_loadings(self) -> bool:
        """A lone Y variable is its own score, so its loading says nothing."""
        return self.is_correlational and len(self.result.tables["y_weights"]) > len(self.described)

    @property
    def is_single(self) -> bool:
        """Whether there is one component, whose share is then all of it."""
        return len(self.components) == 1 and self.components[0]["explained"] > 0.999

    @property
    def explained(self) -> str:
        """What `explained` is a share of."""
        if self.spec.method.endswith("cca"):
            return "summed squared canonical correlations"
        return "variance" if self.spec.method == "pca" else "covariance"
