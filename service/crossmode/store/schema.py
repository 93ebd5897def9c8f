"""The tables. A change here needs a migration; a test compares the two."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from crossmode.errors import valid_text

SCORES = ("r2", "r2_sd", "r", "r_sd", "balanced_accuracy", "auc")


class Words(TypeDecorator[str]):
    """Text that both databases accept, and sort byte by byte."""

    impl = Text
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> Text:
        return Text(collation="C" if dialect.name == "postgresql" else None)

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and valid_text(value)


class Moment(TypeDecorator[datetime]):
    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Clock(FunctionElement[float]):
    """Seconds on the database's clock, so that deadlines do not depend on any host's."""

    type = Double()
    inherit_cache = True


@compiles(Clock, "sqlite")
def _sqlite_clock(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(Clock)
def _postgres_clock(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


def now() -> datetime:
    return datetime.now(UTC)


metadata = MetaData()


def _resource(name: str, *parts: Column[Any] | Index) -> Table:
    """Something that belongs to a project, and is listed newest first."""
    return Table(
        name,
        metadata,
        Column("id", Words, primary_key=True),
        Column("project", ForeignKey("projects.name"), nullable=False),
        Column("created_at", Moment, nullable=False, default=now),
        *parts,
        Index(f"ix_{name}_project", "project", "id"),
    )


def _parent(name: str, table: str) -> Column[str]:
    return Column(name, ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False, index=True)


projects = Table(
    "projects",
    metadata,
    Column("name", Words, primary_key=True),
    # The number of the turn on which a worker last took one of its jobs.
    Column("last_turn", BigInteger, nullable=False, default=0),
)

keys = _resource(
    "keys",
    Column("digest", Words, nullable=False, unique=True),
    Column("read_only", Boolean, nullable=False),
    Column("revoked_at", Moment),
)

datasets = _resource(
    "datasets",
    Column("name", Words, nullable=False),
    Column("digest", Words, nullable=False),
    Column("n_rows", BigInteger, nullable=False),
    Column("n_columns", BigInteger, nullable=False),
    Column("id_column", Words),
    Column("keys", JSON, nullable=False),
    Column("geometry", Words),
    Column("notices", JSON, nullable=False),
    Column("options", JSON, nullable=False),
    Column("files", JSON, nullable=False),
)

jobs = _resource(
    "jobs",
    Column("kind", Words, nullable=False),
    Column("name", Words),
    Column("status", Words, nullable=False),
    Column("progress", Double, nullable=False, default=0),
    # As submitted, and with its defaults filled in.
    Column("request", JSON, nullable=False),
    Column("spec", JSON, nullable=False),
    Column("n_subjects", Integer),
    Column("geometry", Words),
    Column("notices", JSON, nullable=False),
    Column("tables", JSON, nullable=False, default=[]),
    Column("provenance", JSON),
    # What an import made.
    Column("dataset", Words),
    Column("error", Words),
    Column("webhook", Words),
    Column("attempt", Integer, nullable=False, default=0),
    # Attempts that died, as opposed to those that were handed back.
    Column("setbacks", Integer, nullable=False, default=0),
    # When a queued job may start, or when a running job's lease ends.
    Column("due", Double, nullable=False, default=0),
    Column("started_at", Moment),
    Column("finished_at", Moment),
    Index("ix_jobs_status", "status", "project", "id"),
)

job_inputs = Table(
    "job_inputs",
    metadata,
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    # No foreign key: a finished job outlives its datasets.
    Column("dataset_id", Words, primary_key=True, index=True),
)

models = _resource(
    "models",
    _parent("job_id", "jobs"),
    Column("name", Words, nullable=False),
    Column("analysis", Words, nullable=False),
    Column("method", Words, nullable=False),
    Column("parameters", JSON, nullable=False),
    Column("path", Words, nullable=False),
    Column("arrays", JSON, nullable=False),
)

predictions = _resource(
    "predictions",
    _parent("model_id", "models"),
    Column("request", JSON, nullable=False),
    Column("tables", JSON, nullable=False),
    Column("notices", JSON, nullable=False),
)

metrics = _resource(
    "metrics",
    _parent("job_id", "jobs"),
    Column("model", Words, nullable=False),
    Column("method", Words),
    Column("target", Words, nullable=False),
    *(Column(score, Double) for score in SCORES),
)

chunks = Table(
    "chunks",
    metadata,
    Column("path", Words, primary_key=True),
    # The rows of a table, or the bytes of anything else, that this chunk holds, and their total.
    Column("start", BigInteger, primary_key=True),
    Column("stop", BigInteger, nullable=False),
    Column("total", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

garbage = Table(
    "garbage",
    metadata,
    Column("path", Words, primary_key=True),
    Column("due", Double, nullable=False),
    # The job that is writing there, if one is.
    Column("job_id", Words),
)

requests = Table(
    "requests",
    metadata,
    Column("project", Words, primary_key=True),
    Column("key", Words, primary_key=True),
    Column("fingerprint", Words, nullable=False),
    Column("resource_id", Words, nullable=False),
    Column("due", Double, nullable=False, index=True),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Words, primary_key=True),
    Column("job_id", Words, nullable=False),
    Column("url", Words, nullable=False),
    Column("body", Words, nullable=False),
    Column("attempt", Integer, nullable=False, default=0),
    Column("due", Double, nullable=False, default=0),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Words, primary_key=True),
    Column("slots", Integer, nullable=False),
    Column("due", Double, nullable=False),
)
