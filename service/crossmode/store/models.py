"""Fitted models: a row for lists, and chunks for the card and the arrays."""

from collections.abc import Iterator

from sqlalchemy import delete, select

from crossmode.analyses.result import FittedModel, ModelCard
from crossmode.store import chunks, garbage
from crossmode.store.chunks import Chunk, Lazy
from crossmode.store.database import Store
from crossmode.store.queue import Claim
from crossmode.store.resources import Record, find, new_id
from crossmode.store.schema import models, predictions


def _path(claim: Claim, number: int) -> str:
    return f"{claim.path}/models/{number}"


def model_chunks(claim: Claim, number: int, model: FittedModel) -> Iterator[Chunk]:
    path = _path(claim, number)
    yield from chunks.of_bytes(f"{path}/card", model.card.model_dump_json().encode())
    for name, array in model.arrays.items():
        yield from chunks.of_array(f"{path}/arrays/{name}", array)


def model_rows(claim: Claim, fitted: list[FittedModel]) -> list[Record]:
    ids = sorted(new_id("model") for _ in fitted)
    return [
        model.card.model_dump(mode="json", include={"name", "analysis", "method", "parameters"})
        | {"id": ids[number], "path": _path(claim, number), "arrays": list(model.arrays)}
        for number, model in enumerate(fitted)
    ]


def load_model(store: Store, row: Record) -> FittedModel:
    path = row["path"]
    return FittedModel(
        card=ModelCard.model_validate_json(chunks.read_bytes(store, f"{path}/card")),
        arrays=Lazy(row["arrays"], lambda name: chunks.read_array(store, f"{path}/arrays/{name}")),
    )


def read_model(store: Store, project: str, model_id: str) -> tuple[Record, FittedModel]:
    with store.reading() as connection:
        row = find(connection, models, project, model_id)
    return row, load_model(store, row)


def delete_model(store: Store, project: str, model_id: str) -> None:
    """Its predictions go with it."""
    with store.writing() as connection:
        row = find(connection, models, project, model_id, lock=True)
        made = connection.scalars(select(predictions.c.id).filter_by(model_id=model_id))
        garbage.discard(connection, [row["path"], *made])
        connection.execute(delete(models).filter_by(id=model_id))
    garbage.collect(store)
