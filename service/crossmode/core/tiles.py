"""A lazy view of chosen rows and columns of mapped arrays, read one tile at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from crossmode.core.arrays import Floats, Indices

ALL = slice(None)


def spans(length: int, size: int) -> list[slice]:
    """Cut range(length) into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def _as_slice(index: Indices) -> slice | Indices:
    """Slices copy several times faster than index arrays."""
    if len(index) and index[-1] - index[0] == len(index) - 1 and (index[1:] > index[:-1]).all():
        return slice(int(index[0]), int(index[-1]) + 1)
    return index


@dataclass(frozen=True, eq=False)
class Part:
    """Rows and columns of one stored array."""

    values: NDArray[Any]
    rows: Indices
    columns: Indices

    def read(self) -> Floats:
        values = np.asarray(self.values)
        rows, columns = _as_slice(self.rows), _as_slice(self.columns)
        if isinstance(rows, slice) and isinstance(columns, slice):
            return np.array(values[rows, columns], dtype=np.float64, order="C")
        if isinstance(rows, slice) or isinstance(columns, slice):
            return np.ascontiguousarray(values[rows, columns], dtype=np.float64)
        return np.ascontiguousarray(values[np.ix_(rows, columns)], dtype=np.float64)

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process maps the same file rather than receive its contents.
        if isinstance(self.values, np.memmap):
            return _mapped_part, (self.values.filename, self.rows, self.columns)
        return Part, (self.values, self.rows, self.columns)


def _mapped_part(path: str, rows: Indices, columns: Indices) -> Part:
    return Part(np.load(path, mmap_mode="r"), rows, columns)


@dataclass(frozen=True, eq=False)
class TiledMatrix:
    """Parts with the same subjects, side by side. Missing cells are NaN."""

    parts: Sequence[Part]
    has_missing: bool

    @classmethod
    def of(cls, values: NDArray[Any]) -> Self:
        n_rows, n_columns = values.shape
        part = Part(np.asarray(values), np.arange(n_rows), np.arange(n_columns))
        return cls([part], has_missing=bool(np.isnan(values.min(initial=0))))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.parts[0].rows), sum(len(part.columns) for part in self.parts)

    def select(self, rows: slice | Indices = ALL, columns: slice | Indices = ALL) -> Self:
        """A narrower view, with nothing read. Columns must be in increasing order."""
        if len(self.parts) == 1 or columns is ALL:
            parts = [Part(p.values, p.rows[rows], p.columns[columns]) for p in self.parts]
            return type(self)(parts, self.has_missing)
        wanted = (
            np.arange(*columns.indices(self.shape[1])) if isinstance(columns, slice) else columns
        )
        parts, start = [], 0
        for part in self.parts:
            stop = start + len(part.columns)
            first, last = np.searchsorted(wanted, (start, stop))
            parts.append(
                Part(part.values, part.rows[rows], part.columns[wanted[first:last] - start])
            )
            start = stop
        return replace(self, parts=[part for part in parts if len(part.columns)] or parts[:1])

    def read(self, rows: slice | Indices = ALL, columns: slice | Indices = ALL) -> Floats:
        """A new, C-ordered float64 tile that the caller may overwrite."""
        tiles = [part.read() for part in self.select(rows, columns).parts]
        return tiles[0] if len(tiles) == 1 else np.hstack(tiles)
