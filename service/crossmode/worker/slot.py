"""One job at a time: keep a child ready, claim a job for it, and watch over it to the end."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from crossmode.errors import CrossmodeError, DiskFullError, UnavailableError
from crossmode.execution.children import (
    SMALL_BYTES,
    Child,
    ChildDiedError,
    OverMemoryError,
    OverTimeError,
)
from crossmode.logs import log
from crossmode.store import queue
from crossmode.store.database import Store
from crossmode.store.listener import Listener
from crossmode.store.queue import Claim, LeaseLostError
from crossmode.worker.tasks import perform

PROGRESS_SECONDS = 0.5
# How long a child keeps a large job's memory for another on the same X, to spare it fresh pages.
WARM_SECONDS = 10
# Attempts that a full disk or an outage may spoil before they count against the job.
PATIENT_ATTEMPTS = 10
ATTEMPT_OVER = "attempt"


class StoppingError(Exception):
    """The worker has been asked to stop."""


class Slot:
    def __init__(self, store: Store, listener: Listener) -> None:
        self.store, self.listener, self.settings = store, listener, store.settings
        self._child: Child | None = None
        self._warm_until = 0.0
        self._warm_for: object = None

    def step(self) -> float:
        """Run a job if there is one. Return the seconds until it is worth looking again."""
        if self._child is None or not self._child.is_waiting:
            self.close()
            self._child = Child(perform, self.settings)
        # Jobs wait out a full disk in the queue, where they use up no attempts.
        self.store.require_room()
        if self.listener.stopping.is_set() or (claim := queue.claim_next(self.store)) is None:
            if time.monotonic() > self._warm_until and self._child.bytes_taken > SMALL_BYTES:
                self.close()
                return 0
            return self.settings.lease_seconds / 3
        if claim.request.get("x") != self._warm_for and self._child.bytes_taken > SMALL_BYTES:
            self.close()
            self._child = Child(perform, self.settings)
        self._warm_for = claim.request.get("x")
        ids = {"job_id": claim.job_id, "attempt": claim.attempt}
        log.info("A job has started.", extra=ids | {"pid": self._child.pid})
        started = time.monotonic()
        try:
            outcome = self._attempt(self._child, claim)
        except LeaseLostError:
            outcome = "ended"
        seconds = round(time.monotonic() - started, 3)
        log.info("An attempt is over.", extra=ids | {"outcome": outcome, "seconds": seconds})
        self.listener.wake(ATTEMPT_OVER)
        return 0

    def close(self) -> None:
        if self._child:
            self._child.close()
            self._child = None

    def _attempt(self, child: Child, claim: Claim) -> str:
        """Record whatever stops the child from publishing, and name it for the log."""
        try:
            self._watch(child, claim)
            return "ended"
        except StoppingError:
            queue.hand_back(self.store, claim)
            return "handed back"
        except ChildDiedError as death:
            # A service manager may signal the children along with their worker.
            blameless = self.listener.stopping.is_set()
            setback = f"{death.detail} The machine may have too little memory for it."
            queue.hand_back(self.store, claim, None if blameless else setback)
            return "died"
        except (UnavailableError, DiskFullError) as error:
            # The pause doubles, since a result that can never fit fills the disk at each try.
            delay = self.settings.lease_seconds * 2 ** min(claim.attempt - 1, PATIENT_ATTEMPTS)
            patient = claim.attempt <= PATIENT_ATTEMPTS
            queue.hand_back(self.store, claim, None if patient else error.detail, delay)
            return "postponed"
        except OverMemoryError as limit:
            reason = _over(limit, "Select fewer columns", "CROSSMODE_MAX_JOB_MEMORY_BYTES")
        except OverTimeError as limit:
            reason = _over(limit, "Ask for fewer splits or resamples", "CROSSMODE_MAX_JOB_SECONDS")
        except CrossmodeError as error:
            reason = error.detail
        queue.fail(self.store, claim, reason)
        return "failed"

    def _watch(self, child: Child, claim: Claim) -> None:
        disturbed, memory = threading.Event(), self.settings.max_job_memory_bytes
        try:
            with self.listener.subscribed([claim.job_id], disturbed.set):
                child.send(claim)
                tick = self._lease_keeper(claim, disturbed)
                child.outcome(memory, self.settings.max_job_seconds, tick)
        except BaseException:
            self.close()
            raise
        self._warm_until = time.monotonic() + WARM_SECONDS
        # What it holds counts toward the next job's limit.
        if child.bytes_taken > memory // 16:
            self.close()

    def _lease_keeper(self, claim: Claim, disturbed: threading.Event) -> Callable[[float], None]:
        """Renewing the lease also records progress, and finds out about a cancellation."""
        renewed, recorded = time.monotonic(), -1.0

        def tick(progress: float) -> None:
            nonlocal renewed, recorded
            if self.listener.stopping.is_set():
                raise StoppingError
            pause = self.settings.lease_seconds / 5 if progress == recorded else PROGRESS_SECONDS
            if disturbed.is_set() or time.monotonic() - renewed > pause:
                disturbed.clear()
                renewed, recorded = time.monotonic(), -1
                with suppress(UnavailableError, DiskFullError):
                    queue.renew(self.store, claim, progress)
                    recorded = progress

        return tick


def _over(limit: Exception, remedy: str, setting: str) -> str:
    return f"The job was stopped because it took more than {limit}. {remedy}, or raise {setting}."
