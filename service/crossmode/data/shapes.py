"""Weights put back in the shape that their columns came in.

A geometry and the columns' names are all that is needed. Columns that are no part of the geometry
are ignored, and places without a weight are NaN.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossmode.core.arrays import Floats
from crossmode.data.geometry import (
    EDGE_SEPARATOR,
    TIME_SEPARATOR,
    Edges,
    Geometry,
    Greyordinates,
    Parcels,
    Signals,
    Vertices,
    Voxels,
    unpack,
    vertex_names,
    voxel_names,
    with_times,
)

Weights = dict[str, float]


@dataclass(frozen=True, eq=False)
class RegionMatrix:
    values: Floats  # (regions, regions)
    regions: list[str]
    networks: list[str | None] | None


@dataclass(frozen=True, eq=False)
class Volume:
    values: NDArray[np.float32]  # (x, y, z), or (x, y, z, times)
    affine: Floats


@dataclass(frozen=True, eq=False)
class Traces:
    values: Floats  # (channels, times)
    channels: list[str]


@dataclass(frozen=True, eq=False)
class Places:
    """Vertices, greyordinates or parcels in their file's order, with no mesh to draw them on."""

    values: Floats  # (places, times), with one time for a plain map
    names: list[str]


def shaped(
    geometry: Geometry, columns: Sequence[str], weights: ArrayLike
) -> RegionMatrix | Volume | Traces | Places:
    named = dict(zip(columns, np.asarray(weights, dtype=np.float64).tolist(), strict=True))
    match geometry:
        case Edges():
            return RegionMatrix(_matrix(geometry, named), geometry.regions, geometry.networks)
        case Voxels() | Parcels():
            return Volume(_volume(geometry, named), np.array(geometry.grid.affine))
        case Signals():
            return Traces(_by_time(geometry.channels, geometry.times, named), geometry.channels)
        case Vertices():
            surfaces = geometry.structures.items()
            names = [name for key, count in surfaces for name in vertex_names(key, range(count))]
        case Greyordinates():
            from crossmode.data.greyordinates import place_names, unpack_axis

            names = place_names(unpack_axis(geometry.packed_cifti))
    return Places(_by_time(names, geometry.times, named), names)


def _matrix(geometry: Edges, named: Weights) -> Floats:
    place = {region: index for index, region in enumerate(geometry.regions)}
    matrix = np.full((len(place), len(place)), np.nan)
    for name, weight in named.items():
        row, _, column = name.partition(EDGE_SEPARATOR)
        if row in place and column in place:
            matrix[place[row], place[column]] = weight
    return np.where(np.isnan(matrix), matrix.T, matrix) if geometry.symmetric else matrix


def _by_time(names: list[str], times: int | None, named: Weights) -> Floats:
    values = [named.get(name, np.nan) for name in with_times(names, times)]
    return np.reshape(values, (len(names), times or 1))


def _volume(geometry: Voxels | Parcels, named: Weights) -> NDArray[np.float32]:
    shape, n_times = geometry.grid.shape, geometry.times or 1
    if isinstance(geometry, Parcels):
        regions = _by_time(geometry.regions, geometry.times, named)
        table = np.vstack([np.full(n_times, np.nan), regions]).astype(np.float32)
        volume = table[np.frombuffer(unpack(geometry.packed_atlas), "<i4").reshape(shape)]
    else:
        stems = {name.partition(TIME_SEPARATOR)[0] for name in named}
        parts = [stem.split("_")[1:] for stem in stems if stem.startswith("voxel_")]
        indices = np.array(
            [part for part in parts if len(part) == 3 and all(map(str.isdecimal, part))], dtype=int
        ).reshape(-1, 3)
        indices = indices[(indices < shape).all(axis=1)]
        volume = np.full((*shape, n_times), np.nan, dtype=np.float32)
        volume[tuple(indices.T)] = _by_time(voxel_names(indices), geometry.times, named)
    return np.asarray(volume if geometry.times else volume[..., 0])
