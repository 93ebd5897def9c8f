"""Real `crossmode serve` and `crossmode worker` processes."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from uuid import uuid4

import httpx
import pytest

from crossmode.settings import Settings
from crossmode.store.keys import create_key
from crossmode.store.migration import open_store
from tests.support.postgres import new_database_url

COMMAND = Path(sys.executable).with_name("crossmode")


def eventually(condition, seconds=90):
    """Wait for a condition to hold, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


class Process:
    """A command of crossmode. `settings` become CROSSMODE_* variables."""

    def __init__(self, home, *arguments, **settings):
        self.home, self.arguments = home, arguments
        self.settings = {name: value for name, value in settings.items() if value is not None}
        self.log_path = home.with_name(f"{arguments[0]}-{uuid4().hex[:8]}.log")
        self.process = None

    def start(self):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("CROSSMODE_")}
        variables = {
            f"CROSSMODE_{name.upper()}": value if isinstance(value, str) else json.dumps(value)
            for name, value in self.settings.items()
        }
        command = [COMMAND, *self.arguments, "--home", self.home]
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                command, env=inherited | variables, stdout=log, stderr=log
            )
        return self

    def logged(self, **wanted):
        """The lines of the log that have these values."""
        lines = self.log_path.read_text().split("\n")[:-1]
        records = [json.loads(line) for line in lines if line.startswith("{")]
        return [record for record in records if wanted.items() <= record.items()]

    def stop(self):
        """SIGTERM. Returns the exit code."""
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def open_store(self):
        return closing(open_store(Settings(home=self.home, **self.settings)))


class Api(httpx.Client):
    """An httpx client, with short cuts that insist on success."""

    def __init__(self, url, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=120, trust_env=False)

    def upload(self, content, name="data.csv", **options):
        """`content` is a path, text or bytes. Returns the dataset's id."""
        if isinstance(content, Path):
            content, name = content.read_bytes(), content.name
        form = {"options": json.dumps(options)}
        answer = self.post("/v1/datasets", files={"file": (name, content)}, data=form)
        assert answer.status_code == 201, answer.text
        return answer.json()["id"]

    def submit(self, spec, **parameters):
        answer = self.post("/v1/jobs", json=spec, params=parameters)
        assert answer.status_code == 202, answer.text
        return answer.json()["id"]

    def job(self, job_id, wait=0):
        return self.get(f"/v1/jobs/{job_id}", params={"wait": wait}).raise_for_status().json()

    def run(self, spec):
        """The job, once it has succeeded."""
        job = self.job(self.submit(spec), wait=110)
        assert job["status"] == "succeeded", job["error"] or job["status"]
        return job


class Server(Process):
    """`url` and `client` are set once it has started. It keeps its port when started again."""

    def __init__(self, home, workers=1, host="127.0.0.1", **settings):
        super().__init__(home, "serve", **settings)
        self.options = ["--workers", str(workers), "--host", host]
        self.port, self.url, self.client = 0, None, None

    def start(self):
        def announced():
            assert self.process.poll() is None, self.log_path.read_text()
            return [line["url"] for line in self.logged() if "url" in line][before:]

        before = sum("url" in line for line in self.logged()) if self.process else 0
        self.arguments = ("serve", *self.options, "--port", str(self.port))
        super().start()
        self.port = httpx.URL(eventually(announced)[0]).port
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = Api(self.url)
        return self

    def kill(self):
        super().kill()
        if self.client:
            self.client.close()

    def create_key(self, project, read_only=False):
        with self.open_store() as store, store.writing() as connection:
            return create_key(connection, project, read_only)[1]


class Launcher(ExitStack):
    """Starts processes that share a home folder, and stops them all at the end."""

    def __init__(self, folder):
        super().__init__()
        self.home = folder / "home"

    def serve(self, **options):
        return self._started(Server(self.home, **options))

    def worker(self, **settings):
        return self._started(Process(self.home, "worker", **settings))

    def _started(self, process):
        self.callback(process.stop)
        return process.start()


@pytest.fixture
def launch(tmp_path):
    """For a test that needs processes of its own: `launch.serve(workers=0)`, `launch.worker()`."""
    with Launcher(tmp_path) as launcher:
        yield launcher


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A service on SQLite with no keys, shared by all tests. Do not create a key on it."""
    with Launcher(tmp_path_factory.mktemp("server")) as launcher:
        yield launcher.serve(log_level="debug")


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def keyed_server(request, tmp_path_factory):
    """A service on each database, shared by tests that each have a project of their own."""
    with Launcher(tmp_path_factory.mktemp("keyed")) as launcher:
        yield launcher.serve(database_url=new_database_url(request))


@pytest.fixture
def api(keyed_server):
    """A client for a new, empty project, on each database."""
    project = uuid4().hex
    with Api(keyed_server.url, keyed_server.create_key(project)) as client:
        client.project = project
        yield client
