"""The tables for categorical targets, for a job's test rows and for new subjects."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from crossmode.analyses.predict.tables import Results
from crossmode.analyses.tidy import Axis, tidy
from crossmode.core.arrays import Floats, Indices
from crossmode.core.prediction.classes import (
    ClassMetrics,
    choose,
    classes_of,
    evidence,
    score_classes,
)
from crossmode.core.prediction.metrics import defined_spread
from crossmode.core.statistics import ratio
from crossmode.data.subjects import Schema

CLASS_METRICS = ("balanced_accuracy", "auc", "accuracy")


def label_columns(schema: Schema) -> dict[str, slice]:
    """The indicator columns of each categorical target."""
    columns, start = {}, 0
    for name in schema.variables:
        width = len(schema.levels[name]) if name in schema.levels else 1
        if name in schema.levels:
            columns[name] = slice(start, start + width)
        start += width
    return columns


def cross_validated(results: Results) -> dict[str, pa.Table]:
    schema = results.subjects.inputs.y
    return _merged(
        _validated(results, label, schema.levels[label], columns)
        for label, columns in label_columns(schema).items()
    )


def _validated(
    results: Results, label: str, levels: list[str], columns: slice
) -> dict[str, pa.Table]:
    held_out, models = results.held_out, {"model": results.names}
    evidences = [
        evidence(each.predicted, each.baseline, each.training_mean)[..., columns]
        for each in held_out.outcomes
    ]
    observed, together = classes_of(held_out.observed[:, columns]), np.hstack(evidences)
    parts = zip(np.split(observed, np.cumsum(held_out.sizes)[:-1]), evidences, strict=True)
    splits, pooled = [score_classes(*part) for part in parts], score_classes(observed, together)
    by_split = {name: np.array([getattr(s, name) for s in splits]) for name in CLASS_METRICS}
    summary: dict[str, Floats] = {}
    for name, values in by_split.items():
        shares = values * np.nan if held_out.pooled else values
        estimate = held_out.estimate(shares)
        summary |= {
            name: getattr(pooled, name) if held_out.pooled else estimate.mean,
            f"{name}_sd": defined_spread(shares),
            f"{name}_low": estimate.low.clip(0, 1),
            f"{name}_high": estimate.high.clip(0, 1),
        }
    target = {"target": [label]}
    return {
        "class_summary": tidy(models | target, {k: v[:, None] for k, v in summary.items()}),
        "class_metrics": tidy(
            {**models, "split": results.split_numbers, **target},
            {name: values.T[..., None] for name, values in by_split.items()},
        ),
        "confusion": _confusion(models | target, levels, pooled),
        "classes": _classes(
            {**models, "row": results.test_rows, **target}, levels, observed, choose(together)
        ),
    }


def for_new_subjects(
    schema: Schema, keys: pa.Table, evidences: Floats, observed: Floats | None
) -> dict[str, pa.Table]:
    def tables(label: str, columns: slice) -> dict[str, pa.Table]:
        levels, target = schema.levels[label], {"target": [label]}
        actual = None if observed is None else classes_of(observed[:, columns])
        chosen = choose(evidences[:, columns])
        found = {"classes": _classes({"row": keys, **target}, levels, actual, chosen)}
        if actual is not None:
            metrics = score_classes(actual, evidences[None, :, columns])
            values = {name: getattr(metrics, name) for name in CLASS_METRICS}
            found["class_metrics"] = tidy(target, values)
            found["confusion"] = _confusion(target, levels, metrics)
        return found

    return _merged(tables(*each) for each in label_columns(schema).items())


def _confusion(axes: Mapping[str, Axis], levels: list[str], metrics: ClassMetrics) -> pa.Table:
    counts = metrics.confusion.reshape(*map(len, axes.values()), len(levels), len(levels))
    return tidy(
        {**axes, "observed": levels, "predicted": levels},
        {"count": counts.astype(np.int64), "share": ratio(counts, counts.sum(-1, keepdims=True))},
    )


def _classes(
    axes: Mapping[str, Axis], levels: list[str], observed: Indices | None, chosen: Indices
) -> pa.Table:
    table = tidy(axes, {})
    for name, classes in (("observed", observed), ("predicted", chosen)):
        if classes is not None:
            codes = np.broadcast_to(classes, chosen.shape).ravel().astype(np.int32)
            column = pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), levels)
            table = table.append_column(name, column)
    return table


def _merged(by_label: Iterable[dict[str, pa.Table]]) -> dict[str, pa.Table]:
    found = list(by_label)
    return {
        name: pa.concat_tables([each[name] for each in found]).unify_dictionaries().combine_chunks()
        for name in (found[0] if found else ())
    }
