"""The delimiter and the decimal mark of a text table, told from its first lines."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from crossmode.data.readers.options import DecimalMark
from crossmode.data.readers.tables.spelling import kind_of, readings
from crossmode.data.readers.tables.splitting import Lines, split

# In order of preference.
DELIMITERS = "\t;,| "
SAMPLE_LINES = 60
_EXCEL_HINT = re.compile(rb'"?sep=([\t;,| ])"?[\t;,]*\r?\n')
_COMMA_OR_TWO_POINTS = re.compile(r",|\.[0-9]{3}\.")
_ONE_COLUMN_WITH_COMMAS = re.compile(rb"[^\n,;\t\d][^\n,;\t]*\n(?:-?\d+(?:,\d+)?\r?\n+)+")


def sniff(head: bytes, name: str) -> tuple[str, Lines]:
    """The delimiter that gives most lines the same number of cells, and the lines that it gives."""
    if hint := _EXCEL_HINT.match(head):
        return hint[1].decode(), split(head, hint[1].decode())
    present = [mark for mark in DELIMITERS if mark.encode() in head]
    if _ONE_COLUMN_WITH_COMMAS.fullmatch(head):
        present = []
    splits = {mark: split(head, mark) for mark in present}
    fits = {mark: _fit(lines) for mark, lines in splits.items()}
    # Names have spaces in them, so a space separates cells only where numbers show that it does.
    named_otherwise = re.search(r"\.[ct]sv", name.lower())
    if " " in fits and not fits[" "][1] and (named_otherwise or fits[" "][0] < 1):
        del fits[" "]
    if best := max((mark for mark in fits if fits[mark][0]), key=fits.__getitem__, default=None):
        return best, splits[best]
    # There is one column, unless a header shows that the lines below it are cut short.
    unused = next((mark for mark in ",;\t" if mark in fits), "\t")
    return unused, splits.get(unused) or split(head, unused)


def _fit(lines: Lines) -> tuple[float, float]:
    """The share of lines that have the usual number of cells, and the share of numbers in one."""
    filled = np.flatnonzero(np.diff(lines.stops[:SAMPLE_LINES], prepend=-1) > 2)
    counts = lines.counts[filled].tolist()
    usual = max(Counter(counts[::-1]).most_common(), key=lambda pair: pair[1], default=(1, 0))
    if usual[0] < 2:
        return 0, 0
    last = lines.cells(int(filled[lines.counts[filled] == usual[0]][-1]), 8)
    return usual[1] / len(counts), sum(kind_of(cell) == "number" for cell in last) / len(last)


def decimal_mark(cells: Iterable[str], delimiter: str) -> DecimalMark | None:
    """The mark that most cells prove. None if they prove neither."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    if not _COMMA_OR_TWO_POINTS.search("\n".join(marked)):
        return "." if any(readings(cell).mark for cell in marked) else None
    found = [readings(cell) for cell in marked]
    votes = Counter(each.mark for each in found)
    if delimiter == ",":
        return "." if votes["."] else None
    if votes["."] or votes[","]:
        return "," if votes[","] > votes["."] else "."
    # Spreadsheets write semicolons where the comma is taken as the decimal mark.
    commas = any(each.in_doubt and "," in cell for each, cell in zip(found, marked, strict=True))
    return "," if commas and delimiter == ";" else None
