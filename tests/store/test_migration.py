from concurrent.futures import ThreadPoolExecutor
from subprocess import run

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from crossmode.errors import ConflictError
from crossmode.store.migration import open_store
from crossmode.store.schema import metadata
from tests.support.service import COMMAND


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


def test_a_store_from_a_later_version_is_refused(store):
    with store.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ConflictError, match="another version of crossmode"):
        open_store(store.settings)
