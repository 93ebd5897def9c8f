"""A table as CSV, Parquet or JSON. It may arrive in pieces, and is never held twice."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pydantic_core import to_json

from crossmode.core.tiles import spans

Format = Literal["csv", "json", "parquet"]
CSV_CELLS = 2**19
# Spreadsheets run a cell that starts so as a formula, even if it is quoted.
FORMULA = r"^(\s*[=+\-@]|[\t\r])"
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


class InPieces(Protocol):
    def pieces(self) -> Iterator[pa.Table]: ...

    def rows(self, start: int, count: int) -> tuple[pa.Table, int]:
        """Some of the rows, and the number of all."""


@dataclass(frozen=True)
class TableFormat:
    """JSON gives `limit` rows from `start` on. The others give all."""

    format: Format
    start: int
    limit: int

    def parts(self, table: InPieces | pa.Table) -> Iterator[bytes]:
        if self.format == "json":
            return iter([self._page(table)])
        pieces = [table] if isinstance(table, pa.Table) else table.pieces()
        return csv_bytes(pieces) if self.format == "csv" else parquet_bytes(pieces)

    def _page(self, table: InPieces | pa.Table) -> bytes:
        if isinstance(table, pa.Table):
            rows, total = table[self.start :][: self.limit], len(table)
        else:
            rows, total = table.rows(self.start, self.limit)
        stop = self.start + len(rows)
        page = {"columns": rows.column_names, "items": records(rows), "total": total}
        return to_json(page | {"next_cursor": str(stop) if stop < total else None})


def csv_bytes(pieces: Iterable[pa.Table]) -> Iterator[bytes]:
    """UTF-8. A null is an empty cell, and text that could start a formula gets an apostrophe."""
    header = True
    for piece in pieces:
        names = _inert(pa.array(piece.column_names, pa.string())).to_pylist()
        columns = [_inert(column.combine_chunks()) for column in _finite(piece).columns]
        table = pa.Table.from_arrays(columns, names)
        for rows in spans(len(table), CSV_CELLS // len(names) + 1) or [slice(0, 0)]:
            sink = pa.BufferOutputStream()
            pyarrow.csv.write_csv(
                table[rows], sink, pyarrow.csv.WriteOptions(include_header=header)
            )
            header = False
            yield sink.getvalue().to_pybytes()


def parquet_bytes(pieces: Iterable[pa.Table]) -> Iterator[bytes]:
    """One row group for each piece. Text is plain text, not a category, when it is read back."""
    import pyarrow.parquet

    sink, writer = Outlet(), None
    for piece in pieces:
        if writer is None:
            repeated = [f.name for f in piece.schema if not pa.types.is_floating(f.type)]
            writer = pyarrow.parquet.ParquetWriter(
                sink, piece.schema, use_dictionary=repeated, store_schema=False
            )
        writer.write_table(_finite(piece))
        yield sink.drain()
    if writer is not None:
        writer.close()
        yield sink.drain()


def records(table: pa.Table) -> list[dict[str, Any]]:
    """A dictionary for each row, ready for JSON."""
    columns = [
        column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        for column in _finite(table).columns
    ]
    return list(pa.table(columns, names=table.column_names).to_pylist())


def _finite(table: pa.Table) -> pa.Table:
    for place, (field, column) in enumerate(zip(table.schema, table.columns, strict=True)):
        if pa.types.is_floating(field.type):
            finite = pc.is_finite(column)
            if not pc.all(finite, min_count=0).as_py():
                table = table.set_column(place, field, pc.if_else(finite, column, None))
    return table


def _inert(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, _inert(column.dictionary), safe=False)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    risky = pc.match_substring_regex(column, FORMULA)
    if not pc.any(risky).as_py():
        return column
    risky = pc.and_not(risky, pc.match_substring_regex(column, NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column)


class Outlet(io.RawIOBase):
    """A file that hands on what is written to it."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)
