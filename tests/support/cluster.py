"""A real Dask scheduler and workers, as separate processes on loopback."""

import subprocess
import sys
from contextlib import ExitStack

from distributed import Client

from tests.support.postgres import free_port

# Dask's default address lookup aims at a public address, so every process is given loopback.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard"]


class DaskCluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.workers = folder, []
        port = free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self._spawn("scheduler", "--port", str(port))
        self.client = self.enter_context(Client(self.address, timeout=90, set_as_default=False))

    def add_workers(self, count):
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", str(self.folder)]
        self.workers += [self._spawn("worker", self.address, *options) for _ in range(count)]
        self.client.wait_for_workers(sum(w.poll() is None for w in self.workers), timeout=90)

    def tasks_run(self):
        """How many tasks each live worker has run."""
        return list(self.client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def _spawn(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        with (self.folder / "dask.log").open("a") as log:
            process = subprocess.Popen(
                [*command, "--dashboard-address", "127.0.0.1:0"], stdout=log, stderr=log
            )
        self.callback(process.wait)
        self.callback(process.kill)
        return process
