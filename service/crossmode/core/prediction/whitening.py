"""The metric Γ on the targets. Every kind is diagonal along the principal axes of Y."""

from typing import Literal

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.prediction.regression import Regression

Whitening = Literal["identity", "full", "shrinkage"] | int


def whitening_roots(regression: Regression, whitening: Whitening) -> Floats:
    """Γ^½ along the axes of `y_spectrum`."""
    values = regression.y_spectrum.eigenvalues
    if whitening == "identity":
        return np.ones(len(values))
    if whitening == "shrinkage":
        share, mean = ledoit_wolf(regression)
        return ((1 - share) * values + share * mean) ** -0.5
    roots = values**-0.5
    if whitening != "full":
        roots[whitening:] = 0
    return roots


def ledoit_wolf(regression: Regression) -> tuple[float, float]:
    """Shrink YᵀY by this share toward this multiple of I (Ledoit and Wolf 2004)."""
    y, values = regression.y, regression.y_spectrum.eigenvalues
    # Constant targets would drag the mean variance down.
    n_targets = int(np.count_nonzero(y.any(axis=0))) or 1
    mean, squares = values.sum() / n_targets, values @ values
    distance = squares - n_targets * mean**2
    noise = np.square(np.einsum("ij,ij->i", y, y)).sum() - squares / len(y)
    return (float(max(noise, 0) / distance) if distance > max(noise, 0) else 1.0), float(mean)
