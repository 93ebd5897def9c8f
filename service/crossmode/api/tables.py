"""Any table, in the format that the caller asks for."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any, Literal
from urllib.parse import quote

import pyarrow as pa
from fastapi import Depends, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import JsonValue
from pydantic_core import to_json

from crossmode.api.problems import documented
from crossmode.api.routing import Answer
from crossmode.report.table_files import csv_bytes, parquet_bytes, records
from crossmode.store.chunks import StoredTable

Format = Literal["csv", "json", "parquet"]
MEDIA_TYPES: dict[Format, str] = {
    "csv": "text/csv",
    "json": "application/json",
    "parquet": "application/vnd.apache.parquet",
}
WRITERS: dict[Format, Callable[[Iterable[pa.Table]], Iterator[bytes]]] = {
    "csv": csv_bytes,
    "parquet": parquet_bytes,
}


class TablePage(Answer):
    columns: list[str]
    items: list[dict[str, JsonValue]]
    """An object for each row. A number that is undefined is null."""
    total: int
    """The number of rows in the whole table."""
    next_cursor: str | None
    """Pass it as `cursor` to get the next page. Null on the last one."""


TABLE_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {
        "model": TablePage,
        "description": "The whole table as CSV or Parquet, or a page of it as JSON.",
        "content": {
            MEDIA_TYPES["csv"]: {"example": '"model","target","r2"\n"rrr","FIQ",0.08\n'},
            MEDIA_TYPES["parquet"]: {},
        },
    },
    **documented(404, 406, 409),
}


@dataclass(frozen=True)
class TableFormat:
    format: Format
    start: int
    limit: int

    def respond(self, table: StoredTable | pa.Table, name: str) -> Response:
        if self.format == "json":
            return self._page(table)
        pieces = table.pieces() if isinstance(table, StoredTable) else [table]
        body = WRITERS[self.format](pieces)
        headers = {**attachment(f"{name}.{self.format}"), "Vary": "Accept"}
        # The first part is made now, while an error can still be answered as one.
        return StreamingResponse(chain([next(body)], body), 200, headers, MEDIA_TYPES[self.format])

    def _page(self, table: StoredTable | pa.Table) -> Response:
        if isinstance(table, StoredTable):
            rows, total = table.rows(self.start, self.limit)
        else:
            rows, total = table[self.start :][: self.limit], len(table)
        stop = self.start + len(rows)
        page = {
            "columns": rows.column_names,
            "items": records(rows),
            "total": total,
            "next_cursor": str(stop) if stop < total else None,
        }
        return Response(to_json(page), 200, {"Vary": "Accept"}, MEDIA_TYPES["json"])


def attachment(name: str) -> dict[str, str]:
    """The header that names a download. Any text is safe in it."""
    encoded = quote(name, safe="")
    named = f'filename="{name}"' if encoded == name else f"filename*=UTF-8''{encoded}"
    return {"Content-Disposition": f"attachment; {named}"}


async def _table_format(
    request: Request,
    format: Annotated[
        Format | None, Query(description="By default, what `Accept` asks for, or else CSV.")
    ] = None,
    limit: Annotated[int, Query(ge=1, le=100_000, description="The rows on a JSON page.")] = 1_000,
    cursor: Annotated[
        int, Query(ge=0, le=2**53, description="The row, from 0, that a JSON page starts at.")
    ] = 0,
) -> TableFormat:
    return TableFormat(format or _negotiated(request.headers.get("accept") or "*/*"), cursor, limit)


def _negotiated(accept: str) -> Format:
    weights: dict[str, float] = {}
    # Parquet went by other names before it had a registered one.
    named = re.sub("application/(x-)?parquet", MEDIA_TYPES["parquet"], accept.lower())
    for choice in named.replace(" ", "").split(","):
        try:
            weights[choice.partition(";")[0]] = float(choice.partition(";q=")[2] or 1)
        except ValueError:
            continue

    def preference(name: Format) -> tuple[float, bool]:
        exact = MEDIA_TYPES[name]
        ranges = (exact, f"{exact.partition('/')[0]}/*", "*/*")
        return next((weights[r] for r in ranges if r in weights), 0), exact in weights

    best = max(MEDIA_TYPES, key=preference)
    if not preference(best)[0] > 0:
        offered = ", ".join(MEDIA_TYPES.values())
        raise HTTPException(406, f"Tables come as {offered}, not as '{accept[:200]}'.")
    return best


Wanted = Annotated[TableFormat, Depends(_table_format)]
