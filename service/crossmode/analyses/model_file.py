"""A stored model as one .npz file: its arrays by name, and its card and provenance as JSON text.

`numpy.load` reads all of it without pickle.
"""

import io
import zipfile
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
from pydantic import BaseModel

from crossmode.analyses.result import FittedModel, ModelCard, Provenance
from crossmode.errors import InvalidInputError

MEDIA_TYPE = "application/octet-stream"
HEADER = "header"


class Header(BaseModel, frozen=True):
    format: Literal["crossmode-model-1"]
    card: ModelCard
    provenance: Provenance


def write_model(model: FittedModel, provenance: Provenance) -> bytes:
    header = Header(format="crossmode-model-1", card=model.card, provenance=provenance)
    entries = {**model.arrays, HEADER: np.array(header.model_dump_json().encode())}
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **entries)
    return file.getvalue()


def read_model(file: str | Path | BinaryIO) -> tuple[FittedModel, Provenance]:
    try:
        with np.load(file, allow_pickle=False) as entries:
            header = Header.model_validate_json(entries[HEADER].item())
            arrays = {name: entries[name] for name in entries if name != HEADER}
    except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InvalidInputError(
            "This is not a crossmode model file, or it is damaged. Download the model again from "
            "GET /v1/models/{id}/file."
        ) from error
    return FittedModel(header.card, arrays), header.provenance
