"""Files under a folder that the operator has listed. No path or link leads out of it."""

import os
import shutil
import stat
import tarfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

from crossmode.data.readers.imaging.contents import sort_members
from crossmode.data.readers.imaging.members import COPY_BYTES, Member
from crossmode.data.readers.sizes import check_expanded, check_members
from crossmode.data.readers.upload import File, Upload
from crossmode.errors import InvalidInputError, listing
from crossmode.platforms.fetching import Fetching
from crossmode.platforms.specs import FolderImport
from crossmode.sources import FolderSource


def fetch_folder(source: FolderSource, spec: FolderImport, fetching: Fetching) -> Upload:
    """The readers get a copy, which nobody can change or swap while they read it."""
    root = source.path.resolve()
    companions: dict[str, File] = {
        role: _copied(root, path, fetching.scratch / role, fetching)
        for role, path in spec.companions.items()
    }
    if locate(root, spec.path).is_dir():
        file = _packed(root, spec, fetching)
    else:
        file = _copied(root, spec.path, fetching.scratch / "file", fetching)
    # Nothing was uploaded, so the larger limit applies.
    limits = fetching.limits
    limits = limits.model_copy(update={"max_upload_bytes": limits.max_expanded_bytes})
    return Upload(file, spec.options, companions, limits)


def locate(root: Path, path: str) -> Path:
    """Where a path leads. What lies outside gets the same answer as what does not exist."""
    if (real := _within(root, path)) is None:
        raise InvalidInputError(
            f"The source's folder has no {listing([path])}. Give a path relative to that folder; "
            "`..` and links that lead out of it are refused.",
            "path",
        )
    return real


def _within(root: Path, path: str) -> Path | None:
    if Path(path).is_absolute() or ".." in Path(path).parts:
        return None
    try:
        real = Path(os.path.realpath(root / path, strict=True))
    except OSError:
        return None
    return real if real.is_relative_to(root) else None


def _open(root: Path, path: str) -> IO[bytes]:
    """Step by step and following no link, in case one has appeared since the path was resolved."""
    parts = locate(root, path).relative_to(root).parts
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in parts:
            # Without O_NONBLOCK, opening a pipe would wait for ever.
            inner = os.open(part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = inner
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            return os.fdopen(os.dup(descriptor), "rb")
        reason = "It is not a regular file"
    except OSError as error:
        reason = str(error.strerror)
    finally:
        os.close(descriptor)
    raise _unreadable(path, reason)


def _unreadable(path: str, reason: str | None) -> InvalidInputError:
    return InvalidInputError(f"The service cannot read {listing([path])}. {reason}.", "path")


def _copied(root: Path, path: str, copy: Path, fetching: Fetching) -> File:
    with _open(root, path) as original, copy.open("wb") as target:
        check_expanded(os.fstat(original.fileno()).st_size, fetching.limits)
        shutil.copyfileobj(original, target, COPY_BYTES)
    return File(copy, Path(path).name)


def _packed(root: Path, spec: FolderImport, fetching: Fetching) -> File:
    """A tar of just the files that the reader would pick, which in a pipeline's output are few."""
    members, folder = [], Path(spec.path)
    for path in _walk(root, folder, frozenset(), fetching):
        members.append(Member(path.relative_to(folder).as_posix(), partial(_open, root, str(path))))
        check_members(len(members), 0, fetching.limits)
    contents = sort_members(members, spec.options)
    needed = [*contents.data, *contents.confounds, *contents.companions.values()]
    sizes = (locate(root, str(folder / member.name)).stat().st_size for member in needed)
    check_expanded(sum(sizes), fetching.limits)
    with tarfile.open(fetching.scratch / "file", "w", copybufsize=COPY_BYTES) as tar:  # type: ignore[call-overload]
        for done, member in enumerate(needed, start=1):
            with member.open() as original:
                entry = tarfile.TarInfo(member.name)
                entry.size = os.fstat(original.fileno()).st_size
                tar.addfile(entry, original)
            fetching.report(done / len(needed))
    if contents.ignored:
        fetching.notices.append(f"Files that were not read: {listing(contents.ignored, 4)}.")
    return File(fetching.scratch / "file", f"{folder.name or spec.source}.tar")


def _walk(root: Path, folder: Path, above: frozenset[Path], fetching: Fetching) -> Iterator[Path]:
    """Visible files, through links that stay inside. `above` stops a link to a parent."""
    real = locate(root, str(folder))
    if real in above:
        return
    try:
        entries = sorted(os.scandir(real), key=lambda entry: entry.name)
    except OSError as error:
        raise _unreadable(str(folder), error.strerror) from None
    for entry in entries:
        path = folder / entry.name
        if entry.name.startswith("."):
            continue
        if not entry.is_dir():
            yield path
        elif _within(root, str(path)):
            yield from _walk(root, path, above | {real}, fetching)
        else:
            fetching.notices.append(f"{listing([path])} leads out of the source, and was skipped.")
