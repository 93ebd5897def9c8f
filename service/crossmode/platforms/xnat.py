"""Tables and files from one XNAT project."""

import hashlib
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from crossmode.data.readers.imaging.paths import entities, matches
from crossmode.data.readers.sizes import check_members
from crossmode.data.readers.upload import File, Upload
from crossmode.errors import InvalidInputError, listing
from crossmode.platforms.fetching import Fetching, PlatformError
from crossmode.platforms.specs import XnatFilesImport, XnatTableImport
from crossmode.platforms.xnat_session import Rows, Xnat, logged_in
from crossmode.sources import XnatSource

LISTING_SHARE = 0.3


@dataclass(frozen=True)
class Listed:
    """A file on the server, with the subject, session and scan or assessor that it belongs to."""

    owners: tuple[str, ...]
    name: str
    uri: str
    size: int | None
    md5: str | None


def fetch_xnat_table(source: XnatSource, spec: XnatTableImport, fetching: Fetching) -> Upload:
    subject = "subject_label" if spec.data_type else "label"
    with logged_in(source) as xnat:
        rows = _listing(xnat, spec.data_type, spec.columns, fetching)
    names = {subject: "subject"} | ({"label": "experiment_label"} if spec.data_type else {})
    returned = {name.lower(): name for row in rows for name in row}
    # XNAT answers an XML path in lower case, and passes over one that it does not know.
    if absent := [name for name in spec.columns if name.lower() not in returned]:
        raise InvalidInputError(
            f"XNAT returned no column {listing(absent)}. It has {listing(returned, 20)}.",
            "columns",
        )
    names |= {returned[name.lower()]: name for name in spec.columns if name.lower() not in names}
    records = ({ours: row.get(theirs, "") for theirs, ours in names.items()} for row in rows)
    file = fetching.write_records("file", spec.source, records)
    return fetching.upload(file, spec.options, {}, id_column="subject")


def fetch_xnat_files(source: XnatSource, spec: XnatFilesImport, fetching: Fetching) -> Upload:
    with logged_in(source) as xnat:
        if spec.level == "project":
            found = _files(xnat, xnat.project, (), spec.resource, spec.files)
        else:
            found = list(_session_files(xnat, spec, fetching))
        if not found:
            raise InvalidInputError(
                f"No {spec.level} resource {listing([spec.resource])} has a file that matches "
                f"{listing([spec.files])}. Check `resource`, `level` and `files`."
            )
        check_members(len(found), 0, fetching.limits)
        fetching.check_size(sum(each.size or 0 for each in found))
        companions: dict[str, File] = {
            role: _download(xnat, _project_file(xnat, path), fetching.folder / role, fetching)
            for role, path in spec.companions.items()
        }
        if spec.level == "project" and len(found) == 1:
            file = _download(xnat, found[0], fetching.folder / "file", fetching)
        else:
            file = File(_packed(xnat, found, fetching), f"{spec.source}.tar")
    return fetching.upload(file, spec.options, companions, **_id_pattern(found))


def _listing(xnat: Xnat, data_type: str | None, columns: list[str], fetching: Fetching) -> Rows:
    labels = ["subject_label", "label"] if data_type else ["label"]
    rows = xnat.paged_rows(
        f"{xnat.project}/{'experiments' if data_type else 'subjects'}",
        fetching.limits.max_archive_members,
        columns=",".join(dict.fromkeys(labels + columns)),
        **({"xsiType": data_type} if data_type else {}),
    )
    if not rows:
        raise InvalidInputError(f"The XNAT project has no {data_type or 'subject'} to be read.")
    if not all(row.get(label) for row in rows for label in labels):
        raise PlatformError("XNAT listed a row without its subject's or its own label.")
    return rows


def _session_files(xnat: Xnat, spec: XnatFilesImport, fetching: Fetching) -> Iterator[Listed]:
    sessions, without = _listing(xnat, spec.data_type, [], fetching), []
    for done, session in enumerate(sessions, start=1):
        path = f"/data/experiments/{session['ID']}"
        parents = {"files": path}
        if spec.level == "scans":
            scans = xnat.rows(f"{path}/scans")
            chosen = [s["ID"] for s in scans if fnmatchcase(s.get("type") or "", spec.scan_type)]
            parents = {scan: f"{path}/scans/{scan}" for scan in chosen}
        elif spec.level == "assessors":
            assessors = [row["ID"] for row in xnat.rows(f"{path}/assessors")]
            parents = {each: f"{path}/assessors/{each}/out" for each in assessors}
        owners = session["subject_label"], session["label"]
        found = [
            file
            for part, parent in parents.items()
            for file in _files(xnat, parent, (*owners, str(part)), spec.resource, spec.files)
        ]
        without += [] if found else [session["label"]]
        yield from found
        fetching.report(LISTING_SHARE * done / len(sessions))
    if without:
        fetching.notices.append(f"These sessions have no such file: {listing(without)}.")


def _files(
    xnat: Xnat, parent: str, owners: tuple[str, ...], resource: str, pattern: str
) -> list[Listed]:
    """Only a label that the server lists goes into a path, and so never a caller's own text."""
    if resource not in [row.get("label") for row in xnat.rows(f"{parent}/resources")]:
        return []
    listed = (_listed(row, owners) for row in xnat.rows(f"{parent}/resources/{resource}/files"))
    return [file for file in listed if matches(file.name, pattern)]


def _listed(row: dict[str, Any], owners: tuple[str, ...]) -> Listed:
    # `Name` leaves out the folders within a resource, and the URI has them.
    name = unquote(row["URI"]).partition("/files/")[2] or row["Name"]
    size, digest = str(row.get("Size", "")), str(row.get("digest") or "").lower()
    return Listed(
        owners,
        name,
        row["URI"],
        int(size) if size.isdecimal() else None,
        digest if len(digest) == 32 else None,
    )


def _project_file(xnat: Xnat, path: str) -> Listed:
    resource, _, name = path.partition("/")
    for file in _files(xnat, xnat.project, (), resource, "*"):
        if file.name == name:
            return file
    raise InvalidInputError(
        f"The XNAT project has no file {listing([path])}. Give it as RESOURCE/name.", "companions"
    )


def _download(xnat: Xnat, listed: Listed, path: Path, fetching: Fetching) -> File:
    fetching.check_size(listed.size or 0)
    with path.open("w+b") as file:
        xnat.get(listed.uri, file, fetching.limits.max_upload_bytes)
        size = file.tell()
        file.seek(0)
        md5 = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if listed.size not in (None, size) or listed.md5 not in (None, md5):
        raise PlatformError(
            f"{listing(['/'.join([*listed.owners, listed.name])])} does not have the size or "
            "checksum that XNAT lists for it. Try again, or have its catalogue refreshed."
        )
    return File(path, listed.name.rpartition("/")[2])


def _packed(xnat: Xnat, found: list[Listed], fetching: Fetching) -> Path:
    """A tar of `subject/session/scan/name`, or of a project resource's own paths."""
    with tarfile.open(fetching.folder / "file", "w") as tar:
        for done, listed in enumerate(found, start=1):
            file = _download(xnat, listed, fetching.scratch / "download", fetching)
            parts = [part.replace("/", "_") for part in (*listed.owners, listed.name)]
            entry = tarfile.TarInfo("/".join(parts) if listed.owners else listed.name)
            entry.size = file.path.stat().st_size
            fetching.check_size(tar.offset + entry.size)
            with file.path.open("rb") as content:
                tar.addfile(entry, content)
            fetching.report(LISTING_SHARE + (1 - LISTING_SHARE) * done / len(found))
    return fetching.folder / "file"


def _id_pattern(found: list[Listed]) -> dict[str, str]:
    """XNAT's labels are the keys, unless the files are named as in BIDS."""
    if not found[0].owners or all("sub" in entities(file.name) for file in found):
        return {}
    subjects, sessions, parts = (len({file.owners[:n] for file in found}) for n in (1, 2, 3))
    session, run = "{session}" if sessions > subjects else "*", "{run}" if parts > sessions else "*"
    return {"id_pattern": f"{{id}}/{session}/{run}/*"}
