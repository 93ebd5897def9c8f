"""CSV, TSV and other delimited text, read in blocks on several threads."""

import os
from dataclasses import replace
from itertools import chain
from typing import BinaryIO

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.data.dataset import Dataset
from crossmode.data.readers.options import TableOptions
from crossmode.data.readers.sizes import check_objects, check_shape
from crossmode.data.readers.tables.decoding import count_of, text_chunks
from crossmode.data.readers.tables.head import first_lines, interpret
from crossmode.data.readers.tables.labelling import label
from crossmode.data.readers.tables.layout import SAMPLE_ROWS
from crossmode.data.readers.tables.parsing import Parsed, UnevenLineError
from crossmode.data.readers.tables.splitting import whole_lines
from crossmode.data.readers.tables.table import Table, Words
from crossmode.data.readers.upload import Arrival, Upload
from crossmode.data.threads import map_ahead
from crossmode.errors import InvalidInputError, listing
from crossmode.limits import Limits, available_cores

THREADS = min(available_cores(), 8)


def read_delimited(upload: Upload) -> Dataset:
    with upload.file.open() as file:
        table = text_table(
            file, upload.file.name, upload.options, upload.limits, upload.file.arrival
        )
    return label(table, upload)


def text_table(
    file: BinaryIO, name: str, options: TableOptions, limits: Limits, arrival: Arrival | None = None
) -> Table:
    size = arrival.expected_bytes if arrival else file.seek(0, os.SEEK_END)
    chunks = text_chunks(file, options.encoding, limits)
    text, sample = first_lines(chunks, options.header or 0, limits)
    head = interpret(sample, name, options, limits)
    blocks = whole_lines(chain([text[head.start :]], chunks), head.parser.delimiter)
    rows = _Rows(head.parser.width, limits)
    line, counted = text.count(b"\n", 0, head.start) + 1, False

    def threads_pay() -> bool:
        """They do not for a small file, nor while the cores are busy receiving a large one."""
        return len(rows.words) >= 3 and (arrival is None or arrival.has_ended(0))

    try:
        for parsed in map_ahead(head.parser, blocks, THREADS, threads_pay):
            # The header and a part of the next line have been read too.
            expected = (rows.count + len(parsed.numbers) + 2) * size // file.tell()
            # The estimate is rough for gzipped files, hence the margin.
            if not counted and (counted := 8 * expected * rows.width > limits.max_cells):
                _check_length(file, rows.width, options, limits)
            rows.append(parsed, expected)
            line += parsed.line_breaks
    except UnevenLineError as error:
        raise InvalidInputError(
            f"Line {line + error.breaks:,} has {len(error.cells):,} cells where the table has "
            f"{rows.width:,} columns, split at {head.parser.delimiter!r}: "
            f"{listing(error.cells, 4)}. Quote any cell that holds the delimiter, remove notes "
            "below the table, or export the file again if it was cut short.",
            "file",
        ) from None
    words = Words.by_column(rows.words)
    return Table(head.names, rows.numbers, words, head.decimal, head.notices)


def _check_length(file: BinaryIO, width: int, options: TableOptions, limits: Limits) -> None:
    """Count the lines of a file that looks too long, which takes no memory."""
    place = file.tell()
    n_lines = -SAMPLE_ROWS
    for chunk in text_chunks(file, options.encoding, limits):
        n_lines += count_of(b"\n", chunk)
        check_shape(n_lines, width, limits)
    file.seek(place)


class _Rows:
    """Parsed blocks gathered in one array. Room that is never written takes no memory."""

    def __init__(self, width: int, limits: Limits) -> None:
        self.width, self.count = width, 0
        self.words: list[Words] = []
        self._limits, self._n_words = limits, 0
        self._room = np.empty((0, width))

    @property
    def numbers(self) -> Floats:
        return self._room[: self.count]

    def append(self, parsed: Parsed, expected: int) -> None:
        total = self.count + len(parsed.numbers)
        self._n_words += len(parsed.words)
        check_shape(total, self.width, self._limits)
        check_objects(self._n_words, "text", self._limits)
        if total > len(self._room):
            wanted = min(max(expected, total) * 5 // 4, self._limits.max_cells // self.width)
            room = np.empty((wanted, self.width))
            room[: self.count] = self.numbers
            self._room = room
        self._room[self.count : total] = parsed.numbers
        self.words.append(replace(parsed.words, rows=parsed.words.rows + self.count))
        self.count = total
