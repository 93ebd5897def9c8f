"""One thread in each process hears the channel, and wakes whoever waits for a topic."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from crossmode.logs import log
from crossmode.store.channels import EVERYTHING, Channel

Wake = Callable[[], object]


class Listener:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.stopping = threading.Event()
        self._lock = threading.Lock()
        self._waiting: dict[str, set[Wake]] = {}
        self._stop_read, self._stop_write = os.pipe()
        self._thread = threading.Thread(target=self._listen, name="listener", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        os.close(self._stop_write)
        self._thread.join()
        os.close(self._stop_read)

    def stop(self) -> None:
        """Tell all who wait that the process is about to end."""
        self.stopping.set()
        self.wake(EVERYTHING)

    @contextmanager
    def subscribed(self, topics: Sequence[str], wake: Wake) -> Iterator[None]:
        """`wake` runs on the listener's thread, and may be called when nothing has changed."""
        names = {*topics, EVERYTHING}
        with self._lock:
            for name in names:
                self._waiting.setdefault(name, set()).add(wake)
        try:
            yield
        finally:
            with self._lock:
                for name in names:
                    self._waiting[name].remove(wake)
                    if not self._waiting[name]:
                        del self._waiting[name]

    def wake(self, topic: str) -> None:
        """In this process alone."""
        with self._lock:
            for wake in self._waiting.get(topic, ()):
                wake()

    def _listen(self) -> None:
        while not self.stopping.is_set():
            try:
                for topic in self.channel.listen(self._stop_read):
                    self.wake(topic)
            except Exception as error:
                log.warning("Notifications are interrupted.", extra={"cause": type(error).__name__})
                self.stopping.wait(1)
