"""NIfTI images, read a volume at a time and reduced to a mask's voxels or an atlas's regions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, Self, cast

import numpy as np
import pyarrow as pa
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header

from crossmode.core.arrays import Indices
from crossmode.data.geometry import Grid, Parcels, Voxels, pack, voxel_names
from crossmode.data.readers.formats import readable
from crossmode.data.readers.imaging.companions import name_regions
from crossmode.data.readers.imaging.measurements import Measurements
from crossmode.data.readers.imaging.scans import Space
from crossmode.data.readers.imaging.variables import Array, dimensions, float_type
from crossmode.data.readers.sizes import check_expanded, check_shape
from crossmode.data.readers.upload import File, Upload
from crossmode.errors import InvalidInputError, TooLargeError, listing

MAX_VOXELS = 2**27
MAX_HEADER_BYTES = 2**26


def _stream(file: File) -> Any:
    """Arrow's gzip releases the interpreter's lock for a whole volume, so threads overlap."""
    with file.path.open("rb") as opened:
        compressed = opened.read(2) == b"\x1f\x8b"
    return pa.input_stream(file.path, compression="gzip" if compressed else None)


@dataclass(frozen=True, eq=False)
class Nifti:
    file: File
    header: Any

    @classmethod
    def of(cls, file: File) -> Self:
        with _stream(file) as opened:
            start = opened.read(Nifti2Header.sizeof_hdr)
        for kind in (Nifti2Header, Nifti1Header):
            if kind.may_contain_header(start):
                header = kind(start[: kind.sizeof_hdr])
                if header.get_data_offset() > MAX_HEADER_BYTES:
                    raise TooLargeError(f"The header of {listing([file.name])} is too large.")
                return cls(file, header)
        raise InvalidInputError(f"{listing([file.name])} is not a NIfTI image: it has no header.")

    @property
    def is_cifti(self) -> bool:
        return isinstance(self.header, Nifti2Header) and 3000 <= self.header["intent_code"] < 3100

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.header.get_data_shape(), 1, 1, 1)

    @property
    def n_volumes(self) -> int:
        return math.prod(self.shape[3:])

    @property
    def n_bytes(self) -> int:
        return math.prod(self.shape) * int(self.header.get_data_dtype().itemsize)

    @property
    def is_timed(self) -> bool:
        """Tools that merge subjects leave a step of 0 or 1, or no unit of time."""
        step = float(self.header["pixdim"][4])
        return self.header.get_xyzt_units()[1] in ("sec", "msec") and step not in (0, 1)

    @property
    def grid(self) -> Grid:
        if math.prod(self.shape[:3]) > MAX_VOXELS:
            raise TooLargeError(
                f"{listing([self.file.name])} has {dimensions(self.shape[:3])} voxels, more than "
                f"the limit of {MAX_VOXELS:,}. Resample it to larger voxels."
            )
        space = int(self.header["sform_code"] or self.header["qform_code"] or 2)
        affine = self.header.get_best_affine().tolist()
        return Grid(shape=cast(Any, self.shape[:3]), affine=affine, space=space)

    def volumes(self) -> Iterator[Array]:
        """Each volume, flat and in the file's order, where the first axis varies fastest."""
        dtype = self.header.get_data_dtype()
        if dtype.kind not in "biuf" or min(self.shape) < 1:
            raise InvalidInputError(f"{listing([self.file.name])} does not hold real numbers.")
        slope, intercept = self.header.get_slope_inter()
        size = math.prod(self.grid.shape) * dtype.itemsize
        with _stream(self.file) as opened:
            opened.read(self.header.get_data_offset() or self.header.single_vox_offset)
            for _ in range(self.n_volumes):
                if len(content := opened.read_buffer(size)) < size:
                    raise InvalidInputError(f"{listing([self.file.name])} was cut short.")
                volume = np.frombuffer(content, dtype)
                unscaled = slope in (None, 1) and not intercept
                yield volume if unscaled else volume * np.float64(slope) + intercept
            opened.read(1)  # At its end, gzip verifies the checksum.


@dataclass(frozen=True, eq=False)
class Sampler:
    """Takes the values of a space from images on its grid."""

    space: Space
    grid: Grid
    reference: str
    # Places in a flat volume. With an atlas they are grouped by region, each from its start.
    voxels: Indices
    starts: Indices | None
    notices: tuple[str, ...]

    @classmethod
    def of(cls, first: Nifti, upload: Upload) -> Self:
        """From the upload's `atlas` and `mask`. Without either, every voxel of the first image."""
        given = {
            role: _companion(upload.companions[role], role, upload)
            for role in ("mask", "atlas")
            if role in upload.companions
        }
        reference = next((image for image, _ in given.values()), first)
        grid, name = reference.grid, reference.file.name
        for image, _ in given.values():
            _check_grid(image, grid, name)
        if not given:
            check_shape(1, math.prod(grid.shape), upload.limits)
        inside = np.ones(grid.shape, dtype=bool)
        for _, values in given.values():
            inside &= np.isfinite(values) & (values != 0)
        if not inside.any():
            raise InvalidInputError(f"The {' within the '.join(reversed(given))} has no voxel.")
        if "atlas" not in given:
            check_shape(1, int(inside.sum()), upload.limits)
        indices = np.argwhere(inside)
        voxels = np.asarray(np.ravel_multi_index(tuple(indices.T), grid.shape, order="F"))
        if "atlas" in given:
            space, order, starts = _regions(given["atlas"][1], inside, grid, upload)
            notice = f"Values are means over the atlas's {len(starts):,} regions."
            return cls(space, grid, name, voxels[order], starts, (notice,))
        space = Space("voxels", lambda: voxel_names(indices), lambda t: Voxels(grid=grid, times=t))
        notice = "No `mask` or `atlas` came with the images: every voxel is kept."
        return cls(space, grid, name, voxels, None, () if given else (notice,))

    @property
    def n_places(self) -> int:
        return len(self.voxels if self.starts is None else self.starts)

    def frames(self, image: Nifti) -> Iterator[Array]:
        _check_grid(image, self.grid, self.reference)
        for volume in image.volumes():
            values = volume.take(self.voxels)
            if self.starts is None:
                yield values.astype(float_type(values.dtype), copy=False)
                continue
            known = ~np.isnan(values)
            sum_regions = partial(np.add.reduceat, indices=self.starts, dtype=np.float64)
            with np.errstate(invalid="ignore"):
                if known.all():
                    yield sum_regions(values) / np.diff(self.starts, append=len(values))
                else:
                    yield sum_regions(np.where(known, values, 0)) / sum_regions(known)


def without_empty_voxels(measurements: Measurements) -> Measurements:
    """SPM fills the background with NaN, which would make every subject look mostly missing."""
    if not isinstance(measurements.geometry, Voxels):
        return measurements
    kept = ~np.isnan(np.fmax.reduce(measurements.values, axis=0))
    if kept.all():
        return measurements
    notice = f"{int((~kept).sum()):,} voxels that are NaN in every image were left out."
    return replace(
        measurements,
        values=measurements.values.compress(kept, axis=1),
        columns=list(compress(measurements.columns, kept)),
        notices=[*measurements.notices, notice],
        ranges=None,
    )


def _companion(file: File, role: str, upload: Upload) -> tuple[Nifti, Array]:
    with readable(file.name):
        image = Nifti.of(file)
        if image.n_volumes != 1:
            raise InvalidInputError(
                f"The {role} {listing([file.name])} has {image.n_volumes:,} volumes. Send one 3D "
                "image: non-zero inside a mask, or a whole number for each region of an atlas.",
                role,
            )
        check_expanded(image.n_bytes, upload.limits)
        [volume] = image.volumes()
        return image, volume.reshape(image.grid.shape, order="F")


def _regions(
    atlas: Array, inside: Array, grid: Grid, upload: Upload
) -> tuple[Space, Indices, Indices]:
    rounded = np.rint(atlas[inside].astype(np.float64))
    if np.abs(atlas[inside] - rounded).max() > 0.01:
        raise InvalidInputError(
            "The atlas has values that are not whole numbers. Send an image of labels, resampled "
            "by nearest neighbour; a probabilistic atlas must be thresholded first.",
            "atlas",
        )
    numbers, region = np.unique(rounded.astype(np.int64), return_inverse=True)
    names = name_regions([str(number) for number in numbers], len(numbers), upload).names
    places = np.zeros(grid.shape, dtype="<i4")
    places[inside] = region + 1
    space = Space(
        "atlas",
        lambda: names,
        lambda t: Parcels(grid=grid, regions=names, packed_atlas=pack(places.tobytes()), times=t),
        parcellated=True,
    )
    order = np.argsort(region, kind="stable")
    return space, order, np.searchsorted(region[order], np.arange(len(numbers)))


def _check_grid(image: Nifti, grid: Grid, reference: str) -> None:
    if difference := image.grid.difference(grid):
        raise InvalidInputError(
            f"{listing([image.file.name])} and {listing([reference])} are on different grids: "
            f"{difference}. Resample them to one grid."
        )
