"""Subject ids: which spellings name the same subject, and the order that ids sort in."""

import re

_DIGITS = re.compile(r"([0-9]+)")
_BIDS_PREFIX = re.compile(r"^(sub|ses|run)[-_]")
_PUNCTUATION = re.compile(r"[\W_]+")
_LEADING_ZEROS = re.compile(r"(?<![0-9])0+(?=[0-9])")
_WHOLE_FLOAT = re.compile(r"(?<=^[0-9])([0-9]*)\.0$")


def natural_order(text: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts sub-2 before sub-10."""
    pieces = _DIGITS.split(text.casefold())
    return [
        (len(piece.lstrip("0")), piece.lstrip("0")) if index % 2 else piece
        for index, piece in enumerate(pieces)
    ], text


def loose_spelling(text: str) -> str:
    """An id without its case, `sub-` prefix, punctuation and leading zeros."""
    bare = _BIDS_PREFIX.sub("", _WHOLE_FLOAT.sub(r"\1", text.casefold()))
    return _LEADING_ZEROS.sub("", _PUNCTUATION.sub("", bare))
