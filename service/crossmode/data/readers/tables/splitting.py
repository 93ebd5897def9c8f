"""Where the cells of delimited text begin and end, found for a whole block of lines at once.

Readers that work by column spend their time on each column's bookkeeping when there are 100,000
of them. Here a cell is a pair of offsets, so the cost does not depend on the table's shape.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from crossmode.core.arrays import Indices
from crossmode.data.readers.tables.spelling import tidied
from crossmode.errors import InvalidInputError

Bytes = NDArray[np.uint8]
NEWLINE, RETURN, SPACE, TAB, QUOTE = b'\n\r \t"'
MAX_LINE_BYTES = 2**26
# Visible ASCII, less the quote and the delimiters.
_PLAIN = bytes(range(33, 127)).translate(None, b'",;|')


@dataclass(frozen=True, eq=False)
class Lines:
    block: bytes
    # For each cell, the offsets of its text, without the quotes and spaces around it.
    starts: Indices
    ends: Indices
    # For each line, its number of cells and the offset of its end.
    counts: Indices
    stops: Indices

    def offset(self, line: int) -> int:
        """Where a line begins."""
        return int(self.stops[line - 1]) + 1 if line else 0

    def cells(self, line: int, most: int | None = None) -> list[str]:
        first, count = int(self.counts[:line].sum()), int(self.counts[line])
        chosen = slice(first, first + min(count, most or count))
        starts, ends = self.starts[chosen], self.ends[chosen]
        if len(starts) > 1:
            # Most lines can be split by the one separator that stands between all their cells.
            text, between = self.block[starts[0] : ends[-1]], self.block[ends[0] : starts[1]]
            cells = text.decode().split(between.decode())
            if len(cells) == len(starts) and not text.replace(between, b"").translate(None, _PLAIN):
                return cells
        spans = zip(starts.tolist(), ends.tolist(), strict=True)
        return unquoted([self.block[start:end].decode() for start, end in spans])


def unquoted(cells: list[str]) -> list[str]:
    if '"' in (text := "".join(cells)) or "\r" in text:
        cells = [cell.replace('""', '"').replace("\r\n", "\n") for cell in cells]
    return tidied(cells)


def split(block: bytes, delimiter: str) -> Lines:
    """Split the whole lines of a block. Whatever follows the last of them is ignored."""
    data = np.frombuffer(block, np.uint8)
    breaks = _bits(data, NEWLINE)
    stops = _places(breaks)
    breaks |= _bits(data, ord(delimiter))
    if delimiter == " " and b"\t" in block:
        breaks |= _bits(data, TAB)
    ends = _places(breaks)
    quotes = _quotes(block, delimiter)
    ends, stops = _outside(quotes, ends), _outside(quotes, stops)
    after = np.searchsorted(ends, stops, side="right")
    ends = ends[: after[-1] if len(after) else 0]
    starts = np.empty_like(ends)
    starts[:1] = 0
    np.add(ends[:-1], 1, out=starts[1:])
    if b"\r" in block:
        last = after - 1
        ends[last] -= (data[stops - 1] == RETURN) & (ends[last] > starts[last])
    if delimiter == " ":
        filled = np.flatnonzero(ends > starts)
        starts, ends, after = starts[filled], ends[filled], np.searchsorted(filled, after)
    elif b" " in block:
        _strip_spaces(data, starts, ends)
    if len(quotes):
        quoted = (data[starts] == QUOTE) & (data[ends - 1] == QUOTE) & (ends > starts + 1)
        starts += quoted
        ends -= quoted
    after[1:] -= after[:-1]
    return Lines(block, starts, ends, after, stops)


def _bits(data: Bytes, byte: int) -> Bytes:
    return np.packbits(data == byte, bitorder="little")


def _places(bits: Bytes) -> Indices:
    """Where bits are set. Most bytes have one at most, and those are found eight places a step."""
    places = (bits != 0).nonzero()[0]
    found = bits.take(places)
    others = found & (found - 1)
    crowded = (others != 0).nonzero()[0]
    if 16 * len(crowded) > len(places):
        return cast(Indices, np.unpackbits(bits, bitorder="little").view(bool).nonzero()[0])
    places <<= 3
    owner, bit = np.unpackbits(others[crowded, None], axis=1, bitorder="little").nonzero()
    extra = places[crowded[owner]] + bit
    places += np.bitwise_count(found - others - 1)
    return np.insert(places, crowded[owner] + 1, extra) if len(extra) else places


def whole_lines(chunks: Iterable[bytes], delimiter: str) -> Iterator[bytes]:
    """Cut chunks of text anew, so that each block ends where a line does."""
    pending: list[bytes | memoryview] = []
    size, retry_at = 0, 0
    for chunk in chunks:
        cut = chunk.rfind(b"\n") + 1
        size += len(chunk)
        if size > MAX_LINE_BYTES:
            raise InvalidInputError(
                f"A line of the file runs on for over {MAX_LINE_BYTES:,} bytes. Check that the "
                "file is a table, and that every quote in it is closed.",
                "file",
            )
        if not cut or size < retry_at:
            pending.append(chunk)
            continue
        block = b"".join([*pending, memoryview(chunk)[:cut]])
        end = _last_stop(block, delimiter)
        pending = [block[end:], memoryview(chunk)[cut:]]
        size = len(block) - end + len(chunk) - cut
        # Searching an open quote again for every chunk would take quadratic time.
        retry_at = 0 if end else 2 * size
        if end:
            yield block[:end]
    if rest := b"".join(pending):
        rest += b"\n"
        if (end := _last_stop(rest, delimiter)) < len(rest):
            raise InvalidInputError(
                f"A quote is never closed on the line that begins {rest[end : end + 60]!r}. "
                "Close it, or export the file again if it was cut short.",
                "file",
            )
        yield rest


def _last_stop(block: bytes, delimiter: str) -> int:
    """The length of the whole lines in a block that ends in a line break."""
    quotes = _quotes(block, delimiter)
    if len(quotes) % 2 == 0:
        return len(block)
    stops = _outside(quotes, np.flatnonzero(np.frombuffer(block, np.uint8) == NEWLINE))
    return int(stops[-1]) + 1 if len(stops) else 0


def _quotes(block: bytes, delimiter: str) -> Indices:
    """The quotes that open and close cells, in turn. One inside a bare cell (5'10") is text."""
    if b'"' not in block:
        return np.empty(0, np.intp)
    data = np.frombuffer(block, np.uint8)
    quotes = _places(_bits(data, QUOTE))
    borders = [NEWLINE, ord(delimiter), TAB if delimiter == " " else NEWLINE]
    before = quotes - 1
    while delimiter != " " and (spaced := (data[before] == SPACE) & (before >= 0)).any():
        before -= spaced
    previous = data[before]
    opens = (before < 0) | (previous == borders[0]) | (previous == borders[1])
    opens |= previous == borders[2]
    if (opens[::2] | (data[quotes[::2] - 1] == QUOTE)).all():
        return quotes
    kept: list[int] = []
    for quote, can_open in zip(quotes.tolist(), opens.tolist(), strict=True):
        if can_open or len(kept) % 2 or kept[-1:] == [quote - 1]:
            kept.append(quote)
    return np.array(kept, dtype=np.intp)


def _outside(quotes: Indices, places: Indices) -> Indices:
    if not len(quotes):
        return places
    rank = np.searchsorted(places, quotes)
    if len(quotes) % 2 == 0 and np.array_equal(rank[::2], rank[1::2]):
        return places
    outside: Indices = places[np.searchsorted(quotes, places) % 2 == 0]
    return outside


def _strip_spaces(data: Bytes, starts: Indices, ends: Indices) -> None:
    for edge, step, look in ((starts, 1, 0), (ends, -1, -1)):
        cells = np.flatnonzero((data[edge + look] == SPACE) & (starts < ends))
        while len(cells):
            edge[cells] += step
            cells = cells[(data[edge[cells] + look] == SPACE) & (starts[cells] < ends[cells])]
