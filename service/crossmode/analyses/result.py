"""What every analysis returns: tidy tables, fitted models and notices."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, cast

import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, JsonValue

from crossmode.data.geometry import Geometry
from crossmode.data.subjects import Inputs


class Provenance(BaseModel, frozen=True):
    """What it takes to get the same numbers again."""

    spec: dict[str, JsonValue]
    seed: int
    # The SHA-256 of each dataset, by its id.
    datasets: dict[str, str]
    versions: dict[str, str]


# Its many names are all different, so a cache of strings would only slow its reading.
class ModelCard(BaseModel, frozen=True, cache_strings="keys"):
    """All of a fitted model but its arrays."""

    analysis: str
    name: str
    method: str
    # As fitted on all rows, with the tuned values.
    parameters: dict[str, JsonValue]
    inputs: Inputs
    geometry: Geometry | None = None


@dataclass(frozen=True, eq=False)
class FittedModel:
    card: ModelCard
    # Numeric arrays only, so that npy bytes hold them without pickle.
    arrays: Mapping[str, NDArray[Any]]

    def part[Part](self, prefix: str, kind: type[Part]) -> Part:
        """What `flattened` stored under this prefix: a dataclass, such as a standardiser."""
        return kind(*(self.arrays[f"{prefix}_{each.name}"] for each in fields(cast(Any, kind))))


def flattened(**parts: Any) -> dict[str, NDArray[Any]]:
    """Each array of each part, as `prefix_field`. A part may be None."""
    return {
        f"{prefix}_{each.name}": getattr(part, each.name)
        for prefix, part in parts.items()
        if part is not None
        for each in fields(part)
    }


@dataclass(frozen=True, eq=False)
class Findings:
    """An analysis's own part of a result. A number that is undefined is null, never NaN."""

    tables: dict[str, pa.Table]
    models: list[FittedModel] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Result:
    provenance: Provenance
    n_subjects: int
    # The store reads a table, or a model's array, only when it is looked up.
    tables: Mapping[str, pa.Table]
    models: list[FittedModel]
    notices: list[str]
    geometry: Geometry | None
