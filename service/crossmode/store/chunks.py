"""Tables, arrays and documents in the database, as Arrow and npy bytes in chunks under a path."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from crossmode.core.tiles import spans
from crossmode.errors import NotFoundError, listing
from crossmode.store.database import Store
from crossmode.store.engines import upsert
from crossmode.store.schema import chunks

CHUNK_BYTES = 2**23
# A tidy table's keys repeat, and squeezing them out takes less time than writing them.
COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


class Chunk(NamedTuple):
    path: str
    start: int
    stop: int
    total: int
    data: bytes | memoryview


def of_bytes(path: str, data: bytes | memoryview) -> Iterator[Chunk]:
    for span in spans(len(data), CHUNK_BYTES) or [slice(0, 0)]:
        yield Chunk(path, span.start, span.stop, len(data), memoryview(data)[span])


def of_array(path: str, array: NDArray[Any]) -> Iterator[Chunk]:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    yield from of_bytes(path, file.getbuffer())


def of_tables(path: str, tables: Mapping[str, pa.Table]) -> Iterator[Chunk]:
    """Each chunk is an Arrow stream of its own, so a page of rows needs only the chunk it is in."""
    for name, table in tables.items():
        table = table.unify_dictionaries()
        for span in spans(len(table), _rows_per_chunk(table)) or [slice(0, 0)]:
            data = _arrow_bytes(table[span])
            yield Chunk(f"{path}/tables/{name}", span.start, span.stop, len(table), data)


def _rows_per_chunk(table: pa.Table) -> int:
    coded = [c.chunk(0) for c in table.columns if pa.types.is_dictionary(c.type) and c.num_chunks]
    # Every chunk repeats the dictionaries, which should stay a small share of it.
    size = max(CHUNK_BYTES, 4 * sum(column.dictionary.nbytes for column in coded))
    return max(1, int(len(table) * size // max(table.nbytes, 1)))


def _arrow_bytes(table: pa.Table) -> memoryview:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=COMPRESSED) as writer:
        writer.write_table(table)
    return memoryview(sink.getvalue()).cast("B")


def stage(
    store: Store, pieces: Iterable[Chunk], write: Callable[[list[Chunk]], None]
) -> list[Chunk]:
    """Write a short transaction's worth at a time. The rest is for the one that publishes."""
    group: list[Chunk] = []
    size = 0
    for piece in pieces:
        if size >= CHUNK_BYTES:
            store.require_room(size)
            write(group)
            group, size = [], 0
        group.append(piece)
        size += len(piece.data)
    store.require_room(size)
    return group


def insert(connection: Connection, pieces: Iterable[Chunk]) -> None:
    """Writing a chunk twice is harmless, as after a commit whose answer was lost."""
    if rows := [piece._asdict() for piece in pieces]:
        connection.execute(upsert(connection, chunks).on_conflict_do_nothing(), rows)


def _read(store: Store, path: str, start: int = 0, stop: int | None = None) -> Iterator[Chunk]:
    """The chunks that cover a span, one at a time, with no connection held in between."""
    while True:
        query = select(chunks).where(chunks.c.path == path, chunks.c.start <= start)
        with store.reading() as connection:
            row = connection.execute(query.order_by(chunks.c.start.desc()).limit(1)).first()
        if row is None or row.stop <= start < row.total:
            raise NotFoundError("This was deleted while it was being read.")
        yield Chunk(*row)
        if (start := row.stop) >= (row.total if stop is None else min(stop, row.total)):
            return


def read_bytes(store: Store, path: str) -> bytes:
    return b"".join(piece.data for piece in _read(store, path))


def read_array(store: Store, path: str) -> NDArray[Any]:
    array: NDArray[Any] = np.load(io.BytesIO(read_bytes(store, path)))
    return array


@dataclass(frozen=True)
class StoredTable:
    store: Store
    path: str

    def pieces(self) -> Iterator[pa.Table]:
        return (pa.ipc.open_stream(piece.data).read_all() for piece in _read(self.store, self.path))

    def whole(self) -> pa.Table:
        return pa.concat_tables(self.pieces()).combine_chunks()

    def rows(self, start: int, count: int) -> tuple[pa.Table, int]:
        """Some of the rows, and the number of all."""
        found = list(_read(self.store, self.path, start, start + count))
        table = pa.concat_tables(pa.ipc.open_stream(piece.data).read_all() for piece in found)
        return table[start - found[0].start :][:count], found[0].total


def stored_table(store: Store, path: str, names: Sequence[str], name: str) -> StoredTable:
    if name not in names:
        raise NotFoundError(f"There is no table {listing([name])}. Choose {listing(names, 40)}.")
    return StoredTable(store, f"{path}/tables/{name}")


class Lazy[Value](Mapping[str, Value]):
    """Reads each value when it is first looked up."""

    def __init__(self, names: Sequence[str], read: Callable[[str], Value]) -> None:
        self._names, self._read = names, cache(read)

    def __getitem__(self, name: str) -> Value:
        if name not in self._names:
            raise KeyError(name)
        return self._read(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
