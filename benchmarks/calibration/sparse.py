"""How often the held-out test of sparse PLS and CCA declares a false component, and its power.

python -m benchmarks.calibration.sparse [--sets 1000] [--method sparse_pls] [--variables] [CASE ...]
"""

import argparse
from dataclasses import dataclass

import numpy as np

from crossmode.core.association.pipeline import Inference, null_model
from crossmode.core.association.sample import Cells, Sample
from crossmode.core.association.significance import FAR_ABOVE_LEVEL
from crossmode.core.association.sparse import Sparse, SparseStudy, held_out_significance
from crossmode.core.association.sparse_pipeline import associate_sparse
from crossmode.core.association.stability import BootstrapPlan
from crossmode.core.confounds import Confounds
from crossmode.core.parallel import Work
from crossmode.core.resampling import Bootstraps, Dependence
from crossmode.core.tiles import TiledMatrix
from crossmode.execution.threads import single_threaded_blas

LEVEL = 0.05
BOUND = 0.07
FDR_BOUND = 0.075
PERMUTATIONS = 199
BOOTSTRAPS = 50
METHODS = {
    "sparse_pls": {"canonical": False},
    "sparse_cca": {"canonical": True},
    # Several times quicker to simulate.
    "sparse_cca_fixed": {"canonical": True, "penalty": 0.3, "y_penalty": 0.0},
}


@dataclass(frozen=True)
class Case:
    """Each true component lies in five variables of X and two of Y."""

    true: int = 0
    n: int = 100
    p: int = 30
    q: int = 5
    strength: float = 0.9
    correlated: bool = False
    heavy_tails: bool = False
    confounds: int = 0
    groups: int = 1
    family: int = 1


CASES = {
    "none": Case(p=120, correlated=True),
    "one": Case(true=1, p=120, correlated=True),
    "two": Case(true=2, n=150),
    "heavy-tails": Case(true=1, heavy_tails=True),
    "confounds": Case(confounds=10),
    "confounds-one": Case(true=1, confounds=10),
    "groups": Case(groups=2, confounds=2),
    "groups-one": Case(true=1, groups=2, confounds=2),
    "families": Case(n=120, family=3),
    "families-one": Case(true=1, n=120, family=3),
}


def simulate(case: Case, seed: int) -> tuple[np.ndarray, Sample, Dependence]:
    random = np.random.default_rng([seed, *repr(case).encode()])
    family, group = np.arange(case.n) // case.family, np.arange(case.n) % case.groups
    latent, confounds = (random.normal(size=(case.n, k)) for k in (case.true, case.confounds))
    sides = []
    for width, support in ((case.p, 5), (case.q, 2)):
        size = case.n, width
        values = (
            random.standard_t(3, size) / 3**0.5 if case.heavy_tails else random.normal(size=size)
        )
        if case.correlated:
            values += random.normal(size=(case.n, 2)) @ random.normal(scale=0.5, size=(2, width))
        if case.family > 1:
            values = (values + random.normal(size=size)[family]) / 2**0.5
        values[:, : support * case.true] += case.strength * latent.repeat(support, axis=1)
        # Groups differ in mean and in spread, on both sides.
        values = values * (1 + group[:, None]) + group[:, None] * random.normal(size=width)
        sides.append(values + confounds @ random.normal(size=(case.confounds, width)))
    sample = Sample(sides[1], Confounds.numeric(confounds), Cells(group, groups=case.groups))
    clusters = [family] if case.family > 1 else []
    return sides[0], sample, Dependence.of(np.arange(case.n), clusters)


def declared(method: str, case: Case, seed: int) -> int:
    """How many components pass the test."""
    x, sample, dependence = simulate(case, seed)
    variant = Sparse(**METHODS[method], units=dependence.unit, seed=seed)
    model = null_model(variant, sample, dependence, PERMUTATIONS, seed)
    study = SparseStudy(variant, TiledMatrix.of(x), sample)
    # Stopping at the first failure is quicker, and declares the same components.
    found = held_out_significance(study, model, LEVEL / FAR_ABOVE_LEVEL, Work())
    return int((found.p_value <= LEVEL).sum())


def rates(method: str, case: Case, sets: int) -> tuple[float, float]:
    """The share of data sets with a false component, and with all the true ones."""
    with single_threaded_blas():
        counts = np.array([declared(method, case, seed) for seed in range(sets)])
    return float((counts > case.true).mean()), float((counts >= case.true).mean())


def false_discoveries(method: str, case: Case, seed: int) -> list[float]:
    """The false share of the first component's discoveries in X and in Y, and the power in X."""
    x, sample, dependence = simulate(case, seed)
    variant = Sparse(**METHODS[method], units=dependence.unit, seed=seed)
    plan = BootstrapPlan(Bootstraps.of(dependence, BOOTSTRAPS, seed), dependence.unit)
    model = null_model(variant, sample, dependence, PERMUTATIONS, seed)
    inference = Inference(model, components=1, bootstrap=plan)
    found = associate_sparse(variant, TiledMatrix.of(x), sample, inference, Work()).bootstrap
    in_x, in_y = (side.q_value[:, 0] <= LEVEL for side in (found.x, found.y))
    return [
        in_x[5 * case.true :].sum() / max(in_x.sum(), 1),
        in_y[2 * case.true :].sum() / max(in_y.sum(), 1),
        in_x[: 5 * case.true].sum() / 5,
    ]


def component_row(method: str, case: Case, sets: int) -> tuple[bool, str]:
    false, power = rates(method, case, sets)
    return false <= BOUND, f"{false:.3f} | {f'{power:.2f}' if case.true else ''}"


def variable_row(method: str, case: Case, sets: int) -> tuple[bool, str]:
    with single_threaded_blas():
        x, y, power = np.mean([false_discoveries(method, case, seed) for seed in range(sets)], 0)
    return max(x, y) <= FDR_BOUND, f"X {x:.3f}, Y {y:.3f} | {power:.2f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--sets", type=int, default=1_000)
    parser.add_argument("--method", choices=METHODS)
    parser.add_argument("--variables", action="store_true", help="test variables, not components")
    arguments = parser.parse_args()
    row, names, measure = component_row, list(CASES), "Any false component"
    if arguments.variables:
        row, names, measure = variable_row, ["one"], "False discovery rate"
    print(f"| Method | Case | {measure} | Power |\n|---|---|--:|--:|")
    missed = 0
    for method in [arguments.method] if arguments.method else METHODS:
        for name in arguments.cases or names:
            holds, cells = row(method, CASES[name], arguments.sets)
            missed += not holds
            print(f"| {method} | {name} | {cells} |", flush=True)
    return missed


if __name__ == "__main__":
    raise SystemExit(main())
