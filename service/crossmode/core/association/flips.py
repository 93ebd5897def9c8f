"""Sign-flip tests of chosen directions among R's rows, which hold whatever the others contain."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from crossmode.core.arrays import Floats
from crossmode.core.association.algebra import extended, singular_triplets
from crossmode.core.association.design import Design, written_out
from crossmode.core.association.largest_root import NOISE_DRAWS, LargestRootStep, signal_axes
from crossmode.core.association.nulls import NullModel, Step
from crossmode.core.association.rearrangement import HeldProducts, Rearrangement
from crossmode.core.association.relation import Relation
from crossmode.core.parallel import Work
from crossmode.core.resampling import SignFlips
from crossmode.core.statistics import ratio


def rank_steps(
    relation: Relation, singular: Floats, model: NullModel, work: Work
) -> Iterator[Step]:
    """Each singular value against the noise outside the stronger components."""
    axes = _signal_axes(relation, model)
    # Beside correlations, the remaining axes span all of the means, and with them the signal.
    restricted = bool(relation.layout.means.all())
    held = None if restricted else _correlations(relation, model, axes).hold(work)
    for index, observed in enumerate(singular):
        rest = held and replace(held, mixing=np.eye(axes.shape[1])[:, index:])
        yield flip_step(relation, model, axes[:, index:], observed, restricted, rest)


def flip_step(
    relation: Relation,
    model: NullModel,
    directions: Floats,
    observed: float,
    restricted: bool,
    held: HeldProducts | None = None,
) -> LargestRootStep:
    """Flip X's residuals: from all but the tested effects if `restricted`, else from every cell."""
    parts = []
    if not relation.layout.means.all():
        parts.append(_correlations(relation, model, directions).using(held))
    if relation.layout.means.any():
        parts.append(_means(relation, model, directions, restricted))
    return LargestRootStep(np.array([observed]), parts)


def _means(
    relation: Relation, model: NullModel, directions: Floats, restricted: bool
) -> Rearrangement:
    adjustment, means = relation.adjustment, relation.weights[0]
    design, mixing = adjustment.transposed(means.values, within=False), directions[means.place]
    basis, shape = np.linalg.qr(design)
    tested = basis @ extended(shape[:, :0], shape @ mixing)
    effects = extended(adjustment.nuisance, means.values)
    removed = extended(tested, effects)[:, tested.shape[1] :]
    explained = None if restricted else tested
    return Rearrangement.of(design, relation.x.values[0], removed, model, explained, mixing=mixing)


def _correlations(relation: Relation, model: NullModel, directions: Floats) -> Rearrangement:
    design = relation.weights[-1] @ directions
    return Rearrangement.of(design, relation.x.values[-1], relation.adjustment.nuisance, model)


def _signal_axes(relation: Relation, model: NullModel) -> Floats:
    """Within the range of the design."""
    possible = np.hstack([_design_range(design) for design in relation.weights])
    # R's own axes are a basis that the order of Y's columns does not change.
    observed = possible.T @ relation.matrix
    turn = np.linalg.eigh(observed @ observed.T)[1]
    possible = possible @ turn
    flips = SignFlips.of(model.dependence, NOISE_DRAWS, model.seed + 1)
    step = flip_step(relation, replace(model, draws=flips), possible, 0, restricted=False)
    axes: Floats = possible @ signal_axes(turn.T @ observed, step.parts)
    return axes


def _design_range(design: Design) -> Floats:
    """An orthonormal basis of where R's columns can lie, whatever the units of R's rows."""
    shape = np.asarray(np.linalg.qr(written_out([design]), mode="r"))
    lengths = np.linalg.norm(shape, axis=0)
    vectors = singular_triplets(ratio(shape, lengths, 0), None)[2]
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
