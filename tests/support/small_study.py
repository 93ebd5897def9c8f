"""A small study to send through the service, whose right answers are known."""

import csv
import io
from dataclasses import dataclass

import numpy as np

N_SUBJECTS = 40
IDS = [f"sub-{number:03d}" for number in range(N_SUBJECTS)]
_rng = np.random.default_rng(0)
X = _rng.normal(size=(N_SUBJECTS, 4)).round(4)
Y = (X @ _rng.normal(size=(4, 2)) + _rng.normal(size=(N_SUBJECTS, 2))).round(4)
FEATURES, TARGETS = ["a", "b", "c", "d"], ["memory", "speed"]


def as_csv(values, columns, ids=IDS):
    text = io.StringIO()
    rows = ([name, *row] for name, row in zip(ids, values.tolist(), strict=True))
    csv.writer(text).writerows([["subject", *columns], *rows])
    return text.getvalue()


def rows_of(answer):
    return list(csv.DictReader(io.StringIO(answer.raise_for_status().text)))


@dataclass
class Study:
    x: str
    y: str

    @classmethod
    def uploaded(cls, api):
        return cls(api.upload(as_csv(X, FEATURES)), api.upload(as_csv(Y, TARGETS)))

    def spec(self, **changes):
        return {
            "analysis": "predict",
            "x": {"dataset": self.x},
            "y": {"dataset": self.y},
            "models": [{"method": "ols"}],
            "cv": {"scheme": "kfold", "splits": 4},
        } | changes

    def long_spec(self):
        """It runs for long enough to be interrupted."""
        return self.spec(models=[{"method": "rrr"}], cv={"scheme": "shuffle", "splits": 20_000})
