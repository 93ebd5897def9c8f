"""Errands that export a model, whose tables have a row for each feature and target."""

from collections.abc import Iterator

from crossmode.analyses.jobs import model_table
from crossmode.analyses.model_file import write_model
from crossmode.report.table_files import TableFormat
from crossmode.store.database import Store
from crossmode.store.models import read_model
from crossmode.store.results import provenance_of


def table(
    store: Store, project: str, model_id: str, name: str, wanted: TableFormat
) -> Iterator[bytes]:
    return wanted.parts(model_table(read_model(store, project, model_id)[1], name))


def file(store: Store, project: str, model_id: str) -> Iterator[bytes]:
    row, model = read_model(store, project, model_id)
    yield write_model(model, provenance_of(store, row))
