"""The rows that a block or label offers to the join: their keys, and which pass its filter."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from crossmode.core.arrays import Mask
from crossmode.data.blocks import Catalogue, KeyedReference
from crossmode.data.dataset import Cells, Dataset, KeyRole, number_text
from crossmode.data.ids import match, without_visits
from crossmode.data.selection import find_column, require_column
from crossmode.data.spellings import matching_levels, unified
from crossmode.errors import InvalidInputError, listing

BIDS_COLUMNS: dict[str, KeyRole] = {
    "participant_id": "id",
    "session_id": "session",
    "ses": "session",
    "session": "session",
    "task": "condition",
}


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
    # The spec says which column holds the ids.
    id_is_named: bool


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
                f"{source.dataset.n_rows:,}. Add a column of subject ids to both, or write NA in "
                "any empty row, which is not counted.",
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
    keys = {
        role: pa.array(_key_cells(dataset, name, role), pa.string())
        for role, name in columns.items()
    }
    if "id" in keys and keys["id"].null_count == dataset.n_rows:
        raise InvalidInputError(
            f"The ids of `{field}` are all missing: its column '{columns['id']}' is empty. Fill it "
            "in, or name another column as `id_column`.",
            f"{field}.id_column",
        )
    # Or each visit would pass for another subject, and be split from the rest.
    visits = without_visits(keys["id"]) if "id" in keys else {}
    keys |= visits
    kept, fixed = np.ones(dataset.n_rows, dtype=bool), set[KeyRole]()
    for name, wanted in (reference.where or {}).items():
        if visits and BIDS_COLUMNS.get(name) == "session" and not find_column(dataset, name):
            kept &= _among(visits["session"].to_pylist(), "session", name, wanted, field)
            roles: set[KeyRole] = {"session"}
        else:
            column = _where_column(dataset, name, field)
            own = dataset.role_of(column)
            cells = _key_cells(dataset, column, own) if own else dataset.cells(column)
            kept &= _among(cells, own, column, wanted, field)
            roles = {role for role in columns.keys() - visits if columns[role] == column}
        if len(wanted) == 1:
            fixed |= roles
    if not kept.any():
        raise InvalidInputError(
            f"No row meets all the conditions of `{field}.where` at once.", f"{field}.where"
        )
    empty = {role for role, cells in keys.items() if cells.filter(kept).null_count == kept.sum()}
    return Source(
        field, dataset, columns, keys, (fixed | empty) - {"id"}, kept, bool(reference.id_column)
    )


def _key_cells(dataset: Dataset, name: str, role: KeyRole) -> Cells:
    """Ids that differ in case may be two subjects, but sessions that do are one."""
    return dataset.cells(name) if role == "id" else unified(dataset.cells(name))


def _where_column(dataset: Dataset, name: str, field: str) -> str:
    """A key also goes by the names that BIDS gives it, which an archive's paths do not spell."""
    role = BIDS_COLUMNS.get(name)
    if role and role in dataset.labels.keys and not find_column(dataset, name):
        return dataset.labels.keys[role].column
    return require_column(dataset, name, f"{field}.where")


def _among(
    cells: Cells,
    role: KeyRole | None,
    name: str,
    wanted: list[str | int | float | bool | None],
    field: str,
) -> Mask:
    present = list(filter(None, dict.fromkeys(cells)))
    texts = list(map(_as_cell, wanted))
    found = _matching_keys(texts, present, role) if role else matching_levels(texts, present)
    accepted: set[str | None] = {None} if "" in texts else set()
    for value, text in zip(wanted, texts, strict=True):
        if not (found[text] if text else None in cells):
            raise InvalidInputError(
                f"No row has {listing([value])} in the column '{name}', which holds "
                f"{listing(present)}.",
                f"{field}.where",
            )
        accepted.update(found[text] if text else ())
    return np.array([cell in accepted for cell in cells], dtype=bool)


def _matching_keys(texts: list[str], present: list[str], role: KeyRole) -> dict[str, list[str]]:
    """The cells that each text names, as a join would match them: `ses-01` names session 1."""
    matched = match(
        [pa.array([*dict.fromkeys(texts)], pa.string()), pa.array(present, pa.string())], role
    )
    cell = dict(zip(matched.codes[1].tolist(), present, strict=True))
    codes = zip(dict.fromkeys(texts), matched.codes[0].tolist(), strict=True)
    return {text: [cell[code]] if code in cell else [] for text, code in codes}


def _as_cell(value: str | int | float | bool | None) -> str:
    if isinstance(value, int):
        return str(int(value))
    return (number_text(value) if isinstance(value, float) else value) or ""
