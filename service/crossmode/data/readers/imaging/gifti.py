"""GIFTI files of values on a surface, one for each hemisphere."""

import base64
import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import cast
from xml.etree import ElementTree

import numpy as np
from nibabel.nifti1 import data_type_codes

from crossmode.data.geometry import Vertices, vertex_names
from crossmode.data.readers.imaging.scans import Scan, Space
from crossmode.data.readers.imaging.variables import Array, check_values
from crossmode.data.readers.upload import File
from crossmode.errors import InvalidInputError, listing
from crossmode.limits import Limits

HEMISPHERE = re.compile(r"(?<![^/_.-])(?:hemi-)?(L|R|lh|rh|left|right)[/_.]")
CORTICES = {"l": "CortexLeft", "r": "CortexRight"}
NO_MEASUREMENTS = ("NIFTI_INTENT_POINTSET", "NIFTI_INTENT_TRIANGLE", "NIFTI_INTENT_LABEL")
Structures = tuple[tuple[str, int], ...]


def read_gifti(file: File, limits: Limits) -> tuple[Scan, list[str] | None]:
    """The scan, and the names of its maps unless they are time points."""
    document = ElementTree.fromstring(file.read_bytes())
    arrays = document.findall("DataArray")
    if document.tag != "GIFTI" or not arrays:
        raise InvalidInputError(f"{listing([file.name])} is not a GIFTI file with values in it.")
    total = sum(math.prod(_shape(array)) for array in arrays)
    check_values(file.name, (total,), np.dtype(np.float32), limits)
    values = np.vstack([np.atleast_2d(_values(array, file.name).T) for array in arrays])
    structure = _metadata(document, "AnatomicalStructurePrimary")
    if not structure.isalpha() or structure == "Invalid":
        found = HEMISPHERE.findall(file.name)
        structure = CORTICES[found[-1][0].lower()] if found else "vertex"
    space = _space(((structure, values.shape[1]),))
    scan = Scan(file.name, "series" if len(values) > 1 else "map", values, space)
    timed = arrays[0].get("Intent") == "NIFTI_INTENT_TIME_SERIES"
    return scan, None if timed else [_metadata(array, "Name") for array in arrays]


def without_hemisphere(path: str) -> str:
    return HEMISPHERE.sub("", path)


def joined_hemispheres(scans: Iterator[Scan], paths: list[str]) -> Iterator[Scan]:
    """One scan for each set of files whose paths differ in the hemisphere alone."""
    expected = Counter(map(without_hemisphere, paths))
    waiting: dict[str, list[Scan]] = defaultdict(list)
    for scan in scans:
        source = without_hemisphere(scan.source)
        waiting[source].append(scan)
        if len(waiting[source]) < expected[source]:
            continue
        parts = sorted(waiting.pop(source), key=_structures)
        structures = tuple(structure for part in parts for structure in _structures(part))
        if len(dict(structures)) < len(parts) or len({len(part.values) for part in parts}) > 1:
            raise InvalidInputError(
                f"{listing(part.source for part in parts)} are not two hemispheres with equally "
                "many maps. Use options.files to pick files of one kind."
            )
        values = np.hstack([part.values for part in parts])
        yield replace(scan, source=source, values=values, space=_space(structures))


def _structures(scan: Scan) -> Structures:
    return cast(Structures, scan.space and scan.space.signature)


def _space(structures: Structures) -> Space:
    return Space(
        structures,
        lambda: [name for key, count in structures for name in vertex_names(key, range(count))],
        lambda times: Vertices(structures=dict(structures), times=times),
    )


def _metadata(element: ElementTree.Element, name: str) -> str:
    entries = element.iterfind("MetaData/MD")
    found = (each for each in entries if each.findtext("Name", "").strip() == name)
    return next((each.findtext("Value", "").strip() for each in found), "")


def _shape(array: ElementTree.Element) -> list[int]:
    axes = range(int(array.attrib["Dimensionality"]))
    return [abs(int(array.attrib[f"Dim{axis}"])) for axis in axes]


def _values(array: ElementTree.Element, name: str) -> Array:
    """nibabel would expand the array before it looks at its size, and follow external files."""
    if array.get("Intent") in NO_MEASUREMENTS:
        raise InvalidInputError(f"{listing([name])} is a mesh or an atlas, with no measurements.")
    text, encoding, shape = array.findtext("Data", ""), array.get("Encoding"), _shape(array)
    dtype = data_type_codes.dtype[array.attrib["DataType"]]
    if encoding == "ASCII":
        values = np.loadtxt(text.splitlines(), dtype, ndmin=1)
    elif encoding in ("Base64Binary", "GZipBase64Binary"):
        content = base64.b64decode(text)
        if encoding == "GZipBase64Binary":
            stream = zlib.decompressobj()
            content = stream.decompress(content, math.prod(shape) * dtype.itemsize + 1)
            if not stream.eof:
                raise InvalidInputError(f"{listing([name])} holds more values than it says.")
        order = ">" if array.get("Endian") == "BigEndian" else "<"
        values = np.frombuffer(content, dtype.newbyteorder(order))
    else:
        raise InvalidInputError(f"{listing([name])} keeps its values in another file.")
    by_column = array.get("ArrayIndexingOrder") == "ColumnMajorOrder"
    return values.reshape(shape, order="F" if by_column else "C")
