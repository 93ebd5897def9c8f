"""Which columns a block selects."""

import difflib
import fnmatch
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from crossmode.data.blocks import Block
from crossmode.data.dataset import Dataset
from crossmode.errors import InvalidInputError, listing

MOST_NAMES_COMPARED = 5_000


@dataclass(frozen=True, eq=False)
class Selection:
    columns: list[str]
    # Those of them whose values name categories.
    categorical: set[str]
    # Those of them that the block declares to be quantities.
    numeric: set[str]
    notices: list[str]


def select(
    dataset: Dataset, block: Block, field: str, labels: Collection[str], take_text: bool
) -> Selection:
    """Columns that are named exactly are always taken.

    The default and glob patterns pass over bookkeeping, the columns that the job uses as `labels`
    and, unless `take_text`, columns of text.
    """
    named = set(block.columns or ())
    if ids := named & {dataset.id_column, block.id_column}:
        raise InvalidInputError(
            f"{listing(ids)} holds the subjects' ids, so it cannot be part of `{field}`.",
            f"{field}.columns",
        )
    declared = set(expand(dataset, block.categorical or (), f"{field}.categorical"))
    numeric = set(expand(dataset, block.numeric or (), f"{field}.numeric"))
    if both := declared & numeric:
        raise InvalidInputError(
            f"{listing(sorted(both))} is declared both `categorical` and `numeric`. Keep one.",
            field,
        )
    dropped = set(expand(dataset, block.exclude or (), f"{field}.exclude"))
    dropped |= {*dataset.labels.bookkeeping, *labels} - named
    columns = (
        expand(dataset, block.columns, f"{field}.columns") if block.columns else dataset.columns
    )
    if dropped:
        columns = [name for name in columns if name not in dropped]
    words = {name for name in dataset.labels.text if not dataset.ranges[0, dataset.positions[name]]}
    words |= {key.column for key in dataset.labels.keys.values()}
    passed = set() if take_text else words - named - declared
    skipped = (
        [name for name in columns if name in passed] if passed & dataset.labels.text.keys() else []
    )
    notices = []
    # A table with nothing but text is a table of categories.
    if 0 < len(skipped) < len(columns):
        columns = [name for name in columns if name not in passed]
        notices.append(f"`{field}` leaves out the text columns {listing(skipped)}.")
    if not columns:
        raise InvalidInputError(
            f"`{field}` selects no column. Its dataset has {listing(dataset.columns)}.", field
        )
    return Selection(columns, (words | declared).intersection(columns), numeric, notices)


def expand(dataset: Dataset, patterns: Iterable[str], field: str) -> list[str]:
    """The columns that these names or glob patterns stand for, each once."""
    columns: list[str] = []
    for pattern in patterns:
        found = [pattern] if dataset.has(pattern) else fnmatch.filter(dataset.columns, pattern)
        if not found:
            raise unknown_column(dataset, pattern, field)
        columns += found
    return list(dict.fromkeys(columns))


def require_column(dataset: Dataset, name: str, field: str) -> str:
    if not dataset.has(name):
        raise unknown_column(dataset, name, field)
    return name


def unknown_column(dataset: Dataset, name: str, field: str) -> InvalidInputError:
    known = [*(key.column for key in dataset.labels.keys.values()), *dataset.columns]
    folded = {column.casefold(): column for column in known[:MOST_NAMES_COMPARED]}
    close = [folded[near] for near in difflib.get_close_matches(name.casefold()[:200], folded)]
    hint = f"Did you mean {listing(close)}?" if close else f"It has {listing(known)}."
    return InvalidInputError(
        f"The dataset of `{field}` has no column {listing([name])}. {hint}", field
    )
