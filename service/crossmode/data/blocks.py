"""How a spec points at data: blocks of columns, and single columns that label subjects."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from crossmode.data.dataset import Dataset

# Opens a dataset by its id, or raises NotFoundError.
Catalogue = Callable[[str], Dataset]


class StrictModel(BaseModel):
    """The base of everything that users write: a misspelt field is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class DatasetReference(StrictModel):
    dataset: str
    """The id of an uploaded dataset."""


class KeyedReference(DatasetReference):
    id_column: str | None = None
    """The column of subject ids to join by, in place of the dataset's own."""
    where: dict[str, list[str | int | float | bool | None]] | None = None
    """Keep only the rows with one of these values in each named column; null is an empty cell."""


class Block(KeyedReference):
    """Columns of one dataset. A name that matches no column exactly may be a glob pattern."""

    columns: Annotated[list[str], Field(min_length=1)] | None = None
    """The columns to take. By default, all that hold measurements."""
    exclude: list[str] | None = None
    """Columns to leave out."""
    categorical: list[str] | None = None
    """Columns whose values name categories, even if they are numbers."""
    numeric: list[str] | None = None
    """Columns whose values are quantities, even if they look like codes."""


class Label(KeyedReference):
    """One column that sorts subjects into categories."""

    column: str


Blocks = Block | Annotated[list[Block], Field(min_length=1, max_length=200)]


class JoinOptions(StrictModel):
    join: Literal["id", "position"] = "id"
    """`position` pairs rows in file order, for data without ids beside data with them."""
    sessions: Label | None = None
    """The column that tells a subject's repeated rows apart."""


def as_list[Item](value: Item | list[Item] | None) -> list[Item]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
