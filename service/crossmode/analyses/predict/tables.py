"""The tables of a `predict` job. docs/specs/predict.md describes their columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa

from crossmode.analyses.predict.models import ModelSpec, Sweep
from crossmode.analyses.tidy import cells, encoded, spread, tidy
from crossmode.core.arrays import Floats
from crossmode.core.prediction.held_out import HeldOut
from crossmode.core.prediction.learning import LearningCurve
from crossmode.core.prediction.metrics import defined_mean, defined_spread
from crossmode.core.prediction.model import LinearModel
from crossmode.core.prediction.significance import Significance
from crossmode.core.statistics import benjamini_hochberg
from crossmode.data.subjects import Subjects

METRICS = ("r2", "r", "mae", "rmse")


@dataclass(frozen=True, eq=False)
class Results:
    subjects: Subjects
    names: list[str]
    held_out: HeldOut

    @cached_property
    def targets(self) -> list[str]:
        return self.subjects.inputs.y.terms

    @property
    def _targets_and_mean(self) -> pa.Table:
        """A null target stands for the mean over the targets."""
        return pa.table({"target": pa.array([*self.targets, None], pa.string())})

    @property
    def split_numbers(self) -> range:
        return range(1, len(self.held_out.splits) + 1)

    @cached_property
    def test_rows(self) -> pa.Table:
        """The split and keys of every test row."""
        keys, held_out = self.subjects.keys, self.held_out
        columns = {
            name: encoded(keys[name].combine_chunks()).take(held_out.rows)
            for name in keys.column_names
        }
        split = np.repeat(np.array(self.split_numbers, dtype=np.int32), held_out.sizes)
        return pa.table({"split": split, **columns})

    @cached_property
    def _r2_shares(self) -> Floats:
        """(splits, models, targets + 1), with the mean over targets last."""
        return _with_mean(self.held_out.r2_shares(self.held_out.metrics.squared_error))

    def _r2_columns(self, shares: Floats) -> dict[str, Floats]:
        estimate = self.held_out.estimate(shares)
        return {
            "r2": estimate.mean,
            "r2_sd": defined_spread(shares) * (np.nan if self.held_out.pooled else 1),
            "r2_low": estimate.low,
            "r2_high": np.minimum(estimate.high, 1),
        }

    def overall(self, significance: Significance | None) -> pa.Table:
        values = self._r2_columns(self._r2_shares[..., -1])
        values["r"] = defined_mean(self.held_out.summary("r"), axis=-1)
        if significance:
            values["p_value"] = significance.overall
        return tidy({"model": self.names}, values)

    def summary(self, significance: Significance | None) -> pa.Table:
        held_out = self.held_out
        values = self._r2_columns(self._r2_shares[..., :-1]) | {
            "r": held_out.summary("r"),
            "r_sd": defined_spread(held_out.metrics.r) * (np.nan if held_out.pooled else 1),
            "mae": held_out.summary("mae"),
            "rmse": held_out.summary("rmse"),
        }
        if held_out.confounded:
            values["confounds_r2"] = held_out.confounds_r2()
        if significance:
            values["p_value"] = significance.by_target
            values["q_value"] = np.array([benjamini_hochberg(p) for p in significance.by_target])
        return tidy({"model": self.names, "target": self.targets}, values)

    def comparisons(self) -> pa.Table | None:
        if len(self.names) < 2:
            return None
        first, second = np.array(list(combinations(range(len(self.names)), 2))).T
        estimate = self.held_out.estimate(self._r2_shares[:, first] - self._r2_shares[:, second])
        names = pa.array(self.names)
        return tidy(
            {
                "pair": pa.table({"model": names.take(first), "other": names.take(second)}),
                "target": self._targets_and_mean,
            },
            {
                "difference": estimate.mean,
                "low": estimate.low,
                "high": estimate.high,
                "p_value": estimate.p_value,
            },
        )

    def metrics(self) -> pa.Table:
        return tidy(
            {"model": self.names, "split": self.split_numbers, "target": self.targets},
            {name: getattr(self.held_out.metrics, name).swapaxes(0, 1) for name in METRICS},
        )

    def predictions(self) -> pa.Table:
        held_out = self.held_out
        values = {"observed": held_out.observed}
        if held_out.confounded:
            values["baseline"] = held_out.baseline
        # The models' parts share these columns, which are most of the table.
        shared = tidy({"row": self.test_rows, "target": self.targets}, values)
        place, names = shared.column_names.index("observed") + 1, encoded(pa.array(self.names))
        # This column grows with every prediction, and a byte is enough for it.
        names = names.cast(pa.dictionary(pa.int8(), pa.string()))
        parts = [
            shared.add_column(place, "predicted", cells(predicted)).add_column(
                0, "model", spread(names[number : number + 1], 1, len(shared))
            )
            for number, predicted in enumerate(held_out.predicted)
        ]
        return pa.concat_tables(parts)

    def modes(self) -> pa.Table:
        outcomes = self.held_out.outcomes
        found = [outcome.modes[model] for model in range(len(self.names)) for outcome in outcomes]
        counts = [correlations.shape[1] for correlations in found]
        fits = tidy({"model": self.names, "split": self.split_numbers}, {})
        train, test = np.hstack(found)
        return tidy(
            {"mode": fits.take(np.repeat(np.arange(len(found)), counts))},
            {
                "component": np.concatenate([np.arange(1, count + 1) for count in counts]),
                "train_correlation": train,
                "test_correlation": test,
            },
        )

    def parameters(self) -> pa.Table:
        outcomes = self.held_out.outcomes
        rows = [each.parameters[model] for model in range(len(self.names)) for each in outcomes]
        names = dict.fromkeys(["rank", "alpha", *(name for row in rows for name in row)])
        fits = tidy({"model": self.names, "split": self.split_numbers}, {})
        for name in names:
            fits = fits.append_column(name, _parameter(name, [row.get(name) for row in rows]))
        return fits

    def composition(self, models: Sequence[LinearModel]) -> pa.Table | None:
        return _stacked(
            [
                tidy(
                    {"model": [name], "part": list(model.composition), "target": self.targets},
                    {"weight": np.array(list(model.composition.values()))},
                )
                for name, model in zip(self.names, models, strict=True)
                if model.composition
            ]
        )

    def selection(self, models: Sequence[LinearModel]) -> pa.Table | None:
        variables, outcomes = self.subjects.inputs.x.variables, self.held_out.outcomes
        parts = []
        for number, (name, model) in enumerate(zip(self.names, models, strict=True)):
            if model.selected is not None:
                frequency = np.zeros(len(variables))
                for outcome in outcomes:
                    frequency[outcome.selected[number]] += 1
                values = {"frequency": frequency / len(outcomes), "selected": model.selected}
                parts.append(tidy({"model": [name], "variable": variables}, values))
        return _stacked(parts)

    def sweep(self, cells: Sequence[ModelSpec]) -> pa.Table | None:
        if not cells:
            return None
        errors = np.stack([outcome.sweep_errors for outcome in self.held_out.outcomes])
        grid = {"model": pa.array([cell.label for cell in cells])} | {
            name: _parameter(name, [getattr(cell, name, None) for cell in cells])
            for name in Sweep.model_fields
        }
        values = self._r2_columns(_with_mean(self.held_out.r2_shares(errors)))
        return tidy({"cell": pa.table(grid), "target": self._targets_and_mean}, values)

    def learning_curve(self, sizes: list[int], curve: LearningCurve) -> pa.Table:
        errors = curve.squared_errors.swapaxes(1, 2)
        shares = self.held_out.r2_shares(errors.reshape(len(errors), -1, len(self.targets)))
        values = self._r2_columns(_with_mean(shares.reshape(errors.shape)))
        stability = _with_mean(curve.stability.swapaxes(1, 2))
        values |= {"stability": defined_mean(stability), "stability_sd": defined_spread(stability)}
        axes = {"model": self.names, "n_train": np.array(sizes), "target": self._targets_and_mean}
        return tidy(axes, values)


def _with_mean(shares: Floats) -> Floats:
    return np.concatenate([shares, defined_mean(shares, axis=-1)[..., None]], axis=-1)


def _stacked(tables: list[pa.Table]) -> pa.Table | None:
    return pa.concat_tables(tables).unify_dictionaries().combine_chunks() if tables else None


def _parameter(name: str, values: list[Any]) -> pa.Array:
    """A column of one type. Several values in one fit, as of α by target, give their median."""
    if name == "whitening" or any(isinstance(value, str) for value in values):
        return pa.array([None if value is None else str(value) for value in values], pa.string())
    numbers = [
        (np.median(value) if len(value) else None)
        if isinstance(value, list | tuple | np.ndarray)
        else value
        for value in values
    ]
    return pa.array(numbers, pa.int64() if name == "rank" else pa.float64())
