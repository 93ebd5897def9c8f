"""The errors that users see. Each names the cause, what was received, and what to do."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import ClassVar


class CrossmodeError(Exception):
    """`field` is the dotted path of the spec field or option at fault, where there is one."""

    status: ClassVar[int] = 500
    title: ClassVar[str] = "Internal error"

    def __init__(self, detail: str, field: str | None = None) -> None:
        self.detail = valid_text(detail)
        super().__init__(self.detail)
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


def valid_text(text: str) -> str:
    """Without what no database or page accepts, such as a file name that was not UTF-8."""
    return re.sub("[\0\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", text)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message, and count the rest."""
    remaining = iter(items)
    shown = ", ".join(f"'{str(item)[:80]}'" for item in islice(remaining, most))
    rest = sum(1 for _ in remaining)
    return f"{shown} and {rest:,} more" if rest else shown
