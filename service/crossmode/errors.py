"""The errors that users see. Each names the cause, what was received, and what to do."""

from collections.abc import Iterable
from itertools import islice
from typing import ClassVar


class CrossmodeError(Exception):
    """`field` is the dotted path of the spec field or option at fault, where there is one."""

    status: ClassVar[int] = 500
    title: ClassVar[str] = "Internal error"

    def __init__(self, detail: str, field: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.field = field


class InvalidInputError(CrossmodeError, ValueError):
    status = 422
    title = "Invalid input"


class TooLargeError(CrossmodeError):
    status = 413
    title = "Too large"


class NotFoundError(CrossmodeError):
    status = 404
    title = "Not found"


class ConflictError(CrossmodeError):
    status = 409
    title = "Conflict"


class AccessError(CrossmodeError):
    status = 403
    title = "Forbidden"


class KeyNeededError(AccessError):
    status = 401
    title = "Key needed"


class UnavailableError(CrossmodeError):
    status = 503
    title = "Service unavailable"


class DiskFullError(CrossmodeError):
    status = 507
    title = "Insufficient storage"


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message, and count the rest."""
    remaining = iter(items)
    shown = ", ".join(f"'{str(item)[:80]}'" for item in islice(remaining, most))
    rest = sum(1 for _ in remaining)
    return f"{shown} and {rest:,} more" if rest else shown
