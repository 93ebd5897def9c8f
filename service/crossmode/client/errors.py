"""Problem documents as exceptions."""

import httpx

from crossmode.errors import (
    AccessError,
    ConflictError,
    CrossmodeError,
    InvalidInputError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)


class JobFailedError(CrossmodeError):
    """The job failed or was cancelled."""


BY_STATUS: dict[int, type[CrossmodeError]] = {
    **{
        kind.status: kind
        for kind in (ConflictError, InvalidInputError, NotFoundError, TooLargeError)
    },
    **dict.fromkeys((401, 403), AccessError),
    **dict.fromkeys((429, 502, 503, 504, 507), UnavailableError),
}


def error_of(response: httpx.Response) -> CrossmodeError:
    kind = BY_STATUS.get(response.status_code, CrossmodeError)
    if response.headers.get("content-type") != "application/problem+json":
        return kind(f"{response.url} answered {response.status_code} {response.reason_phrase}.")
    problem = response.json()
    return kind(problem["detail"], next((fault["field"] for fault in problem["errors"]), None))
