"""A logged-in session on an XNAT server."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any
from urllib.parse import quote, unquote

import httpx

from crossmode.errors import listing
from crossmode.platforms.connection import MAX_ANSWER_BYTES, Connection, connected
from crossmode.platforms.fetching import PlatformError
from crossmode.sources import XnatSource

Rows = list[dict[str, Any]]
SESSION = "/data/JSESSION"
LOGOUT_SECONDS = 5


@dataclass(frozen=True)
class Xnat:
    source: XnatSource
    connection: Connection

    @property
    def project(self) -> str:
        return f"/data/projects/{self.source.xnat_project}"

    def url(self, path: str) -> str:
        """Paths may come from listings. None can lead to another host, or out of the API."""
        parts = unquote(path).split("/")
        if parts[:2] != ["", "data"] or {".", ".."} & set(parts):
            raise PlatformError("XNAT listed an address outside its own API, which is not fetched.")
        return self.source.url.rstrip("/") + quote("/".join(parts))

    def log_in(self) -> None:
        http, body = self.connection.http, io.BytesIO()
        account = self.source.user.get_secret_value(), self.source.password.get_secret_value()
        http.cookies.clear()
        response = self.connection.send("POST", self.url(SESSION), body, auth=account)
        if response.status_code in (401, 403):
            raise PlatformError(
                "XNAT refused the source's account. Ask the operator to check it: alias tokens "
                "expire."
            )
        session = body.getvalue().strip()
        if not response.is_success or not re.fullmatch(rb"[\w.-]{1,200}", session):
            raise self.connection.unexpected(response)
        # The server may have set this cookie too, beside a load balancer's.
        http.cookies.delete("JSESSIONID")
        http.cookies.set("JSESSIONID", session.decode())

    def get(
        self, path: str, body: IO[bytes], most: int = MAX_ANSWER_BYTES, **query: Any
    ) -> httpx.Response:
        response = self.connection.send("GET", self.url(path), body, most, params=query)
        # A session that has expired gets a 401, or is sent to the login page.
        if response.status_code == 401 or (response.status_code < 400 and not _is_data(response)):
            self.log_in()
            response = self.connection.send("GET", self.url(path), body, most, params=query)
        if response.status_code in (401, 403, 404):
            raise PlatformError(
                f"XNAT has no {listing([path])} that the source's account may read (status "
                f"{response.status_code}). Check the name, or ask the operator for access."
            )
        if not _is_data(response):
            raise self.connection.unexpected(response)
        return response

    def rows(self, path: str, **query: Any) -> Rows:
        response = self.get(path, body := io.BytesIO(), format="json", **query)
        with suppress(ValueError, KeyError, TypeError):
            return list(json.loads(body.getvalue())["ResultSet"]["Result"])
        raise self.connection.unexpected(response)

    def paged_rows(self, path: str, most: int, **query: Any) -> Rows:
        """Up to the first empty page: a server may cap pages, and its total may be a page's."""
        rows: Rows = []
        seen: set[str] = set()
        while page := self.rows(path, limit=self.source.page_rows, offset=len(rows), **query):
            if not seen.isdisjoint(marks := set(map(repr, page))):
                # Servers before 1.8.9 ignore the offset, and an edit may shift rows between pages.
                return self.rows(path, limit="*", **query)
            seen |= marks
            rows += page
            if len(rows) > most:
                raise PlatformError(f"XNAT lists more than the limit of {most:,} rows.")
        return rows


@contextmanager
def logged_in(source: XnatSource) -> Iterator[Xnat]:
    with connected("XNAT", source) as connection:
        xnat = Xnat(source, connection)
        xnat.log_in()
        try:
            yield xnat
        finally:
            with suppress(httpx.HTTPError):
                connection.http.delete(xnat.url(SESSION), timeout=LOGOUT_SECONDS)


def _is_data(response: httpx.Response) -> bool:
    return response.is_success and "html" not in response.headers.get("content-type", "")
