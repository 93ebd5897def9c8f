"""Parse an upload in a child process, where no file can stall or crash the server."""

from pathlib import Path
from signal import SIGKILL, SIGTERM

from crossmode.data.readers.upload import Upload
from crossmode.errors import InvalidInputError, TooLargeError, UnavailableError
from crossmode.execution.children import (
    Child,
    ChildDiedError,
    OverMemoryError,
    OverTimeError,
    Parent,
)
from crossmode.settings import Settings
from crossmode.store.datasets import read_into
from crossmode.store.resources import Record


def read_in_child(settings: Settings, folder: Path, upload: Upload) -> Record:
    try:
        with Child(_read, folder, upload) as child:
            return dict(child.outcome(settings.max_read_memory_bytes, settings.max_read_seconds))
    except OverMemoryError as limit:
        raise _too_large(limit, "CROSSMODE_MAX_READ_MEMORY_BYTES") from None
    except OverTimeError as limit:
        raise _too_large(limit, "CROSSMODE_MAX_READ_SECONDS") from None
    except ChildDiedError as death:
        if death.signal in (SIGKILL, SIGTERM, None):
            raise UnavailableError(f"The reader was stopped. {death.detail} Try again.") from None
        raise InvalidInputError(
            f"The file crashed its reader, so it is probably damaged. {death.detail} Save or "
            "export it again.",
            "file",
        ) from None


def _read(parent: Parent, folder: Path, upload: Upload) -> Record:
    return read_into(folder, upload)


def _too_large(limit: Exception, setting: str) -> TooLargeError:
    return TooLargeError(
        f"Reading this file took more than {limit}. Split it, or raise {setting}.", "file"
    )
