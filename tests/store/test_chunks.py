import numpy as np
import pyarrow as pa
import pytest
from sqlalchemy import delete, select, update

from crossmode.errors import NotFoundError, UnavailableError
from crossmode.store import chunks, garbage, schema
from crossmode.store.datasets import new_folder

ROWS = 1_000
TABLE = pa.table(
    {
        "id": pa.array([f"s{row % 7}" for row in range(ROWS)]).dictionary_encode(),
        "value": [None if row % 5 == 0 else row / 3 for row in range(ROWS)],
    }
)


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1_000)


def write(store, pieces):
    with store.writing() as connection:
        chunks.insert(connection, pieces)


def stored(store, table, path="job"):
    write(store, chunks.of_tables(path, {"t": table}))
    return chunks.stored_table(store, path, ["t"], "t")


def test_any_span_of_a_chunked_table_reads_back(store):
    table, expected = stored(store, TABLE), TABLE.to_pylist()
    assert len(list(table.pieces())) > 10
    assert table.whole().to_pylist() == expected
    spans = np.random.default_rng(0).integers([0, 1], [ROWS + 50, 300], size=(40, 2)).tolist()
    for start, count in [*spans, (0, 1), (ROWS - 1, 1), (ROWS, 1)]:
        rows, total = table.rows(start, count)
        assert (rows.to_pylist(), total) == (expected[start : start + count], ROWS)


def test_an_empty_table_keeps_its_columns(store):
    assert stored(store, TABLE[:0]).whole().schema == TABLE.schema


def test_an_array_reads_back_with_its_shape_and_type(store):
    array = np.arange(2_000, dtype=np.float32).reshape(40, 50).T
    write(store, chunks.of_array("job/a", array))
    np.testing.assert_array_equal(chunks.read_array(store, "job/a"), array, strict=True)


def test_staging_writes_short_groups_and_loses_no_chunk(store):
    groups = []
    groups.append(chunks.stage(store, chunks.of_bytes("p", bytes(4_500)), groups.append))
    assert [sum(len(chunk.data) for chunk in group) for group in groups] == [1_000] * 4 + [500]


def test_a_table_deleted_during_a_download_is_an_error_and_not_a_short_table(store):
    table = stored(store, TABLE)
    with store.writing() as connection:
        connection.execute(delete(schema.chunks).where(schema.chunks.c.start > ROWS // 2))
    with pytest.raises(NotFoundError):
        table.whole()


def test_collecting_a_path_spares_the_paths_that_only_start_like_it(store):
    paths = ["job/1", "job/10", "job/2"]
    for path in paths:
        stored(store, TABLE, path)
    with store.writing() as connection:
        garbage.discard(connection, ["job/1"])
    garbage.collect(store)
    with store.reading() as connection:
        left = set(connection.scalars(select(schema.chunks.c.path)))
        assert connection.execute(select(schema.garbage)).all() == []
    assert left == {"job/10/tables/t", "job/2/tables/t"}


def test_the_folder_of_a_writer_that_died_is_collected_when_its_time_is_up(store):
    with new_folder(store) as folder:
        (folder / "file").write_text("half")
        garbage.collect(store)
        assert folder.exists()
        with store.writing() as connection:
            connection.execute(update(schema.garbage).values(due=1))
        garbage.expire_reservations(store)
        with pytest.raises(UnavailableError), store.writing() as connection:
            garbage.keep(connection, folder.name)
        garbage.collect(store)
        assert not folder.exists()


def test_a_folder_that_the_database_never_knew_is_left_alone(store):
    (store.folder / "dataset_of_another_database").mkdir()
    garbage.collect(store)
    assert (store.folder / "dataset_of_another_database").exists()
