"""Requests that are safe to repeat, and are repeated while the service is briefly away."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any
from uuid import uuid4

import httpx

from crossmode.client.errors import error_of
from crossmode.errors import InvalidInputError, UnavailableError

LOOPBACK = ("localhost", "127.0.0.1", "::1")
RETRIED_STATUSES = (429, 502, 503, 504)


class Connection:
    def __init__(self, url: str, key: str | None, retry_seconds: float) -> None:
        address = _parsed(url)
        if key and not (key.strip().isascii() and key.strip().isprintable()):
            raise InvalidInputError("The key has a character that no key has. Copy it again.")
        self.retry_seconds = retry_seconds
        # A proxy from the environment cannot reach this machine's service, but would see the data.
        is_local = address.scheme == "http" and address.host in LOOPBACK
        self.http = httpx.Client(
            base_url=address,
            trust_env=not is_local,
            # Loading certificates takes longer than most commands do.
            verify=not is_local,
            headers={"Authorization": f"Bearer {key.strip()}"} if key else {},
            # Reading a large upload may take the service minutes.
            timeout=httpx.Timeout(3_600, connect=10),
        )

    def send(self, method: str, path: str, stream: bool = False, **content: Any) -> httpx.Response:
        # With one key on every try, a POST whose answer was lost creates nothing twice.
        headers = {"Idempotency-Key": uuid4().hex} if method == "POST" else {}
        deadline = None
        for attempt in count():
            request = self.http.build_request(method, path, headers=headers, **content)
            try:
                response = self.http.send(request, stream=stream)
            except httpx.TransportError as cause:
                detail = f"No answer from {self.http.base_url}: {cause}. Is the service running?"
                error: Exception = UnavailableError(detail)
            else:
                # An earlier try may have done the deleting.
                if response.is_success or (
                    attempt and method == "DELETE" and response.status_code == 404
                ):
                    break
                response.read()
                error = error_of(response)
                if response.status_code not in RETRIED_STATUSES:
                    raise error
            deadline = deadline or time.monotonic() + self.retry_seconds
            if (left := deadline - time.monotonic()) <= 0:
                raise error
            time.sleep(min(0.1 * 2 ** min(attempt, 6), left))
        return response

    def get(self, path: str, **parameters: Any) -> Any:
        return self.send("GET", path, params=_given(parameters)).json()

    def items(self, path: str, **filters: Any) -> Iterator[dict[str, Any]]:
        """All the pages of a list."""
        cursor = None
        while True:
            page = self.get(path, cursor=cursor, **filters)
            yield from page["items"]
            if (cursor := page["next_cursor"]) is None:
                return

    def download(self, path: str, target: str | Path, **parameters: Any) -> Path:
        """A download that breaks off leaves any earlier file of that name as it was."""
        target = Path(target)
        partial = target.with_name(f"{target.name}.partial")
        with closing(self.send("GET", path, stream=True, params=_given(parameters))) as response:
            try:
                with partial.open("wb") as file:
                    file.writelines(response.iter_bytes())
                return partial.replace(target)
            except httpx.TransportError as cause:
                raise UnavailableError(f"The download broke off: {cause}. Try again.") from None
            finally:
                partial.unlink(missing_ok=True)


def _given(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}


def _parsed(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        if (address := httpx.URL(url)).scheme in ("http", "https") and address.host:
            return address
    raise InvalidInputError(f"The address '{url}' must look like http://HOST:PORT or https://HOST.")
