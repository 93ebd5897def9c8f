"""JSON records: a list of objects, an object that wraps one, or one object on each line."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import batched, chain, islice
from typing import Any

import numpy as np
from pydantic_core import from_json

from crossmode.core.tiles import spans
from crossmode.data.dataset import Dataset
from crossmode.data.readers.sizes import check_objects, check_shape
from crossmode.data.readers.tables.decoding import count_of, text_chunks
from crossmode.data.readers.tables.labelling import label
from crossmode.data.readers.tables.spelling import tidied
from crossmode.data.readers.tables.table import Table, Words, split_cells
from crossmode.data.readers.upload import Upload
from crossmode.errors import InvalidInputError, listing

Record = dict[str, Any]
# The text of a name and its value seldom takes more.
CELL_BYTES = 100
BATCH_RECORDS, BATCH_BYTES = 64, 2**19
_LINE_END = re.compile(rb"}(?=[ \t\r]*\n\s*{)")
_BETWEEN_RECORDS = re.compile(rb"}\s*,(?=\s*{)")


def read_records(upload: Upload) -> Dataset:
    """Records become numbers a batch at a time, since as objects they take ten times the room."""
    records = _records(_text(upload), upload.file.name)
    names: dict[str, None] = {}
    blocks, words, n_rows = [], [], 0
    for batch in batched(records, BATCH_RECORDS, strict=False):
        known = list(names)
        if not (alike := all(list(record) == known for record in batch)):
            names |= dict.fromkeys(chain.from_iterable(batch))
        check_shape(n_rows + len(batch), len(names), upload.limits)
        check_objects((n_rows + len(batch)) * len(names), "JSON", upload.limits)
        cells = [record.values() if alike else map(record.get, names) for record in batch]
        block, found = split_cells(cells, len(names))
        blocks.append(block)
        words.append(replace(found, rows=found.rows + n_rows))
        n_rows += len(batch)
    numbers = np.full((n_rows, len(names)), np.nan)
    for rows, block in zip(spans(n_rows, BATCH_RECORDS), blocks, strict=True):
        numbers[rows, : block.shape[1]] = block
    return label(Table(tidied([*names]), numbers, Words.by_column(words)), upload)


def _text(upload: Upload) -> bytes:
    chunks, n_values, size = [], 0, 0
    with upload.file.open() as file:
        for chunk in text_chunks(file, upload.options.encoding, upload.limits):
            chunks.append(chunk)
            n_values, size = n_values + count_of(b",", chunk), size + len(chunk)
            check_objects(max(n_values, size // CELL_BYTES), "JSON", upload.limits)
    return b"".join(chunks)


def _records(text: bytes, name: str) -> Iterator[Record]:
    values = _values(text)
    first = list(islice(values, 2))
    if len(first) == 1 and _are_records(first):
        first = _unwrapped(first[0], name)
    for value in chain(first, values):
        if not isinstance(value, dict):
            raise _no_records(value, name)
        yield dict(_flattened(value)) if dict in set(map(type, value.values())) else value


def _values(text: bytes) -> Iterator[Any]:
    """The items of a list, or the records of its lines, decoded a stretch at a time."""
    if not re.match(rb"\s*\[", text):
        text = b"[%b]" % _LINE_END.sub(b"},", text)
    start, length = text.index(b"[") + 1, BATCH_BYTES
    while cut := _BETWEEN_RECORDS.search(text, start + length):
        # A cut inside a record or a string leaves it open, and then a longer stretch is tried.
        length = 4 * (cut.end() - start)
        with suppress(ValueError):
            yield from from_json(b"[%b]" % text[start : cut.end() - 1], cache_strings="keys")
            start, length = cut.end(), BATCH_BYTES
    # With the line breaks, an error names the right line.
    yield from from_json(b"[" + b"\n" * count_of(b"\n", memoryview(text)[:start]) + text[start:])


def _unwrapped(only: Record, name: str) -> list[Record]:
    lists = [key for key, value in only.items() if _are_records(value)]
    if len(lists) > 1:
        raise InvalidInputError(
            f"'{name}' holds several lists of records: {listing(lists)}. Save one alone.", "file"
        )
    if not lists and all(isinstance(value, dict | list) for value in only.values()):
        raise _no_records(only, name)
    return list(only[lists[0]]) if lists else [only]


def _no_records(found: object, name: str) -> InvalidInputError:
    return InvalidInputError(
        f"'{name}' has {str(found)[:60]} where a record belongs. Save it as "
        '[{"id": "sub-01", "age": 31}, …], which in pandas is orient="records".',
        "file",
    )


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(type(item) is dict for item in value)


def _flattened(record: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
