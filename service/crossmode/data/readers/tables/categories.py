"""Categories that were typed in more than one way: female, Female, FEMALE."""

import re
import unicodedata
from collections import Counter

from crossmode.core.arrays import Mask
from crossmode.data.readers.tables.columns import Columns
from crossmode.errors import listing

MOST_CATEGORIES = 50
# Two letters may be a genotype, in which AA, Aa and aa differ.
_WORDS = re.compile(r"[^\W\d_]|[^\W\d_][^\d]{2,}")


def unify_categories(columns: Columns, chosen: Mask) -> None:
    """Give each category its commonest spelling, so that a slip does not make a new group."""
    for column in sorted(columns.text):
        cells = columns.written[column]
        counts = Counter(filter(None, cells if chosen[column] else ()))
        if len(counts) > min(MOST_CATEGORIES, len(cells) / 2):
            continue
        usual: dict[str, str] = {}
        changes: dict[str | None, str] = {}
        for cell in sorted(counts, key=lambda cell: (-counts[cell], cell)):
            if (word := usual.setdefault(_plain(cell), cell)) != cell:
                changes[cell] = word
        if changes:
            columns.written[column] = [changes.get(cell, cell) for cell in cells]
            columns.notices.append(
                f"In '{columns.names[column]}', {listing(changes)} became "
                f"{listing(changes.values())}, as most rows spell it."
            )


def _plain(cell: str) -> str:
    word = unicodedata.normalize("NFKC", cell).removesuffix(".")
    in_one_case = word in (word.lower(), word.upper(), word.title(), word.capitalize())
    return word.casefold() if in_one_case and _WORDS.fullmatch(word) else cell
