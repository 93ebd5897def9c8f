from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from crossmode.data.files import open_dataset
from tests.support.platforms import PASSWORD, TOKEN, Redcap, StandIn, Xnat
from tests.support.service import Api, Launcher


@pytest.fixture(scope="session")
def configured(tmp_path_factory):
    """A real service whose sources are the stand-ins. `elsewhere` is listed nowhere."""
    folder = tmp_path_factory.mktemp("platforms")
    (share := folder / "share").mkdir()
    with (
        closing(Redcap()) as redcap,
        closing(Xnat()) as xnat,
        closing(StandIn()) as elsewhere,
        Launcher(folder) as launcher,
    ):
        quick = {"retry_seconds": [0, 0]}
        clinic = quick | {"kind": "redcap", "url": f"{redcap.url}/api/", "token": TOKEN}
        clinic |= {"batch_records": 3, "pause_seconds": 0}
        scanner = quick | {"kind": "xnat", "url": f"{xnat.url}/xnat/", "xnat_project": "STUDY"}
        scanner |= {"user": "alias", "password": PASSWORD, "page_rows": 2}
        sources = {
            "clinic": clinic | {"description": "Memory clinic"},
            "stale": clinic | {"token": "0" * 32},
            "impatient": clinic | {"timeout_seconds": 0.1},
            "scanner": scanner,
            "expired": scanner | {"password": "old"},
            "share": {"kind": "folder", "path": str(share)},
            "private": {"kind": "folder", "path": str(share), "projects": ["other"]},
        }
        server = launcher.serve(sources=sources, log_level="debug", max_upload_bytes=200_000)
        with Api(server.url, server.create_key("lab")) as api:
            yield Lab(
                server=server, api=api, redcap=redcap, xnat=xnat, elsewhere=elsewhere, share=share
            )


@pytest.fixture
def lab(configured):
    """Whatever a test does, no credential may reach the log, the stored files or another server."""
    for stand_in in (configured.redcap, configured.xnat, configured.elsewhere):
        stand_in.reset()
    yield configured
    assert not configured.elsewhere.requests
    server = configured.server
    for path in (server.log_path, *(path for path in server.home.glob("*") if path.is_file())):
        assert_no_secret(path.read_bytes())


def assert_no_secret(content):
    assert TOKEN.encode() not in content
    assert PASSWORD.encode() not in content


class Lab(SimpleNamespace):
    def submit(self, **request):
        answer = self.api.post("/v1/imports", json=request)
        assert answer.status_code == 202, answer.text
        return answer.json()["id"]

    def ended(self, **request):
        job = self.api.job(self.submit(**request), wait=100)
        assert_no_secret(str(job).encode())
        return job

    def error(self, **request):
        before = self.api.get("/v1/datasets").json()
        job = self.ended(**request)
        assert (job["status"], job["dataset"]) == ("failed", None)
        assert self.api.get("/v1/datasets").json() == before
        return job["error"]

    def imported(self, **request):
        """The stored dataset's keys, columns and values, and the job's notices."""
        job = self.ended(**request)
        assert (job["status"], job["progress"]) == ("succeeded", 1), job["error"]
        [stored] = self.server.home.glob(f"**/{job['dataset']}/*.json")
        dataset = open_dataset(stored.parent, stored.stem)
        return SimpleNamespace(
            id=job["dataset"],
            keys={role: key.values for role, key in dataset.labels.keys.items()},
            columns=dataset.columns,
            values=np.array(dataset.values),
            cells=dataset.cells,
            notices=" ".join(job["notices"]),
        )
