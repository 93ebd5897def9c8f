import io
import json
import os
import pty
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from crossmode import estimators
from crossmode.cli import app
from crossmode.client import Client
from tests.support.service import COMMAND

SCORES = ["reasoning", "anxiety", "impulsivity"]


def crossmode(*arguments, code=0, **options):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture
def spec(example, tmp_path):
    def written(**fields):
        data = {
            "x": str(example["connectivity"]),
            "y": {"file": str(example["participants"]), "columns": SCORES},
        }
        (tmp_path / "spec.json").write_text(json.dumps(data | fields))
        return tmp_path / "spec.json"

    return written


PREDICT = {"analysis": "predict", "models": [{"method": "rrr"}], "cv": {"splits": 5}}
ASSOCIATE = {"analysis": "associate", "permutations": 99, "bootstraps": 20, "cv": {}}


@pytest.mark.parametrize("fields", [PREDICT, ASSOCIATE], ids=lambda fields: fields["analysis"])
def test_run_and_the_service_write_the_same_tables(spec, server, tmp_path, fields):
    here, there = tmp_path / "here", tmp_path / "there"
    crossmode("run", spec(**fields), "--out", here, "--figures", "svg")
    job = crossmode("submit", spec(**fields), "--url", server.url).stdout.strip()
    crossmode("fetch", job, "--out", there, "--figures", "svg", "--url", server.url)
    files = json.loads((here / "files.json").read_text())
    assert {"report.html", "spec.json", "tables/rows.csv"} < set(files)
    assert {"figures/accuracy.svg", "figures/components.svg"} & set(files)
    assert sorted(files) == sorted(json.loads((there / "files.json").read_text()))
    for table in (here / "tables").iterdir():
        assert table.read_bytes() == (there / "tables" / table.name).read_bytes(), table.name


def test_every_interface_predicts_the_same_numbers(spec, server, example, tmp_path):
    job = json.loads(
        crossmode("submit", spec(**PREDICT), "--wait", "--json", "--url", server.url).stdout
    )
    model = job["models"][0]["id"]
    crossmode("run", spec(**PREDICT), "--out", tmp_path, "--no-report")
    x, y, new = (
        pd.read_csv(example[name], index_col=0)
        for name in ("connectivity", "participants", "new_subjects")
    )
    printed = crossmode("predict", model, example["new_subjects"], "--url", server.url).stdout
    expected = pd.read_csv(io.StringIO(printed)).predicted.to_numpy().reshape(-1, len(SCORES))
    for found in (
        Client(server.url).model(model).predict(new).table().predicted.to_numpy(),
        estimators.load(tmp_path / "models/rrr.npz").predict(new),
        estimators.ReducedRankRegression().fit(x, y.loc[x.index, SCORES]).predict(new),
    ):
        np.testing.assert_allclose(found.reshape(expected.shape), expected, rtol=1e-10)


def test_a_dry_run_needs_no_folder_and_makes_none(spec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "80 subjects" in crossmode("run", spec(**PREDICT), "--dry-run").stdout
    assert [path.name for path in tmp_path.iterdir()] == ["spec.json"]


def test_each_score_is_printed_and_gets_a_map(spec, tmp_path):
    printed = crossmode("run", spec(**PREDICT), "--out", tmp_path, "--no-report", "--maps").stdout
    lines = [line.split() for line in printed.splitlines()]
    for row in pd.read_csv(tmp_path / "tables/summary.csv").itertuples():
        assert [row.target, f"{row.r2:.3f}"] in lines
        assert pd.read_csv(tmp_path / f"maps/rrr-{row.target}.csv", index_col=0).shape == (48, 48)


def test_a_components_map_holds_its_loadings(spec, tmp_path):
    crossmode("run", spec(**ASSOCIATE), "--out", tmp_path, "--no-report", "--maps")
    first = pd.read_csv(tmp_path / "tables/x_weights.csv").iloc[0]
    matrix = pd.read_csv(tmp_path / "maps/component-1.csv", index_col=0)
    assert matrix.loc[*first.variable.split("~")] == pytest.approx(first.loading)


def test_a_second_run_leaves_nothing_of_the_first_and_spares_other_files(spec, tmp_path):
    crossmode("run", spec(**PREDICT), "--out", tmp_path, "--no-report")
    (tmp_path / "tables/mine.csv").touch()
    crossmode("run", "-", "--out", tmp_path, "--no-report", input=spec(**ASSOCIATE).read_text())
    tables = {path.stem for path in (tmp_path / "tables").iterdir()}
    assert {"components", "mine"} <= tables
    assert "summary" not in tables


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"models": [{"method": "rr"}]}, "Did you mean 'rrr'?"),
        ({"y": {"file": "absent.csv"}}, "There is no file"),
        ({"x": "."}, "is a folder"),
        ({"y": {"dataset": "abc"}}, "needs a `file`"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(spec, tmp_path, fields, message):
    result = crossmode("run", spec(**PREDICT | fields), "--out", tmp_path / "out", code=2)
    assert message in result.stderr.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_a_cancelled_job_exits_with_1_and_a_refused_key_with_3(spec, launch, example):
    url = ("--url", launch.serve(workers=0).url)
    assert "80 subjects" in crossmode("submit", spec(**PREDICT), "--dry-run", *url).stdout
    job = crossmode("submit", spec(**PREDICT), *url).stdout.strip()
    assert job in crossmode("jobs", "--status", "queued", *url).stdout
    assert crossmode("cancel", job, *url).stdout == "cancelled\n"
    assert json.loads(crossmode("watch", job, "--json", *url, code=1).stdout)["id"] == job
    crossmode("upload", example["regions"], *url, env={"CROSSMODE_KEY": "wrong"}, code=3)


def test_a_terminal_gets_a_progress_bar(spec, tmp_path):
    screen, terminal = pty.openpty()
    command = [COMMAND, "run", spec(**PREDICT), "--out", tmp_path, "--no-report", "--json"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as run:
        os.close(terminal)
        shown = b""
        while b"100%" not in shown:
            shown += os.read(screen, 4096)
        assert json.load(run.stdout)["n_subjects"] == 80
    os.close(screen)


def test_the_version_is_printed_alone():
    assert crossmode("--version").stdout == f"{version('crossmode')}\n"


@pytest.mark.parametrize(("module", "needed"), [("cli", set()), ("client", {"httpx"})])
def test_help_and_the_client_load_no_heavy_library(module, needed):
    check = f"import sys, crossmode.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert {"numpy", "pydantic", "httpx", "sqlalchemy"} & set(loaded) == needed
