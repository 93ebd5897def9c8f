"""A small file of numbers, such as one subject's connectome, time series or confounds."""

from dataclasses import dataclass
from io import BytesIO

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.data.readers.formats import WORKBOOK, format_named
from crossmode.data.readers.options import TableOptions
from crossmode.data.readers.tables.columns import resolve
from crossmode.data.readers.tables.delimited import text_table
from crossmode.data.readers.tables.workbooks import sheet_table
from crossmode.errors import InvalidInputError
from crossmode.limits import Limits


@dataclass(frozen=True, eq=False)
class Matrix:
    header: list[str] | None
    row_labels: list[str] | None
    values: Floats


def read_matrix(
    content: bytes, name: str, limits: Limits, options: TableOptions | None = None
) -> Matrix:
    options = options or TableOptions()
    read = sheet_table if format_named(name) is WORKBOOK else text_table
    table = read(BytesIO(content), name, options, limits)
    if table.numbers.size == 0:
        raise InvalidInputError(f"'{name}' has no rows of numbers.", "file")
    columns = resolve(table, options, limits)
    values, headings = columns.values, columns.headings
    labels = [cell or "" for cell in columns.cells(0)]
    has_labels = (0 in columns.text and 2 * np.isnan(values[:, 0]).sum() > len(values)) or (
        columns.has_header and (headings[0] == "" or labels == headings[1:])
    )
    first, end = int(has_labels), len(headings)
    # A delimiter at the end of each line leaves an empty column. A square matrix has none.
    while (
        end - first != len(values) and end and not headings[end - 1] and columns.is_empty(end - 1)
    ):
        end -= 1
    for column in sorted(columns.text - set(range(first))):
        for row, cell in enumerate(columns.cells(column)):
            if cell is not None and np.isnan(values[row, column]):
                raise InvalidInputError(
                    f"'{name}' has '{cell[:80]}' in row {row + 1} of its data and column "
                    f"{column + 1}, where a number belongs. Correct that cell, or leave it empty.",
                    "file",
                )
    return Matrix(
        header=headings[first:end] if columns.has_header else None,
        row_labels=labels if has_labels else None,
        values=np.ascontiguousarray(values[:, first:end]),
    )
