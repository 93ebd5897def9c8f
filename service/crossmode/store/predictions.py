"""What a stored model said of new subjects."""

from sqlalchemy import delete, insert

from crossmode.analyses.result import Findings
from crossmode.store import chunks, garbage
from crossmode.store.chunks import Chunk, StoredTable
from crossmode.store.database import Store
from crossmode.store.idempotency import Once
from crossmode.store.resources import Record, find, new_id
from crossmode.store.schema import models, predictions


def add_prediction(
    store: Store, once: Once, model_id: str, request: Record, findings: Findings
) -> str:
    new = new_id("prediction")

    def write(group: list[Chunk]) -> None:
        with store.writing() as connection:
            chunks.insert(connection, group)

    with garbage.reserved(store, new):
        rest = chunks.stage(store, chunks.of_tables(new, findings.tables), write)
        with store.writing() as connection:
            if (settled := once.settle(connection, new)) != new:
                return settled
            find(connection, models, once.project, model_id, lock=True)
            garbage.keep(connection, new)
            chunks.insert(connection, rest)
            row = {"request": request, "tables": list(findings.tables), "notices": findings.notices}
            connection.execute(
                insert(predictions),
                row | {"id": new, "project": once.project, "model_id": model_id},
            )
    return new


def read_prediction(store: Store, project: str, prediction_id: str) -> Record:
    with store.reading() as connection:
        return find(connection, predictions, project, prediction_id)


def prediction_table(store: Store, project: str, prediction_id: str, name: str) -> StoredTable:
    row = read_prediction(store, project, prediction_id)
    return chunks.stored_table(store, row["id"], row["tables"], name)


def delete_prediction(store: Store, project: str, prediction_id: str) -> None:
    with store.writing() as connection:
        find(connection, predictions, project, prediction_id, lock=True)
        connection.execute(delete(predictions).filter_by(id=prediction_id))
        garbage.discard(connection, [prediction_id])
    garbage.collect(store)
