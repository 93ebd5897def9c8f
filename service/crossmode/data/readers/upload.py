"""What a reader is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from crossmode.data.readers.options import ReadOptions
from crossmode.limits import Limits


@dataclass(frozen=True)
class File:
    path: Path
    # The name that the user gave it, which says the format. It is never used as a path.
    name: str


@dataclass(frozen=True)
class Upload:
    file: File
    options: ReadOptions = field(default_factory=ReadOptions)
    # Files sent beside it, by their role in COMPANION_ROLES.
    companions: Mapping[str, File] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
