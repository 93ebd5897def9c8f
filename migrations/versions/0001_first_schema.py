"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

WORDS = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    projects = op.create_table(
        "projects", _key("name", WORDS), _required("last_turn", sa.BigInteger)
    )
    op.bulk_insert(projects, [{"name": "default", "last_turn": 0}])
    _create_inputs()
    _create_jobs()
    _create_results()
    _create_bookkeeping()


def _create_inputs() -> None:
    _resource(
        "keys",
        sa.Column("digest", WORDS, nullable=False, unique=True),
        _required("read_only", sa.Boolean),
        sa.Column("revoked_at", MOMENT),
    )
    _resource(
        "datasets",
        *(_required(name, WORDS) for name in ("name", "digest")),
        *(_required(name, sa.BigInteger) for name in ("n_rows", "n_columns")),
        *(sa.Column(name, WORDS) for name in ("id_column", "geometry")),
        *(_required(name, sa.JSON) for name in ("keys", "notices", "options", "files")),
    )


def _create_jobs() -> None:
    _resource(
        "jobs",
        *(_required(name, WORDS) for name in ("kind", "status")),
        *(_required(name, sa.Double) for name in ("progress", "due")),
        *(_required(name, sa.Integer) for name in ("attempt", "setbacks")),
        sa.Column("n_subjects", sa.Integer),
        *(sa.Column(name, MOMENT) for name in ("started_at", "finished_at")),
        *(sa.Column(name, WORDS) for name in ("name", "geometry", "dataset", "error", "webhook")),
        *(_required(name, sa.JSON) for name in ("request", "spec", "notices", "tables")),
        sa.Column("provenance", sa.JSON),
        sa.Index("ix_jobs_status", "status", "project", "id"),
    )
    op.create_table(
        "job_inputs",
        sa.Column("job_id", WORDS, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("dataset_id", WORDS, primary_key=True, index=True),
    )


def _create_results() -> None:
    _resource(
        "models",
        _parent("job_id", "jobs"),
        *(_required(name, WORDS) for name in ("name", "analysis", "method", "path")),
        *(_required(name, sa.JSON) for name in ("parameters", "arrays")),
    )
    _resource(
        "predictions",
        _parent("model_id", "models"),
        *(_required(name, sa.JSON) for name in ("request", "tables", "notices")),
    )
    scores = ("r2", "r2_sd", "r", "r_sd", "balanced_accuracy", "auc")
    _resource(
        "metrics",
        _parent("job_id", "jobs"),
        *(_required(name, WORDS) for name in ("model", "target")),
        sa.Column("method", WORDS),
        *(sa.Column(name, sa.Double) for name in scores),
    )
    op.create_table(
        "chunks",
        _key("path", WORDS),
        _key("start", sa.BigInteger),
        *(_required(name, sa.BigInteger) for name in ("stop", "total")),
        _required("data", sa.LargeBinary),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Floats hardly compress, and trying takes longer than writing them.
        op.execute("ALTER TABLE chunks ALTER data SET STORAGE EXTERNAL")


def _create_bookkeeping() -> None:
    op.create_table(
        "garbage", _key("path", WORDS), _required("due", sa.Double), sa.Column("job_id", WORDS)
    )
    op.create_table(
        "requests",
        *(_key(name, WORDS) for name in ("project", "key")),
        *(_required(name, WORDS) for name in ("fingerprint", "resource_id")),
        sa.Column("due", sa.Double, nullable=False, index=True),
    )
    op.create_table(
        "deliveries",
        _key("id", WORDS),
        *(_required(name, WORDS) for name in ("job_id", "url", "body")),
        _required("attempt", sa.Integer),
        _required("due", sa.Double),
    )
    op.create_table(
        "workers", _key("id", WORDS), _required("slots", sa.Integer), _required("due", sa.Double)
    )


def _resource(name: str, *parts: sa.Column[Any] | sa.Index) -> None:
    op.create_table(
        name,
        _key("id", WORDS),
        sa.Column("project", WORDS, sa.ForeignKey("projects.name"), nullable=False),
        _required("created_at", MOMENT),
        *parts,
        sa.Index(f"ix_{name}_project", "project", "id"),
    )


def _key(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True)


def _required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _parent(name: str, table: str) -> sa.Column[Any]:
    reference = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return sa.Column(name, WORDS, reference, nullable=False, index=True)
