"""The options of an upload."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from crossmode.data.blocks import StrictModel
from crossmode.data.readers.imaging.options import ArrayOptions

MissingValues = list[str | float] | dict[str, list[str | float]] | None
Delimiter = Literal[",", ";", "\t", " ", "|"]
DecimalMark = Literal[".", ","]


class TableOptions(StrictModel):
    id_column: str | None = None
    """The column of subject ids."""
    transpose: bool = False
    """The file has subjects in columns."""
    missing_values: MissingValues = None
    """What marks a missing value, for all columns or by column, in place of the usual rule."""
    header: Annotated[int, Field(ge=0, le=1000)] | None = None
    """The row that holds the column names, counted from 1, or 0 if there is none."""
    sheet: str | None = None
    """The name of the sheet to read, in a workbook."""
    delimiter: Delimiter | None = None
    """What separates the cells of a text table. A space stands for any run of blanks."""
    decimal: DecimalMark | None = None
    """The decimal mark, where numbers such as 1,234 leave it in doubt."""
    encoding: str | None = None
    """The encoding of a text file that is not UTF-8, UTF-16 or Windows-1252: `shift_jis`."""

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            return encoding if encoding is None or "a".encode(encoding) else None
        except LookupError:
            raise ValueError(f"'{encoding}' is not a text encoding") from None


class ReadOptions(ArrayOptions, TableOptions):
    """How to read a file. Most files need none of these."""
