"""Shaped weights as a file. A place without a weight is empty in CSV, and 0 in an image."""

import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from crossmode.data.geometry import (
    Edges,
    Geometry,
    Greyordinates,
    Grid,
    Parcels,
    Signals,
    Vertices,
    Voxels,
)
from crossmode.data.shapes import shaped
from crossmode.report.archive import zip_bytes
from crossmode.report.table_files import csv_bytes

CIFTI_INTENTS = {
    "dscalar": 3006,
    "dtseries": 3002,
    "pscalar": 3008,
    "ptseries": 3004,
    "pconn": 3003,
}


@dataclass(frozen=True)
class ShapedFile:
    suffix: str
    media_type: str
    content: bytes


def shaped_file(geometry: Geometry, columns: Sequence[str], weights: ArrayLike) -> ShapedFile:
    """A matrix or channel × time CSV, or a NIfTI, CIFTI or GIFTI file: whichever came in."""
    values = shaped(geometry, columns, weights).values
    match geometry:
        case Edges(packed_cifti=str(packed)):
            return _cifti(values, packed, "conn")
        case Edges():
            return _csv(values, geometry.regions, ["region", *geometry.regions])
        case Signals():
            return _csv(values, geometry.channels, ["channel", *map(str, range(geometry.times))])
        case Voxels() | Parcels():
            return _nifti(values, geometry.grid)
        case Greyordinates():
            return _cifti(
                values.T, geometry.packed_cifti, "tseries" if geometry.times else "scalar"
            )
        case Vertices():
            return _gifti(values, geometry.structures)


def _filled(values: NDArray[Any]) -> NDArray[np.float32]:
    return np.asarray(np.where(np.isnan(values), 0, values), dtype=np.float32)


def _csv(values: NDArray[Any], rows: list[str], header: list[str]) -> ShapedFile:
    columns = [pa.array(column, from_pandas=True) for column in (rows, *values.T)]
    return ShapedFile(".csv", "text/csv", b"".join(csv_bytes([pa.table(columns, names=header)])))


def _nifti(volume: NDArray[Any], grid: Grid) -> ShapedFile:
    from nibabel.nifti1 import Nifti1Image
    from nibabel.nifti2 import Nifti2Image

    kind = Nifti1Image if max(volume.shape) < 2**15 else Nifti2Image
    image: Any = kind(_filled(volume), np.array(grid.affine))
    image.set_sform(image.affine, grid.space)
    image.header.set_xyzt_units("mm")
    content = gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
    return ShapedFile(".nii.gz", "application/gzip", content)


def _cifti(values: NDArray[Any], packed: str, kind: str) -> ShapedFile:
    from nibabel import cifti2

    from crossmode.data.greyordinates import unpack_axis

    brain = unpack_axis(packed)
    across = {
        "conn": brain,
        "tseries": cifti2.SeriesAxis(0, 1, len(values)),
        "scalar": cifti2.ScalarAxis(["weight"]),
    }
    name = ("d" if isinstance(brain, cifti2.BrainModelAxis) else "p") + kind
    image: Any = cifti2.Cifti2Image(_filled(values), (across[kind], brain))
    image.nifti_header.set_intent(CIFTI_INTENTS[name])
    return ShapedFile(f".{name}.nii", "application/octet-stream", image.to_bytes())


def _gifti(values: NDArray[Any], structures: dict[str, int]) -> ShapedFile:
    """One file for each surface, and a zip of them where there are several."""
    from nibabel import gifti

    files = {}
    for structure, count in structures.items():
        maps, values = _filled(values[:count]).T, values[count:]
        files[f"{structure}.func.gii"] = gifti.GiftiImage(
            meta=gifti.GiftiMetaData(AnatomicalStructurePrimary=structure),
            darrays=[gifti.GiftiDataArray(each) for each in maps],
        ).to_bytes()
    if len(files) == 1:
        return ShapedFile(".func.gii", "application/octet-stream", *files.values())
    packed = zip_bytes((name, [content]) for name, content in files.items())
    return ShapedFile(".zip", "application/zip", b"".join(packed))
