"""A fast path for the text files of an archive, which one program has usually written alike.

Working out a file's layout costs more than parsing its numbers. So the layout of the first file is
kept, and a later file that departs from it in any way takes the general path.
"""

from dataclasses import dataclass

import numpy as np

from crossmode.data.readers.missing import USUAL_WORDS
from crossmode.data.readers.options import TableOptions
from crossmode.data.readers.sizes import check_shape
from crossmode.data.readers.tables.decoding import count_of
from crossmode.data.readers.tables.matrix import Matrix, read_matrix
from crossmode.data.readers.tables.parsing import BlockParser, UnevenLineError
from crossmode.limits import Limits

DELIMITERS = (b"\t", b",", b" ", b";")


@dataclass(frozen=True, eq=False)
class _Layout:
    first: Matrix
    delimiter: bytes
    # The header line and each row's label, byte for byte.
    head: bytes
    labels: list[bytes] | None

    def read(self, content: bytes, limits: Limits) -> Matrix | None:
        width = self.first.values.shape[1]
        n_rows = count_of(b"\n", content) + (not content.endswith(b"\n")) - bool(self.head)
        check_shape(n_rows, width, limits)
        if not content.startswith(self.head) or not (body := content[len(self.head) :]).isascii():
            return None
        if self.labels is not None:
            rows = [row.partition(self.delimiter) for row in body.splitlines()]
            if [row[0] for row in rows] != self.labels:
                return None
            body = b"\n".join(row[2] for row in rows)
        parser = BlockParser(
            delimiter=self.delimiter.decode(),
            decimal=".",
            width=width,
            required=width,
            ignored=USUAL_WORDS,
            verbatim=np.empty(0, np.intp),
            deceptive=np.zeros(width, bool),
        )
        try:
            parsed = parser(body if body.endswith(b"\n") else body + b"\n")
        except UnevenLineError:
            return None
        if len(parsed.words) or len(parsed.numbers) != n_rows or not n_rows:
            return None
        # Rising whole numbers may be a header.
        top = parsed.numbers[0]
        rising = (top == np.rint(top)).all() and (top[1:] > top[:-1]).all()
        if rising and not self.head:
            return None
        return Matrix(self.first.header, self.first.row_labels, parsed.numbers)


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
        lines, n_head = content.splitlines(keepends=True), int(matrix.header is not None)
        if len(lines) != n_head + len(matrix.values) or self._options.decimal == ",":
            return None
        delimiter = max(DELIMITERS, key=lines[-1].count)
        labels = [line.partition(delimiter)[0] for line in lines[n_head:]]
        layout = _Layout(
            matrix, delimiter, b"".join(lines[:n_head]), labels if matrix.row_labels else None
        )
        again = layout.read(content, self._limits)
        return layout if again and np.array_equal(again.values, matrix.values, True) else None
