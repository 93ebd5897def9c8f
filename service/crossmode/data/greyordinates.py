"""The brain axis of a CIFTI file: a name for each place on it, and a compact copy of it."""

from functools import lru_cache
from typing import Any

from nibabel import cifti2
from nibabel.cifti2.parse_cifti2 import Cifti2Parser

from crossmode.data.geometry import pack, unpack, vertex_names, voxel_names


def place_names(axis: Any) -> list[str]:
    """A parcel's name, `CortexLeft_120` for a vertex, or `ThalamusLeft_49_52_30` for a voxel."""
    if isinstance(axis, cifti2.ParcelsAxis):
        return [str(name) for name in axis.name]
    names = []
    for structure, _, model in axis.iter_structures():
        # As GIFTI spells it: CIFTI_STRUCTURE_CORTEX_LEFT is CortexLeft.
        stem = structure.removeprefix("CIFTI_STRUCTURE_").title().replace("_", "")
        if structure in axis.nvertices:
            names += vertex_names(stem, model.vertex.tolist())
        else:
            names += voxel_names(model.voxel, stem)
    return names


def pack_axis(axis: Any) -> str:
    return pack(cifti2.Cifti2Header.from_axes((axis,)).to_xml())


def unpack_axis(packed: str) -> Any:
    return parse_axis(unpack(packed))


@lru_cache(maxsize=8)
def parse_axis(xml: bytes) -> Any:
    """The first axis of a CIFTI header."""
    parser: Any = Cifti2Parser()
    parser.parse(string=xml)
    return parser.header.get_axis(0)
