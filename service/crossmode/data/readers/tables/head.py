"""The first lines of a text table, which say how to read the rest."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from crossmode.data.readers.missing import USUAL_WORDS
from crossmode.data.readers.options import DecimalMark, TableOptions
from crossmode.data.readers.sizes import check_shape
from crossmode.data.readers.tables.dialect import decimal_mark, sniff
from crossmode.data.readers.tables.layout import SAMPLE_COLUMNS, SAMPLE_ROWS, Layout, find_layout
from crossmode.data.readers.tables.names import ID_NAMES, SESSION_NAMES, columns_named
from crossmode.data.readers.tables.parsing import BlockParser
from crossmode.data.readers.tables.splitting import MAX_LINE_BYTES, Lines, split, whole_lines
from crossmode.data.spellings import respelt_names
from crossmode.limits import Limits

# The head of a file with very long lines may stop at this many.
FEWEST_HEAD_LINES = 3
MARK_ROWS = 20


@dataclass(frozen=True, eq=False)
class Head:
    """What the first lines say of a file."""

    names: list[str] | None
    parser: BlockParser
    decimal: DecimalMark | None
    # Where the data begins, in bytes.
    start: int
    notices: tuple[str, ...]


def first_lines(chunks: Iterator[bytes], header: int, limits: Limits) -> tuple[bytes, bytes]:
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
                check_shape(1, _fewest_cells(line), limits)
    return text, text[:end]


def _fewest_cells(line: bytes) -> int:
    lone_spaces = line.count(b" ") - 2 * line.count(b"  ")
    return max(map(line.count, (b",", b";", b"\t", b"|"))) or lone_spaces


def interpret(sample: bytes, name: str, options: TableOptions, limits: Limits) -> Head:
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
        chain.from_iterable(rows[line] for line in body[:MARK_ROWS]), delimiter
    )
    keys = {0, *columns_named(names or [], ID_NAMES + SESSION_NAMES)}
    if names and options.id_column:
        [id_column] = respelt_names([options.id_column], names)
        keys.update([names.index(id_column)] if id_column in names else [])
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
