"""The options of an upload."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from crossmode.data.blocks import StrictModel
from crossmode.data.connectivity import Measure

Content = Literal["table", "connectomes", "time_series", "signals"]
Pattern = Annotated[str, Field(min_length=1, max_length=300)]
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


class ReadOptions(TableOptions):
    """How to read a file. Most files need none of these."""

    variable: str | None = None
    """Which array to read, where a file has several. A struct's field is `struct.field`."""
    content: Content | None = None
    """What the arrays hold, where their shape does not say: a `table` of values, square
    `connectomes`, `time_series` to turn into connectivity, or `signals` that keep their time."""
    subject_axis: Annotated[int, Field(ge=0, le=2)] | None = None
    """The axis of a three-dimensional array that runs over subjects, from 0."""
    connectivity: Measure | None = None
    """The correlation to compute from time series. By default, `pearson`."""
    fisher_z: bool = False
    """Turn correlations into Fisher's z."""
    already_z: bool = False
    """The values are Fisher's z as they stand. Only a model that was trained on z asks for this."""
    files: Pattern | None = None
    """Which files of an archive to read, as a glob pattern: `*atlas-Gordon*relmat.tsv`."""
    id_pattern: Pattern | None = None
    """Where paths hold `{id}`, `{session}`, `{run}` and `{condition}`: `{id}/rest_{run}_*.txt`."""
    confound_files: Pattern | None = None
    """The files of an archive to regress out of its time series. By default, `*confound*`."""
    confound_columns: Annotated[list[Pattern], Field(min_length=1)] | None = None
    """The columns of those files to use, by name or glob pattern. By default, all."""
