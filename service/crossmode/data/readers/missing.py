"""What counts as a missing value: the usual words and codes, or the user's own."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossmode.core.arrays import Floats, Indices
from crossmode.core.tiles import spans
from crossmode.data.dataset import number_text
from crossmode.data.ranges import TILE_CELLS, column_ranges
from crossmode.data.readers.options import MissingValues
from crossmode.data.spellings import respelt_names
from crossmode.errors import InvalidInputError, listing

USUAL_WORDS = frozenset({"", "na", "n/a", "nan", "-nan", ".", "null", "#n/a", "#null!", "<na>"})
USUAL_CODES = (-9999.0, -999.0)
# A usual code is a measurement in a column whose other values reach this share of it.
SAME_SIZE = 0.25


def for_columns(missing_values: MissingValues, columns: Iterable[str]) -> MissingValues:
    """The option, with its names spelt as the file spells them."""
    if not isinstance(missing_values, dict):
        return missing_values
    names = respelt_names(list(missing_values), columns)
    return dict(zip(names, missing_values.values(), strict=True))


def own_markers(column: str, missing_values: MissingValues) -> list[str | float] | None:
    """What the user says marks a missing value in this column; None leaves the usual rule."""
    return missing_values.get(column) if isinstance(missing_values, dict) else missing_values


def blank_codes(
    values: NDArray[Any], columns: Sequence[str], missing_values: MissingValues
) -> tuple[dict[str, list[float]], Floats]:
    """Set missing-value codes to NaN in place. Returns each column's codes, and the new ranges."""
    ranges = column_ranges(values)
    _, low, high = ranges
    places: list[tuple[float, Indices]]
    if isinstance(missing_values, list):
        codes = _numbers(missing_values)
        # A float32 column holds the nearest that it can to a code.
        held = zip(codes, np.array(codes).astype(values.dtype), strict=True)
        places = [(code, np.flatnonzero((low <= near) & (near <= high))) for code, near in held]
    else:
        own = _positions(columns, missing_values or {})
        suspects = low <= max(USUAL_CODES)
        suspects[list(own.values())] = False
        places = _usual_places(values, np.flatnonzero(suspects))
        for name, markers in (missing_values or {}).items():
            places += [(code, np.array([own[name]])) for code in _numbers(markers)]
    found: dict[str, list[float]] = {}
    changed = False
    for code, chosen in places:
        for place in _blank(values, code, chosen).tolist():
            changed = True
            # Infinities are not remembered: JSON cannot hold them, and new data may have none.
            if np.isfinite(code):
                found.setdefault(columns[place], []).append(code)
    return found, column_ranges(values) if changed else ranges


def declared_codes(missing_values: MissingValues) -> list[float] | dict[str, list[float]]:
    """The user's numeric codes, for a model to apply to new subjects."""

    def finite(markers: Iterable[str | float]) -> list[float]:
        return [number for number in _numbers(markers) if np.isfinite(number)]

    if isinstance(missing_values, list):
        return finite(missing_values) or {}
    return {name: finite(markers) for name, markers in (missing_values or {}).items()}


def describe_codes(codes: Mapping[str, list[float]]) -> list[str]:
    columns: dict[float, list[str]] = {}
    for name, own in codes.items():
        for code in own:
            columns.setdefault(code, []).append(name)
    return [
        f"{number_text(code)} was read as missing in {listing(names)}."
        for code, names in sorted(columns.items())
    ]


def _numbers(markers: Iterable[str | float]) -> list[float]:
    numbers = set()
    for marker in markers:
        with suppress(ValueError):
            numbers.add(float(marker))
    return sorted(number for number in numbers if number == number)


def _positions(columns: Sequence[str], names: Iterable[str]) -> dict[str, int]:
    wanted = set(names)
    found = {name: place for place, name in enumerate(columns) if name in wanted} if wanted else {}
    if unknown := sorted(wanted - found.keys()):
        raise InvalidInputError(
            f"missing_values names {listing(unknown)}, but the columns are {listing(columns)}.",
            "options.missing_values",
        )
    return found


def _usual_places(values: NDArray[Any], suspects: Indices) -> list[tuple[float, Indices]]:
    """The columns in which each usual code stands far below every other value."""
    lowest = np.zeros(len(suspects))
    for rows in _row_spans(values, suspects):
        tile = values[rows, suspects]
        tile[np.isin(tile, USUAL_CODES)] = np.nan
        lowest = np.fmin(lowest, np.fmin.reduce(tile, axis=0))
    return [(code, suspects[lowest > code * SAME_SIZE]) for code in USUAL_CODES]


def _blank(values: NDArray[Any], code: float, chosen: Indices) -> Indices:
    """Those of the chosen columns that held the code."""
    seen = np.zeros(len(chosen), dtype=bool)
    for rows in _row_spans(values, chosen):
        row, column = np.nonzero(values[rows, chosen] == code)
        values[rows][row, chosen[column]] = np.nan
        seen[column] = True
    return chosen[seen]


def _row_spans(values: NDArray[Any], chosen: Indices) -> list[slice]:
    return spans(len(values), max(1, TILE_CELLS // len(chosen))) if len(chosen) else []
