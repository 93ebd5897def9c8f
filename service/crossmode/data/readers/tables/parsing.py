"""A block of lines to numbers, with a few array operations for all of its cells."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossmode.core.arrays import Floats, Indices, Mask
from crossmode.data.readers.options import DecimalMark
from crossmode.data.readers.tables.decimals import read_decimals, usual_form
from crossmode.data.readers.tables.decoding import count_of
from crossmode.data.readers.tables.spelling import MISSPELT, PLAIN_NUMBER, notable_among
from crossmode.data.readers.tables.splitting import QUOTE, Bytes, Lines, split, unquoted
from crossmode.data.readers.tables.table import Words

_SWAP_MARKS = bytes.maketrans(b",.", b".,")
_ZERO, _NINE, _POINT = b"09."
_POWERS_OF_TEN = 10.0 ** np.arange(16)
# Looking for repeats among so few costs more than it saves.
FEW_WORDS = 100


class UnevenLineError(Exception):
    """A line has too few or too many cells. `breaks` counts the line breaks before it."""

    def __init__(self, breaks: int, cells: list[str]) -> None:
        self.breaks, self.cells = breaks, cells


@dataclass(frozen=True, eq=False)
class Parsed:
    numbers: Floats
    words: Words
    line_breaks: int


@dataclass(frozen=True, eq=False)
class BlockParser:
    delimiter: str
    decimal: DecimalMark
    width: int
    # A line may leave out the columns after this many, which have no names.
    required: int
    # Words that need not be kept, since they mean "missing" in every column.
    ignored: frozenset[str]
    # The columns that are kept as written whatever they hold.
    verbatim: Indices
    # The columns where a word has passed for a number (2020-01-31). It only saves time.
    deceptive: Mask

    def __call__(self, block: bytes) -> Parsed:
        lines = split(block, self.delimiter)
        starts, ends = self._rectangle(lines)
        numbers, keep = self._numbers(block, starts, ends)
        kept = (np.arange(0, len(ends), self.width)[:, None] + self.verbatim).ravel()
        keep[kept] |= ~_is_plain_count(numbers[kept], ends[kept] - starts[kept])
        words = self._words(block, np.flatnonzero(keep), starts, ends)
        breaks = count_of(b"\n", block) if b'"' in block else len(lines.stops)
        return Parsed(numbers.reshape(-1, self.width), words, breaks)

    def _rectangle(self, lines: Lines) -> tuple[Indices, Indices]:
        """The offsets of `width` cells for each line that is not blank."""
        starts, ends, counts = lines.starts, lines.ends, lines.counts
        if (counts == self.width).all() and (ends[:: self.width] > starts[:: self.width]).all():
            return starts, ends
        line = np.repeat(np.arange(len(counts)), counts)
        place = np.arange(len(starts)) - (np.cumsum(counts) - counts)[line]
        filled = ends > starts
        used = np.bincount(line[filled], minlength=len(counts)) > 0
        if self.width == 1:
            # A lone cell that is missing is written as "", to tell it from a blank line.
            used[line[np.frombuffer(lines.block, np.uint8)[starts - 1] == QUOTE]] = True
        uneven = used & (counts < self.required)
        uneven[line[filled & (place >= self.width)]] = True
        if uneven.any():
            first = int(uneven.argmax())
            breaks = lines.block.count(b"\n", 0, lines.offset(first))
            raise UnevenLineError(breaks, lines.cells(first))
        # A cell that a line leaves out is an empty one at the line's end.
        offsets = np.tile(np.repeat(lines.stops[used], self.width), (2, 1))
        taken = used[line] & (place < self.width)
        target = ((np.cumsum(used) - 1)[line] * self.width + place)[taken]
        offsets[0, target], offsets[1, target] = starts[taken], ends[taken]
        return offsets[0], offsets[1]

    def _numbers(self, block: bytes, starts: Indices, ends: Indices) -> tuple[Floats, Mask]:
        """Each cell's number or NaN, and which cells hold more than their number says."""
        mark = self.decimal.encode()
        if not (form := usual_form(block, starts, ends, mark)):
            return self._cast(block, starts, ends, np.arange(len(ends)))
        numbers, read = read_decimals(block, starts, ends, mark, *form)
        keep = ~read
        rest = np.flatnonzero(keep)
        numbers[rest], keep[rest] = np.nan, False
        rest = rest[ends[rest] > starts[rest]]
        numbers[rest], keep[rest] = self._cast(block, starts[rest], ends[rest], rest)
        return numbers, keep

    def _cast(
        self, block: bytes, starts: Indices, ends: Indices, cells: Indices
    ) -> tuple[Floats, Mask]:
        """The same, for cells of any kind. They are screened, as one word fails Arrow's cast."""
        keep, numbers = ends > starts, np.full(len(cells), np.nan)
        data = np.frombuffer(block, np.uint8)
        numeric = keep & (data.take(ends - 1) - _ZERO < 10) & (data.take(starts) <= _NINE)
        if not numeric.any():
            return numbers, keep
        pattern = PLAIN_NUMBER.replace(r"\.", f"[{self.decimal}]")
        # numpy divides several times as fast as it takes a remainder.
        columns = cells - cells // self.width * self.width
        suspects = np.flatnonzero(self.deceptive.take(columns) & numeric)
        numeric[suspects] = _matches(block, starts[suspects], ends[suspects], pattern)
        plain = block.translate(_SWAP_MARKS) if self.decimal == "," else block
        try:
            numbers[numeric] = _floats(plain, starts[numeric], ends[numeric])
        except pa.ArrowInvalid:
            words = numeric & ~_matches(block, starts, ends, pattern)
            self.deceptive[columns[words]] = True
            numeric &= ~words
            numbers[numeric] = _floats(plain, starts[numeric], ends[numeric])
        keep &= ~numeric
        keep[_misspelt(block, numbers, starts, ends)] = True
        return numbers, keep

    def _words(self, block: bytes, cells: Indices, starts: Indices, ends: Indices) -> Words:
        starts, ends = starts[cells], ends[cells]
        if len(cells) <= FEW_WORDS:
            spans = map(slice, starts.tolist(), ends.tolist(), strict=True)
            found, codes = [block[span].decode() for span in spans], np.arange(len(cells))
        else:
            encoded = _cells(block, starts, ends).dictionary_encode()
            found = encoded.dictionary.view(pa.string()).to_pylist()
            codes = _values(encoded.indices, np.int32)[::2].astype(np.intp)
        rows = cells // self.width
        words = Words(rows, cells - rows * self.width, codes, unquoted(found))
        notable = notable_among(words.spellings, self.ignored)
        if not (ignored := {word for word in notable if word.lower() in self.ignored}):
            return words
        return words.where(~np.array([*map(ignored.__contains__, words.spellings)])[codes])


def _cells(block: bytes, starts: Indices, ends: Indices) -> pa.Array:
    """An Arrow view of the cells, with no copy: the gap after each is a null entry."""
    offsets = np.empty(2 * len(starts) + 1, np.int32)
    offsets[:-1:2], offsets[1::2], offsets[-1] = starts, ends, len(block)
    bits = np.full(len(starts) // 4 + 1, 0b01010101, np.uint8)
    buffers = [pa.py_buffer(buffer) for buffer in (bits, offsets, block)]
    return pa.Array.from_buffers(pa.binary(), 2 * len(starts), buffers)


def _values(array: pa.Array, dtype: type[np.generic]) -> np.ndarray:
    # Arrow's own conversions to and from numpy import pandas, which takes longer than most files.
    return np.frombuffer(array.buffers()[1] or b"", dtype, len(array))


def _floats(block: bytes, starts: Indices, ends: Indices) -> Floats:
    return _values(pc.cast(_cells(block, starts, ends), pa.float64()), np.float64)[::2]


def _matches(block: bytes, starts: Indices, ends: Indices, pattern: str) -> Mask:
    if not len(starts):
        return np.empty(0, bool)
    found = pc.match_substring_regex(_cells(block, starts, ends), f"^(?:{pattern})$")
    bits = np.unpackbits(np.frombuffer(found.buffers()[1], np.uint8), bitorder="little")
    return bits[: len(found) : 2].view(bool)


def _is_plain_count(numbers: Floats, lengths: Indices) -> Mask:
    """Whether each cell is all digits, and so is spelt just as its number would be."""
    limit = _POWERS_OF_TEN.take(lengths, mode="clip")
    plain: Mask = (numbers == np.floor(numbers)) & (limit / 10 <= numbers) & (numbers < limit)
    return plain


def _misspelt(block: bytes, numbers: Floats, starts: Indices, ends: Indices) -> Indices:
    """The cells that hold whole numbers such as 007."""
    data: Bytes = np.frombuffer(block, np.uint8)
    whole = np.flatnonzero(numbers == np.floor(numbers))
    whole = whole[ends[whole] - starts[whole] > 1]
    first, end = starts[whole], ends[whole]
    odd = ((data[first] == _ZERO) & (data[first + 1] != _POINT)) | (numbers[whole] >= 1e15)
    if b"e" in block or b"E" in block:
        for back in (2, 3, 4):
            odd |= data.take(end - back, mode="clip") | 32 == ord("e")
    misspelt: Indices = whole[odd][_matches(block, first[odd], end[odd], MISSPELT)]
    return misspelt
