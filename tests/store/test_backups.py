import os
import subprocess

import pytest

from tests.support.contents import contents
from tests.support.service import COMMAND, Api, Launcher
from tests.support.small_study import Study, rows_of


def crossmode(*arguments, database_url=None):
    environment = os.environ | {"CROSSMODE_DATABASE_URL": database_url or ""}
    return subprocess.run([COMMAND, *arguments], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(("source", "target"), [("sqlite", "postgres"), ("postgres", "sqlite")])
def test_a_live_service_is_backed_up_and_restored_whole(request, launch, tmp_path, source, target):
    source_url, target_url = (
        request.getfixturevalue("postgres").new_database() if kind == "postgres" else None
        for kind in (source, target)
    )
    server = launch.serve(database_url=source_url)
    key = server.create_key("lab")
    api = Api(server.url, key)
    study = Study.uploaded(api)
    job = api.run(study.spec(models=[{"method": method} for method in ("ols", "rrr", "pls")]))
    place, subjects = (
        f"/v1/models/{job['models'][0]['id']}/predictions",
        {"x": {"dataset": study.x}},
    )
    predicted = rows_of(
        api.get(f"/v1/predictions/{api.post(place, json=subjects).json()['id']}/table")
    )
    stored = contents(api)

    backup = tmp_path / "backup"
    assert (
        crossmode("backup", backup, "--home", server.home, database_url=source_url).returncode == 0
    )
    api.delete(f"/v1/datasets/{study.x}").raise_for_status()
    (tmp_path / "new").mkdir()
    with Launcher(tmp_path / "new") as other:
        restore = ("restore", backup, "--home", other.home)
        assert crossmode(*restore, database_url=target_url).returncode == 0
        assert "already has datasets" in crossmode(*restore, database_url=target_url).stderr
        api = Api(other.serve(database_url=target_url).url, key)
        assert contents(api) == stored
        again = api.post(place, json=subjects).json()["id"]
        assert rows_of(api.get(f"/v1/predictions/{again}/table")) == predicted
        assert api.run(study.spec())


def test_a_backup_overwrites_nothing_and_needs_a_store(server, tmp_path):
    assert "exists already" in crossmode("backup", tmp_path, "--home", server.home).stderr
    assert "no store" in crossmode("backup", tmp_path / "a", "--home", tmp_path / "typo").stderr
    assert not list(tmp_path.iterdir())
