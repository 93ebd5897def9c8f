"""The one pipeline that serves every variant."""

from dataclasses import dataclass, field

import numpy as np

from crossmode.core.arrays import Floats, Mask
from crossmode.core.association.adjustment import Adjustment
from crossmode.core.association.bootstrap import bootstrap, for_resampling
from crossmode.core.association.factor import TileSource, thin_factor
from crossmode.core.association.fit import Fit, Solution, describe
from crossmode.core.association.fold import Outline
from crossmode.core.association.nulls import NullModel
from crossmode.core.association.sample import Sample
from crossmode.core.association.significance import Significance, TestName, component_significance
from crossmode.core.association.split_half import Halving
from crossmode.core.association.stability import Bootstrap, BootstrapPlan
from crossmode.core.association.validation import Validation, cross_validate
from crossmode.core.association.variant import Variant
from crossmode.core.parallel import Work
from crossmode.core.resampling import Dependence, Draws, Permutations, SignFlips
from crossmode.core.splits import Split
from crossmode.core.tiles import TiledMatrix
from crossmode.errors import InvalidInputError


class NothingToDecomposeError(InvalidInputError):
    def __init__(
        self,
        detail: str = "There is nothing to decompose: every column of X, or of Y, is constant once "
        "the cells and confounds are removed. Select other columns, or fewer confounds.",
    ) -> None:
        super().__init__(detail)


@dataclass(frozen=True, eq=False)
class Inference:
    """What is asked for beyond the fit. Each part is off until it is given."""

    null_model: NullModel | None = None
    test: TestName = "sequential"
    level: float = 0.05
    # How many components to describe. By default, up to the last one that passes the test.
    components: int | None = None
    bootstrap: BootstrapPlan | None = None
    splits: list[Split] = field(default_factory=list)
    # Held-out scores have their own null, since a classical test's draws may not suit them.
    held_out_model: NullModel | None = None
    halves: list[Split] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Association:
    solution: Solution
    significance: Significance | None = None
    bootstrap: Bootstrap | None = None
    validation: Validation | None = None
    # (halvings, 2, described components): X's reliability, then Y's.
    reliability: Floats | None = None
    # What else a variant has to say of each component, by name.
    details: dict[str, Floats] = field(default_factory=dict)


def null_model(
    variant: Variant,
    sample: Sample,
    dependence: Dependence,
    count: int,
    seed: int,
    test: TestName = "sequential",
) -> NullModel:
    draws: Draws
    if test == "sequential" and variant.flips:
        draws = SignFlips.of(dependence, count, seed)
    elif variant.views[0].within:
        draws = Permutations.of(dependence, count, seed, sample.cells.codes)
    else:
        repeated = sample.cells.conditions > 1
        draws = Permutations.of(dependence, count, seed, within_subject=repeated)
    return NullModel(draws, dependence, seed)


def associate(
    variant: Variant, x: TiledMatrix, sample: Sample, inference: Inference, work: Work
) -> Association:
    source = TileSource(x, variant.views, Adjustment.fit(sample))
    factor = thin_factor(source, work.stage(0, 0.05))
    fit = Fit.of(variant, sample, source, factor) if factor.values.any() else None
    if fit is None or not fit.modes.singular.any():
        raise NothingToDecomposeError
    if not inference.halves or fit.factor.values.shape == factor.values.shape:
        factor = fit.factor  # The unreduced one is needed only by halves, which reduce it anew.
    significance = None
    if model := inference.null_model:
        significance = component_significance(
            fit, model, inference.test, inference.level, work.stage(0.05, 0.25)
        )
    passed = passing(len(fit.modes.singular), significance, inference)
    described, solution = describe(fit, len(passed), work.stage(0.25, 0.3))
    resampled = validation = reliability = None
    if halves := inference.halves:
        halving = Halving(variant, sample, source.adjustment, factor, x.shape[1], len(passed))
        reliability = np.array(
            list(work.stage(0.3, 0.35).map(Halving.reliability, halving, halves))
        )
        del halving
    outline, turn = Outline.of(fit), 0.65 if inference.splits else 1
    del factor, fit  # They may be as large as X, and what follows makes its own.
    if plan := inference.bootstrap:
        described = for_resampling(described, plan)
        resampled = bootstrap(described, solution, plan, passed, work.stage(0.35, turn))
    del described
    if splits := inference.splits:
        model = inference.held_out_model and inference.held_out_model.held()
        validation = cross_validate(outline, splits, model, solution.x_scores, work.stage(turn, 1))
    details = variant.details(solution.singular)
    return Association(solution, significance, resampled, validation, reliability, details)


def passing(n_components: int, significance: Significance | None, inference: Inference) -> Mask:
    """For each component to describe, whether it has passed. With no test, none has failed."""
    passed = np.full(n_components, significance is None)
    count = 1
    if significance:
        passed[: len(significance.p_value)] = significance.p_value <= inference.level
        count = int(np.flatnonzero(passed).max(initial=0)) + 1
    return passed[: inference.components or count]
