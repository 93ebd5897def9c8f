"""Parquet files, read a few columns at a time."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from crossmode.core.arrays import Indices
from crossmode.core.tiles import spans
from crossmode.data.dataset import Dataset
from crossmode.data.readers.sizes import check_expanded, check_shape
from crossmode.data.readers.tables.labelling import label
from crossmode.data.readers.tables.spelling import tidy
from crossmode.data.readers.tables.table import LONGEST_EXACT, TypedColumns, written
from crossmode.data.readers.upload import Upload
from crossmode.data.threads import map_ahead
from crossmode.errors import InvalidInputError

BATCH_CELLS, SAMPLE_ROWS = 2**18, 4096
TEXT = (pa.string(), pa.large_string())
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


def read_parquet(upload: Upload) -> Dataset:
    with pq.ParquetFile(upload.file.path, page_checksum_verification=True) as file:
        metadata = file.metadata
        n_rows = metadata.num_rows
        check_shape(n_rows, metadata.num_columns, upload.limits)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        check_expanded(sum(group.total_byte_size for group in groups), upload.limits)
        stored = _flat_names(file.schema_arrow)
        # pandas stores a frame's index after its columns.
        order = sorted(range(len(stored)), key=lambda c: not _UNNAMED_INDEX.fullmatch(stored[c]))
        names = [tidy(_UNNAMED_INDEX.sub("", stored[column])) for column in order]
        ranges = _named_ranges(file.schema_arrow, n_rows)
        table = TypedColumns([*ranges, *names], n_rows, upload.limits)
        for place, numbers in enumerate(ranges.values()):
            table.put_numbers([place], [numbers])
        batches = (
            (len(ranges) + span.start, file.reader.read_all(column_indices=order[span]).columns)
            for span in spans(len(order), _batch_width(max(n_rows, 1)))
        )
        # One thread turns a batch into rows while the other decodes the next.
        list(map_ahead(lambda batch: _put(table, *batch), batches))
    # Arrow would keep the batches' memory, which nothing else can use.
    pa.default_memory_pool().release_unused()
    return label(table.table(), upload)


def _batch_width(n_rows: int) -> int:
    """Eight columns fill a cache line of each row, which is worth a larger batch, up to a point."""
    return min(2048, max(BATCH_CELLS // n_rows, 8), 1 + 3 * BATCH_CELLS // n_rows)


def _flat_names(schema: pa.Schema) -> list[str]:
    for field in schema:
        if pa.types.is_nested(field.type):
            raise InvalidInputError(
                f"Column '{field.name}' holds {field.type}, where single values belong. Spread "
                "it over several columns, or leave it out.",
                "file",
            )
    return list(schema.names)


def _named_ranges(schema: pa.Schema, n_rows: int) -> dict[str, Indices]:
    """pandas stores an index of consecutive ids as a description, not as a column."""
    described = (schema.pandas_metadata or {}).get("index_columns", [])
    return {
        str(index["name"]): np.arange(index["start"], index["stop"], index["step"])
        for index in described
        if isinstance(index, dict)
        and index["name"] is not None
        and len(range(index["start"], index["stop"], index["step"])) == n_rows
    }


def _put(table: TypedColumns, start: int, columns: list[pa.ChunkedArray]) -> None:
    numeric = {}
    for place, column in enumerate(columns, start):
        if _fits_a_float(column):
            numeric[place] = column.to_numpy()
        elif getattr(column.type, "value_type", column.type) in TEXT:
            table.put_text(place, *_coded(column.cast(pa.large_string()).fill_null("")))
        else:
            table.put_text(place, [*map(written, column.to_pylist())])
    if numeric:
        table.put_numbers([*numeric], np.array([*numeric.values()], np.float64))


def _coded(text: pa.ChunkedArray) -> tuple[list[str], Indices | None]:
    """The distinct cells and each row's place among them, unless they look too many to pay."""
    if 2 * len(text[:SAMPLE_ROWS].unique()) > SAMPLE_ROWS:
        return text.to_pylist(), None
    coded = text.combine_chunks().dictionary_encode()
    return coded.dictionary.to_pylist(), coded.indices.to_numpy()


def _fits_a_float(column: pa.ChunkedArray) -> bool:
    if pa.types.is_integer(column.type):
        extremes = pc.min_max(column).as_py().values()
        return all(abs(extreme or 0) < LONGEST_EXACT for extreme in extremes)
    return bool(pa.types.is_floating(column.type) or pa.types.is_boolean(column.type))
