"""False components, held-out p-values and false discoveries among variables, with power.

python -m benchmarks.calibration.association [--datasets N] [NAME …] prints a Markdown row for each
case whose name starts with one of the names, and exits with the number that miss their bound.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks.calibration.association_worlds import Study, World
from crossmode.core.association.pipeline import Association, Inference, associate, null_model
from crossmode.core.association.stability import BootstrapPlan, Stability
from crossmode.core.parallel import Work, generator
from crossmode.core.resampling import Bootstraps
from crossmode.core.splits import kfold_splits
from crossmode.execution.threads import single_threaded_blas

LEVEL, PERMUTATIONS, HELD_OUT_PERMUTATIONS, BOOTSTRAPS = 0.05, 39, 19, 50
FALSE_COMPONENT_BOUND, FALSE_DISCOVERY_BOUND = 0.07, 0.075
VARIABLES_IN_BLOCK = 4


def _run(study: Study, **inference: object) -> Association:
    return associate(study.variant, study.x, study.sample, Inference(**inference), Work())


def components(world: World, number: int, true: int, test: str = "sequential") -> tuple[float, ...]:
    """Was a false component declared? Were all the true ones?"""
    study = world.draw(true, generator(true, repr(world), number))
    model = null_model(study.variant, study.sample, study.dependence, PERMUTATIONS, number, test)
    passed = _run(study, null_model=model, test=test).significance.p_value <= LEVEL
    return passed[true:].any(), passed[:true].sum() == true


def held_out(world: World, number: int, true: int) -> tuple[float, ...]:
    """Was the first component's held-out correlation significant?"""
    study = world.draw(true, generator(true, repr(world), number))
    model = null_model(study.variant, study.sample, study.dependence, HELD_OUT_PERMUTATIONS, number)
    strata = study.variant.strata(study.sample)
    splits = kfold_splits(study.dependence.unit, 3, number, strata=strata)
    return (_run(study, splits=splits, held_out_model=model).validation.p_value[0] <= LEVEL,)


def variables(
    world: World, number: int, true: int, test: str = "cross_loading"
) -> tuple[float, ...]:
    """The false and the found shares among X's variables, its blocks and Y's variables.

    A variable counts as false on a component even if it carries the other true one.
    """
    found, shares = _bootstrapped(world, number, true, test), []
    for index, saliences in enumerate(found.solution.x.salience.T):
        own = np.argmax([np.square(saliences[world.x_support(k)]).sum() for k in range(true)])
        sides = _sides(world, found, [own])
        shares.append([_shares(side.q_value[:, index] <= LEVEL, real) for side, real in sides])
    return tuple(np.mean(shares, axis=0).ravel())


def tied_variables(world: World, number: int, true: int) -> tuple[float, ...]:
    """The same for the joint test of two components, or NaN if they were not found to be tied."""
    found = _bootstrapped(world, number, true)
    shares = [
        _shares(side.joint_q_value[:, 0] <= LEVEL, real) if found.bootstrap.ties else [np.nan] * 2
        for side, real in _sides(world, found, range(true))
    ]
    return tuple(np.ravel(shares))


def _bootstrapped(world: World, number: int, true: int, test: str = "cross_loading") -> Association:
    study = world.draw(true, generator(true, repr(world), number))
    draws = Bootstraps.of(study.dependence, BOOTSTRAPS, number, study.variant.strata(study.sample))
    block_of = np.arange(world.p) // VARIABLES_IN_BLOCK
    plan = BootstrapPlan(draws, study.dependence.unit, test=test, block_of=block_of)
    return _run(study, components=true, bootstrap=plan)


def _sides(
    world: World, found: Association, carried: Sequence[int]
) -> list[tuple[Stability, np.ndarray]]:
    """Each family of tests, with its members that carry any of these true components."""
    x, y = (np.any([*map(of, carried)], axis=0) for of in (world.x_support, world.y_support))
    sides = [(found.bootstrap.x, x), (found.bootstrap.networks, x[::VARIABLES_IN_BLOCK])]
    if world.method in ("pls", "cca", "ridge cca"):
        sides.append((found.bootstrap.y, np.tile(y, world.groups * world.conditions)))
    return sides


def _shares(declared: np.ndarray, real: np.ndarray) -> tuple[float, float]:
    return (declared & ~real).sum() / max(declared.sum(), 1), declared[real].mean()


@dataclass(frozen=True)
class Case:
    measure: Callable[..., tuple[float, ...]]
    world: World
    true: int = 1
    # A test of published work, in place of the default one. It has no bound to meet.
    test: str | None = None

    def rates(self, datasets: int) -> tuple[list[float], list[float]]:
        """The rates of error, and the powers."""

        def mean(true: int, count: int = datasets) -> list[float]:
            measure = partial(self.measure, test=self.test) if self.test else self.measure
            return list(np.nanmean([measure(self.world, i, true) for i in range(count)], axis=0))

        if self.measure is held_out:
            return mean(0), mean(self.true, max(datasets // 5, 1))
        found = mean(self.true)
        without = mean(0)[:1] if self.measure is components else []
        return without + found[::2], found[1::2]

    @property
    def bound(self) -> float:
        if self.test:
            return 1
        of_components = self.measure in (components, held_out)
        return FALSE_COMPONENT_BOUND if of_components else FALSE_DISCOVERY_BOUND


WIDE = 300
COMPONENTS = {
    "pls": Case(components, World("pls")),
    "pls, wide, correlated, two true": Case(
        components, World("pls", p=WIDE, correlated=True, strength=1.5), 2
    ),
    "pls, very wide, general factor in Y": Case(
        components, World("pls", p=5 * WIDE, general_factor=1)
    ),
    "pls, 10 confounds, heavy tails": Case(
        components, World("pls", p=WIDE, confounds=10, heavy_tails=True)
    ),
    "pls, groups, conditions, confounds": Case(
        components, World("pls", n=40, q=3, groups=2, conditions=2, confounds=3)
    ),
    "pls, wide, groups, confounds": Case(
        components, World("pls", p=WIDE, q=3, groups=3, confounds=3)
    ),
    "pls, wide, families": Case(components, World("pls", p=WIDE, families=True, confounds=3)),
    "pls, sites, families": Case(components, World("pls", n=80, sites=4, families=True)),
    "pls_da": Case(components, World("pls_da", groups=3, strength=0.8)),
    "pls_da, wide, confounds, families": Case(
        components, World("pls_da", p=WIDE, groups=3, confounds=3, families=True)
    ),
    "pls_da, sites": Case(components, World("pls_da", n=80, groups=3, sites=4)),
    "task, groups, two true": Case(components, World("task", groups=4), 2),
    "task, groups, conditions": Case(
        components, World("task", n=30, groups=2, conditions=3, strength=0.5, correlated=True)
    ),
    "task, wide, confounds, families": Case(
        components, World("task", p=WIDE, groups=3, confounds=3, families=True)
    ),
    "task, within_condition, confounds": Case(
        components,
        World("task", n=40, groups=2, conditions=3, centring="within_condition", confounds=3),
    ),
    "task, sites": Case(components, World("task", n=80, groups=3, sites=4)),
    "contrasts of means, confounds, families": Case(
        components, World("mean contrasts", groups=3, confounds=3, families=True)
    ),
    "contrasts of means, wide, conditions": Case(
        components, World("mean contrasts", n=30, p=WIDE, groups=2, conditions=3, strength=0.5)
    ),
    "contrasts of correlations, confounds": Case(
        components, World("correlation contrasts", n=90, q=3, groups=3, confounds=3)
    ),
    "multiblock, groups, confounds": Case(
        components, World("multiblock", n=80, q=3, groups=2, confounds=3)
    ),
    "multiblock, wide, conditions, families": Case(
        components, World("multiblock", n=50, p=WIDE, q=3, conditions=2, families=True)
    ),
    "cca, two true": Case(components, World("cca", n=100, p=10, strength=1.3), 2),
    "cca, reduced, 10 confounds": Case(components, World("cca", n=80, p=WIDE, confounds=10)),
    "cca, families, heavy tails": Case(
        components, World("cca", n=100, p=10, families=True, heavy_tails=True)
    ),
    "ridge cca, wide, confounds, families": Case(
        components, World("ridge cca", p=WIDE, confounds=3, families=True, strength=1.5)
    ),
    "pca, confounds": Case(components, World("pca", confounds=3)),
    "pca, wide, confounds, families": Case(
        components, World("pca", n=30, p=WIDE, confounds=3, families=True)
    ),
}
HELD_OUT = {
    "pls, wide, confounds, families": Case(
        held_out, World("pls", p=WIDE, confounds=3, families=True)
    ),
    "pls, groups": Case(held_out, World("pls", n=80, q=3, groups=2)),
    "pls_da, wide, confounds": Case(held_out, World("pls_da", p=WIDE, groups=2, confounds=3)),
    "task, wide, conditions, confounds": Case(
        held_out, World("task", n=30, p=WIDE, groups=2, conditions=2, confounds=3)
    ),
    "multiblock, confounds": Case(held_out, World("multiblock", n=80, q=3, groups=2, confounds=3)),
    "cca, reduced": Case(held_out, World("cca", p=WIDE)),
}
VARIABLES = {
    "pls": Case(variables, World("pls", n=100, p=200, strength=0.7)),
    "pls, correlated": Case(variables, World("pls", n=100, p=200, correlated=True)),
    "pls, two of similar strength": Case(variables, World("pls", n=100, p=200, second=0.9), 2),
    "pls, confounds, families": Case(
        variables, World("pls", n=100, p=200, confounds=5, families=True)
    ),
    "pls, groups, confounds": Case(variables, World("pls", n=100, p=200, groups=2, confounds=3)),
    "pls_da, confounds": Case(
        variables, World("pls_da", n=100, p=200, groups=2, confounds=3, strength=0.6)
    ),
    "task, conditions, confounds": Case(
        variables, World("task", n=100, p=200, groups=2, conditions=2, confounds=3, strength=0.3)
    ),
    "multiblock": Case(variables, World("multiblock", n=100, p=200, groups=2)),
    "contrasts of means": Case(
        variables, World("mean contrasts", n=100, p=200, groups=3, strength=0.6), 2
    ),
    "cca, reduced": Case(variables, World("cca", n=100, p=200)),
    "pca": Case(variables, World("pca", n=100, p=40)),
}
TIED = {
    name: Case(tied_variables, world, 2)
    for name, world in {
        "pls, two of similar strength": VARIABLES["pls, two of similar strength"].world,
        "pls, correlated, confounds, families": World(
            "pls", n=100, p=200, second=1, correlated=True, confounds=3, families=True
        ),
        "pls, groups": World("pls", n=100, p=200, second=1, groups=2),
        "task": World("task", n=100, p=200, second=1, groups=3, strength=0.5),
        "cca, reduced": World("cca", n=100, p=200, second=1),
        "pca": World("pca", n=100, p=40, second=1),
    }.items()
}
PUBLISHED = {
    "same_index": Case(components, World("pls"), test="same_index"),
    "rotated": Case(components, World("pls"), test="rotated"),
    "loading, correlated": replace(VARIABLES["pls, correlated"], test="loading"),
    "loading, two of similar strength": replace(
        VARIABLES["pls, two of similar strength"], test="loading"
    ),
}
CASES = {
    f"{kind}: {name}": case
    for kind, cases in (
        ("components", COMPONENTS),
        ("held out", HELD_OUT),
        ("variables", VARIABLES),
        ("tied", TIED),
        ("published", PUBLISHED),
    )
    for name, case in cases.items()
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--datasets", type=int, default=1000)
    options = parser.parse_args()
    missed = 0
    for name, case in CASES.items():
        if any(f"{name}.".startswith(start) for start in options.names):
            with single_threaded_blas():
                errors, powers = case.rates(options.datasets)
            missed += bool(max(errors) > case.bound)
            shown = [f"{rate:.3f}" for rate in errors], [f"{power:.2f}" for power in powers]
            size = f"{case.world.n} × {case.world.p}"
            print(
                f"| {name} | {size} | {' / '.join(shown[0])} | {' / '.join(shown[1])} |", flush=True
            )
    return missed


if __name__ == "__main__":
    sys.exit(main())
