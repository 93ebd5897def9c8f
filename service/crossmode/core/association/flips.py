"""Sign-flip tests of chosen directions among R's rows, which hold whatever the others contain."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.association.algebra import eigenpairs, extended
from crossmode.core.association.nulls import NullModel, Step
from crossmode.core.association.rearrangement import (
    NOISE_DRAWS,
    LargestRootStep,
    Rearrangement,
    signal_axes,
)
from crossmode.core.association.relation import Relation
from crossmode.core.resampling import SignFlips
from crossmode.core.statistics import ratio


def rank_steps(relation: Relation, singular: Floats, model: NullModel) -> Iterator[Step]:
    """Each singular value against the noise outside the stronger components."""
    axes = _signal_axes(relation, model)
    # Beside correlations, the remaining axes span all of the means, and with them the signal.
    restricted = bool(relation.layout.means.all())
    for index, observed in enumerate(singular):
        yield flip_step(relation, model, axes[:, index:], observed, restricted)


def flip_step(
    relation: Relation, model: NullModel, directions: Floats, observed: float, restricted: bool
) -> LargestRootStep:
    """Flip X's residuals: from all but the tested effects if `restricted`, else from every cell."""
    adjustment, parts = relation.adjustment, []
    if relation.layout.means.any():
        design = adjustment.transposed(relation.weights[0] @ directions, within=False)
        tested = extended(adjustment.nuisance[:, :0], design)
        effects = extended(adjustment.nuisance, relation.weights[0])
        removed = extended(tested, effects)[:, tested.shape[1] :]
        explained = None if restricted else tested
        parts.append(Rearrangement.of(design, relation.x.values[0], removed, model, explained))
    if not relation.layout.means.all():
        design = relation.weights[-1] @ directions
        parts.append(Rearrangement.of(design, relation.x.values[-1], adjustment.nuisance, model))
    return LargestRootStep(np.array([observed]), parts, model.draws)


def _signal_axes(relation: Relation, model: NullModel) -> Floats:
    """Within the range of the design."""
    possible = _design_range(relation.weights)
    # R's own axes are a basis that the order of Y's columns does not change.
    observed = relation.x.cross(relation.weights @ possible)
    turn = np.linalg.eigh(observed @ observed.T)[1]
    possible = possible @ turn
    flips = SignFlips.of(model.dependence, NOISE_DRAWS, model.seed + 1)
    step = flip_step(relation, model, possible, 0, restricted=False)
    axes: Floats = possible @ signal_axes(turn.T @ observed, step.parts, flips)
    return axes


def _design_range(weights: Floats) -> Floats:
    """An orthonormal basis of where R's columns can lie, whatever the units of R's rows."""
    gram = (weights.mT @ weights).sum(axis=0)
    lengths = np.sqrt(np.diag(gram))
    _, vectors = eigenpairs(ratio(gram, np.outer(lengths, lengths), 0))
    basis: Floats = np.linalg.qr(vectors * lengths[:, None])[0]
    return basis


@dataclass(frozen=True, eq=False)
class SideBySide:
    """Steps that have no order, so that none may stop the others."""

    steps: list[Step]

    @property
    def observed(self) -> Floats:
        return np.concatenate([step.observed for step in self.steps])

    @property
    def batch_size(self) -> int:
        return self.steps[0].batch_size

    def null(self, span: slice) -> Floats:
        return np.hstack([step.null(span) for step in self.steps])
