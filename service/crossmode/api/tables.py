"""Any table, in the format that the caller asks for."""

import re
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any
from urllib.parse import quote

import pyarrow as pa
from fastapi import Depends, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import JsonValue

from crossmode.api.problems import documented
from crossmode.api.routing import Answer
from crossmode.report.table_files import Format, TableFormat
from crossmode.store.chunks import StoredTable

MEDIA_TYPES: dict[Format, str] = {
    "csv": "text/csv",
    "json": "application/json",
    "parquet": "application/vnd.apache.parquet",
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
class TableRequest:
    form: TableFormat

    def respond(self, table: StoredTable | pa.Table, name: str) -> Response:
        parts = self.form.parts(table)
        # The first part is made now, while an error can still be answered as one.
        first = next(parts)
        if self.form.format == "json":
            return Response(first, 200, *self.labels(name))
        return StreamingResponse(chain([first], parts), 200, *self.labels(name))

    def labels(self, name: str) -> tuple[dict[str, str], str]:
        """The answer's headers and media type."""
        format = self.form.format
        named = {} if format == "json" else attachment(f"{name}.{format}")
        return named | {"Vary": "Accept"}, MEDIA_TYPES[format]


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
) -> TableRequest:
    format = format or _negotiated(request.headers.get("accept") or "*/*")
    return TableRequest(TableFormat(format, cursor, limit))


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


Wanted = Annotated[TableRequest, Depends(_table_format)]
