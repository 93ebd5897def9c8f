"""Connections to SQLite and Postgres, and what their failures mean to a caller."""

import errno
import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pydantic_core import from_json
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite

from crossmode.errors import DiskFullError, InvalidInputError, UnavailableError, valid_text
from crossmode.logs import log
from crossmode.settings import Settings

BUSY_SECONDS = 20
SQLITE_SETUP = (
    "PRAGMA synchronous = FULL",
    "PRAGMA foreign_keys = ON",
    "PRAGMA secure_delete = ON",
    f"PRAGMA journal_size_limit = {2**27}",
)
# A process that freezes in a transaction must not hold its locks for ever.
POSTGRES_SETUP = ("SET idle_in_transaction_session_timeout = '20s'",)
POSTGRES_OPTIONS = {"connect_timeout": "5", "keepalives_idle": "20", "tcp_user_timeout": "20000"}


def database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.home / "crossmode.db"))
    text = settings.database_url.get_secret_value()
    # The parser's own message could quote a part of the password.
    with suppress(ValueError, exc.ArgumentError):
        url = make_url(text)
        if url.drivername == "sqlite" and url.database:
            return url
        if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            query = {**POSTGRES_OPTIONS, **url.query}
            return url.set(drivername="postgresql+psycopg", query=query)
    raise InvalidInputError(
        "CROSSMODE_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE or "
        "sqlite:///PATH. Leave it unset to keep a SQLite database in the home folder."
    )


def open_engine(url: URL) -> Engine:
    """Statements commit singly unless a transaction is begun, so a read is one round trip."""
    embedded = url.get_backend_name() == "sqlite"
    engine = create_engine(
        url,
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        json_serializer=lambda value: valid_text(json.dumps(value, ensure_ascii=False)),
        json_deserializer=from_json,
        pool_size=40 if embedded else 10,
        max_overflow=10 if embedded else 0,
        pool_use_lifo=True,
        pool_pre_ping=not embedded,
        connect_args={"timeout": BUSY_SECONDS} if embedded else {},
    )

    @event.listens_for(engine, "connect")
    def set_up(connection: Any, _: object) -> None:
        for statement in SQLITE_SETUP if embedded else POSTGRES_SETUP:
            connection.execute(statement)

    return engine


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that can say what to do on a conflict."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


@contextmanager
def storage_errors() -> Iterator[None]:
    """Turn a full disk and a database outage into errors that tell the caller to try again."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise disk_full() from error
    except (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError) as error:
        cause = getattr(error, "orig", error)
        if getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL or (
            getattr(cause, "sqlstate", None) == "53100"
        ):
            raise disk_full() from error
        log.warning("The database is unavailable.", extra={"cause": str(cause).partition("\n")[0]})
        raise UnavailableError("The database is unavailable. Try again shortly.") from error


def disk_full() -> DiskFullError:
    log.error("The disk is full.")
    return DiskFullError(
        "The service's disk is full. Delete datasets or jobs that you no longer need, or ask the "
        "operator for space, and try again."
    )
