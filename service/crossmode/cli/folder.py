"""The folder that `run` and `fetch` put a job's results in."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import quote
from zlib import crc32

import typer

from crossmode.errors import InvalidInputError
from crossmode.report.formats import FigureFormat

MANIFEST = "files.json"
DEFAULT_FOLDER = Path("crossmode-results")
Out = Annotated[Path, typer.Option(help="The folder for the results.", file_okay=False)]
Report = Annotated[bool, typer.Option(help="Write report.html too.")]
Figures = Annotated[FigureFormat | None, typer.Option(help="Write each figure as a file too.")]


class ResultFolder:
    """On leaving, it removes what an earlier job left, which could pass for this one's."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.written: list[str] = []

    def __enter__(self) -> Self:
        self.root.mkdir(parents=True, exist_ok=True)
        manifest = self.root / MANIFEST
        self._earlier = set(json.loads(manifest.read_bytes()) if manifest.exists() else ())
        return self

    def __exit__(self, error: object, *details: object) -> None:
        stale = self._earlier.difference(self.written)
        for name in () if error else stale:
            self._inside(name).unlink(missing_ok=True)
        owned = [*self.written, *(stale if error else ())]
        (self.root / MANIFEST).write_text(json.dumps(owned, indent=2))

    def path(self, name: str) -> Path:
        """Where to write the file of this name."""
        path = self._inside(name)
        path.parent.mkdir(exist_ok=True)
        self.written.append(name)
        return path

    def named(self, kind: str, name: str, suffix: str) -> Path:
        """The same, for a name that a user chose."""
        name = quote(name, safe=" =")
        # A file's name has a limit, and two long names may differ only in their ends.
        name = name if len(name) <= 200 else f"{name[:200]}-{crc32(name.encode()):08x}"
        return self.path(f"{kind}/{name}{suffix}")

    def write(self, name: str, pieces: Iterable[bytes]) -> None:
        with self.path(name).open("wb") as file:
            file.writelines(pieces)

    def _inside(self, name: str) -> Path:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InvalidInputError(f"The result file '{name}' would lie outside {self.root}.")
        return self.root / name
