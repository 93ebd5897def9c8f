"""A block's selected columns at the joined rows, and the checks on what their cells hold."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from crossmode.core.arrays import Floats, Indices
from crossmode.core.tiles import Part
from crossmode.data.dataset import Cells, Dataset
from crossmode.data.selection import Selection
from crossmode.data.spellings import DATE, unified
from crossmode.errors import InvalidInputError, listing

LIKELY_CODES = (777, 888, 999, 7777, 8888, 9999, 99999, -99, -777, -888)
FAR_OUTSIDE_IN_SDS = 5
MOST_UNASKED_LEVELS = 10
_QUANTITY = re.compile(r"(?<![a-z])age|year|yrs|month|educ|(?<![a-z])[fvp]?iq|count(?![ry])|score")
_WITH_UNIT = re.compile(r"[-+]?[$€£]? ?[-+]?\d[\d.,]* ?[^\d\s]\D{0,9}|[-+]?[$€£] ?[-+]?\d[\d.,]*")
_CODE = re.compile(r"site|scanner|cent(er|re)|batch|cohort|group|study|code|id$")


@dataclass(frozen=True, eq=False)
class Columns:
    field: str
    dataset: Dataset
    selection: Selection
    # The dataset's row for each joined row, or −1 where it has none.
    rows: Indices
    ids: pa.ChunkedArray

    def positions(self, names: Sequence[str]) -> Indices:
        if names is self.dataset.columns:
            return np.arange(len(names))
        return np.fromiter(map(self.dataset.positions.__getitem__, names), np.intp, len(names))

    def numbers(self, names: Sequence[str]) -> Floats:
        values = Part(self.dataset.values, self.rows.clip(0), self.positions(names)).read()
        values[self.rows < 0] = np.nan
        return values

    def cells(self, name: str) -> Cells:
        return cells_at(self.dataset, name, self.rows)

    def categories(self, name: str) -> Cells:
        return unified(self.cells(name))

    def refuse_text_cells(self, names: Iterable[str]) -> None:
        """A column of numbers with some text in it is neither a quantity nor a category."""
        for name in sorted(self.dataset.labels.text.keys() & names):
            cells = self.cells(name)
            gaps = np.flatnonzero(np.isnan(self.numbers([name])[:, 0]))
            if odd := [f"{cells[row]}' for '{self.ids[row]}" for row in gaps if cells[row]]:
                raise InvalidInputError(
                    f"The column '{name}' of `{self.field}` has cells that are not numbers: "
                    f"{listing(odd, 5)}. Correct them, upload the file with them among its "
                    "`missing_values`, exclude the column, or declare it `categorical`.",
                    f"{self.field}.columns",
                )

    def refuse_likely_codes(self, names: Sequence[str], values: Floats, new: bool = False) -> None:
        """Among `new` subjects, a code with too few values to compare it with is in doubt too."""
        _, low, high = self.dataset.ranges[:, self.positions(names)]
        for index in np.flatnonzero((high >= 777) | (low <= -99)).tolist():
            column = values[:, index]
            far = np.isin(column, LIKELY_CODES)
            others = column[~far & ~np.isnan(column)]
            if names[index] in self.selection.numeric or (len(others) < 2 and not new):
                continue
            beside = ""
            if len(others) >= 2:
                margin = FAR_OUTSIDE_IN_SDS * others.std()
                far &= (column > others.max() + margin) | (column < others.min() - margin)
                beside = f", and its other values run from {others.min():g} to {others.max():g}"
            if far.any():
                raise InvalidInputError(
                    f"The column '{names[index]}' of `{self.field}` holds "
                    f"{listing(f'{code:g}' for code in np.unique(column[far]))} for "
                    f"{listing(self.ids.filter(far), 3)}{beside}. If that marks a missing value, "
                    "upload the file with it among its `missing_values`. If it is real, list the "
                    "column under `numeric`.",
                    f"{self.field}.numeric",
                )

    def refuse_unlikely_category(self, name: str, levels: list[str]) -> None:
        """Dates, names, remarks and numbers with a unit (12%) are text, but no categories."""
        if name not in self.selection.presumed or len(levels) <= MOST_UNASKED_LEVELS:
            return
        measured = sum(bool(DATE.match(each) or _WITH_UNIT.fullmatch(each)) for each in levels)
        if 3 * len(levels) > 2 * len(self.rows) or 3 * measured > 2 * len(levels):
            raise InvalidInputError(
                f"The column '{name}' of `{self.field}` holds text with {len(levels):,} different "
                f"values in {len(self.rows):,} rows: {listing(levels, 3)}. Exclude it, save it as "
                "plain numbers (without a unit; a date as a count of days), or declare it "
                "`categorical`.",
                f"{self.field}.columns",
            )

    def refuse_undeclared_categories(self, names: Sequence[str], values: Floats) -> None:
        for name, column in zip(names, values.T, strict=True):
            if name not in self.selection.numeric and _looks_coded(name, column[~np.isnan(column)]):
                raise InvalidInputError(
                    f"The confound '{name}' holds a few whole numbers, each many times: "
                    f"{listing(f'{code:g}' for code in np.unique(column[~np.isnan(column)]))}. "
                    "List it under `categorical` if they are codes, as for sites, or under "
                    "`numeric` if they are a quantity.",
                    f"{self.field}.categorical",
                )


def cells_at(dataset: Dataset, name: str, rows: Indices) -> Cells:
    cells = [*dataset.cells(name), None]
    return [cells[row] for row in rows.tolist()]


def _looks_coded(name: str, values: Floats) -> bool:
    levels = np.unique(values)
    if not (3 <= len(levels) <= 30 and len(values) >= 3 * len(levels)) or (levels % 1).any():
        return False
    if _CODE.search(name.casefold()):
        return True
    # Ages in years make a long, dense run that does not start where numbering would.
    dense_run = len(levels) >= 8 and levels[0] > 2 and np.ptp(levels) <= 2 * len(levels)
    return not (dense_run or _QUANTITY.search(name.casefold()))
