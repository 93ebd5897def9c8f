"""A worker's threads: one for each job at a time, and others for leases, garbage and webhooks."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from crossmode.errors import CrossmodeError, DiskFullError, UnavailableError
from crossmode.logs import log
from crossmode.store import garbage, queue, workers
from crossmode.store.database import Store
from crossmode.store.idempotency import forget_old_requests
from crossmode.store.listener import Listener
from crossmode.store.resources import new_id
from crossmode.store.webhooks import DELIVERIES
from crossmode.worker.deliveries import deliver_next
from crossmode.worker.slot import ATTEMPT_OVER, Slot

STOP_SECONDS = 5


@contextmanager
def working(store: Store, listener: Listener, count: int) -> Iterator[None]:
    """Run `count` jobs at a time in this block, and hand back those that are unfinished."""
    upkeep, slots = Upkeep(store, count), [Slot(store, listener) for _ in range(count)]
    upkeep.check_in()
    loops: list[tuple[Callable[[], float], list[str]]] = [
        *((slot.step, [queue.QUEUED]) for slot in slots),
        (upkeep.step, []),
        (partial(_tidy, store), [ATTEMPT_OVER]),
        (partial(deliver_next, store), [DELIVERIES]),
    ]
    threads = [
        threading.Thread(target=_repeat, args=(listener, *loop), daemon=True) for loop in loops
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        listener.stop()
        for thread in threads:
            thread.join(STOP_SECONDS)
        for slot in slots:
            slot.close()
        with suppress(CrossmodeError), store.writing() as connection:
            workers.check_out(connection, upkeep.worker_id)


def _repeat(listener: Listener, step: Callable[[], float], topics: list[str]) -> None:
    """Take a step whenever a topic is heard or its pause is over, whatever the last one raised."""
    woken = threading.Event()
    with listener.subscribed(topics, woken.set):
        while not listener.stopping.is_set():
            pause = 1.0
            try:
                pause = step()
            except UnavailableError, DiskFullError:
                pass
            except Exception:
                log.exception("A step of the worker failed, and will be tried again.")
            woken.wait(pause)
            woken.clear()


class Upkeep:
    """Show that this worker is alive, and take back the jobs of those that are not."""

    def __init__(self, store: Store, slots: int) -> None:
        self.store, self.slots, self.worker_id = store, slots, new_id("worker")
        self._steady = True

    def check_in(self) -> None:
        lease = self.store.settings.lease_seconds
        with self.store.writing() as connection:
            workers.check_in(connection, self.worker_id, self.slots, lease)
            forget_old_requests(connection)

    def step(self) -> float:
        # Nobody could renew a lease during an outage, so give them one round to do it.
        steady, self._steady = self._steady, False
        self.check_in()
        if steady:
            garbage.expire_reservations(self.store)
            for job_id in queue.take_back_expired(self.store):
                log.warning("A job's lease ran out.", extra={"job_id": job_id})
        self._steady = True
        return self.store.settings.lease_seconds / 5


def _tidy(store: Store) -> float:
    garbage.collect(store)
    store.checkpoint()
    return store.settings.lease_seconds
