"""The joined data that an analysis receives: one row per subject, or per session of one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from crossmode.core.arrays import Floats, Indices
from crossmode.core.confounds import Confounds
from crossmode.core.tiles import TiledMatrix
from crossmode.data.connectivity import Connectivity
from crossmode.data.dataset import Cells
from crossmode.data.geometry import Geometry, Grid
from crossmode.data.ids import natural_order


@dataclass(frozen=True, eq=False)
class Factor:
    """A category for each row. `codes` index `levels`, and are −1 where it is missing."""

    name: str
    levels: list[str]
    codes: Indices

    @classmethod
    def of(cls, name: str, cells: Cells) -> Self:
        levels = sorted({cell for cell in cells if cell is not None}, key=natural_order)
        code: dict[str | None, int] = {level: index for index, level in enumerate(levels)}
        return cls(name, levels, np.array([code.get(cell, -1) for cell in cells], dtype=np.intp))

    def indicators(self) -> Floats:
        """(rows, levels) of 0 and 1, and NaN across a row whose category is missing."""
        columns: Floats = (self.codes[:, None] == np.arange(len(self.levels))).astype(np.float64)
        columns[self.codes < 0] = np.nan
        return columns


class Schema(BaseModel, frozen=True):
    """The variables that one side of a model was fitted on, to find them in new data."""

    variables: list[str] = []
    # The levels of each categorical variable, which has one indicator column per level.
    levels: dict[str, list[str]] = {}
    missing_codes: dict[str, list[float]] = {}
    # Of X: where each block's variables start and stop, and the kind of numbers that it held.
    connectivity: list[tuple[int, int, Connectivity]] = []

    @property
    def terms(self) -> list[str]:
        """A name for each numeric column: `age`, `site=NYU`."""
        return [
            term
            for name in self.variables
            for term in (
                [f"{name}={level}" for level in self.levels[name]]
                if name in self.levels
                else [name]
            )
        ]


class Inputs(BaseModel, frozen=True):
    """What a model must remember to read new subjects as it read its training subjects."""

    x: Schema
    y: Schema
    confounds: Schema
    confound_squares: bool = False
    confound_interactions: bool = False
    impute: bool = False
    # Names such as voxel_5_5_9 and column_7 are only positions: in this grid, or among this many.
    grid: Grid | None = None
    n_numbered: int | None = None


@dataclass(frozen=True, eq=False)
class Subjects:
    # Text columns `id`, then `session`, `run` or `condition` where rows have them. Sorted.
    keys: pa.Table
    # (n,): the same number for all the rows of one subject, counting from 0.
    subject: Indices
    # (n, p), named by inputs.x.variables, with one part for each block.
    x: TiledMatrix
    # (n, q), named by inputs.y.terms. It holds NaN only if missing scores are allowed.
    y: Floats
    # Named by inputs.confounds.terms. It has no columns if the spec has no confounds.
    confounds: Confounds
    # By the spec field that asked for each: "groups", "colour_by", "clusters.0".
    factors: dict[str, Factor]
    inputs: Inputs
    geometry: Geometry | None
    # (n,): each row's place in the file of X's first block, which uploaded index tables refer to.
    file_rows: Indices
    # Every input row: the keys, `used` and `reason`.
    rows: pa.Table
    notices: list[str]

    @property
    def n_rows(self) -> int:
        return len(self.subject)

    @property
    def n_subjects(self) -> int:
        return int(self.subject.max()) + 1

    @property
    def clusters(self) -> list[Factor]:
        """Outermost first: site, then family."""
        return [factor for role, factor in self.factors.items() if role.startswith("clusters")]
