"""How people and spreadsheets spell numbers."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from crossmode.data.readers.missing import USUAL_WORDS
from crossmode.data.readers.options import DecimalMark

PLAIN_NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:inf(?:inity)?))"
# Whole numbers that may be ids, and that a float would write differently.
MISSPELT = r"0[0-9]+|[0-9]{16,}|[0-9]+[eE][0-9]+"
BOOLEANS = {"true": 1.0, "false": 0.0}
OTHER_MARK: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}

_PLAIN = re.compile(PLAIN_NUMBER)
_GROUPED = re.compile(r"([+-]?[1-9][0-9]{0,2}([., '’])[0-9]{3}(?:\2[0-9]{3})*)(?:([.,])([0-9]+))?")
# Every number matches this, and few words do.
_NUMERAL = re.compile(r"[+\-−－]?(?:[\d.,．][\d.,．\s'’]*(?:[eE][+-]?\d+)?|(?i:inf(?:inity)?))")
_SPACES = list(filter(str.isspace, map(chr, range(128))))
_HAS_DIGIT = re.compile(r"\d")

CellKind = Literal["blank", "missing", "number", "word"]


@dataclass(frozen=True)
class Readings:
    """A cell's value if the decimal mark is a point, and if it is a comma: 1.234 has both."""

    point: float | None = None
    comma: float | None = None

    def under(self, mark: DecimalMark) -> float | None:
        return self.point if mark == "." else self.comma

    @property
    def is_number(self) -> bool:
        return self.point is not None or self.comma is not None

    @property
    def in_doubt(self) -> bool:
        return self.point is not None and self.comma is not None and self.point != self.comma

    @property
    def mark(self) -> DecimalMark | None:
        """The only decimal mark under which the cell is a number."""
        if (self.point is None) == (self.comma is None):
            return None
        return "." if self.comma is None else ","


_NOT_A_NUMBER = Readings()


def readings(cell: str) -> Readings:
    if not _NUMERAL.fullmatch(cell):
        return _NOT_A_NUMBER
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if "." not in cell and _PLAIN.fullmatch(cell):
        return Readings(float(cell), float(cell))
    return Readings(_reading(cell, "."), _reading(cell, ","))


def notable_among(cells: Iterable[str], words: frozenset[str]) -> list[str]:
    """The cells that may be numbers or, in any case, one of the words."""
    # One search of them all is quick even when there are a million ids.
    return _notable(words).findall("\0".join(["", *cells, ""]))


@lru_cache
def _notable(words: frozenset[str]) -> re.Pattern[str]:
    initials = "".join(word[:1] + word[:1].upper() for word in words) + "+-−－.,．iI\0"
    options = "|".join(map(re.escape, words))
    return re.compile(rf"\0(?=[\d{re.escape(initials)}])({_NUMERAL.pattern}|(?i:{options}))(?=\0)")


def _reading(cell: str, mark: DecimalMark) -> float | None:
    if OTHER_MARK[mark] not in cell and _PLAIN.fullmatch(plain := cell.replace(",", ".")):
        return float(plain)
    if grouped := _GROUPED.fullmatch(cell):
        whole, separator, point, fraction = grouped.groups()
        if separator != mark and point in (mark, None):
            return float(f"{whole.replace(separator, '')}.{fraction or 0}")
    return None


def kind_of(cell: str) -> CellKind:
    if not cell:
        return "blank"
    if _PLAIN.fullmatch(cell):
        return "number"
    if (folded := cell.casefold()) in USUAL_WORDS:
        return "missing"
    return "number" if folded in BOOLEANS or readings(cell).is_number else "word"


def has_digit(cell: str) -> bool:
    return _HAS_DIGIT.search(cell) is not None


def tidied(cells: list[str]) -> list[str]:
    text = "".join(cells)
    if not text.isascii() or "\0" in text:
        return list(map(tidy, cells))
    return list(map(str.strip, cells)) if any(space in text for space in _SPACES) else cells


def tidy(cell: str) -> str:
    """Text without stray spaces, and with accents composed so that equal words compare equal."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip("\ufeff\u200b")
    return cell.replace("\0", "").strip()
