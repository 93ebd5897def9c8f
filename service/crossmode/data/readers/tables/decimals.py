"""Numbers with the same count of decimals, as programs write them, read without a loop.

Eight characters fit a 64-bit word, so a few array operations read a whole block in a third of the
time of Arrow's cast. Up to 15 digits and a power of ten are both exact, so their quotient is
rounded just as `float` would round it.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from crossmode.core.arrays import Floats, Indices, Mask

Packed = NDArray[np.uint64]
WORD, LONGEST, SAMPLE_CELLS = 8, 15, 16
_ZERO, _MINUS = b"0-"
_EACH_BYTE, _ALL_BITS = 0x0101010101010101, np.uint64(2**64 - 1)


def usual_form(block: bytes, starts: Indices, ends: Indices, mark: bytes) -> tuple[int, int] | None:
    """The decimals and the greatest length of a third or more of the cells, judged from a few."""
    chosen = slice(None, None, len(starts) // SAMPLE_CELLS | 1)
    spans = zip(starts[chosen].tolist(), ends[chosen].tolist(), strict=True)
    cells = [block[start:end].removeprefix(b"-") for start, end in spans if end > start]
    forms = [
        (len(cell.partition(mark)[2]), len(cell))
        for cell in cells
        if len(cell) <= LONGEST and cell.replace(mark, b"", 1).isdigit()
    ]
    for decimals, count in Counter(decimals for decimals, _ in forms).most_common(1):
        if 3 * count >= len(cells):
            return max(form for form in forms if form[0] == decimals)
    return None


def read_decimals(
    block: bytes, starts: Indices, ends: Indices, mark: bytes, decimals: int, longest: int
) -> tuple[Floats, Mask]:
    """The cells' numbers, and which cells were read. The others, 007 among them, hold junk."""
    first = np.frombuffer(block, np.uint8).take(starts)
    negative = first == _MINUS
    widths = ends - starts
    read = widths <= LONGEST + 1
    lengths = widths.astype(np.int8) - negative
    n_words = -(-longest // WORD)
    read &= (lengths > decimals) & (lengths <= min(n_words * WORD, LONGEST))
    if not decimals:
        read &= (first != _ZERO) | (lengths == 1)
    whole: Packed | None = None
    for later, words in _words_before(block, ends, n_words):
        # A 1 in the byte where the mark belongs, if that is in this word.
        has_mark = decimals > 0 and 0 <= decimals - later < WORD
        place = 256 ** (WORD - 1 - decimals + later) if has_mark else 0
        words ^= _ZERO * _EACH_BYTE ^ (_ZERO ^ ord(mark)) * place
        read &= _to_number(words, lengths - later, place)
        if whole is not None:
            whole *= 10 ** (WORD - has_mark)
            words += whole
        whole = words
    numbers = words.view(np.int64) / 10**decimals
    numbers *= 1 - 2 * negative.view(np.int8)
    return numbers, read


def _words_before(block: bytes, ends: Indices, count: int) -> Iterator[tuple[int, Packed]]:
    """The words that lead up to each end, each with the number of bytes that follow it."""
    padded = b"".join([bytes(count * WORD), block, bytes(-len(block) % WORD)])
    aligned, places = np.frombuffer(padded, "<u8"), ends >> 3
    down = (ends.astype(np.uint8) & 7) * 8
    words = aligned.take(places)
    for index in range(1, count + 1):
        following = aligned[index:].take(places)
        words >>= down
        words |= np.left_shift(following, 64 - down, out=following if index == count else None)
        yield (count - index) * WORD, words
        words = following


def _to_number(words: Packed, lengths: NDArray[np.int8], place: int) -> Mask:
    """Make one number of the last `lengths` digits of each word, and say where all were digits."""
    short = lengths < WORD
    chosen = short.nonzero()[0] if 16 * np.count_nonzero(short) < len(short) else slice(None)
    words[chosen] &= _ALL_BITS << (short[chosen] * (WORD - lengths[chosen]) * 8).view(np.uint8)
    # This sets a byte's top bit if it is above 9, or if it should be the mark and is not.
    spare = words + ((127 - 9) * _EACH_BYTE + 9 * place)
    spare |= words
    spare &= 128 * _EACH_BYTE
    sound: Mask = spare == 0
    if place:
        # The digits in front of the mark move up a byte, into its place.
        np.bitwise_and(words, place - 1, out=spare)
        spare *= 255
        words += spare
    # Neighbouring digits join into pairs, pairs into fours, and fours into eights.
    for size in (1, 2, 4):
        lanes = words.view(f"<u{2 * size}")
        lanes *= (10**size << 8 * size) + 1
        lanes >>= 8 * size
    return sound
