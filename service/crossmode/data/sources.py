"""The rows that a block or label offers to the join: their keys, and which pass its filter."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from crossmode.core.arrays import Mask
from crossmode.data.blocks import Catalogue, KeyedReference
from crossmode.data.dataset import Dataset, KeyRole, number_text
from crossmode.data.selection import find_column, require_column
from crossmode.data.spellings import matching_levels, unified
from crossmode.errors import InvalidInputError, listing


@dataclass(frozen=True, eq=False)
class Source:
    # The first spec field that uses these rows.
    field: str
    dataset: Dataset
    # The column of each key.
    columns: dict[KeyRole, str]
    # A cell for every row of the dataset.
    keys: dict[KeyRole, pa.Array]
    # The keys that `where` fixes at one value, or leaves empty. They tell no rows apart.
    pinned: set[KeyRole]
    kept: Mask


def open_sources(
    references: Mapping[str, KeyedReference], repeats: Mapping[KeyRole, str], catalogue: Catalogue
) -> dict[str, Source]:
    """A source for each field; fields with the same rows share one.

    A reference with no `id_column` or `where` takes that of the first one to the same dataset.
    `repeats` names the columns that the spec declares to be sessions, runs or conditions.
    """
    first: dict[str, KeyedReference] = {}
    distinct: dict[str, Source] = {}
    sources = {}
    for field, given in references.items():
        earlier = first.setdefault(given.dataset, given)
        reference = KeyedReference(
            dataset=given.dataset,
            id_column=given.id_column or earlier.id_column,
            where=earlier.where if given.where is None else given.where,
        )
        if (identity := reference.model_dump_json()) not in distinct:
            distinct[identity] = _source(field, catalogue(given.dataset), reference, repeats)
        sources[field] = distinct[identity]
    return sources


def with_borrowed_ids(sources: list[Source], by_position: bool) -> tuple[list[Source], list[str]]:
    """Data without ids takes those of the first table that has some, or else its row numbers."""
    bare = [source for source in sources if "id" not in source.keys]
    if not bare:
        return sources, []
    lender = next((source for source in sources if "id" in source.keys), None)
    if lender and not by_position:
        raise InvalidInputError(
            f"The dataset of `{bare[0].field}` has no subject ids, but that of `{lender.field}` "
            "has. Name its `id_column`, or, if both list the same subjects in the same order, set "
            '"join": "position".',
            bare[0].field,
        )
    model = lender or bare[0]
    for source in bare:
        if source.dataset.n_rows != model.dataset.n_rows:
            raise InvalidInputError(
                f"Without ids, rows are paired by position, but `{model.field}` has "
                f"{model.dataset.n_rows:,} rows and `{source.field}` has "
                f"{source.dataset.n_rows:,}. Add a column of subject ids to both.",
                source.field,
            )
    numbers = pa.array(np.arange(1, model.dataset.n_rows + 1)).cast(pa.string())
    keys: dict[KeyRole, pa.Array] = {"id": numbers}
    for source in reversed([model, *bare]):
        keys |= source.keys
    notices = [f"Rows without ids were paired with those of `{model.field}` by position."]
    paired = [replace(source, keys=keys) if source in bare else source for source in sources]
    return paired, notices if any(s.dataset is not model.dataset for s in bare) else []


def _source(
    field: str, dataset: Dataset, reference: KeyedReference, repeats: Mapping[KeyRole, str]
) -> Source:
    columns = {role: key.column for role, key in dataset.labels.keys.items()}
    for role, name in repeats.items():
        if (found := find_column(dataset, name)) and found not in columns.values():
            columns[role] = found
    if reference.id_column:
        columns["id"] = require_column(dataset, reference.id_column, f"{field}.id_column")
    where = {
        require_column(dataset, name, f"{field}.where"): wanted
        for name, wanted in (reference.where or {}).items()
    }
    kept = np.ones(dataset.n_rows, dtype=bool)
    for name, wanted in where.items():
        kept &= _among(dataset, name, wanted, field)
    if not kept.any():
        raise InvalidInputError(
            f"No row meets all the conditions of `{field}.where` at once.", f"{field}.where"
        )
    keys, pinned = {}, set[KeyRole]()
    for role, name in columns.items():
        cells = dataset.cells(name)
        keys[role] = pa.array(cells if role == "id" else unified(cells), pa.string())
        is_empty = keys[role].filter(kept).null_count == kept.sum()
        if role != "id" and (is_empty or len(where.get(name, ())) == 1):
            pinned.add(role)
    return Source(field, dataset, columns, keys, pinned, kept)


def _among(
    dataset: Dataset, name: str, wanted: list[str | int | float | bool | None], field: str
) -> Mask:
    cells = dataset.cells(name)
    present = dict.fromkeys(cells)
    texts = list(map(_as_cell, wanted))
    found = matching_levels(texts, list(filter(None, present)))
    accepted: set[str | None] = set()
    for value, text in zip(wanted, texts, strict=True):
        # Ids that differ in case may be two subjects.
        exact = {text or None} & present.keys()
        if not (
            spellings := exact if exact and name == dataset.id_column else exact | {*found[text]}
        ):
            raise InvalidInputError(
                f"No row has {listing([value])} in the column '{name}', which holds "
                f"{listing(filter(None, present))}.",
                f"{field}.where",
            )
        accepted |= spellings
    return np.array([cell in accepted for cell in cells], dtype=bool)


def _as_cell(value: str | int | float | bool | None) -> str:
    if isinstance(value, int):
        return str(int(value))
    return (number_text(value) if isinstance(value, float) else value) or ""
