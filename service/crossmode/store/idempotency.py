"""A request that is sent again with the same Idempotency-Key creates nothing new."""

import hashlib
import json
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection, delete, select

from crossmode.errors import InvalidInputError
from crossmode.settings import DAY
from crossmode.store.database import Store
from crossmode.store.engines import upsert
from crossmode.store.schema import Clock, requests

KEPT_SECONDS = 7 * DAY


@dataclass(frozen=True)
class Once:
    """Without a key, every request is a new one."""

    project: str
    key: str | None = None
    fingerprint: str = ""

    @classmethod
    def of(cls, project: str, key: str | None, *content: object) -> Self:
        text = json.dumps(content, sort_keys=True)
        return cls(project, key, hashlib.sha256(text.encode()).hexdigest())

    def earlier(self, store: Store) -> str | None:
        """The id of what this request has already created."""
        if self.key is None:
            return None
        with store.reading() as connection:
            return self._recorded(connection)

    def _recorded(self, connection: Connection) -> str | None:
        query = select(requests).filter_by(project=self.project, key=self.key)
        if (row := connection.execute(query).first()) is None:
            return None
        if row.fingerprint != self.fingerprint:
            raise InvalidInputError(
                "This Idempotency-Key was already used for a different request. Send a new key "
                "with each new request.",
                "Idempotency-Key",
            )
        return str(row.resource_id)

    def settle(self, connection: Connection, resource_id: str) -> str:
        """Record this id, unless a twin request was first. Return the id that counts."""
        if self.key is None:
            return resource_id
        record = upsert(connection, requests).values(
            **vars(self), resource_id=resource_id, due=Clock() + KEPT_SECONDS
        )
        connection.execute(record.on_conflict_do_nothing())
        return self._recorded(connection) or resource_id


def forget_old_requests(connection: Connection) -> None:
    connection.execute(delete(requests).where(requests.c.due < Clock()))
