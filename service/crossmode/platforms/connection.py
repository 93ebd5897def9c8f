"""Requests to one configured server: retried, bounded, and never redirected."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import httpx

from crossmode.errors import TooLargeError
from crossmode.platforms.fetching import PlatformError
from crossmode.sources import Server

PASSING_STATUSES = (429, 500, 502, 503, 504)
LONGEST_PAUSE_SECONDS = 120
MAX_ANSWER_BYTES = 2**28


@dataclass(frozen=True)
class Connection:
    platform: str
    server: Server
    http: httpx.Client

    def send(
        self, method: str, url: str, body: IO[bytes], most: int = MAX_ANSWER_BYTES, **request: Any
    ) -> httpx.Response:
        """Write the answer into `body`, trying again after faults that may pass.

        No message quotes the server or a library, since either may repeat a credential.
        """
        pauses = iter(self.server.retry_seconds)
        while True:
            asked = ""
            try:
                response = self._try(method, url, body, most, request)
                if response.status_code not in PASSING_STATUSES:
                    return response
                fault = f"answered with status {response.status_code}"
                asked = response.headers.get("retry-after", "")
            except httpx.TimeoutException:
                fault = f"was silent for {self.server.timeout_seconds:g} s"
            except httpx.HTTPError as error:
                fault = f"could not be reached, or broke off ({type(error).__name__})"
            if (pause := next(pauses, None)) is None:
                raise PlatformError(
                    f"{self.platform} {fault}, at the last of {len(self.server.retry_seconds) + 1} "
                    "tries. Try later, or ask the operator to check the source."
                )
            time.sleep(
                max(pause, min(int(asked), LONGEST_PAUSE_SECONDS) if asked.isdecimal() else 0)
            )

    def unexpected(self, response: httpx.Response) -> PlatformError:
        what = (
            "a redirect, which is never followed"
            if response.is_redirect
            else "something that is not data"
            if response.is_success
            else "an error"
        )
        return PlatformError(
            f"{self.platform} answered with {what} (status {response.status_code}). "
            "Ask the operator to check the source's url and that the server is up."
        )

    def _try(
        self, method: str, url: str, body: IO[bytes], most: int, request: dict[str, Any]
    ) -> httpx.Response:
        body.seek(0)
        body.truncate()
        with self.http.stream(method, url, **request) as response:
            for part in response.iter_bytes():
                if body.tell() + len(part) > most:
                    raise TooLargeError(
                        f"An answer of {self.platform} is over {most:,} bytes. Ask for less."
                    )
                body.write(part)
        return response


@contextmanager
def connected(platform: str, server: Server) -> Iterator[Connection]:
    # A proxy from the environment is used only where it cannot read the credential.
    encrypted = server.url.lower().startswith("https:")
    with httpx.Client(
        timeout=server.timeout_seconds, follow_redirects=False, trust_env=encrypted
    ) as http:
        yield Connection(platform, server, http)
