"""What a reader is given."""

import io
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from crossmode.data.readers.options import ReadOptions
from crossmode.limits import Limits

LOOK_SECONDS = 0.005


@dataclass(frozen=True)
class Arrival:
    """Of a file that is still being received."""

    expected_bytes: int
    # Whether all of it is there, after waiting up to so many seconds, or with None until it is.
    has_ended: Callable[[float | None], bool]


@dataclass(frozen=True)
class File:
    path: Path
    # The name that the user gave it, which says the format. It is never used as a path.
    name: str
    # Only text tables are read as they arrive.
    arrival: Arrival | None = None
    # An archive's small text file is held here, and has no path.
    content: bytes | None = None

    @property
    def size(self) -> int:
        return self.arrival.expected_bytes if self.arrival else self.path.stat().st_size

    def read_bytes(self) -> bytes:
        return self.path.read_bytes() if self.content is None else self.content

    def open(self) -> BinaryIO:
        return _Arriving(self.path, self.arrival) if self.arrival else self.path.open("rb")


class _Arriving(io.FileIO):
    """A file whose reads wait for the bytes that are on their way."""

    def __init__(self, path: Path, arrival: Arrival) -> None:
        super().__init__(path)
        self._has_ended = arrival.has_ended

    def read(self, size: int | None = -1, /) -> bytes:
        end = self.tell() + size if size is not None and size >= 0 else float("inf")
        while os.fstat(self.fileno()).st_size < end:
            if self._has_ended(LOOK_SECONDS):
                break
        return super().read(size)


@dataclass(frozen=True)
class Upload:
    file: File
    options: ReadOptions = field(default_factory=ReadOptions)
    # Files sent beside it, by their role in COMPANION_ROLES.
    companions: Mapping[str, File] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
