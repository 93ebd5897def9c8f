"""Which columns a block selects."""

import difflib
import fnmatch
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from crossmode.data.blocks import Block
from crossmode.data.dataset import Dataset
from crossmode.data.spellings import respelt_names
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
    # Those of them that are categories only because they hold text.
    presumed: frozenset[str] = frozenset()


def select(
    dataset: Dataset, block: Block, field: str, labels: Collection[str], take_text: bool
) -> Selection:
    """Columns that are named exactly are always taken.

    The default and glob patterns pass over bookkeeping, the columns that the job uses as `labels`
    and, unless `take_text`, columns of text.
    """
    named = set(_respelt(dataset, block.columns or []))
    if ids := named & {
        dataset.id_column,
        block.id_column and find_column(dataset, block.id_column),
    }:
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
    if columns is not dataset.columns:
        words |= {key.column for key in dataset.labels.keys.values()}
        words = words.intersection(columns)
    passed = set() if take_text else words - named - declared
    notices = []
    # A table with nothing but text is a table of categories.
    if 0 < len(passed) < len(columns):
        skipped = listing(name for name in columns if name in passed)
        notices.append(f"`{field}` leaves out the text columns {skipped}.")
        columns, words = [name for name in columns if name not in passed], words - passed
    if not columns:
        raise InvalidInputError(
            f"`{field}` selects no column. Its dataset has {listing(dataset.names)}.", field
        )
    if keys := {name for name in numeric & words if name not in dataset.positions}:
        raise InvalidInputError(
            f"{listing(keys)} is a key of the rows, so it can only be a category. To use it as a "
            "quantity, copy it to a column of another name.",
            f"{field}.numeric",
        )
    words -= numeric
    categorical = words | declared.intersection(columns) if declared else words
    return Selection(columns, categorical, numeric, notices, frozenset(words - declared))


def naming_all(dataset: Dataset, block: Block, variables: Collection[str]) -> Block:
    """The block, naming those of a model's variables that its default selection would pass over."""
    passed = [*dataset.names[: len(dataset.labels.keys)], *dataset.labels.bookkeeping]
    ids = (dataset.id_column, block.id_column)
    if block.columns or not (wanted := [n for n in passed if n not in ids and n in variables]):
        return block
    return block.model_copy(update={"columns": [*wanted, "*"]})


def expand(dataset: Dataset, patterns: Iterable[str], field: str) -> list[str]:
    """The columns that these names or glob patterns stand for, each once."""
    columns: list[str] = []
    for pattern in _respelt(dataset, list(patterns)):
        if not (found := [pattern] if dataset.has(pattern) else _matching(dataset, pattern)):
            raise _unknown_column(dataset, pattern, field)
        columns += found
    return list(dict.fromkeys(columns))


def find_column(dataset: Dataset, name: str) -> str | None:
    """The name as the dataset spells it."""
    [name] = _respelt(dataset, [name])
    return name if dataset.has(name) else None


def require_column(dataset: Dataset, name: str, field: str) -> str:
    if (found := find_column(dataset, name)) is None:
        raise _unknown_column(dataset, name, field)
    return found


def _respelt(dataset: Dataset, names: list[str]) -> list[str]:
    return names if all(map(dataset.has, names)) else respelt_names(names, dataset.names)


def _matching(dataset: Dataset, pattern: str) -> list[str]:
    """In the pattern's own case if any column has that, else in any."""
    if exact := fnmatch.filter(dataset.columns, pattern):
        return exact
    is_glob = not set("*?[").isdisjoint(pattern)
    any_case = re.compile(fnmatch.translate(pattern), re.IGNORECASE)
    return list(filter(any_case.match, dataset.columns)) if is_glob else []


def _unknown_column(dataset: Dataset, name: str, field: str) -> InvalidInputError:
    known = dataset.names
    folded = {column.casefold(): column for column in known[:MOST_NAMES_COMPARED]}
    close = [folded[near] for near in difflib.get_close_matches(name.casefold()[:200], folded)]
    hint = f"Did you mean {listing(close)}?" if close else f"It has {listing(known)}."
    return InvalidInputError(
        f"The dataset of `{field}` has no column {listing([name])}. {hint}", field
    )
