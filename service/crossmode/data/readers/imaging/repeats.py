"""A fast path for the text files of an archive, which one program has usually written alike.

Working out a file's layout costs more than parsing its numbers. So the layout of the first file is
kept, and a later file that departs from it in any way takes the general path.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyarrow import csv

from crossmode.data.readers.options import TableOptions
from crossmode.data.readers.sizes import check_shape
from crossmode.data.readers.tables.matrix import Matrix, read_matrix
from crossmode.limits import Limits

DELIMITERS = (b"\t", b",", b" ", b";")
ONE_COLUMN = {
    "read_options": csv.ReadOptions(column_names=["cell"], use_threads=False),
    "parse_options": csv.ParseOptions(delimiter="\x1f", quote_char=False),
    "convert_options": csv.ConvertOptions(
        column_types={"cell": pa.float64()}, null_values=["n/a", "NA"]
    ),
}


@dataclass(frozen=True, eq=False)
class _Layout:
    first: Matrix
    delimiter: bytes
    # The header line and each row's label, byte for byte.
    head: list[bytes]
    labels: list[bytes] | None

    def read(self, content: bytes, limits: Limits) -> Matrix | None:
        width = self.first.values.shape[1]
        check_shape(content.count(b"\n") - len(self.head), width, limits)
        lines = content.splitlines()
        head, rows = lines[: len(self.head)], lines[len(self.head) :]
        if self.labels is not None:
            if [row.partition(self.delimiter)[0] for row in rows] != self.labels:
                return None
            rows = [row.partition(self.delimiter)[2] for row in rows]
        if head != self.head or {row.count(self.delimiter) for row in rows} != {width - 1}:
            return None
        cells = b"\n".join(rows).replace(self.delimiter, b"\n")
        try:
            values = np.array(csv.read_csv(pa.py_buffer(cells), **ONE_COLUMN)["cell"].to_numpy())
        except pa.ArrowInvalid:
            return None
        # Empty cells were skipped as empty lines, and rising whole numbers may be a header.
        top = values[:width]
        maybe_header = not head and (top == np.rint(top)).all() and (top[1:] > top[:-1]).all()
        if len(values) != len(rows) * width or maybe_header:
            return None
        return Matrix(self.first.header, self.first.row_labels, values.reshape(-1, width))


class MatrixReader:
    def __init__(self, options: TableOptions, limits: Limits) -> None:
        self._options, self._limits = options, limits
        self._layout: _Layout | None = None

    def __call__(self, content: bytes, name: str) -> Matrix:
        if self._layout and (matrix := self._layout.read(content, self._limits)):
            return matrix
        matrix = read_matrix(content, name, self._limits, self._options)
        self._layout = self._layout or self._learn(content, matrix)
        return matrix

    def _learn(self, content: bytes, matrix: Matrix) -> _Layout | None:
        """A layout is trusted only if it reads this file exactly as the general path did."""
        lines, n_head = content.splitlines(), int(matrix.header is not None)
        if len(lines) != n_head + len(matrix.values) or self._options.decimal == ",":
            return None
        delimiter = max(DELIMITERS, key=lines[-1].count)
        labels = [line.partition(delimiter)[0] for line in lines[n_head:]]
        layout = _Layout(matrix, delimiter, lines[:n_head], labels if matrix.row_labels else None)
        again = layout.read(content, self._limits)
        return layout if again and np.array_equal(again.values, matrix.values, True) else None
