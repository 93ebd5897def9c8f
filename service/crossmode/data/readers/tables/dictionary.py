"""Data dictionaries sent beside a table: REDCap's CSV, or a BIDS participants.json."""

import csv
import json
from dataclasses import dataclass, field
from io import StringIO

from crossmode.data.readers.formats import readable
from crossmode.data.readers.tables.decoding import text_chunks
from crossmode.data.readers.upload import File
from crossmode.errors import InvalidInputError, listing
from crossmode.limits import Limits

# Each heading as REDCap's web page exports it, and as its API does.
_FIELD = ("Variable / Field Name", "field_name")
_TYPE = ("Field Type", "field_type")
_CHOICES = ("Choices, Calculations, OR Slider Labels", "select_choices_or_calculations")
_IDENTIFIER = ("Identifier?", "identifier")
_FIXED_CHOICES = {"yesno": "0, No | 1, Yes", "truefalse": "0, False | 1, True"}
MAX_BYTES = 2**27


@dataclass(frozen=True)
class Dictionary:
    # REDCap's first field.
    id_column: str | None = None
    levels: dict[str, dict[str, str]] = field(default_factory=dict)
    identifiers: frozenset[str] = frozenset()


def read_dictionary(file: File, limits: Limits) -> Dictionary:
    limits = limits.model_copy(
        update={"max_expanded_bytes": min(MAX_BYTES, limits.max_expanded_bytes)}
    )
    with readable(file.name), file.open() as stream:
        text = b"".join(text_chunks(stream, None, limits)).decode().lstrip()
        if text.startswith("{"):
            return _bids(json.loads(text))
        if text.startswith("["):
            return _redcap(json.loads(text), file.name)
        delimiter = max(",;\t", key=text.partition("\n")[0].count)
        return _redcap(list(csv.DictReader(StringIO(text), delimiter=delimiter)), file.name)


def _bids(sidecar: dict[str, object]) -> Dictionary:
    levels = {
        name: {
            code: str(level.get("Description", code) if isinstance(level, dict) else level)
            for code, level in entry["Levels"].items()
        }
        for name, entry in sidecar.items()
        if isinstance(entry, dict) and isinstance(entry.get("Levels"), dict)
    }
    return Dictionary(levels=levels)


def _redcap(rows: list[dict[str, str]], name: str) -> Dictionary:
    if not rows or not _cell(rows[0], _FIELD):
        raise InvalidInputError(
            f"'{name}' is neither a REDCap data dictionary, with a column '{_FIELD[0]}', nor a "
            f"BIDS sidecar. Its columns are {listing(rows[0] if rows else ['none'])}.",
            "dictionary",
        )
    levels = {}
    for row in rows:
        kind = _cell(row, _TYPE)
        choices = (
            _cell(row, _CHOICES) if kind in ("radio", "dropdown") else _FIXED_CHOICES.get(kind)
        )
        if choices:
            pairs = (choice.partition(",") for choice in choices.split("|"))
            levels[_cell(row, _FIELD)] = {code.strip(): text.strip() for code, _, text in pairs}
    identifiers = {_cell(row, _FIELD) for row in rows if _cell(row, _IDENTIFIER).lower() == "y"}
    return Dictionary(_cell(rows[0], _FIELD), levels, frozenset(identifiers))


def _cell(row: dict[str, str], headings: tuple[str, str]) -> str:
    return (row.get(headings[0]) or row.get(headings[1]) or "").strip()
