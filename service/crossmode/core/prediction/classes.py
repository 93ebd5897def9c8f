"""Classification from predictions of a label's indicator columns."""

from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.prediction.metrics import defined_mean
from crossmode.core.statistics import ratio

# Rounding error must not decide between classes, or between subjects in the AUC.
DECIMALS = 12


def evidence(predicted: Floats, baseline: Floats, prior: Floats) -> Floats:
    """(…, rows, classes): what X adds to each class's chance, relative to its training share.

    Its largest entry is the choice that serves balanced accuracy, however rare a class is.
    """
    return ratio(predicted - baseline, prior, -np.inf).round(DECIMALS)


def choose(evidences: Floats) -> Indices:
    """A tie goes to the first class. One that the training rows lack is never chosen."""
    chosen: Indices = evidences.argmax(axis=-1)
    return chosen


def classes_of(indicators: Floats) -> Indices:
    """−1 where the label is missing."""
    return np.where((indicators == 1).any(axis=1), (indicators == 1).argmax(axis=1), -1)


@dataclass(frozen=True, eq=False)
class ClassMetrics:
    confusion: Floats  # (methods, observed class, predicted class): counts
    auc: Floats  # (methods,): each class against the rest, averaged over the classes

    @property
    def accuracy(self) -> Floats:
        return ratio(self.confusion.trace(0, -2, -1), self.confusion.sum(axis=(-2, -1)))

    @property
    def balanced_accuracy(self) -> Floats:
        """The mean recall of the classes that are present, if there are two or more."""
        recalls = ratio(self.confusion.diagonal(0, -2, -1), self.confusion.sum(axis=-1))
        return np.where((~np.isnan(recalls)).sum(axis=-1) > 1, defined_mean(recalls, -1), np.nan)


def score_classes(observed: Indices, evidences: Floats) -> ClassMetrics:
    """`observed` (rows,) against `evidences` (methods, rows, classes)."""
    observed, evidences = observed[observed >= 0], evidences[:, observed >= 0]
    n_classes = evidences.shape[-1]
    cells = observed * n_classes + choose(evidences)
    confusion = np.array([np.bincount(each, minlength=n_classes**2) for each in cells], dtype=float)
    areas = [
        [_area(each[observed == c, c], each[observed != c, c]) for c in range(n_classes)]
        for each in evidences
    ]
    return ClassMetrics(
        confusion.reshape(-1, n_classes, n_classes), defined_mean(np.array(areas), axis=1)
    )


def _area(members: Floats, others: Floats) -> float:
    """The chance that a member outranks another subject, counting a tie as half."""
    if not len(members) or not len(others):
        return np.nan
    others = np.sort(others)
    below = np.searchsorted(others, members) + np.searchsorted(others, members, "right")
    return float(below.sum() / (2 * len(members) * len(others)))
