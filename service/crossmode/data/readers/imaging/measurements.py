"""What each kind of array or image is reduced to, before its rows get their keys."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from crossmode.core.arrays import Floats
from crossmode.data.connectivity import Connectivity
from crossmode.data.dataset import Cells, Dataset, Key, KeyRole, Labels
from crossmode.data.geometry import Geometry
from crossmode.data.ranges import column_ranges
from crossmode.data.readers.imaging.variables import Array
from crossmode.errors import InvalidInputError, listing

Keys = dict[KeyRole, Key]


@dataclass(frozen=True, eq=False)
class Measurements:
    values: Array
    columns: list[str]
    geometry: Geometry | None
    notices: list[str]
    missing_codes: dict[str, list[float]] = field(default_factory=dict)
    connectivity: Connectivity = field(default_factory=Connectivity)
    # Where the search for missing codes has already found them.
    ranges: Floats | None = None

    def keyed(self, keys: Keys, notices: Iterable[str] = ()) -> Dataset:
        labels = Labels(
            columns=self.columns,
            keys=keys,
            geometry=self.geometry,
            missing_codes=self.missing_codes,
            connectivity=self.connectivity,
        )
        ranges = column_ranges(self.values) if self.ranges is None else self.ranges
        return Dataset(labels, self.values, ranges, (*notices, *self.notices))


def keys_at(keys: Keys, rows: list[int]) -> Keys:
    return {
        role: Key(column=key.column, values=[key.values[row] for row in rows])
        for role, key in keys.items()
    }


def numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}_{number}" for number in range(1, count + 1)]


def distinct_names(cells: Cells, stem: str, source: str) -> list[str]:
    """Names for columns or regions. A blank one gets its number; a repeat is an error."""
    names = [cell or f"{stem}_{number}" for number, cell in enumerate(cells, start=1)]
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InvalidInputError(
            f"{source} repeats {listing(repeated)}. Give each {stem} a name of its own."
        )
    return names
