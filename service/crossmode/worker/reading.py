"""Parse an upload in a child process, where no file can stall or crash the server."""

from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from signal import SIGKILL, SIGTERM

import numpy as np
import pyarrow as pa

from crossmode.data.readers.upload import Arrival, Upload
from crossmode.errors import InvalidInputError, TooLargeError, UnavailableError
from crossmode.execution.children import (
    CONTEXT,
    TICK_SECONDS,
    Child,
    ChildDiedError,
    OverMemoryError,
    OverTimeError,
)
from crossmode.store.database import Store
from crossmode.store.datasets import read_into
from crossmode.store.resources import Record
from crossmode.worker.errands import Errands


def read_in_child(errands: Errands, folder: Path, upload: Upload) -> Record:
    with _explained(), ExitStack() as ending:
        child = ending.enter_context(errands.take())
        child.send(_read, folder, upload)
        return _outcome(errands, child, ending)


def read_as_it_arrives(
    errands: Errands, folder: Path, begun: Upload, size: int, whole: Future[Upload | None]
) -> Record | None:
    """None if the upload breaks off, or if it goes on with options or files that change it."""
    ended, end = CONTEXT.Pipe(duplex=False)
    upload = replace(begun, file=replace(begun.file, arrival=Arrival(size, ended.poll)))
    with _explained(), ended, end, ExitStack() as ending:
        child = ending.enter_context(errands.take())
        child.send(_read, folder, upload)
        while not wait([whole], TICK_SECONDS).done:
            if child.bytes_taken > errands.settings.max_read_memory_bytes:
                return None
        if whole.result() != begun:
            return None
        end.send(None)
        return _outcome(errands, child, ending)


def _outcome(errands: Errands, child: Child, ending: ExitStack) -> Record:
    """The child is kept only if all went well: a damaged file may have left it unsound."""
    settings = errands.settings
    made = dict(child.outcome(settings.max_read_memory_bytes, settings.max_read_seconds))
    ending.pop_all()
    errands.put_back(child)
    return made


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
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


def _read(store: Store, folder: Path, upload: Upload) -> Record:
    keep_freed_blocks()
    # Arrow's own allocator would fault in memory that glibc already has, and keep it.
    pa.set_memory_pool(pa.system_memory_pool())
    return read_into(folder, upload)


def keep_freed_blocks() -> None:
    """Once it has freed a block this large, glibc keeps smaller ones and faults none anew."""
    np.empty(2**25 - 2**16, np.uint8)


def _too_large(limit: Exception, setting: str) -> TooLargeError:
    return TooLargeError(
        f"Reading this file took more than {limit}. Split it, or raise {setting}.", "file"
    )
