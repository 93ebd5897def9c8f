"""A large and a small file of each format, with the script that a lab would write to read it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Sample:
    work: str
    path: Path
    peer: str
    # It gives the dataset's matrix, or a frame that has its columns.
    script: Callable[[], Any]
    options: dict[str, Any] = field(default_factory=dict)
    companions: dict[str, Path] = field(default_factory=dict)


def numbers_of(answer: Any) -> np.ndarray:
    return answer if isinstance(answer, np.ndarray) else answer.select_dtypes("number").to_numpy()
