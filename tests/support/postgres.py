"""A throwaway Postgres on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest

# Postgres refuses to run as root.
OWNER = "nobody" if os.geteuid() == 0 else None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def postgres_programs():
    """The folder that holds initdb, postgres and pg_dump, or None."""
    folders = [os.environ["PATH"]]
    if shutil.which("pg_config"):
        folders.insert(0, subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
    initdb = shutil.which("initdb", path=os.pathsep.join(folders))
    return Path(initdb).resolve().parent if initdb else None


class Postgres:
    def __init__(self, programs, folder):
        self.programs, self.folder, self.port = programs, folder, free_port()
        self.process = None
        if OWNER:
            shutil.chown(folder, OWNER)
        options = ["--username=crossmode", "--auth=trust", "--encoding=UTF8", "--no-locale"]
        made = self._spawn("initdb", "--no-sync", *options).wait()
        assert made == 0, (folder / "log").read_text()

    def _spawn(self, program, *options):
        command = [self.programs / program, "-D", self.folder / "data", *options]
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(command, user=OWNER, cwd=self.folder, stdout=log, stderr=log)

    def url(self, database="postgres"):
        return f"postgresql://crossmode@127.0.0.1:{self.port}/{database}"

    def start(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", "max_connections=200"]
        self.process = self._spawn("postgres", *options)
        while True:
            assert self.process.poll() is None, (self.folder / "log").read_text()
            try:
                return psycopg.connect(self.url()).close()
            except psycopg.OperationalError:
                time.sleep(0.05)

    def stop(self):
        """With no checkpoint and no goodbye to clients, as in a crash."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@pytest.fixture(scope="session")
def postgres():
    if (programs := postgres_programs()) is None:
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse("Postgres is not installed: initdb is neither on PATH nor where pg_config says")
    # Not under pytest's own folder, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="crossmode-postgres-") as folder:
        server = Postgres(programs, Path(folder))
        server.start()
        yield server
        server.stop()


def new_database_url(request):
    """For a fixture with the parameters "sqlite" and "postgres". None stands for SQLite."""
    if request.param == "sqlite":
        return None
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """An empty database of each kind."""
    return new_database_url(request)
