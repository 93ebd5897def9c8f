"""GIFTI files of values on a surface, one for each hemisphere."""

import base64
import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast
from xml.etree import ElementTree

import numpy as np
from nibabel.gifti import GiftiImage

from crossmode.data.geometry import Vertices, vertex_names
from crossmode.data.readers.imaging.scans import Scan, Space
from crossmode.data.readers.imaging.variables import check_values
from crossmode.data.readers.upload import File
from crossmode.errors import InvalidInputError, listing
from crossmode.limits import Limits

HEMISPHERE = re.compile(r"(?<![^/_.-])(?:hemi-)?(L|R|lh|rh|left|right)[/_.]")
NO_MEASUREMENTS = ("NIFTI_INTENT_POINTSET", "NIFTI_INTENT_TRIANGLE", "NIFTI_INTENT_LABEL")
TIME_SERIES_INTENT = 2001
Structures = tuple[tuple[str, int], ...]


def read_gifti(file: File, limits: Limits) -> tuple[Scan, list[str] | None]:
    """The scan, and the names of its maps unless they are time points."""
    content = file.path.read_bytes()
    _check_arrays(content, file.name, limits)
    image: Any = GiftiImage.from_bytes(content)
    values = np.vstack([np.atleast_2d(array.data.T) for array in image.darrays])
    structure = image.meta.get("AnatomicalStructurePrimary", "")
    if not structure.isalpha() or structure == "Invalid":
        found = HEMISPHERE.findall(file.name)
        structure = (
            {"l": "CortexLeft", "r": "CortexRight"}[found[-1][0].lower()] if found else "vertex"
        )
    space = _space(((structure, values.shape[1]),))
    scan = Scan(file.name, "series" if len(values) > 1 else "map", values, space)
    timed = image.darrays[0].intent == TIME_SERIES_INTENT
    return scan, None if timed else [array.meta.get("Name", "") for array in image.darrays]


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


def _check_arrays(content: bytes, name: str, limits: Limits) -> None:
    """nibabel expands an array before it looks at its size."""
    total = 0
    for array in ElementTree.fromstring(content).iter("DataArray"):
        encoding = array.get("Encoding")
        if encoding == "ExternalFileBinary":
            raise InvalidInputError(f"{listing([name])} keeps its values in another file.")
        if array.get("Intent") in NO_MEASUREMENTS:
            raise InvalidInputError(
                f"{listing([name])} is a mesh or an atlas, with no measurements."
            )
        size = abs(math.prod(int(n) for key, n in array.items() if re.fullmatch(r"Dim\d", key)))
        total += size
        check_values(name, (total,), np.dtype(np.float32), limits)
        if encoding == "GZipBase64Binary":
            packed = base64.b64decode(array.findtext("Data", ""))
            if len(zlib.decompressobj().decompress(packed, 8 * size + 1)) > 8 * size:
                raise InvalidInputError(f"{listing([name])} holds more values than it says.")
