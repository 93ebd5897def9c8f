"""The shape that a dataset's columns came in, so that weights can go back out in it."""

from typing import Literal

from pydantic import BaseModel

EDGE_SEPARATOR = "~"


class Edges(BaseModel, frozen=True):
    """Columns named `a~b`, where a and b are regions."""

    kind: Literal["edges"] = "edges"
    regions: list[str]
    symmetric: bool = True


Geometry = Edges
