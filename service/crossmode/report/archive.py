"""The files that make up a result, for a folder or a zip."""

import json
import zipfile
from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

from crossmode.analyses.result import Result
from crossmode.report.table_files import Outlet, csv_bytes

Files = Iterator[tuple[str, Iterable[bytes]]]


def result_files(
    result: Result, pieces: Callable[[str], Iterable[pa.Table]] | None = None
) -> Files:
    """Each file's path and content. `pieces` reads a table in parts, so that none is held whole."""
    provenance = result.provenance.model_dump(mode="json")
    yield "spec.json", _json(provenance["spec"])
    account = {"n_subjects": result.n_subjects, "notices": result.notices}
    yield "provenance.json", _json(provenance | account)
    for name in result.tables:
        yield f"tables/{name}.csv", csv_bytes(pieces(name) if pieces else [result.tables[name]])


def zip_bytes(files: Files) -> Iterator[bytes]:
    """A zip that is sent as it is written. The same files always give the same bytes."""
    outlet = Outlet()
    with zipfile.ZipFile(outlet, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path, parts in files:
            with archive.open(path, "w", force_zip64=True) as member:
                for part in parts:
                    member.write(part)
                    yield outlet.drain()
    yield outlet.drain()


def _json(value: object) -> list[bytes]:
    return [f"{json.dumps(value, indent=2, ensure_ascii=False)}\n".encode()]
