"""The Dockerfile's install steps and the compose file's commands, run as plain processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support.postgres import free_port
from tests.support.service import Api, eventually
from tests.support.small_study import Study

ROOT = Path(__file__).resolve().parents[1]
BUILD_STAGE, FINAL_STAGE = (ROOT / "Dockerfile").read_text().split("\n\nFROM ")
pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The bin folder of an environment outside the checkout, into which pip put the wheel."""
    source, prefix = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("prefix")
    for step, arguments in re.findall(r"^(COPY|RUN) (.*)", BUILD_STAGE, re.MULTILINE):
        if step == "RUN":
            command = re.sub("^python ", f"{sys.executable} ", arguments)
            subprocess.run(
                command.replace("/opt/crossmode", str(prefix)), shell=True, cwd=source, check=True
            )
            continue
        *origins, target = arguments.split()
        (source / target).mkdir(exist_ok=True)
        for origin in origins:
            if (ROOT / origin).is_dir():
                shutil.copytree(ROOT / origin, source / target, dirs_exist_ok=True)
            else:
                shutil.copy(ROOT / origin, source / target)
    shutil.rmtree(source)
    return prefix / "bin"


def assert_the_demo_leaves_both_reports(installed, folder):
    done = subprocess.run(
        [installed / "crossmode", "demo"], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert re.search(r"^ +rrr +0\.\d+", done.stdout, re.MULTILINE)
    for analysis in ("predict", "associate"):
        assert "<html" in (folder / f"crossmode-demo/{analysis}.html").read_text()


def test_compose_accepts_the_file_and_publishes_only_on_loopback():
    if shutil.which("docker-compose") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("docker-compose is not installed")
    command = ["docker-compose", "--profile", "dask", "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, cwd=ROOT))["services"]
    ports = [(name, port["host_ip"]) for name, s in services.items() for port in s.get("ports", ())]
    assert ports == [("api", "127.0.0.1")]


def test_the_composed_commands_serve_on_postgres_and_say_how_to_get_a_key(
    installed, postgres, tmp_path
):
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    port, log = free_port(), tmp_path / "log"
    place = {
        "cwd": tmp_path,
        "env": {
            "PATH": str(installed),
            "CROSSMODE_HOME": str(tmp_path / "data"),
            "CROSSMODE_DATABASE_URL": postgres.new_database(),
            "CROSSMODE_DASK_SCHEDULER": "",
        },
    }
    with ExitStack() as running:
        output = running.enter_context(log.open("w"))
        api, worker = (services[name]["command"] for name in ("api", "worker"))
        for command in ([*api, "--port", str(port)], worker, worker):
            process = running.enter_context(
                subprocess.Popen(command, stderr=output, stdout=output, **place)
            )
            running.callback(process.terminate)

        def all_ready():
            with suppress(httpx.TransportError):
                return stranger.get("/readyz").json().get("workers") == 2

        stranger = running.enter_context(Api(f"http://127.0.0.1:{port}"))
        eventually(all_ready)
        health_check = json.loads(re.search(r"HEALTHCHECK .* CMD (.*)", FINAL_STAGE)[1])
        subprocess.run(
            [part.replace("8000", str(port)) for part in health_check], check=True, **place
        )
        for page in ("/", "/docs", "/static/pages/job.js", "/static/style.css"):
            assert stranger.get(page).status_code == 200
        assert stranger.get("/v1/jobs").status_code == 401
        assert "docker compose exec api" in log.read_text()
        key = subprocess.check_output(
            ["crossmode", "keys", "create", "--project", "lab"], text=True, **place
        )
        with Api(stranger.base_url, key.strip()) as member:
            assert member.run(Study.uploaded(member).spec())["n_subjects"] == 40


def test_the_demo_runs_from_the_wheel(installed, tmp_path):
    assert_the_demo_leaves_both_reports(installed, tmp_path)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_the_demo_runs_from_a_git_url(installed, tmp_path):
    install = ["install", "--quiet", "--no-deps", "--force-reinstall", f"git+{ROOT.as_uri()}"]
    subprocess.run([installed / "pip", *install], cwd=tmp_path, check=True)
    assert_the_demo_leaves_both_reports(installed, tmp_path)
