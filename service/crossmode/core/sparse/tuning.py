"""Choose a penalty on a path, and leave the path once it has nothing more to give."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

# Shares of the least λ that selects nothing.
PENALTIES: Sequence[float] = tuple(np.geomspace(0.9, 1e-3, 30).tolist())
CLEAR_RISE = 1.01
# A further component must lower the validation error by this share.
RANK_GAIN = 0.005


@dataclass(frozen=True)
class Patience:
    # A path has turned when its error is clearly above its best, this many penalties later.
    steps: int
    # Once a model is saturated, a step that lowers the error by a smaller share is the last.
    least_gain: float
    # The sparsest model wins whose error is within this share of the least.
    slack: float = 0.0


FINE = Patience(steps=2, least_gain=0.003)
# For a path through every other penalty.
COARSE = Patience(steps=1, least_gain=0.03)


def best_on_path(trials: Iterable[tuple[float, bool]], patience: Patience) -> int:
    """The winner's position. A trial is an error, and whether its model is saturated."""
    errors: list[float] = []
    for error, saturated in trials:
        stalled = saturated and error > (1 - patience.least_gain) * min(errors, default=np.inf)
        errors.append(error)
        best = int(np.argmin(errors))
        if stalled or (len(errors) > best + patience.steps and error > CLEAR_RISE * errors[best]):
            break
    return int(np.argmax(np.array(errors) <= errors[best] * (1 + patience.slack)))
