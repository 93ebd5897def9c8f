"""Weights put back in the shape that their columns came in, for figures and as files.

A geometry and the columns' names are all that is needed. Columns that are no part of the geometry
are ignored. Places without a weight are NaN in arrays, empty in CSV and 0 in images.
"""

import csv
import gzip
import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossmode.core.arrays import Floats
from crossmode.data.geometry import (
    EDGE_SEPARATOR,
    TIME_SEPARATOR,
    Edges,
    Geometry,
    Greyordinates,
    Grid,
    Parcels,
    Signals,
    Vertices,
    Voxels,
    unpack,
    vertex_names,
    voxel_names,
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


@dataclass(frozen=True)
class ShapedFile:
    suffix: str
    media_type: str
    content: bytes


def shaped(
    geometry: Geometry, columns: Sequence[str], weights: ArrayLike
) -> RegionMatrix | Volume | Traces | Places:
    named = _named(columns, weights)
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


def shaped_file(geometry: Geometry, columns: Sequence[str], weights: ArrayLike) -> ShapedFile:
    """A matrix or channel × time CSV, or a NIfTI, CIFTI or GIFTI file: whichever came in."""
    named = _named(columns, weights)
    match geometry:
        case Edges(packed_cifti=str(packed)):
            return _cifti(packed, _matrix(geometry, named), None)
        case Edges():
            return _csv("region", geometry.regions, geometry.regions, _matrix(geometry, named))
        case Signals():
            values = _by_time(geometry.channels, geometry.times, named)
            return _csv("channel", geometry.channels, [*map(str, range(geometry.times))], values)
        case Voxels() | Parcels():
            return _nifti(_volume(geometry, named), geometry.grid)
        case Greyordinates():
            return _cifti(geometry.packed_cifti, named, geometry.times)
        case Vertices():
            return _gifti(geometry, named)


def _named(columns: Sequence[str], weights: ArrayLike) -> Weights:
    return dict(zip(columns, np.asarray(weights, dtype=np.float64).tolist(), strict=True))


def _matrix(geometry: Edges, named: Weights) -> Floats:
    place = {region: index for index, region in enumerate(geometry.regions)}
    matrix = np.full((len(place), len(place)), np.nan)
    for name, weight in named.items():
        row, _, column = name.partition(EDGE_SEPARATOR)
        if row in place and column in place:
            matrix[place[row], place[column]] = weight
    return np.where(np.isnan(matrix), matrix.T, matrix) if geometry.symmetric else matrix


def _by_time(names: list[str], times: int | None, named: Weights) -> Floats:
    suffixes = [f"{TIME_SEPARATOR}{time}" for time in range(times)] if times else [""]
    values = [named.get(name + suffix, np.nan) for name in names for suffix in suffixes]
    return np.reshape(values, (len(names), len(suffixes)))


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


def _filled(values: NDArray[Any]) -> NDArray[np.float32]:
    return np.asarray(np.where(np.isnan(values), 0, values), dtype=np.float32)


def _csv(corner: str, rows: list[str], columns: list[str], values: Floats) -> ShapedFile:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([corner, *map(_as_text, columns)])
    for name, row in zip(rows, values.tolist(), strict=True):
        writer.writerow([_as_text(name), *("" if value != value else value for value in row)])
    return ShapedFile(".csv", "text/csv", text.getvalue().encode())


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{name}" if name.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else name


def _nifti(volume: NDArray[np.float32], grid: Grid) -> ShapedFile:
    from nibabel.nifti1 import Nifti1Image
    from nibabel.nifti2 import Nifti2Image

    kind = Nifti1Image if max(volume.shape) < 2**15 else Nifti2Image
    image: Any = kind(_filled(volume), np.array(grid.affine))
    image.set_sform(image.affine, grid.space)
    image.header.set_xyzt_units("mm")
    content = gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
    return ShapedFile(".nii.gz", "application/gzip", content)


def _cifti(packed: str, weights: Floats | Weights, times: int | None) -> ShapedFile:
    from nibabel import cifti2

    from crossmode.data.greyordinates import place_names, unpack_axis

    axis = unpack_axis(packed)
    if isinstance(weights, dict):
        values = _by_time(place_names(axis), times, weights).T
        across = cifti2.SeriesAxis(0, 1, times) if times else cifti2.ScalarAxis(["weight"])
    else:
        values, across = weights, axis
    dense = isinstance(axis, cifti2.BrainModelAxis)
    kind = "conn" if across is axis else "tseries" if times else "scalar"
    image: Any = cifti2.Cifti2Image(_filled(values), (across, axis))
    codes = {"dscalar": 3006, "dtseries": 3002, "pscalar": 3008, "ptseries": 3004, "pconn": 3003}
    name = ("d" if dense else "p") + kind
    image.nifti_header.set_intent(codes[name])
    return ShapedFile(f".{name}.nii", "application/octet-stream", image.to_bytes())


def _gifti(geometry: Vertices, named: Weights) -> ShapedFile:
    """One file for each surface, and a zip of them where there are several."""
    from nibabel import gifti

    files = {}
    for structure, count in geometry.structures.items():
        maps = _filled(_by_time(vertex_names(structure, range(count)), geometry.times, named)).T
        files[f"{structure}.func.gii"] = gifti.GiftiImage(
            meta=gifti.GiftiMetaData(AnatomicalStructurePrimary=structure),
            darrays=[gifti.GiftiDataArray(each) for each in maps],
        ).to_bytes()
    if len(files) == 1:
        return ShapedFile(".func.gii", "application/octet-stream", *files.values())
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return ShapedFile(".zip", "application/zip", packed.getvalue())
