"""What a `predict` job's intervals and p-values support. Words and figures both go by this."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
from scipy.special import stdtrit

from crossmode.analyses.predict.spec import PredictSpec
from crossmode.analyses.result import Result
from crossmode.core.arrays import Floats
from crossmode.core.prediction.held_out import CONFIDENCE
from crossmode.report.parts import FALSE_DISCOVERY_RATE
from crossmode.report.rows import Row, Rows
from crossmode.report.wording import when

# Where axes end, so that a model that fails badly does not squeeze the others together.
LOWEST_R2 = -1
LEVEL = 0.05
Support = Literal["yes", "mixed", "no", "untested"]


def support(*tests: bool | None) -> Support:
    """Every test that was made must agree. None is a test that was not made."""
    made = [test for test in tests if test is not None]
    if not made:
        return "untested"
    return "yes" if all(made) else "mixed" if any(made) else "no"


def _passes(q_value: float | None) -> bool | None:
    return None if q_value is None else q_value <= FALSE_DISCOVERY_RATE


def score_support(row: Row) -> Support:
    """For a row of `summary`. Beating chance with an R² below 0 is still no prediction."""
    above_zero = None if row["r2_low"] is None else row["r2_low"] > 0
    if row["r2"] is not None and row["r2"] <= 0:
        above_zero = False
    return support(above_zero, _passes(row.get("q_value")))


def descending(rows: list[Row], column: str) -> list[Row]:
    return sorted(rows, key=lambda row: np.inf if row[column] is None else -row[column])


@dataclass(frozen=True, eq=False)
class Evidence:
    result: Result

    @cached_property
    def spec(self) -> PredictSpec:
        return PredictSpec.model_validate(self.result.provenance.spec)

    def rows(self, table: str) -> Rows:
        return Rows(self.result.tables[table])

    @cached_property
    def classes(self) -> dict[str, list[str]]:
        """The classes of each categorical target."""
        if "confusion" not in self.result.tables:
            return {}
        confusion = self.rows("confusion")
        labels = confusion.distinct("target")
        return {label: confusion.where(target=label).distinct("observed") for label in labels}

    @cached_property
    def models(self) -> list[str]:
        return self.rows("overall").distinct("model")

    @cached_property
    def ranking(self) -> list[Row]:
        """The rows of `overall`, from the highest mean R² down."""
        return descending(self.rows("overall").records(), "r2")

    @property
    def lead(self) -> str:
        """One model speaks for all scores: the best for each would be picked by chance."""
        return str(self.ranking[0]["model"])

    @cached_property
    def summary(self) -> dict[str, dict[str, Row]]:
        """By model, then by target."""
        by_model: dict[str, dict[str, Row]] = {model: {} for model in self.models}
        for row in self.rows("summary").records():
            by_model[row["model"]][row["target"]] = row
        return by_model

    @cached_property
    def scores(self) -> list[Row]:
        """The lead model's numeric targets, from the best predicted down."""
        indicators = {f"{label}={each}" for label, known in self.classes.items() for each in known}
        rows = [row for name, row in self.summary[self.lead].items() if name not in indicators]
        return descending(rows, "r2")

    def scores_with(self, level: Support) -> list[Row]:
        return [row for row in self.scores if score_support(row) == level]

    @cached_property
    def labels(self) -> list[Row]:
        """The lead model's rows of `class_summary`, those that it predicts first."""
        rows = self.rows("class_summary").where(model=self.lead).records() if self.classes else []
        return sorted(rows, key=lambda row: self.label_support(row) != "yes")

    @cached_property
    def _classes_present(self) -> dict[str, Floats]:
        """For each label, the number of its classes in each test set that has two or more."""
        found = {}
        for label in self.classes:
            rows = self.rows("classes").where(model=self.lead, target=label)
            splits = np.zeros(len(rows)) if self.pooled else rows.numbers("split")
            sets = pa.table({"split": splits, "class": rows.table["observed"].cast(pa.string())})
            counts = Rows(sets.group_by("split").aggregate([("class", "count_distinct")]))
            present = counts.numbers("class_count_distinct")
            found[label] = present[present > 1]
        return found

    def chance(self, row: Row) -> float:
        """What guessing can reach: a test set that lacks a class is scored on the others alone."""
        present = self._classes_present[row["target"]]
        return float(np.mean(1 / present)) if len(present) else 1.0

    def label_support(self, row: Row) -> Support:
        """For a row of `class_summary`. The permutations test its classes' indicators."""
        label, summary = row["target"], self.summary[row["model"]]
        q_values = [summary[f"{label}={each}"].get("q_value") for each in self.classes[label]]
        least = min((q for q in q_values if q is not None), default=None)
        accuracy, low = row["balanced_accuracy"], row["balanced_accuracy_low"]
        if low is not None and least is None:
            low = accuracy - (accuracy - low) * self._widening(label)
        above_chance = None if low is None else low > self.chance(row)
        if accuracy is not None and accuracy <= self.chance(row):
            above_chance = False
        return support(above_chance, _passes(least))

    def _widening(self, label: str) -> float:
        """Bonferroni's, for the labels. Unlike R², accuracy on noise is as often high as low."""
        freedom = len(self._classes_present[label]) - 1
        usual, adjusted = stdtrit(freedom, [(1 + CONFIDENCE) / 2, 1 - LEVEL / len(self.classes)])
        return max(1.0, float(adjusted / usual))

    @property
    def rule(self) -> str:
        """What `score_support` asks of a score, in words."""
        above = "its interval" if self.rows("overall").has("r2_low") else "R²"
        return f"{above} lies above 0" + when(self.spec.permutations, " and q ≤ 0.05")

    @cached_property
    def pooled(self) -> bool:
        """Whether summaries score the predictions of all splits together."""
        overall = self.rows("overall")
        return overall.has("r2_low") and not overall.has("r2_sd")
