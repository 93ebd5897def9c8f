"""CIFTI files: maps and series over greyordinates or parcels, and parcellated connectomes."""

from functools import cache
from typing import Any

import numpy as np
from nibabel import cifti2

from crossmode.data.geometry import Greyordinates
from crossmode.data.greyordinates import pack_axis, place_names
from crossmode.data.readers.imaging.measurements import distinct_names
from crossmode.data.readers.imaging.nifti import Nifti
from crossmode.data.readers.imaging.scans import Form, Scan, Space
from crossmode.data.readers.imaging.variables import check_values, float_type
from crossmode.errors import InvalidInputError, listing
from crossmode.limits import Limits


def read_cifti(nifti: Nifti, limits: Limits) -> tuple[Scan, list[str] | None]:
    """The scan, and the names of its maps unless they are time points or parcels."""
    name = nifti.file.name
    check_values(name, nifti.header.get_data_shape(), nifti.header.get_data_dtype(), limits)
    with nifti.file.path.open("rb") as opened:
        image: Any = cifti2.Cifti2Image.from_stream(opened)
        across, brain, *more = (image.header.get_axis(axis) for axis in range(image.ndim))
        parcellated = isinstance(brain, cifti2.ParcelsAxis)
        is_matrix = parcellated and across == brain
        if more or not (is_matrix or isinstance(across, cifti2.ScalarAxis | cifti2.SeriesAxis)):
            raise InvalidInputError(
                f"{listing([name])} is not a dscalar, dtseries, pscalar, ptseries or pconn file. "
                "Parcellate a dense connectome first, with wb_command -cifti-parcellate."
            )
        values = np.asarray(image.dataobj)
    names = cache(lambda: distinct_names([*place_names(brain)], "region", listing([name])))
    space = Space(
        _signature(brain),
        names,
        lambda times: Greyordinates(packed_cifti=pack_axis(brain), times=times),
        parcellated,
    )
    form: Form = "matrix" if is_matrix else "series" if len(values) > 1 else "map"
    scan = Scan(name, form, values.astype(float_type(values.dtype), copy=False), space)
    return scan, list(map(str, across.name)) if isinstance(across, cifti2.ScalarAxis) else None


def _signature(brain: Any) -> tuple[Any, ...]:
    if isinstance(brain, cifti2.ParcelsAxis):
        return tuple(brain.name)
    structures = [(name, span.start) for name, span, _ in brain.iter_structures()]
    return brain.vertex.tobytes(), brain.voxel.tobytes(), *structures
