"""The rows that a block or label offers to the join: their keys, and which pass its filter."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from crossmode.core.arrays import Mask
from crossmode.data.blocks import Catalogue, KeyedReference, Label
from crossmode.data.dataset import Cells, Dataset, KeyRole, number_text
from crossmode.data.selection import require_column
from crossmode.errors import InvalidInputError, listing


@dataclass(frozen=True, eq=False)
class Source:
    # The first spec field that uses these rows.
    field: str
    dataset: Dataset
    id_column: str | None
    # A cell for every row of the dataset.
    keys: dict[KeyRole, pa.Array]
    # The keys that `where` fixes at one value. They tell no rows apart.
    pinned: set[KeyRole]
    kept: Mask


def open_sources(
    references: Mapping[str, KeyedReference], repeats: Mapping[KeyRole, Label], catalogue: Catalogue
) -> dict[str, Source]:
    """A source for each field; fields with the same rows share one.

    A reference with no `id_column` or `where` takes that of the first one to the same dataset.
    `repeats` names the columns that the spec declares to be sessions or conditions.
    """
    extra = {
        role: label.column
        for role, label in repeats.items()
        if all(key.column != label.column for key in catalogue(label.dataset).labels.keys.values())
    }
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
            distinct[identity] = _source(field, catalogue(given.dataset), reference, extra)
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
    field: str, dataset: Dataset, reference: KeyedReference, extra: Mapping[KeyRole, str]
) -> Source:
    columns = {role: key.column for role, key in dataset.labels.keys.items()}
    columns |= {role: name for role, name in extra.items() if dataset.has(name)}
    if reference.id_column:
        columns["id"] = require_column(dataset, reference.id_column, f"{field}.id_column")
    where = reference.where or {}
    kept = np.ones(dataset.n_rows, dtype=bool)
    for name, wanted in where.items():
        kept &= _among(dataset, require_column(dataset, name, f"{field}.where"), wanted, field)
    if not kept.any():
        raise InvalidInputError(
            f"No row meets all the conditions of `{field}.where` at once.", f"{field}.where"
        )
    keys = {role: pa.array(dataset.cells(name), pa.string()) for role, name in columns.items()}
    pinned = {role for role, name in columns.items() if len(where.get(name, ())) == 1} - {"id"}
    return Source(field, dataset, columns.get("id"), keys, pinned, kept)


def _among(
    dataset: Dataset, name: str, wanted: list[str | int | float | bool | None], field: str
) -> Mask:
    cells: Cells = dataset.cells(name)
    present = dict.fromkeys(cells)
    accepted: set[str | None] = set()
    for value in wanted:
        if isinstance(value, str) or value is None:
            spellings = {value or None} & present.keys()
        else:
            # The number 1 also stands for a cell written 01.
            number = str(int(value)) if isinstance(value, int) else number_text(value)
            spellings = {cell for cell in present if cell and number in (cell, cell.lstrip("0"))}
        if not spellings:
            raise InvalidInputError(
                f"No row has {listing([value])} in the column '{name}', which holds "
                f"{listing(cell for cell in present if cell)}.",
                f"{field}.where",
            )
        accepted |= spellings
    return np.array([cell in accepted for cell in cells], dtype=bool)
