"""False components and false discoveries of sparse PLS and CCA, with their power.

python -m benchmarks.calibration.sparse [--datasets N] [NAME …] prints a Markdown row for each case
whose name starts with one of the names, and exits with the number that miss their bound.
"""

import argparse
import sys

import numpy as np

from benchmarks.calibration.association import (
    BOOTSTRAPS,
    FALSE_COMPONENT_BOUND,
    FALSE_DISCOVERY_BOUND,
    LEVEL,
)
from benchmarks.calibration.association_worlds import World
from crossmode.core.association.pipeline import Inference, null_model
from crossmode.core.association.significance import FAR_ABOVE_LEVEL
from crossmode.core.association.sparse import Sparse, SparseStudy, held_out_significance
from crossmode.core.association.sparse_pipeline import associate_sparse
from crossmode.core.association.stability import BootstrapPlan
from crossmode.core.parallel import Work, generator
from crossmode.core.resampling import Bootstraps, Dependence
from crossmode.execution.threads import single_threaded_blas

PERMUTATIONS = 199


def _draw(method: str, world: World, true: int, number: int) -> tuple[SparseStudy, Dependence]:
    study = world.draw(true, generator(true, repr(world), number))
    variant = Sparse(canonical=method == "sparse_cca", units=study.dependence.unit, seed=number)
    return SparseStudy(variant, study.x, study.sample), study.dependence


def components(method: str, world: World, true: int, number: int) -> list[float]:
    """Was a false component declared? Were all the true ones?"""
    study, dependence = _draw(method, world, true, number)
    model = null_model(study.variant, study.sample, dependence, PERMUTATIONS, number)
    # Stopping at the first failure is quicker, and declares the same components.
    found = held_out_significance(study, model, LEVEL / FAR_ABOVE_LEVEL, Work())
    count = (found.p_value <= LEVEL).sum()
    return [count > true, count >= true]


def variables(method: str, world: World, true: int, number: int) -> list[float]:
    """The false and the found shares among the first component's variables, in X and in Y."""
    study, dependence = _draw(method, world, true, number)
    plan = BootstrapPlan(Bootstraps.of(dependence, BOOTSTRAPS, number), dependence.unit)
    inference = Inference(components=1, bootstrap=plan)
    found = associate_sparse(study.variant, study.x, study.sample, inference, Work()).bootstrap
    shares = []
    for side, real in ((found.x, world.x_support(0)), (found.y, world.y_support(0))):
        declared = side.q_value[:, 0] <= LEVEL
        shares += [(declared & ~real).sum() / max(declared.sum(), 1), declared[real].mean()]
    return shares


def rates(measure, method: str, world: World, true: int, datasets: int) -> tuple[np.ndarray, ...]:
    """The rates of error, and the powers."""
    with single_threaded_blas():
        means = np.mean([measure(method, world, true, number) for number in range(datasets)], 0)
    return means[::2], means[1::2]


WORLDS = {
    "wide, correlated": World("pls", n=100, p=120, correlated=True, strength=1.3),
    "10 confounds, heavy tails": World("pls", n=100, p=30, confounds=10, heavy_tails=True),
    "groups, confounds": World("pls", n=100, p=30, q=3, groups=2, confounds=2),
    "sites, families": World("pls", n=120, p=30, sites=3, families=True),
}
CASES = {
    **{
        f"{name}, {true} true": (components, world, true)
        for name, world in WORLDS.items()
        for true in (0, 1)
    },
    "2 true": (components, World("pls", n=150, p=30, strength=1.2), 2),
    "variables": (variables, WORLDS["wide, correlated"], 1),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--datasets", type=int, default=1000)
    options, missed = parser.parse_args(), 0
    for method in ("sparse_pls", "sparse_cca"):
        for case, (measure, world, true) in CASES.items():
            if not (name := f"{method}: {case}").startswith(tuple(options.names)):
                continue
            errors, powers = rates(measure, method, world, true, options.datasets)
            bound = FALSE_DISCOVERY_BOUND if measure is variables else FALSE_COMPONENT_BOUND
            missed += bool(errors.max() > bound)
            shown = [f"{rate:.3f}" for rate in errors], [f"{each:.2f}" for each in powers if true]
            print(f"| {name} | {' / '.join(shown[0])} | {' / '.join(shown[1])} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
