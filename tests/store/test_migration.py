import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import run

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from crossmode.errors import ConflictError
from crossmode.store.migration import open_store
from crossmode.store.schema import metadata
from tests.support.service import COMMAND
from tests.support.small_study import rows_of


def test_the_migrations_build_the_tables_that_the_code_describes(store):
    with store.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_processes_that_start_together_migrate_once(tmp_path, database_url):
    def start(project):
        command = [COMMAND, "keys", "create", "--project", project, "--home", tmp_path]
        variables = {"CROSSMODE_DATABASE_URL": database_url or ""}
        return run(command, env=variables, capture_output=True, text=True)

    with ThreadPoolExecutor() as pool:
        ends = list(pool.map(start, "abc"))
    assert [end.returncode for end in ends] == [0, 0, 0], [end.stderr for end in ends]


def test_a_store_written_at_the_first_schema_is_whole_and_its_models_predict(launch, tmp_path):
    """The archive holds that store, and each table as it was served then. Never remake it."""
    shutil.unpack_archive(Path(__file__).with_name("first_schema.zip"), tmp_path)
    api = launch.serve(workers=0).client
    tables = json.loads((tmp_path / "tables.json").read_text())
    for path, rows in tables.items():
        # A later version may add columns.
        served = [{name: row[name] for name in rows[0]} for row in rows_of(api.get(path))]
        assert served == rows, path

    def predicted(prediction):
        rows = rows_of(api.get(f"/v1/predictions/{prediction['id']}/table"))
        return [float(row["predicted"]) for row in rows]

    earlier = api.get("/v1/predictions").json()["items"]
    assert len(earlier) == 3
    for then in earlier:
        now = api.post(f"/v1/models/{then['model_id']}/predictions", json=then["request"]).json()
        assert predicted(now) == pytest.approx(predicted(then))


def test_a_store_from_a_later_version_is_refused(store):
    with store.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ConflictError, match="another version of crossmode"):
        open_store(store.settings)
