"""The options of an upload that concern arrays, archives and images."""

from typing import Annotated, Literal

from pydantic import Field

from crossmode.data.blocks import StrictModel
from crossmode.data.connectivity import Measure

Content = Literal["table", "connectomes", "time_series", "signals"]
Pattern = Annotated[str, Field(min_length=1, max_length=300)]


class ArrayOptions(StrictModel):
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
