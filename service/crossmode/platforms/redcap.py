"""Records from REDCap's API. It has no pages, so ids are listed first and asked for in batches."""

import io
import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

from crossmode.core.tiles import spans
from crossmode.data.readers.upload import Upload
from crossmode.errors import InvalidInputError, listing
from crossmode.platforms.connection import Connection, connected
from crossmode.platforms.fetching import Fetching, PlatformError
from crossmode.platforms.specs import RedcapImport
from crossmode.sources import RedcapSource

Rows = list[dict[str, Any]]
HASHED_ID = re.compile(r"[0-9a-f]{32}")
TEXT_ERROR = re.compile(r"^ERROR:(.*)|<error>(.*?)</error>", re.DOTALL)


@dataclass(frozen=True)
class Redcap:
    source: RedcapSource
    connection: Connection

    def export(self, content: str, **parameters: list[str] | str | None) -> Rows:
        token = self.source.token.get_secret_value()
        form = {"token": token, "content": content, "format": "json", "returnFormat": "json"}
        for name, value in parameters.items():
            if isinstance(value, list):
                form |= {f"{name}[{index}]": item for index, item in enumerate(value)}
            elif value is not None:
                form[name] = value
        response = self.connection.send("POST", self.source.url, body := io.BytesIO(), data=form)
        text, answer = body.getvalue().decode(errors="replace"), None
        with suppress(ValueError):
            answer = json.loads(text)
        if response.is_success and isinstance(answer, list):
            return answer
        if response.status_code in (401, 403):
            raise PlatformError(
                "REDCap refused the source's token. Ask the operator to check that it is current "
                "and has the right to export."
            )
        found = TEXT_ERROR.search(text[:2_000])
        reason = (
            answer.get("error") if isinstance(answer, dict) else found and (found[1] or found[2])
        )
        # Other text is never shown: a database fault prints the database's account.
        if not reason or "password" in str(reason).lower():
            raise self.connection.unexpected(response)
        shown = re.sub(re.escape(token), "…", str(reason), flags=re.IGNORECASE).strip()[:500]
        raise PlatformError(f"REDCap refused the request: {shown}")


def fetch_redcap(source: RedcapSource, spec: RedcapImport, fetching: Fetching) -> Upload:
    with connected("REDCap", source) as connection:
        redcap = Redcap(source, connection)
        fields = redcap.export("metadata")
        if not fields:
            raise PlatformError("The REDCap project has no fields that this token may see.")
        id_field = fields[0]["field_name"]
        rows = _records(redcap, spec, id_field, fetching)
        first = next(rows)
        flagged = {field["field_name"] for field in fields if field.get("identifier") == "y"}
        flagged -= {id_field, *(spec.fields or ())}
        withheld = [name for name in first if name.partition("___")[0] in flagged]
        kept = [name for name in first if name not in withheld]
        records = (_cells(row, first, kept) for row in chain([first], rows))
        file = fetching.write_records("file", spec.source, records)
    if withheld:
        fetching.notices.append(
            f"Fields that REDCap marks as identifiers were left out: {listing(withheld)}."
        )
    dictionary = fetching.write_records("dictionary", "dictionary", fields)
    return fetching.upload(file, spec.options, {"dictionary": dictionary})


def _records(
    redcap: Redcap, spec: RedcapImport, id_field: str, fetching: Fetching
) -> Iterator[dict[str, Any]]:
    wanted = {"type": "flat", "events": spec.events, "filterLogic": spec.filter_logic}
    listed = redcap.export("record", fields=[id_field], **wanted)
    ids = list(dict.fromkeys(str(row[id_field]) for row in listed))
    if not ids:
        raise InvalidInputError("REDCap has no record for these events and this filter.")
    fields = [id_field, *(spec.fields or ())] if spec.fields or spec.forms else None
    # De-identified export rights hash the ids, and REDCap finds no record by its hash.
    hashed = all(HASHED_ID.fullmatch(each) for each in ids)
    for batch in spans(len(ids), len(ids) if hashed else redcap.source.batch_records):
        time.sleep(redcap.source.pause_seconds if batch.start else 0)
        rows = redcap.export(
            "record",
            records=None if hashed else ids[batch],
            fields=fields,
            forms=spec.forms,
            rawOrLabel="raw",
            decimalCharacter=".",
            exportDataAccessGroups="true",
            **wanted,
        )
        if {str(row.get(id_field)) for row in rows} != set(ids[batch]):
            raise _changed("other records than it had listed")
        yield from rows
        fetching.report(batch.stop / len(ids))


def _cells(row: dict[str, Any], first: dict[str, Any], kept: list[str]) -> dict[str, Any]:
    if row.keys() != first.keys():
        raise _changed("other fields for some records than for the first")
    return {name: row[name] for name in kept}


def _changed(what: str) -> PlatformError:
    return PlatformError(
        f"REDCap sent {what}. The project may have been edited during the import: try again."
    )
