"""What only SQLite needs."""

import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from crossmode.errors import DiskFullError
from crossmode.store import chunks, garbage, schema


@pytest.fixture
def database_url():
    return None


def write(store, data):
    with store.writing() as connection:
        chunks.insert(connection, chunks.of_bytes("job/data", data))


def test_only_its_owner_can_read_the_store(store):
    paths = [store.folder, *store.settings.home.glob("crossmode.db*")]
    assert [path.stat().st_mode & 0o077 for path in paths] == [0] * 4


def test_a_full_database_is_a_507_until_there_is_room(store):
    def allow(pages):
        with store.reading() as connection:
            connection.exec_driver_sql(f"PRAGMA max_page_count = {pages}").all()

    allow(100)
    with pytest.raises(DiskFullError):
        write(store, bytes(5_000_000))
    allow(10_000)
    write(store, bytes(5_000_000))
    assert len(chunks.read_bytes(store, "job/data")) == 5_000_000


def test_a_result_too_large_for_the_disk_leaves_room_to_delete_it(store, monkeypatch):
    total = 100_000_000

    def small_disk(path):
        used = sum(file.stat().st_size for file in store.settings.home.glob("crossmode.db*"))
        return SimpleNamespace(total=total, free=total - used)

    def stage(group):
        with store.writing() as connection:
            chunks.insert(connection, group)

    monkeypatch.setattr(shutil, "disk_usage", small_disk)
    store.defer_checkpoints()
    with pytest.raises(DiskFullError):
        chunks.stage(store, chunks.of_bytes("job/data", bytes(total)), stage)
    assert total / 4 <= small_disk(None).free < total / 2
    with pytest.raises(DiskFullError):
        store.require_room(total // 4)
    with store.writing() as connection:
        garbage.discard(connection, ["job"])
    garbage.collect(store)
    store.require_room(total // 4)


def test_what_is_deleted_during_a_backup_is_erased_once_the_backup_is_over(store):
    def on_disk():
        files = store.settings.home.glob("crossmode.db*")
        return any(b"sub-017" in path.read_bytes() for path in files if "shm" not in path.name)

    write(store, b"sub-017" * 10_000)
    with closing(sqlite3.connect(store.engine.url.database)) as backup:
        backup.execute("BEGIN").execute("SELECT count(*) FROM chunks")
        with store.writing() as connection:
            garbage.discard(connection, ["job"])
        garbage.collect(store)
        assert on_disk()
    garbage.collect(store)
    assert not on_disk()
    with store.reading() as connection:
        assert connection.execute(select(schema.garbage)).all() == []
