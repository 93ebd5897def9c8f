"""Which components are real: the variant's own test, or one of the two classical ones."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from crossmode.core.arrays import Floats, Indices
from crossmode.core.association.design import Design
from crossmode.core.association.factor import FactorRows
from crossmode.core.association.fit import Fit
from crossmode.core.association.nulls import NullModel, Step
from crossmode.core.parallel import Work
from crossmode.core.resampling import Draws
from crossmode.core.statistics import permutation_p
from crossmode.core.tiles import spans

TestName = Literal["sequential", "same_index", "rotated"]
# Later components are not tested once a p-value is this many times the level.
FAR_ABOVE_LEVEL = 4


@dataclass(frozen=True, eq=False)
class Significance:
    """For the components that were tested, which are the first ones."""

    statistic: Floats  # (tested,)
    p_value: Floats  # (tested,)
    null: Floats  # (draws, tested)


def component_significance(
    fit: Fit, model: NullModel, test: TestName, level: float, work: Work
) -> Significance:
    if test != "sequential":
        return _run([ClassicalStep(fit, model.draws, test == "rotated")], model.draws, 1, work)
    model = model.held() if fit.variant.shares_draws else model
    steps = fit.variant.steps(fit.relation, fit.modes, model, fit.source, work.stage(0, 0.3))
    found = _run(steps, model.draws, FAR_ABOVE_LEVEL * level, work.stage(0.3, 1))
    return replace(found, p_value=fit.variant.familywise(found.p_value))


def _run(steps: Iterable[Step], draws: Draws, stop_above: float, work: Work) -> Significance:
    statistics: list[Floats] = []
    nulls: list[Floats] = []
    for step in steps:
        # How many steps there will be is unknown, so each takes half of the progress that is left.
        stage = work.stage(1 - 0.5 ** len(nulls), 1 - 0.5 ** (len(nulls) + 1))
        statistics.append(step.observed)
        nulls.append(np.vstack(list(stage.map(_null, step, spans(len(draws), step.batch_size)))))
        del step  # It holds a copy of F, and so will the next.
        if permutation_p(statistics[-1], nulls[-1]).max() > stop_above:
            break
    statistic, null = np.concatenate(statistics), np.hstack(nulls)
    return Significance(statistic, permutation_p(statistic, null), null)


def _null(step: Step, span: slice) -> Floats:
    return step.null(span)


@dataclass(frozen=True, eq=False)
class ClassicalStep:
    """Each singular value against the permuted one of its rank, or against ‖R_permᵀ v‖."""

    fit: Fit
    draws: Draws
    rotated: bool

    @property
    def observed(self) -> Floats:
        return self.fit.modes.singular

    @property
    def batch_size(self) -> int:
        return self.fit.batch_size

    def null(self, span: slice) -> Floats:
        """Correlations take Y's rows in each order, and means take X's."""
        variant, relation, modes = self.fit.variant, self.fit.relation, self.fit.modes
        x, orders = relation.x, self.draws.take(span)
        y = relation.y_scaler.residual(self.fit.sample.y, relation.adjustment.basis)
        if relation.layout.means.any():
            x = ReorderedRows(x.values, orders)
        permuted = variant.relate(x, y[orders], relation.adjustment, relation.layout)
        if self.rotated:
            return np.asarray(np.linalg.norm(modes.y.T @ permuted.matrix, axis=-1))
        return variant.decompose(permuted, len(modes.singular)).singular


@dataclass(frozen=True, eq=False)
class ReorderedRows(FactorRows):
    """The first view's rows in each of several orders, which may repeat a row."""

    orders: Indices

    def cross_view(self, design: Design, view: int) -> Floats:
        if not view:
            moved = np.zeros((*self.orders.shape, design.values.shape[-1]))
            np.add.at(moved, (np.arange(len(moved))[:, None], self.orders), design.values)
            design = replace(design, values=moved)
        return super().cross_view(design, view)
