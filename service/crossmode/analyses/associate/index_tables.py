"""The user's own permutations and bootstrap samples."""

import numpy as np

from crossmode.analyses.associate.spec import AssociateSpec, IndexTable
from crossmode.core.arrays import Floats, Indices
from crossmode.data.blocks import Catalogue, as_list
from crossmode.data.subjects import Subjects
from crossmode.errors import InvalidInputError


def read_indices(
    table: IndexTable, field: str, spec: AssociateSpec, subjects: Subjects, catalogue: Catalogue
) -> Indices:
    """(resamples, n), in terms of the joined rows, which are sorted by id."""
    n_rows = catalogue(as_list(spec.x)[0].dataset).n_rows
    if not np.array_equal(np.sort(subjects.file_rows), np.arange(n_rows)):
        raise InvalidInputError(
            f"`{field}` numbers the {n_rows:,} rows of X's file, but the job uses "
            f"{subjects.n_rows:,} rows. Upload an X that has exactly the rows to use.",
            field,
        )
    dataset = catalogue(table.dataset)
    measured = [name not in dataset.labels.bookkeeping for name in dataset.columns]
    values = np.array(dataset.values[:, measured], dtype=np.float64)
    if n_rows not in values.shape or not values.size:
        raise InvalidInputError(
            f"`{field}` is {values.shape[0]:,} × {values.shape[1]:,}. It needs a row for each of "
            f"X's {n_rows:,} rows, and a column for each resample.",
            field,
        )
    values = values if len(values) == n_rows else values.T
    first = _first_row(values, table, field)
    if len(bad := np.argwhere(~np.isin(values, np.arange(first, first + n_rows)))):
        row, resample = bad[0]
        raise InvalidInputError(
            f"Resample {resample + 1} of `{field}` has {values[row, resample]:g} in place "
            f"{row + 1}. Every cell must be a row number from {first} to {first + n_rows - 1}.",
            field,
        )
    joined_row = np.argsort(subjects.file_rows)
    return joined_row[values[subjects.file_rows].T.astype(np.intp) - first]


def _first_row(values: Floats, table: IndexTable, field: str) -> int:
    if table.first_row is not None:
        return table.first_row
    if (values == 0).any():
        return 0
    if (values >= len(values)).any():
        return 1
    raise InvalidInputError(
        f"`{field}` holds neither 0 nor {len(values)}, so it is unclear whether it counts rows "
        "from 0 or from 1. Set `first_row`.",
        f"{field}.first_row",
    )
