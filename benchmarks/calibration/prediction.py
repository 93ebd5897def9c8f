"""Do predictions mean what they say? python -m benchmarks.calibration.prediction [CASE …]

Each case simulates many studies, and prints a row of a Markdown table.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crossmode.core.confounds import Confounds
from crossmode.core.parallel import Work, generator
from crossmode.core.prediction.auto import Auto
from crossmode.core.prediction.canonical import Canonical
from crossmode.core.prediction.conformal import Conformal
from crossmode.core.prediction.held_out import HeldOut
from crossmode.core.prediction.metrics import score
from crossmode.core.prediction.partial import PartialSvd
from crossmode.core.prediction.problem import Problem
from crossmode.core.prediction.reduced_rank import ReducedRank
from crossmode.core.prediction.ridge import Ridge
from crossmode.core.prediction.significance import permutation_test
from crossmode.core.prediction.validation import cross_validate
from crossmode.core.resampling import Dependence, Permutations
from crossmode.core.splits import shuffle_splits
from crossmode.core.tiles import TiledMatrix
from crossmode.execution.threads import single_threaded_blas

DEFAULT_MODELS = [Auto(), ReducedRank(whitening=None), Canonical(), PartialSvd()]
# The fewest with which p can reach 0.05.
PERMUTATIONS = 19


@dataclass(frozen=True)
class World:
    n: int
    p: int
    q: int = 3
    signal: float = 0.0
    confounds: int = 0
    family: int = 1
    classes: bool = False
    heavy_tails: bool = False

    def draw(self, seed: int) -> Problem:
        """Confounds and families shape both X and Y, but only `signal` links the two."""
        random, units = generator(seed, "world"), np.arange(self.n) // self.family
        latent, confounds = (random.normal(size=(self.n, k)) for k in (1, self.confounds))

        def side(width: int) -> np.ndarray:
            values = random.normal(size=(self.n, width))
            if self.heavy_tails:
                values = random.standard_t(3, size=values.shape)
            values += confounds @ random.normal(size=(self.confounds, width))
            if self.family > 1:
                values += 1.5 * random.normal(size=(self.n, width))[units]
            return values

        x = side(self.p) + latent * random.normal(size=self.p)
        y = side(self.q) + self.signal * latent
        if self.classes:
            y = np.eye(2)[(y[:, 0] > np.median(y[:, 0])).astype(int)]
        return Problem(TiledMatrix.of(x), y, Confounds.numeric(confounds), units, seed=seed)


def rejects(world: World, seed: int) -> np.ndarray:
    """Whether tuned ridge has p ≤ 0.05 for the first target."""
    problem = world.draw(seed)
    strata = problem.y.argmax(axis=1) if world.classes else None
    splits = shuffle_splits(problem.units, 2, 0.25, seed, strata)
    dependence = Dependence.of(np.arange(world.n), [problem.units] * (world.family > 1))
    draws = Permutations.of(dependence, PERMUTATIONS, seed)
    return permutation_test(problem, splits, [Ridge()], draws, Work()).by_target[:, 0] <= 0.05


def held_out_r2(world: World, seed: int, declared: bool = True) -> np.ndarray:
    """Of each default model. Unless `declared`, the job knows of no confounds or families."""
    problem = world.draw(seed)
    if not declared:
        problem = Problem.of(problem.x.read(), problem.y, seed=seed)
    (split,) = shuffle_splits(problem.units, 1, 0.25, seed)
    trial = problem.prepare_split(split).with_targets(problem.y)
    predicted = np.array([trial.predict(method) for method in DEFAULT_MODELS])
    return score(problem.y[split.test], predicted, trial.baseline).r2.mean(axis=1)


def covers(world: World, seed: int) -> np.ndarray:
    """The share of 200 new subjects inside the 90% intervals of `auto`, and their half-width."""
    n, everyone = world.n, replace(world, n=world.n + 200).draw(seed)
    known, new = slice(n), slice(n, None)
    problem = Problem(
        everyone.x.select(known),
        everyone.y[known],
        everyone.confounds.take(known),
        everyone.units[known],
    )
    splits = shuffle_splits(problem.units, 8, 0.25, seed)
    validation = cross_validate(problem, splits, [Auto()], Work())
    held_out, (model,) = HeldOut(problem, splits, validation), validation.models
    conformal = Conformal.of(held_out.observed, held_out.predicted[0], held_out.rows)
    z = model.standardised(everyone.x.select(new), everyone.confounds.take(new))
    widths, y = conformal.half_widths(0.9), everyone.y[new]
    plain = np.quantile(np.abs(y - y.mean(axis=0)), 0.9, axis=0)
    return np.array([(np.abs(model.predict(z) - y) <= widths).mean(), (widths / plain).mean()])


def mean_over(measure: Callable[[int], np.ndarray], studies: int) -> np.ndarray:
    return np.mean([measure(seed) for seed in range(studies)], axis=0)


def _listed(values: np.ndarray) -> str:
    return ", ".join(f"{value:.3f}" for value in values)


def p_value_row(world: World, studies: int) -> tuple[str, str]:
    strong = replace(world, signal=1.5 if world.family > 1 or world.classes else 1.0)
    power = mean_over(partial(rejects, strong), studies // 10)
    return _listed(mean_over(partial(rejects, world), studies)), f"power {_listed(power)}"


def r2_row(world: World, studies: int) -> tuple[str, str]:
    undeclared = mean_over(partial(held_out_r2, world, declared=False), studies // 50)
    real = mean_over(partial(held_out_r2, replace(world, signal=1.0)), studies // 50)
    beside = f"`auto`: {undeclared[0]:.2f} if undeclared, {real[0]:.2f} with a true signal"
    return _listed(mean_over(partial(held_out_r2, world), studies)), beside


def coverage_row(world: World, studies: int) -> tuple[str, str]:
    coverage, width = mean_over(partial(covers, world), studies)
    return f"{coverage:.3f}", f"{width:.2f} of the width without X"


CASES: dict[str, tuple[Callable[[World, int], tuple[str, str]], World]] = {
    "p-plain": (p_value_row, World(48, 60)),
    "p-confounds": (p_value_row, World(48, 20, confounds=5)),
    "p-families": (p_value_row, World(60, 12, family=2)),
    "p-classes": (p_value_row, World(48, 60, classes=True)),
    "r2-confounds": (r2_row, World(400, 60, confounds=3)),
    "r2-confounds-wide": (r2_row, World(400, 500, confounds=3)),
    "r2-families": (r2_row, World(400, 60, family=2)),
    "r2-families-wide": (r2_row, World(400, 500, family=2)),
    "coverage-wide": (coverage_row, World(80, 120, signal=1.5)),
    "coverage-heavy-tails": (coverage_row, World(150, 15, signal=2, confounds=2, heavy_tails=True)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--datasets", type=int, default=1_000)
    arguments = parser.parse_args()
    print("| Case | n × p → q | Measured | Beside it |\n|---|---|---|---|")
    for name in arguments.cases or CASES:
        row, world = CASES[name]
        measured, beside = row(world, arguments.datasets)
        print(f"| {name} | {world.n} × {world.p} → {world.q} | {measured} | {beside} |", flush=True)


if __name__ == "__main__":
    with single_threaded_blas():
        main()
