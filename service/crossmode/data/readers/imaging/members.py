"""The files of a zip or tar archive. Their names are only ever labels, never paths on disk."""

import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from itertools import starmap
from pathlib import Path
from typing import IO, Any, Self

from crossmode.data.readers.formats import readable
from crossmode.data.readers.sizes import check_expanded, check_members
from crossmode.data.readers.upload import File
from crossmode.data.threads import map_ahead
from crossmode.errors import InvalidInputError, TooLargeError, listing
from crossmode.limits import Limits

COPY_BYTES = 2**20
# Threads pay for members from this size on.
THREADED_BYTES = 2**17
# The most that is held in memory: of one member, and of a tar's first members.
HELD_BYTES, HELD_TAR_BYTES = 2**24, 2**26
MAX_TAR_HEADER_BYTES = 2**16


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    open: Callable[[], IO[bytes]]
    size: int = 0
    # Where it lies already, if it does.
    path: Path | None = None

    @classmethod
    def of(cls, file: File) -> Self:
        return cls(file.name, file.open, file.size, file.path)

    @contextmanager
    def extracted(self) -> Iterator[File]:
        with tempfile.TemporaryDirectory() as folder:
            yield self.on_disk(Path(folder, "member"))

    def on_disk(self, spare: Path) -> File:
        if self.path is None:
            with readable(self.name), self.open() as source, spare.open("wb") as target:
                shutil.copyfileobj(source, target, COPY_BYTES)
        return File(self.path or spare, self.name)

    def in_memory(self) -> File:
        with readable(self.name), self.open() as source:
            return File(Path(), self.name, content=source.read())


@contextmanager
def open_archive(file: File, limits: Limits) -> Iterator[list[Member]]:
    """Its visible files, in the order stored."""
    with file.path.open("rb") as opened:
        is_zip = opened.read(2) == b"PK" and zipfile.is_zipfile(opened)
    if is_zip or file.name.lower().endswith(".zip"):
        with zipfile.ZipFile(file.path) as zipped:
            yield _visible(_zip_members(zipped, limits))
    else:
        with tarfile.open(file.path, tarinfo=_BoundedTarInfo, errors="replace") as tar:
            yield _visible(list(_tar_members(tar, limits)))


def read_each[Outcome](
    members: Sequence[Member], read: Callable[[File], Outcome], whole: bool = False
) -> Iterator[Outcome]:
    """read(member) in order, a few at a time.

    They are put on disk, under numbers, unless they are small and `read` takes them `whole`.
    """

    def fetch(number: int, member: Member) -> File:
        if whole and member.size <= HELD_BYTES:
            return member.in_memory()
        return member.on_disk(Path(folder, str(number)))

    def read_and_remove(file: File) -> Outcome:
        with readable(file.name):
            outcome = read(file)
        if file.path.parent == Path(folder):
            file.path.unlink()
        return outcome

    threads = 2 if max(member.size for member in members) >= THREADED_BYTES else 1
    with tempfile.TemporaryDirectory() as folder:
        yield from map_ahead(read_and_remove, starmap(fetch, enumerate(members)), threads)


def _zip_members(archive: zipfile.ZipFile, limits: Limits) -> list[Member]:
    entries = archive.infolist()
    # zipfile never yields more than an entry's stated size.
    check_members(len(entries), sum(entry.file_size for entry in entries), limits)
    return [
        Member(entry.filename.replace("\\", "/"), partial(archive.open, entry), entry.file_size)
        for entry in entries
        if not entry.is_dir()
    ]


def _tar_members(archive: tarfile.TarFile, limits: Limits) -> Iterator[Member]:
    n_bytes = 0
    for count, entry in enumerate(archive, start=1):
        n_bytes += entry.size
        check_members(count, n_bytes, limits)
        if entry.isdir():
            continue
        opener: Callable[[], IO[bytes]] = partial(_open_entry, archive, entry)
        # Listing a compressed tar expands all of it, and holding on to it spares a second time.
        if entry.isfile() and n_bytes <= HELD_TAR_BYTES:
            opener = partial(BytesIO, opener().read())
        yield Member(entry.name.removeprefix("./"), opener, entry.size)
    # tarfile takes a damaged or absent header for the end, which would lose subjects unseen.
    archive.fileobj.seek(archive.offset)
    stream: Any = archive.fileobj
    if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise InvalidInputError("The archive is damaged or was cut short. Upload it again.")
    # Reading to the end makes a compressed stream verify its checksum.
    while padding := stream.read(COPY_BYTES):
        n_bytes += len(padding)
        check_expanded(n_bytes, limits)


def _open_entry(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> IO[bytes]:
    opened = archive.extractfile(entry) if entry.isfile() else None
    if opened is None:
        raise InvalidInputError(
            f"{listing([entry.name])} is a link, not a file. "
            "Make the archive with `tar --dereference --hard-dereference`."
        )
    return opened


def _visible(members: list[Member]) -> list[Member]:
    """Without what macOS, Office and version control leave beside the data."""
    return [
        member
        for member in members
        if not any(
            part.startswith((".", "__MACOSX", "~$")) and part not in (".", "..")
            for part in member.name.split("/")
        )
    ]


class _BoundedTarInfo(tarfile.TarInfo):
    """tarfile reads an extended header into memory whole, whatever size it claims."""

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if self.type in b"xgXLK" and self.size > MAX_TAR_HEADER_BYTES:
            raise TooLargeError(f"The archive has a header of {self.size:,} bytes.")
        return super()._proc_member(archive)  # type: ignore[misc]
