"""Run a function in a child of a fork server that has the numeric libraries loaded.

A child starts in milliseconds, can be killed at any moment, and cannot take its parent down.
"""

import gc
import multiprocessing
import multiprocessing.forkserver
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Self

import psutil

from crossmode.errors import CrossmodeError
from crossmode.limits import GIB
from crossmode.logs import configure_logs, log, request_id

TICK_SECONDS = 0.05
PART_BYTES = 2**20
# A fresh child would double the time of small work, so one that has taken less than this is kept.
SMALL_BYTES = 96 * 2**20
CONTEXT = multiprocessing.get_context("forkserver")
# Starting a process polls all the others, and only one thread may read an exit code.
_PROCESSES = threading.Lock()


class ChildDiedError(CrossmodeError):
    def __init__(self, code: int | None) -> None:
        self.signal = signal.Signals(-code) if code and code < 0 else None
        how = f"was killed by {self.signal.name}" if self.signal else "ended unexpectedly"
        super().__init__(f"Its process {how}.")


class OverMemoryError(Exception):
    """Its argument is the limit, in words."""


class OverTimeError(Exception):
    """Its argument is the limit, in words."""


def start_fork_server(*preloaded: str) -> None:
    """Begin loading these modules, once for all children. This does not wait for it."""
    # Otherwise glibc keeps what each thread has freed for that thread alone.
    os.environ.setdefault("MALLOC_ARENA_MAX", "1")
    CONTEXT.set_forkserver_preload(list(preloaded))
    multiprocessing.forkserver.ensure_running()


class Parent:
    """What a child can do with its parent."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._reported = 0.0

    def serve(self, function: Callable[..., Any]) -> None:
        """Call the function on all that the parent sends, and give it each outcome."""
        while True:
            try:
                identifier, arguments = self._pipe.recv()
            except EOFError, ConnectionError:
                os._exit(1)
            request_id.set(identifier)
            self._pipe.send(_call(function, *arguments))
            # Unmap its datasets, which may be deleted next.
            gc.collect()

    def report(self, fraction: float) -> None:
        if time.monotonic() - self._reported >= TICK_SECONDS:
            self._reported = time.monotonic()
            self._pipe.send(("progress", fraction))

    def write(self, data: bytes) -> None:
        """In small parts, so that the parent never holds much of it."""
        for start in range(0, len(data), PART_BYTES):
            self._pipe.send(("part", data[start : start + PART_BYTES]))


class Child:
    """`function(parent, *arguments)` in another process, which is killed when this is closed."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        try:
            self._start(function, arguments)
        except ChildDiedError:
            # The fork server has just died. Once it is quite gone, a start makes a new one.
            time.sleep(1)
            self._start(function, arguments)

    def _start(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._pipe, theirs = CONTEXT.Pipe()
        logging = (log.level, request_id.get())
        self._process = CONTEXT.Process(
            target=_main, args=(theirs, logging, function, arguments), daemon=True
        )
        try:
            with theirs, _PROCESSES:
                self._process.start()
            # multiprocessing takes a child for dead once its fork server is, and would not kill it.
            self._handle = psutil.Process(self._process.pid)
        except EOFError, ConnectionError, psutil.NoSuchProcess:
            raise ChildDiedError(None) from None
        self._bytes_at_rest: int = self._receive()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._handle.kill()
        self._pipe.close()

    @property
    def pid(self) -> int | None:
        return self._process.pid

    @property
    def is_waiting(self) -> bool:
        # A killed child's pipe stays open until its last thread has gone, but its memory does not.
        return not self._pipe.poll() and _own_memory(self._handle) > 0

    @property
    def bytes_taken(self) -> int:
        """The memory that it holds beyond what it started with."""
        return _own_memory(self._handle) - self._bytes_at_rest

    def send(self, *arguments: object) -> None:
        """For a child that serves. If it has died, `outcome` says how."""
        with suppress(ConnectionError):
            self._pipe.send((request_id.get(), arguments))

    def outcome(
        self,
        max_bytes: int,
        max_seconds: float,
        tick: Callable[[float], None] = lambda progress: None,
        write: Callable[[bytes], object] = lambda part: None,
    ) -> Any:
        """What the function returns or raises. `tick` is called often, and may raise to give up."""
        deadline, progress = time.monotonic() + max_seconds, 0.0
        while True:
            if self._pipe.poll(TICK_SECONDS):
                match self._receive():
                    case "progress", fraction:
                        progress = max(progress, fraction)
                    case "part", data:
                        write(data)
                    case "returned", value:
                        return value
                    case "raised", error:
                        raise error
            if self.bytes_taken > max_bytes:
                raise OverMemoryError(f"{max_bytes / GIB:.3g} GiB")
            if time.monotonic() > deadline:
                raise OverTimeError(f"{max_seconds:,g} seconds")
            tick(progress)

    def _receive(self) -> Any:
        try:
            return self._pipe.recv()
        except EOFError, OSError:
            with _PROCESSES:
                self._process.join(1)
            raise ChildDiedError(self._process.exitcode) from None


def _own_memory(process: psutil.Process) -> int:
    """Resident bytes less mapped files, which the kernel can drop. Only Linux tells them apart."""
    try:
        memory = process.memory_info()
    except psutil.Error:
        return 0
    return int(memory.rss - getattr(memory, "shared", memory.rss))


def _main(
    pipe: Connection,
    logging: tuple[int, str | None],
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
) -> None:
    # Ctrl-C reaches the whole process group, and the parent decides what follows.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    configure_logs(logging[0])
    request_id.set(logging[1])
    with suppress(ConnectionError):
        pipe.send(_own_memory(psutil.Process()))
        pipe.send(_call(function, Parent(pipe), *arguments))


def _call(function: Callable[..., Any], *arguments: Any) -> tuple[str, Any]:
    try:
        return "returned", function(*arguments)
    except CrossmodeError as error:
        return "raised", error
    except MemoryError:
        return "raised", OverMemoryError("what this machine has")
    except Exception as error:
        log.exception("A child process failed.")
        fault = f"{type(error).__name__}: {str(error)[:300]}"
        return "raised", CrossmodeError(
            f"This met a fault in crossmode ({fault}). Please report it."
        )


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)
