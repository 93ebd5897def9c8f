"""JSON records: a list of objects, an object that wraps one, or one object on each line."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from pydantic_core import from_json

from crossmode.data.dataset import Dataset
from crossmode.data.readers.sizes import check_objects, check_shape
from crossmode.data.readers.tables.decoding import text_chunks
from crossmode.data.readers.tables.labelling import label
from crossmode.data.readers.tables.spelling import tidy
from crossmode.data.readers.tables.table import Table, split_cells
from crossmode.data.readers.upload import Upload
from crossmode.errors import InvalidInputError, listing

Record = dict[str, Any]
# The text of a name and its value seldom takes more.
CELL_BYTES = 100
_ONE_TO_A_LINE = re.compile(rb"\}\s*\n\s*(?=\{)")


def read_records(upload: Upload) -> Dataset:
    records = _records(_text(upload), upload.file.name)
    if any(dict in set(map(type, record.values())) for record in records):
        records = [dict(_flattened(record)) for record in records]
    names = list(dict.fromkeys(chain.from_iterable(records)))
    check_shape(len(records), len(names), upload.limits)
    check_objects(len(records) * len(names), "JSON", upload.limits)
    numbers, words = split_cells([list(map(record.get, names)) for record in records], len(names))
    return label(Table([tidy(name) for name in names], numbers, words), upload)


def _text(upload: Upload) -> bytes:
    chunks, size, n_values = [], 0, 0
    with upload.file.path.open("rb") as file:
        for chunk in text_chunks(file, upload.options.encoding, upload.limits):
            chunks.append(chunk)
            size += len(chunk)
            n_values += chunk.count(b",")
            check_objects(max(n_values, size // CELL_BYTES), "JSON", upload.limits)
    return b"".join(chunks).strip()


def _records(text: bytes, name: str) -> list[Record]:
    if text.startswith(b"{"):
        # The line breaks stay, so that an error names the right line.
        text = b"[" + _ONE_TO_A_LINE.sub(rb"\g<0>,", text) + b"]"
    found = from_json(text)
    if _are_records(found) and len(found) == 1:
        lists = [key for key, value in found[0].items() if _are_records(value)]
        if len(lists) > 1:
            raise InvalidInputError(
                f"'{name}' holds several lists of records: {listing(lists)}. Save one alone.",
                "file",
            )
        if lists:
            found = found[0][lists[0]]
        elif all(isinstance(value, dict | list) for value in found[0].values()):
            found = found[0]
    if not _are_records(found):
        raise InvalidInputError(
            f"'{name}' holds no list of records: it begins {str(found)[:60]}. Save it as "
            '[{"id": "sub-01", "age": 31}, …], which in pandas is orient="records".',
            "file",
        )
    return list(found)


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(type(item) is dict for item in value)


def _flattened(record: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
