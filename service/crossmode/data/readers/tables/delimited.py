"""CSV, TSV and other delimited text, read in blocks on several threads."""

import os
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import BinaryIO

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.data.dataset import Dataset
from crossmode.data.readers.missing import USUAL_WORDS
from crossmode.data.readers.options import DecimalMark, TableOptions
from crossmode.data.readers.sizes import check_objects, check_shape
from crossmode.data.readers.tables.decoding import text_chunks
from crossmode.data.readers.tables.dialect import decimal_mark, sniff
from crossmode.data.readers.tables.labelling import label
from crossmode.data.readers.tables.layout import SAMPLE_COLUMNS, SAMPLE_ROWS, Layout, find_layout
from crossmode.data.readers.tables.names import ID_NAMES, SESSION_NAMES, columns_named
from crossmode.data.readers.tables.parsing import BlockParser, Parsed, UnevenLineError
from crossmode.data.readers.tables.splitting import MAX_LINE_BYTES, Lines, split, whole_lines
from crossmode.data.readers.tables.table import Table, Words
from crossmode.data.readers.upload import Upload
from crossmode.errors import InvalidInputError, listing
from crossmode.limits import Limits

THREADS = min(os.cpu_count() or 1, 8)
# The head of a file with very long lines may stop at this many.
FEWEST_HEAD_LINES = 3


@dataclass(frozen=True, eq=False)
class Head:
    """What the first lines say of a file."""

    names: list[str] | None
    parser: BlockParser
    decimal: DecimalMark | None
    # Where the data begins, in bytes.
    start: int
    notices: tuple[str, ...]


def read_delimited(upload: Upload) -> Dataset:
    with upload.file.path.open("rb") as file:
        table = text_table(file, upload.file.name, upload.options, upload.limits)
    return label(table, upload)


def text_table(file: BinaryIO, name: str, options: TableOptions, limits: Limits) -> Table:
    size = file.seek(0, os.SEEK_END)
    chunks = text_chunks(file, options.encoding, limits)
    text, sample = _first_lines(chunks, options.header or 0, limits)
    head = _read_head(sample, name, options, limits)
    blocks = whole_lines(chain([text[head.start :]], chunks), head.parser.delimiter)
    matrix = _Matrix(head.parser.width, limits)
    words: list[Words] = []
    line, n_words, counted = text.count(b"\n", 0, head.start) + 1, 0, False
    try:
        for parsed in _parse_ahead(head.parser, blocks):
            words.append(replace(parsed.words, rows=parsed.words.rows + matrix.n_rows))
            n_words += len(parsed.words)
            check_objects(n_words, "text", limits)
            read = file.tell() * len(words) / (len(words) + _AHEAD)
            expected = int((matrix.n_rows + len(parsed.numbers)) * size / max(read, 1))
            if not counted and expected * matrix.width > limits.max_cells:
                counted = True
                _check_length(file, head, options, limits)
            matrix.append(parsed.numbers, expected)
            line += parsed.line_breaks
    except UnevenLineError as error:
        raise InvalidInputError(
            f"Line {line + error.breaks:,} has {len(error.cells):,} cells where the table has "
            f"{head.parser.width:,} columns, split at {head.parser.delimiter!r}: "
            f"{listing(error.cells, 4)}. Quote any cell that holds the delimiter, remove notes "
            "below the table, or export the file again if it was cut short.",
            "file",
        ) from None
    return Table(head.names, matrix.values, Words.joined(words), head.decimal, head.notices)


def _first_lines(chunks: Iterator[bytes], header: int, limits: Limits) -> tuple[bytes, bytes]:
    """The start of the text, and the whole lines of it that serve as a sample."""
    taken: list[bytes] = []
    size = long_lines = 0
    for chunk in chunks:
        taken.append(chunk)
        size += len(chunk)
        long_lines += b"\n" in chunk
        if long_lines >= FEWEST_HEAD_LINES or size > MAX_LINE_BYTES:
            break
    else:
        taken.append(b"\n")
    text = b"".join(taken)
    end = 0
    for _ in range(header + 5 * SAMPLE_ROWS if b'"' in text else header + SAMPLE_ROWS):
        end = text.find(b"\n", end) + 1 or end
    # Splitting takes memory by the cell, so absurdly wide lines are refused first.
    if end == 0 or end > limits.max_columns:
        for line in text[: end or None].split(b"\n"):
            if len(line) > limits.max_columns:
                check_shape(1, max(map(line.count, (b",", b";", b"\t"))), limits)
    return text, text[:end]


def _read_head(sample: bytes, name: str, options: TableOptions, limits: Limits) -> Head:
    delimiter, lines = (
        (options.delimiter, split(sample, options.delimiter))
        if options.delimiter
        else sniff(sample, name)
    )
    n_lines = min(len(lines.counts), (options.header or 0) + SAMPLE_ROWS)
    if not n_lines:
        # Say why there is no whole line, if it is for a quote that is never closed.
        deque(whole_lines([sample], delimiter), 0)
    rows = [lines.cells(line, SAMPLE_COLUMNS) for line in range(n_lines)]
    if rows and rows[0] and rows[0][0].startswith("sep="):
        rows[0] = []
    layout = find_layout(rows, options)
    body = [line for line in range(layout.first, n_lines) if any(rows[line])]
    names = None if layout.header is None else _names(lines, layout, body, delimiter)
    usual = Counter(lines.counts[body].tolist()).most_common(1)
    width = max(len(names), 1) if names is not None else usual[0][0] if usual else 1
    check_shape(1, width, limits)
    required = width
    while names and required and not names[required - 1]:
        required -= 1
    decimal = options.decimal or decimal_mark(
        chain.from_iterable(rows[line] for line in body), delimiter
    )
    keys = {0, *columns_named(names or [], ID_NAMES + SESSION_NAMES)}
    if names and options.id_column in names:
        keys.add(names.index(options.id_column))
    deceptive = np.zeros(width, dtype=bool)
    deceptive[list(keys)] = True
    parser = BlockParser(
        delimiter=delimiter,
        decimal=decimal or ".",
        width=width,
        required=required,
        ignored=USUAL_WORDS if options.missing_values is None else frozenset({""}),
        verbatim=np.array(sorted(keys)),
        deceptive=deceptive,
    )
    return Head(names, parser, decimal, lines.offset(layout.first), layout.notices)


def _names(lines: Lines, layout: Layout, body: list[int], delimiter: str) -> list[str]:
    assert layout.header is not None
    names = lines.cells(layout.header)
    # numpy.savetxt writes its header as a comment.
    if names[0] == "#" and delimiter == " " and len(names) not in lines.counts[body]:
        del names[0]
    names[0] = names[0].removeprefix("# ")
    # R's write.table gives its row names no heading.
    if body and (lines.counts[body] == len(names) + 1).all():
        last = np.cumsum(lines.counts)[body] - 1
        quoted = lines.block.startswith(b'"', lines.offset(body[0]))
        distinct = len({lines.cells(line, 1)[0] for line in body}) == len(body)
        if (lines.ends > lines.starts)[last].any() and distinct and (quoted or delimiter != ","):
            return ["", *names]
    return names


_AHEAD = 2 * THREADS


def _parse_ahead(parser: BlockParser, blocks: Iterator[bytes]) -> Iterator[Parsed]:
    """Parse blocks in order, a few ahead of the consumer. A small file starts no thread."""
    first = list(islice(blocks, 3))
    if len(first) < 3:
        yield from map(parser, first)
        return
    with ThreadPoolExecutor(THREADS) as pool:
        waiting: deque[Future[Parsed]] = deque()
        for block in chain(first, blocks):
            waiting.append(pool.submit(parser, block))
            if len(waiting) > _AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _check_length(file: BinaryIO, head: Head, options: TableOptions, limits: Limits) -> None:
    """Count the lines of a file that looks too long, which takes no memory."""
    place = file.tell()
    n_lines = -SAMPLE_ROWS
    for chunk in text_chunks(file, options.encoding, limits):
        n_lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
        check_shape(n_lines, head.parser.width, limits)
    file.seek(place)


class _Matrix:
    """Rows gathered in one array. Room that is never written takes no memory."""

    def __init__(self, width: int, limits: Limits) -> None:
        self.width, self.n_rows = width, 0
        self._limits = limits
        self._room = np.empty((0, width))

    @property
    def values(self) -> Floats:
        return self._room[: self.n_rows]

    def append(self, rows: Floats, expected: int) -> None:
        total = self.n_rows + len(rows)
        check_shape(total, self.width, self._limits)
        if total > len(self._room):
            wanted = min(max(expected, total) * 5 // 4, self._limits.max_cells // self.width)
            room = np.empty((wanted, self.width))
            room[: self.n_rows] = self.values
            self._room = room
        self._room[self.n_rows : total] = rows
        self.n_rows = total
