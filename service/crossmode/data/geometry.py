"""The shape that a dataset's columns came in, so that weights can go back out in it.

A column's name says where it lies: `a~b` is an edge, `voxel_5_5_9` a voxel, `CortexLeft_120` a
vertex, and a suffix `@3` the time point. Voxels, vertices and time points count from 0.
"""

import base64
import lzma
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import repeat
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from crossmode.core.arrays import Indices

EDGE_SEPARATOR = "~"
TIME_SEPARATOR = "@"
AFFINE_TOLERANCE_MM = 1e-3


class Shape(BaseModel, frozen=True, use_attribute_docstrings=True):
    pass


class Grid(Shape, frozen=True):
    """Where the voxels of a volume lie."""

    shape: tuple[int, int, int]
    """Voxels along each axis."""
    affine: list[list[float]]
    """The 4 × 4 matrix from voxel indices to millimetres."""
    space: int = 2
    """NIfTI's code for those coordinates: 1 scanner, 2 aligned, 3 Talairach, 4 MNI."""

    def difference(self, other: Grid) -> str | None:
        """How its voxels lie elsewhere than the other's, if they do."""
        if self.shape != other.shape:
            return " voxels against ".join(" × ".join(map(str, g.shape)) for g in (self, other))
        if np.allclose(self.affine, other.affine, rtol=0, atol=AFFINE_TOLERANCE_MM):
            return None
        affines = (np.round(grid.affine[:3], 3).tolist() for grid in (self, other))
        return " against ".join(f"affine {affine}" for affine in affines)


class Edges(Shape, frozen=True):
    """Columns named `a~b`: row a and column b of a region × region matrix."""

    kind: Literal["edges"] = "edges"
    regions: list[str]
    """The regions, in the matrix's order."""
    symmetric: bool = True
    """Whether one column stands for both `a~b` and `b~a`."""
    networks: list[str | None] | None = None
    """Each region's network, where known."""
    packed_cifti: str | None = None
    """The CIFTI header that defines the regions, compressed."""


class Voxels(Shape, frozen=True):
    """Columns named `voxel_i_j_k`."""

    kind: Literal["voxels"] = "voxels"
    grid: Grid
    """The images' grid."""
    times: int | None = None
    """The number of time points, for voxel × time data."""


class Parcels(Shape, frozen=True):
    """Columns that are means over the regions of a label atlas."""

    kind: Literal["parcels"] = "parcels"
    grid: Grid
    """The atlas's grid."""
    regions: list[str]
    """The regions, in the order of their labels."""
    packed_atlas: str
    """Each voxel's place in `regions`, from 1, as compressed little-endian 32-bit integers."""
    times: int | None = None
    """The number of time points, for region × time data."""


class Greyordinates(Shape, frozen=True):
    """Columns that are the vertices and voxels, or the parcels, of a CIFTI file."""

    kind: Literal["greyordinates"] = "greyordinates"
    packed_cifti: str
    """The CIFTI header that defines them, compressed."""
    times: int | None = None
    """The number of time points, for a series."""


class Vertices(Shape, frozen=True):
    """Columns named `structure_vertex`, from GIFTI files."""

    kind: Literal["vertices"] = "vertices"
    structures: dict[str, int]
    """The number of vertices of each surface, such as `CortexLeft`."""
    times: int | None = None
    """The number of time points, for a series."""


class Signals(Shape, frozen=True):
    """Columns named `channel@time`."""

    kind: Literal["signals"] = "signals"
    channels: list[str]
    """The channels, in the array's order."""
    times: int
    """The number of time points."""


Geometry = Annotated[
    Edges | Voxels | Parcels | Greyordinates | Vertices | Signals, Field(discriminator="kind")
]


def infer_geometry(columns: Sequence[str]) -> Edges | None:
    """Edges, if every column is named `a~b`."""
    if not columns or any(name.count(EDGE_SEPARATOR) != 1 for name in columns):
        return None
    ends = EDGE_SEPARATOR.join(columns).split(EDGE_SEPARATOR)
    first, second = ends[::2], ends[1::2]
    if "" in ends:
        return None
    # Read row by row, a lower triangle starts b~a, c~a and an upper one a~b, a~c.
    lower = len(columns) > 1 and second[0] == second[1]
    regions = list(dict.fromkeys([second[0], *ends] if lower else ends))
    pairs = set(zip(first, second, strict=True))
    return Edges(regions=regions, symmetric=not any(a != b and (b, a) in pairs for a, b in pairs))


def voxel_names(indices: Indices, stem: str = "voxel") -> list[str]:
    """`indices` is (voxels, 3)."""
    axes = (map(cache(str), axis) for axis in indices.T.tolist())
    return list(map("_".join, zip(repeat(stem), *axes)))


def vertex_names(structure: str, vertices: Iterable[int]) -> list[str]:
    return [f"{structure}_{vertex}" for vertex in vertices]


def with_times(names: list[str], times: int | None) -> list[str]:
    """Each name at each time point, with time varying fastest."""
    if times is None:
        return names
    suffixes = [f"{TIME_SEPARATOR}{time}" for time in range(times)]
    return [name + suffix for name in names for suffix in suffixes]


def pack(content: bytes) -> str:
    return base64.b64encode(lzma.compress(content, preset=1)).decode()


def unpack(text: str) -> bytes:
    return lzma.decompress(base64.b64decode(text))
