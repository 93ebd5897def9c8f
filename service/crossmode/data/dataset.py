"""A dataset: one labelled table, with row keys and named columns of numbers or text."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from crossmode.core.arrays import Floats
from crossmode.data.connectivity import Connectivity
from crossmode.data.geometry import Geometry
from crossmode.data.ranges import column_ranges

KeyRole = Literal["id", "session", "run", "condition"]
Cells = list[str | None]
ROW_COUNTER = "a row counter"


class Key(BaseModel, frozen=True):
    column: str
    values: Cells


class Labels(BaseModel, frozen=True):
    """All of a dataset but its numbers."""

    # Distinct names, one for each column of the values. Keys are not among them.
    columns: list[str]
    # Empty for data without ids. Ids may repeat or be missing: the join decides what that means.
    keys: dict[KeyRole, Key] = {}
    # The cells as written, None where missing, for each column that has a cell which is not a
    # number or that a number would misspell (007).
    text: dict[str, Cells] = {}
    # Columns taken only when named exactly, each with what it is: "a row counter".
    bookkeeping: dict[str, str] = {}
    # Numbers that were read as missing, by column.
    missing_codes: dict[str, list[float]] = {}
    # The codes that the upload declared, for all columns or by column, whether they occur or not.
    declared_codes: list[float] | dict[str, list[float]] = {}
    # Names of the values of a coded column, where the file gives them: {"sex": {"1": "male"}}.
    levels: dict[str, dict[str, str]] = {}
    geometry: Geometry | None = None
    connectivity: Connectivity = Connectivity()


@dataclass(frozen=True, eq=False)
class Dataset:
    labels: Labels
    # (rows, columns) of float32 or float64, in C order; NaN where a cell is missing or is text.
    values: NDArray[Any]
    # (3, columns): the count, minimum and maximum of each column's numbers.
    ranges: Floats
    # What the reader assumed, in sentences.
    notices: tuple[str, ...] = ()
    # SHA-256 of the values and labels, once saved.
    digest: str = ""
    # How many columns the file has besides its ids, if keys were made from some of them.
    file_width: int | None = None

    @classmethod
    def of(cls, values: NDArray[Any], labels: Labels, notices: tuple[str, ...] = ()) -> Self:
        return cls(labels, values, column_ranges(values), notices)

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def columns(self) -> list[str]:
        return self.labels.columns

    @property
    def n_columns(self) -> int:
        return len(self.columns) if self.file_width is None else self.file_width

    @property
    def names(self) -> list[str]:
        """The keys' columns, then all others."""
        return [*(key.column for key in self.labels.keys.values()), *self.columns]

    @property
    def id_column(self) -> str | None:
        return self.labels.keys["id"].column if "id" in self.labels.keys else None

    @cached_property
    def positions(self) -> dict[str, int]:
        return dict(zip(self.columns, range(len(self.columns)), strict=True))

    def role_of(self, name: str) -> KeyRole | None:
        """Which key this column is, if any."""
        return next((role for role, key in self.labels.keys.items() if key.column == name), None)

    def has(self, name: str) -> bool:
        return self.role_of(name) is not None or name in self.positions

    def codes_of(self, names: list[str]) -> dict[str, list[float]]:
        """The numbers that mean "missing" in each of these columns that has any."""
        found, declared = self.labels.missing_codes, self.labels.declared_codes
        known = found | (dict.fromkeys(names, declared) if isinstance(declared, list) else declared)
        return {name: known[name] for name in names if known.get(name)} if known else {}

    def cells(self, name: str) -> Cells:
        """Any column or key as text, None where missing."""
        if role := self.role_of(name):
            return self.labels.keys[role].values
        if name in self.labels.text:
            return self.labels.text[name]
        return number_texts(self.values[:, self.positions[name]])


def number_texts(values: NDArray[Any]) -> Cells:
    cells = np.full(len(values), None)
    whole = (values == np.floor(values)) & (np.abs(values) < 1e15) & ~np.signbit(values)
    cells[whole] = np.array([*map(str, values[whole].astype(np.int64).tolist())], object)
    rest = ~whole & ~np.isnan(values)
    cells[rest] = np.array([*map(number_text, values[rest].tolist())], object)
    return list(cells)


def number_text(value: float) -> str | None:
    """A number as people write it in a label: 3, not 3.0."""
    return None if value != value else repr(value).removesuffix(".0")
