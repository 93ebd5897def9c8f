"""API keys. Each is random and long, so one SHA-256 is enough to store it safely."""

import hashlib
import re
import secrets
from dataclasses import dataclass

from sqlalchemy import Connection, func, insert, select, update

from crossmode.errors import InvalidInputError, NotFoundError, listing
from crossmode.store.engines import upsert
from crossmode.store.resources import Record, new_id
from crossmode.store.schema import keys, now, projects

# It owns what is stored while the service has no keys.
DEFAULT_PROJECT = "default"


@dataclass(frozen=True)
class Grant:
    project: str
    read_only: bool = False


def create_key(connection: Connection, project: str, read_only: bool = False) -> tuple[str, str]:
    """The key's id, and the key itself, which cannot be recovered later."""
    if not re.fullmatch(r"\w([\w .-]{0,62}\w)?", project):
        raise InvalidInputError(
            f"{listing([project])} cannot name a project. Use up to 64 letters and digits, with "
            "spaces, dots, hyphens or underscores between them."
        )
    key_id, secret = new_id("key"), f"cm_{secrets.token_urlsafe(32)}"
    connection.execute(upsert(connection, projects).values(name=project).on_conflict_do_nothing())
    connection.execute(
        insert(keys).values(id=key_id, project=project, digest=_digest(secret), read_only=read_only)
    )
    return key_id, secret


def list_keys(connection: Connection) -> list[Record]:
    return [dict(row) for row in connection.execute(select(keys).order_by(keys.c.id)).mappings()]


def revoke_key(connection: Connection, id_or_key: str) -> None:
    named = (keys.c.id == id_or_key) | (keys.c.digest == _digest(id_or_key))
    revoked = update(keys).where(named).values(revoked_at=func.coalesce(keys.c.revoked_at, now()))
    if not connection.execute(revoked).rowcount:
        raise NotFoundError("There is no such key. `crossmode keys list` shows their ids.")


def grant_of(connection: Connection, secret: str) -> Grant | None:
    query = select(keys.c.project, keys.c.read_only).filter_by(
        digest=_digest(secret), revoked_at=None
    )
    row = connection.execute(query).first()
    return Grant(*row) if row else None


def keys_exist(connection: Connection) -> bool:
    """Revoked keys count, so that revoking the last one does not open the service."""
    return connection.scalar(select(keys.c.id).limit(1)) is not None


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
