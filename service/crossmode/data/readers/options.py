"""The options of an upload."""

from crossmode.data.blocks import StrictModel


class ReadOptions(StrictModel):
    """How to read a file. Most files need none of these."""

    id_column: str | None = None
    """The column of subject ids."""
    transpose: bool = False
    """The file has subjects in columns."""
    missing_values: list[str | float] | dict[str, list[str | float]] | None = None
    """What marks a missing value, for all columns or by column, in place of the usual rule."""
    variable: str | None = None
    """Which array to read, where the file has several."""
