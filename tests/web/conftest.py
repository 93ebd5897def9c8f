from uuid import uuid4

import numpy as np
import pandas as pd
import pytest

from tests.support.browser import User, chromium
from tests.support.service import Api, Launcher


@pytest.fixture(scope="module")
def browser():
    # Playwright keeps an event loop running in this thread, so it must not outlast these tests.
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens the pages of a server. The test fails on a console error or a call to another host."""
    users = []

    def start(server):
        users.append(User(browser, server.url))
        return users[-1]

    yield start
    for user in users:
        user.context.close()
        assert user.errors == []
        assert user.foreign_requests == []


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """brain.csv has 40 subjects and new.csv 5 more. In scores.csv, s00 and s01 lack `memory`."""
    folder, random = tmp_path_factory.mktemp("study"), np.random.default_rng(0)
    ids = pd.Index([f"s{number:02d}" for number in range(45)], name="subject")
    regions = [f"{side}_{number}" for side in ("left", "right") for number in range(3)]
    brain = pd.DataFrame(random.normal(size=(45, 6)), ids, regions)
    scores = pd.DataFrame({"memory": 100 + 10 * brain.left_0, "speed": 50 - 5 * brain.right_1})
    scores += random.normal(0, 0.1, scores.shape)
    scores.loc[["s00", "s01"], "memory"] = np.nan
    scores["site"] = (["north", "south", "east"] * 15)[:45]
    brain[:40].to_csv(folder / "brain.csv")
    brain[40:].to_csv(folder / "new.csv")
    scores.to_csv(folder / "scores.csv")
    return folder


@pytest.fixture(scope="session")
def institute(tmp_path_factory, study):
    """A service with keys, on which each test has a project of its own."""
    sources = {"share": {"kind": "folder", "path": str(study)}}
    with Launcher(tmp_path_factory.mktemp("institute")) as launcher:
        yield launcher.serve(sources=sources)


@pytest.fixture
def project(institute):
    """A client for the test's project, with its `name` and its `key`."""
    name = uuid4().hex
    key = institute.create_key(name)
    with Api(institute.url, key) as client:
        client.name, client.key = name, key
        yield client


@pytest.fixture
def user(visit, institute, project):
    """Signed in to the test's project."""
    user = visit(institute)
    assert user.context.request.post("/session", data={"key": project.key}).ok
    return user


@pytest.fixture
def spec(project, study):
    """Uploads the study, and gives a quick job on it."""
    return {
        "analysis": "predict",
        "x": {"dataset": project.upload(study / "brain.csv")},
        "y": {"dataset": project.upload(study / "scores.csv"), "columns": ["memory", "speed"]},
        "models": [{"method": "ols"}],
        "cv": {"scheme": "kfold", "splits": 3},
    }
