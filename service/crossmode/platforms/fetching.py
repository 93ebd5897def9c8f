"""What each platform's importer is given, and what it hands back."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crossmode.data.readers.options import ReadOptions
from crossmode.data.readers.upload import File, Upload
from crossmode.errors import CrossmodeError, TooLargeError
from crossmode.limits import Limits


class PlatformError(CrossmodeError):
    status = 502
    title = "Import failed"


@dataclass(frozen=True)
class Fetching:
    # Files written here are kept with the dataset, and those in `scratch` are not.
    folder: Path
    scratch: Path
    limits: Limits
    # Takes the share of the fetching that is done.
    report: Callable[[float], None]
    notices: list[str] = field(default_factory=list)

    def upload(
        self, file: File, options: ReadOptions, companions: Mapping[str, File], **defaults: Any
    ) -> Upload:
        """`defaults` are the options that the platform knows, unless the caller has set them."""
        chosen = ReadOptions(**defaults | options.model_dump(exclude_defaults=True))
        return Upload(file, chosen, companions, self.limits)

    def check_size(self, n_bytes: int) -> None:
        if n_bytes > self.limits.max_upload_bytes:
            raise TooLargeError(
                f"The import is over the limit of {self.limits.max_upload_bytes:,} bytes. "
                "Ask for less, or raise CROSSMODE_MAX_UPLOAD_BYTES."
            )

    def write_records(self, role: str, name: str, records: Iterable[Mapping[str, object]]) -> File:
        """As JSON. A CSV would be opened in a spreadsheet, which runs what looks like a formula."""
        with (self.folder / role).open("w") as file:
            n_bytes = file.write("[")
            for place, record in enumerate(records):
                n_bytes += file.write((",\n" if place else "") + json.dumps(record))
                self.check_size(n_bytes)
            file.write("]\n")
        return File(self.folder / role, f"{name}.json")
