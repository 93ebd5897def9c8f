"""The tables that FreeSurfer's aparcstats2table and asegstats2table write."""

import re

import numpy as np

from crossmode.data.dataset import Key, KeyRole
from crossmode.data.readers.missing import own_markers
from crossmode.data.readers.options import MissingValues
from crossmode.data.readers.tables.columns import Columns
from crossmode.data.readers.tables.names import FREESURFER_CORNER
from crossmode.data.readers.tables.table import Table

_REGION = re.compile(r"[lr]h_.+_[a-z]+|(Left|Right)-[A-Z].+")
_THICKNESS = re.compile(r"[lr]h_.+_thickness|[LR]_.+_thickavg")
_SESSION = re.compile(r"ses-[a-zA-Z0-9]+")


def has_regions_in_rows(table: Table) -> bool:
    if not table.names or not FREESURFER_CORNER.fullmatch(table.names[0]):
        return False
    labels = table.first_cells(most=1000)
    return 3 * sum(_REGION.fullmatch(label) is not None for label in labels) > len(labels)


def id_column(columns: Columns) -> int | None:
    return 0 if FREESURFER_CORNER.fullmatch(columns.headings[0]) else None


def blank_absent_regions(columns: Columns, missing_values: MissingValues) -> dict[str, list[float]]:
    """A region that was not found has a thickness of 0."""
    found: dict[str, list[float]] = {}
    if "_thick" not in "".join(columns.names):
        return found
    for column in np.flatnonzero((columns.values == 0).any(axis=0)).tolist():
        name, values = columns.names[column], columns.values[:, column]
        if _THICKNESS.fullmatch(name) and own_markers(name, missing_values) is None:
            values[values == 0] = np.nan
            found[name] = [0.0]
    return found


def longitudinal_keys(ids: Key) -> dict[KeyRole, Key] | None:
    """The subject and session in ids written as `<timepoint>.long.<base>`."""
    if not all(cell and ".long." in cell for cell in ids.values):
        return None
    timepoints, bases = zip(*(str(cell).split(".long.", 1) for cell in ids.values), strict=True)
    sessions = [
        found[0]
        if (found := _SESSION.search(timepoint))
        else timepoint.removeprefix(base).lstrip("_-.") or timepoint
        for timepoint, base in zip(timepoints, bases, strict=True)
    ]
    return {
        "id": Key(column="base", values=list(bases)),
        "session": Key(column="timepoint", values=list(sessions)),
    }
