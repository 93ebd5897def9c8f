"""Refuse, at submission, the models and options that the data cannot support."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from crossmode.analyses.predict.models import LowRankModel, ModelSpec, RidgeModel, Sweep
from crossmode.analyses.predict.spec import PredictSpec
from crossmode.analyses.splitting import FEWEST_FREE_ROWS
from crossmode.data.subjects import Subjects
from crossmode.errors import InvalidInputError, listing
from crossmode.limits import Limits

MOST_SWEEP_CELLS = 5_000


@dataclass(frozen=True)
class Shape:
    """Of the smallest training set."""

    n_rows: int
    n_features: int
    n_targets: int
    confound_rank: int

    @property
    def free_rows(self) -> int:
        return self.n_rows - 1 - self.confound_rank


def sweep_of(model: ModelSpec) -> Sweep | None:
    sweep: Sweep | None = getattr(model, "sweep", None)
    return sweep if sweep and sweep.axes else None


def check_models(models: Sequence[ModelSpec], shape: Shape) -> None:
    if repeated := [name for name, n in Counter(m.label for m in models).items() if n > 1]:
        raise InvalidInputError(
            f"More than one model is called {listing(repeated)}. Give each its own `name`.",
            "models",
        )
    for number, model in enumerate(models):
        _check_parameters(model, shape, f"models.{number}")
        if sweep := sweep_of(model):
            _check_sweep(model, sweep, shape, f"models.{number}.sweep")


def _check_parameters(model: ModelSpec, shape: Shape, field: str) -> None:
    if isinstance(model, LowRankModel) and model.rank:
        most = min(model.most_components(shape.n_features, shape.n_targets), shape.free_rows)
        if model.rank > most:
            raise InvalidInputError(
                f"The model '{model.label}' asks for rank {model.rank}, but the maximum is {most} "
                f"with {shape.n_features:,} features, {shape.n_targets:,} targets and training "
                f"sets of {shape.n_rows:,} rows. Lower the rank, or leave it out to tune it.",
                f"{field}.rank",
            )
    if isinstance(whitening := getattr(model, "whitening", None), int) and (
        whitening > shape.n_targets
    ):
        raise InvalidInputError(
            f"The model '{model.label}' whitens {whitening} directions of Y, but the maximum is "
            f"{shape.n_targets}, the number of targets. Lower it, or use 'full'.",
            f"{field}.whitening",
        )
    if (
        isinstance(model, RidgeModel)
        and isinstance(model.alpha, list)
        and (len(model.alpha) != shape.n_targets)
    ):
        raise InvalidInputError(
            f"The model '{model.label}' has {len(model.alpha)} values of alpha for "
            f"{shape.n_targets} targets. Give one for each target, or a single number.",
            f"{field}.alpha",
        )


def _check_sweep(model: ModelSpec, sweep: Sweep, shape: Shape, field: str) -> None:
    if stray := [name for name in sweep.axes if name not in type(model).model_fields]:
        raise InvalidInputError(
            f"The method '{model.method}' has no {listing(stray)} to sweep. Remove that.",
            f"{field}.{stray[0]}",
        )
    if (cells := math.prod(map(len, sweep.axes.values()))) > MOST_SWEEP_CELLS:
        raise InvalidInputError(
            f"The sweep of '{model.label}' has {cells:,} combinations, and the limit is "
            f"{MOST_SWEEP_CELLS:,}. Use fewer values.",
            field,
        )
    for name, values in sweep.axes.items():
        for value in values:
            _check_parameters(model.model_copy(update={name: value}), shape, field)


def check_options(spec: PredictSpec, subjects: Subjects, limits: Limits) -> None:
    if spec.rank_normal and (labels := subjects.inputs.y.levels):
        raise InvalidInputError(
            f"{listing(labels)} is categorical and has no ranks. Turn `rank_normal` off.",
            "rank_normal",
        )
    if spec.permutations > limits.max_resamples:
        raise InvalidInputError(
            f"{spec.permutations:,} permutations are past the limit of {limits.max_resamples:,}. "
            "Ask for fewer.",
            "permutations",
        )


def check_result_rows(rows: int, limits: Limits) -> None:
    if rows > limits.max_result_rows:
        raise InvalidInputError(
            f"The table of predictions would have {rows:,} rows, and the limit is "
            f"{limits.max_result_rows:,}. Use fewer splits, models or targets.",
            "cv",
        )


def learning_sizes(sizes: list[int] | None, shape: Shape, n_rows: int) -> list[int]:
    """By default, halve from half of all rows, the most at which stability can be measured."""
    least = 1 + shape.confound_rank + FEWEST_FREE_ROWS
    if sizes is None:
        steps = [round(n_rows // 2 * 0.5 ** (step / 1.5)) for step in range(5)]
        sizes = [size for size in steps if 2 * least <= size < shape.n_rows] + [shape.n_rows]
    if wrong := [size for size in sizes if not least <= size <= shape.n_rows]:
        raise InvalidInputError(
            f"A learning curve's sizes must lie between {least} and {shape.n_rows:,}, the rows of "
            f"the smallest training set, and {listing(wrong)} does not.",
            "learning_curve.sizes",
        )
    return sorted(set(sizes))
