"""CIFTI files: maps and series over greyordinates or parcels, and parcellated connectomes."""

from functools import cache, lru_cache
from typing import Any
from xml.etree import ElementTree

import numpy as np
from nibabel import cifti2

from crossmode.data.geometry import Greyordinates
from crossmode.data.greyordinates import pack_axis, parse_axis, place_names
from crossmode.data.readers.imaging.measurements import distinct_names
from crossmode.data.readers.imaging.nifti import Nifti
from crossmode.data.readers.imaging.scans import Form, Scan, Space
from crossmode.data.readers.imaging.variables import check_values, float_type
from crossmode.errors import InvalidInputError, listing
from crossmode.limits import Limits


def read_cifti(nifti: Nifti, limits: Limits) -> tuple[Scan, list[str] | None]:
    """The scan, and the names of its maps unless they are time points or parcels."""
    name, header = nifti.file.name, nifti.header
    check_values(name, header.get_data_shape(), header.get_data_dtype(), limits)
    with nifti.file.path.open("rb") as opened:
        axes = _axes(opened.read(header.get_data_offset()))
        across, brain = map(parse_axis, axes[:2])
        is_matrix = isinstance(brain, cifti2.ParcelsAxis) and axes[0] == axes[1]
        is_maps = isinstance(across, cifti2.ScalarAxis | cifti2.SeriesAxis)
        if len(axes) > 2 or not (is_matrix or is_maps):
            raise InvalidInputError(
                f"{listing([name])} is not a dscalar, dtseries, pscalar, ptseries or pconn file. "
                "Parcellate a dense connectome first, with wb_command -cifti-parcellate."
            )
        values = np.reshape(header.data_from_fileobj(opened), (len(across), len(brain)), order="F")
    form: Form = "matrix" if is_matrix else "series" if len(values) > 1 else "map"
    scan = Scan(name, form, np.asarray(values, float_type(values.dtype)), _space(axes[1]))
    return scan, list(map(str, across.name)) if isinstance(across, cifti2.ScalarAxis) else None


def _axes(head: bytes) -> list[bytes]:
    """Each axis as a header of its own, so that one which many files share is parsed once."""
    start, end = head.index(b"<CIFTI"), head.rindex(b"</CIFTI>")
    document = ElementTree.fromstring(head[start:end] + b"</CIFTI>")
    if not document.get("Version", "").startswith("2"):
        raise InvalidInputError("This is CIFTI-1. Convert it with wb_command -file-convert.")
    axes: dict[int, bytes] = {}
    for element in document.iter("MatrixIndicesMap"):
        dimensions = element.get("AppliesToMatrixDimension", "").split(",")
        element.set("AppliesToMatrixDimension", "0")
        alone = (
            b'<CIFTI Version="2"><Matrix>%b</Matrix></CIFTI>'
            % ElementTree.tostring(element).strip()
        )
        axes |= dict.fromkeys(map(int, dimensions), alone)
    return [axes[dimension] for dimension in range(len(axes))]


@lru_cache(maxsize=2)
def _space(xml: bytes) -> Space:
    brain = parse_axis(xml)
    names = cache(lambda: distinct_names([*place_names(brain)], "region", "The CIFTI file"))
    return Space(
        _signature(brain),
        names,
        lambda times: Greyordinates(packed_cifti=pack_axis(brain), times=times),
        parcellated=isinstance(brain, cifti2.ParcelsAxis),
    )


def _signature(brain: Any) -> tuple[Any, ...]:
    if isinstance(brain, cifti2.ParcelsAxis):
        return tuple(brain.name)
    structures = [(name, span.start) for name, span, _ in brain.iter_structures()]
    return brain.vertex.tobytes(), brain.voxel.tobytes(), *structures
