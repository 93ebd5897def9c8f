"""The cells of a design, from the labels `groups` and `conditions`."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pyarrow as pa

from crossmode.core.arrays import Indices
from crossmode.core.association.sample import Cells
from crossmode.data.subjects import Subjects
from crossmode.errors import InvalidInputError, listing

COLUMNS = {"groups": "group", "conditions": "condition"}
FEWEST_SUBJECTS = 2


@dataclass(frozen=True)
class CellNames:
    # The levels of `groups`, then of `conditions`, where the design has them.
    levels: dict[str, list[str]]

    @classmethod
    def of(cls, subjects: Subjects) -> Self:
        factors = subjects.factors
        return cls({field: factors[field].levels for field in COLUMNS if field in factors})

    @property
    def names(self) -> list[str]:
        return [", ".join(levels) for levels in product(*self.levels.values())]

    def columns(self, cells: Indices) -> dict[str, pa.Array]:
        """`group` and `condition` for these cells."""
        by_field = zip(*product(*self.levels.values()), strict=True)
        return {
            COLUMNS[field]: pa.array(levels).take(cells)
            for field, levels in zip(self.levels, by_field, strict=True)
        }

    def cells(self, subjects: Subjects) -> Cells:
        """Of the subjects that the names came from, or of new ones."""
        codes = np.zeros(subjects.n_rows, dtype=np.intp)
        for field, levels in self.levels.items():
            if (factor := subjects.factors.get(field)) is None:
                raise InvalidInputError(
                    f"This model standardises within the {field} {listing(levels)}. Give the new "
                    f"subjects' as `{field}`.",
                    field,
                )
            if unknown := [level for level in factor.levels if level not in levels]:
                raise InvalidInputError(
                    f"`{field}` has {listing(unknown)}, and the model knows {listing(levels)}. "
                    "Leave those rows out with `where`.",
                    field,
                )
            places = np.array([levels.index(level) for level in factor.levels])
            codes = codes * len(levels) + places[factor.codes]
        groups, conditions = (len(self.levels.get(field, [""])) for field in COLUMNS)
        return Cells(codes, groups, conditions)


def checked_cells(names: CellNames, subjects: Subjects) -> Cells:
    """Refuses a design that cannot be analysed, by the name of the cell or subject."""
    cells = names.cells(subjects)
    group, condition = np.divmod(cells.codes, cells.conditions)
    first_rows = np.unique(subjects.subject, return_index=True)[1]
    ids = subjects.keys["id"]
    if len(torn := np.flatnonzero(group != group[first_rows][subjects.subject])):
        raise InvalidInputError(
            f"Subject {listing(ids.take(torn).unique())} is in more than one group. A label that "
            "changes within a subject belongs in `conditions`.",
            "groups",
        )
    members = np.unique(cells.codes * subjects.n_subjects + subjects.subject)
    sizes = np.bincount(members // subjects.n_subjects, minlength=cells.count)
    if cells.count > 1 and len(small := np.flatnonzero(sizes < FEWEST_SUBJECTS)):
        cell = small[sizes[small].argmin()]
        raise InvalidInputError(
            f"The cell {listing([names.names[cell]])} has {sizes[cell]} usable subject(s), and "
            f"each cell needs at least {FEWEST_SUBJECTS}. Leave it out with `where`, or merge it.",
            next(iter(names.levels)),
        )
    present = np.zeros((subjects.n_subjects, cells.conditions), dtype=bool)
    present[subjects.subject, condition] = True
    if not present.all():
        lacking = present.all(axis=0).argmin()
        raise InvalidInputError(
            f"Subject {listing(ids.take(first_rows[~present[:, lacking]]))} has no usable row in "
            f"the condition {listing([names.levels['conditions'][lacking]])}. Every subject needs "
            "every condition: leave out the subject, or the condition, with `where`.",
            "conditions",
        )
    return cells
