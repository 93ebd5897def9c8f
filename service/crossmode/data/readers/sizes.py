"""The limits on a file's contents, checked before the memory is spent."""

from crossmode.errors import TooLargeError
from crossmode.limits import Limits

# A cell held as a Python object takes about this many times the memory of a number.
OBJECT_COST = 20


def check_shape(n_rows: int, n_columns: int, limits: Limits) -> None:
    if n_columns > limits.max_columns:
        raise _refusal(f"has at least {n_columns:,} columns", limits.max_columns, "COLUMNS")
    if n_rows * n_columns > limits.max_cells:
        found = f"has at least {n_rows * n_columns:,} cells ({n_rows:,} × {n_columns:,})"
        raise _refusal(found, limits.max_cells, "CELLS")


def check_expanded(n_bytes: int, limits: Limits) -> None:
    if n_bytes > limits.max_expanded_bytes:
        found = f"expands to at least {n_bytes:,} bytes"
        raise _refusal(found, limits.max_expanded_bytes, "EXPANDED_BYTES")


def check_members(count: int, n_bytes: int, limits: Limits) -> None:
    check_expanded(n_bytes, limits)
    if count > limits.max_archive_members:
        found = f"has at least {count:,} members"
        raise _refusal(found, limits.max_archive_members, "ARCHIVE_MEMBERS")


def check_objects(n_cells: int, kind: str, limits: Limits) -> None:
    """For cells of text, of workbooks and of JSON, which cost more than numbers."""
    if n_cells > (most := limits.max_cells // OBJECT_COST):
        raise TooLargeError(
            f"The file has at least {n_cells:,} {kind} cells, and the limit for these is {most:,}, "
            f"1/{OBJECT_COST} of CROSSMODE_MAX_CELLS. Save the numbers as CSV or Parquet, or ask "
            "the operator to raise that setting."
        )


def _refusal(found: str, limit: int, setting: str) -> TooLargeError:
    return TooLargeError(
        f"The file {found}, and the limit is {limit:,}. Upload a part of it, or ask the operator "
        f"to raise CROSSMODE_MAX_{setting}."
    )
