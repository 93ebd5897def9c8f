"""The arrays of a file, known from its headers and read only once they have passed the limits."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from crossmode.data.dataset import Cells, number_text
from crossmode.data.readers.sizes import check_expanded
from crossmode.data.readers.upload import File
from crossmode.errors import InvalidInputError, TooLargeError, listing
from crossmode.limits import Limits

Array = NDArray[Any]
MAX_LABEL_BYTES = 2**28
# A connectome has a little over two values for each edge that is kept.
VALUES_PER_CELL = 3
LABEL_NAMES = {
    "id": r"e?ids?|(sub|subj|subject|participant|patient|record)s?_?(ids?|list|names?)?",
    "session": r"sessions?",
    "run": r"runs?",
    "condition": r"conditions?",
    "columns": r"columns|(col|column|feature|var|variable)_?names",
    "regions": r"regions|rois|channels|(region|roi|ch|channel)_?(names|labels)",
}


@dataclass(frozen=True, eq=False)
class Variable:
    # A struct's field or a group's dataset is named `outer.inner`.
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    load: Callable[[], Array]

    @classmethod
    def of(cls, name: str, array: Array) -> Variable:
        return cls(name, array.shape, array.dtype, lambda: array)

    @classmethod
    def unreadable(cls, name: str, reason: str) -> Variable:
        """A variable that is an error only if it turns out to be needed."""

        def refuse() -> Array:
            raise InvalidInputError(f"The variable {listing([name])} {reason}.")

        return cls(name, (), np.dtype(object), refuse)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_numeric(self) -> bool:
        return self.dtype.kind in "biuf"

    @property
    def role(self) -> str | None:
        """What it labels, going by its name."""
        last = self.name.rpartition(".")[2].lower()
        # A lone number is a count or a setting, and a matrix is data.
        if self.is_numeric and not 1 < self.size == max(self.shape, default=0):
            return None
        return next(
            (role for role, names in LABEL_NAMES.items() if re.fullmatch(names, last)), None
        )

    def numbers(self, limits: Limits) -> Array:
        check_values(self.name, self.shape, self.dtype, limits)
        return self._loaded

    @cached_property
    def _loaded(self) -> Array:
        return self.load()

    def cells(self, limits: Limits) -> Cells:
        """Its values as labels."""
        if self.size > limits.max_columns or self.size * self.dtype.itemsize > MAX_LABEL_BYTES:
            raise TooLargeError(f"{listing([self.name])} is too large to be a list of labels.")
        return [_label(value) for value in self.load().ravel().tolist()]


def check_values(name: str, shape: tuple[int, ...], dtype: np.dtype[Any], limits: Limits) -> None:
    """Refuse to read an array that no dataset within the limits could come from."""
    check_expanded(math.prod(shape) * dtype.itemsize, limits)
    if math.prod(shape) > VALUES_PER_CELL * limits.max_cells:
        raise TooLargeError(
            f"{listing([name])} holds {dimensions(shape)} values, far more than the limit of "
            f"{limits.max_cells:,} cells. Upload a part of it, or raise CROSSMODE_MAX_CELLS."
        )


def list_variables(file: File, limits: Limits) -> list[Variable]:
    """By the file's first bytes, else its name. A format's module is imported only when needed."""
    with file.open() as opened:
        start, name = opened.read(8), file.name.lower()
    lister = "hdf5:hdf5_variables"
    if start.startswith(b"PK"):
        lister = "numpy_files:npz_variables"
    elif start.startswith(b"\x93NUMPY") or name.endswith((".npy", ".npz")):
        lister = "numpy_files:npy_variables"
    elif start.startswith(b"MATLAB") or (name.endswith(".mat") and start[:4] != b"\x89HDF"):
        lister = "matlab:matlab_variables"
    return list(resolve_name(f"{__package__}.{lister}")(file.path, limits))


def choose(variables: list[Variable], name: str | None, id_name: str | None = None) -> Variable:
    """The array of measurements: the one asked for, the one called `values`, or the only one."""
    numeric = [each for each in variables if each.is_numeric and each.size]
    if name is not None:
        chosen = find(variables, name)
        if chosen in numeric:
            return chosen
        problem = f"The file has no array of numbers named {listing([name])}."
    elif (values := find(numeric, "values")) is not None:
        return values
    else:
        data = [each for each in numeric if each.role is None and each.name != id_name]
        candidates = [each for each in data if each.size > 1] or data or numeric
        if len(candidates) == 1:
            return candidates[0]
        problem = "The file has several arrays."
    if not numeric:
        for each in variables:
            if not each.shape:
                each.load()  # An unreadable variable says why.
        raise InvalidInputError("The file has no array of real numbers with any values in it.")
    raise InvalidInputError(
        f"{problem} Set options.variable to one of {_described(numeric)}.", "options.variable"
    )


def find(variables: Iterable[Variable], name: str) -> Variable | None:
    dotted = name.strip("/").replace("/", ".")
    return next((each for each in variables if each.name == dotted), None)


def labels_beside(chosen: Variable, variables: list[Variable]) -> dict[str, Variable]:
    """The variables that label it, by role. Those of its own struct come before the file's."""
    parent = chosen.name.rpartition(".")[0]
    return {
        each.role: each
        for level in ("", parent)
        for each in reversed(variables)
        if each.role and each is not chosen and each.name.rpartition(".")[0] == level
    }


def mapped(
    file: Any, dtype: np.dtype[Any], start: int, shape: tuple[int, ...], order: Literal["C", "F"]
) -> Array:
    """Copied on write: missing codes are blanked in place, and the file stays as it came."""
    return np.asarray(np.memmap(file, dtype, "c", start, shape, order))


def float_type(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    """float32 wherever that loses nothing."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def dimensions(shape: Iterable[int]) -> str:
    return " × ".join(f"{length:,}" for length in shape)


def _described(variables: list[Variable]) -> str:
    return listing((f"{each.name} ({dimensions(each.shape) or 1})" for each in variables), 40)


def _label(value: object) -> str | None:
    if isinstance(value, float):
        return number_text(value)
    return (value.decode() if isinstance(value, bytes) else str(value)).strip() or None
