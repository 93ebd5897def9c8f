"""When two spellings name the same column, or the same category."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from crossmode.data.dataset import Cells
from crossmode.errors import listing

# AA, Aa and aa differ on purpose.
_GENOTYPE = re.compile(r"(?i)(?:([a-z])\1)+")
DATE = re.compile(
    r"\d{4}([-/.])[01]?\d\1[0-3]?\d\b|[0-3]?\d([-/.])([0-3]?\d|[A-Z][a-z]{2})\2\d\d(\d\d)?\b"
)
_PADDING = re.compile(r"^0+(?=[0-9])|(?<=[0-9])\.0+$")


def respelt_names(wanted: list[str], known: Iterable[str]) -> list[str]:
    """The known spelling of each name that differs from just one known name, and only in case."""
    spare = set(known)
    if not (absent := set(wanted) - spare):
        return wanted
    twins: dict[str, list[str]] = {}
    for name in spare.difference(wanted):
        twins.setdefault(_folded(name), []).append(name)
    claims = Counter(map(_folded, absent))
    found = {
        name: twins[folded][0]
        for name in absent
        if len(twins.get(folded := _folded(name), ())) == 1 == claims[folded]
    }
    return [found.get(name, name) for name in wanted]


def unified(cells: Cells) -> Cells:
    """Each category in its commonest spelling, so that a slip does not make a new group."""
    slips = _slips(cells)
    return list(map(slips.get, cells, cells, strict=True)) if slips else cells


def describe_slips(name: str, cells: Cells) -> list[str]:
    slips = _slips(cells)
    notice = (
        f"In '{name}', {listing(slips)} became {listing(slips.values())}, as most rows have it."
    )
    return [notice] if slips else []


def matching_levels(cells: Iterable[str], levels: list[str]) -> dict[str, list[str]]:
    """The levels that each cell stands for. Where there is no other, 1 also stands for 01."""
    alike: dict[str, list[str]] = {}
    unpadded: dict[str, list[str]] = {}
    for level in levels:
        alike.setdefault(_category(level), []).append(level)
        unpadded.setdefault(_PADDING.sub("", level), []).append(level)
    return {
        cell: alike.get(_category(cell)) or unpadded.get(_PADDING.sub("", cell), [])
        for cell in cells
    }


def _slips(cells: Cells) -> dict[str | None, str]:
    counts = Counter(filter(None, cells))
    if len(set(map(_category, counts))) == len(counts):
        return {}
    usual: dict[str, str] = {}
    return {
        cell: word
        for cell in sorted(counts, key=lambda cell: (-counts[cell], cell))
        if (word := usual.setdefault(_category(cell), cell)) != cell
    }


def _category(cell: str) -> str:
    return cell if _GENOTYPE.fullmatch(cell) else _folded(cell).removesuffix(".")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()
