"""Finding and listing what belongs to a project. No other project's rows get past here."""

import secrets
import time
from typing import Any

from sqlalchemy import Connection, Table, select

from crossmode.errors import NotFoundError, listing
from crossmode.store.schema import job_inputs

Record = dict[str, Any]


def new_id(kind: str) -> str:
    """Ids sort by age, so the last one on a page is the cursor for the next."""
    return f"{kind}_{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


def find(
    connection: Connection, table: Table, project: str, identifier: str, lock: bool = False
) -> Record:
    """With `lock`, nobody can change or delete the row until this transaction ends."""
    query = select(table).where(table.c.id == identifier, table.c.project == project)
    row = connection.execute(query.with_for_update() if lock else query).mappings().first()
    if row is None:
        raise NotFoundError(
            f"There is no {table.name.removesuffix('s')} with the id {listing([identifier])}. "
            f"GET /v1/{table.name} lists those that you can use."
        )
    return dict(row)


def page(
    connection: Connection,
    table: Table,
    project: str,
    limit: int,
    cursor: str | None,
    dataset: str | None = None,
    **wanted: str | None,
) -> tuple[list[Record], str | None]:
    """The newest rows after the cursor that have the wanted values, and the next cursor."""
    query = select(table).where(table.c.project == project)
    query = query.filter_by(**{name: value for name, value in wanted.items() if value is not None})
    if dataset is not None:
        users = select(job_inputs.c.job_id).filter_by(dataset_id=dataset)
        query = query.where(table.c.get("job_id", table.c.id).in_(users))
    if cursor:
        query = query.where(table.c.id < cursor)
    found = connection.execute(query.order_by(table.c.id.desc()).limit(limit + 1))
    rows = [dict(row) for row in found.mappings()]
    return rows[:limit], rows[limit - 1]["id"] if len(rows) > limit else None
