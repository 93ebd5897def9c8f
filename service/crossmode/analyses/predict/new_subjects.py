"""Apply a stored model to new subjects, and validate it on them if their scores are given."""

import numpy as np
import pyarrow as pa

from crossmode.analyses.predict import class_tables
from crossmode.analyses.predict.stored import linear_model_of
from crossmode.analyses.predict.tables import METRICS
from crossmode.analyses.result import Findings, FittedModel
from crossmode.analyses.spec import NewSubjects
from crossmode.analyses.tidy import tidy
from crossmode.core.arrays import Floats, Mask
from crossmode.core.prediction.classes import evidence
from crossmode.core.prediction.conformal import Conformal, recognised
from crossmode.core.prediction.metrics import score
from crossmode.core.statistics import ratio
from crossmode.data.subjects import Subjects
from crossmode.errors import listing


def apply(model: FittedModel, subjects: Subjects, request: NewSubjects) -> Findings:
    linear, schema = linear_model_of(model), model.card.inputs.y
    z = linear.standardised(subjects.x, subjects.confounds)
    predicted, baseline = linear.predict(z), linear.y_coding.baseline(z.basis)
    widths = model.part("conformal", Conformal).half_widths(request.coverage)
    distances = z.distances()
    far = distances > model.arrays["far_distance"][0]
    observed = subjects.y if subjects.y.shape[1] else None
    confounded = baseline if model.card.inputs.confounds.variables else None
    values = {
        "predicted": predicted,
        "low": predicted - widths,
        "high": predicted + widths,
        "baseline": confounded,
        "observed": observed,
        "outlier": far[:, None],
    }
    tables = {
        "predictions": tidy(
            {"row": subjects.keys, "target": schema.terms},
            {name: column for name, column in values.items() if column is not None},
        )
    }
    if observed is not None:
        tables["metrics"] = _metrics(schema.terms, observed, predicted, confounded, widths)
    if schema.levels:
        evidences = evidence(predicted, baseline, linear.y_coding.standardiser.mean)
        tables |= class_tables.for_new_subjects(schema, subjects.keys, evidences, observed)
    notices = _outlier_notices(subjects, far)
    seen = recognised(distances, model.arrays.get("training_distances", np.empty(0)))
    # One or two rounded measurements may well agree by chance.
    if observed is not None and seen.any() and subjects.x.shape[1] > 2:
        notices.append(
            f"This is no external validation: the model was fitted on at least {seen.sum()} of "
            f"these rows, such as {listing(subjects.keys['id'].filter(seen)[:3])}, so `metrics` "
            "overstates its accuracy. Leave out the training subjects."
        )
    if len(unseen := linear.confound_coding.unseen(subjects.confounds)):
        notices.append(
            f"{len(unseen)} row(s) have a level of a confound that the model has not seen, and "
            "were given the mean effect of the other levels."
        )
    if len(unbounded := np.flatnonzero(np.isnan(widths))):
        notices.append(
            f"Too few subjects were tested to give {listing(schema.terms[t] for t in unbounded)} "
            f"an interval with coverage {request.coverage:g}. Ask for a lower `coverage`."
        )
    return Findings(tables, notices=notices)


def _metrics(
    targets: list[str], observed: Floats, predicted: Floats, baseline: Floats | None, widths: Floats
) -> pa.Table:
    metrics = score(observed, predicted, baseline)
    covered = (np.abs(observed - predicted) <= widths).sum(axis=0, dtype=np.float64)
    return tidy(
        {"target": targets},
        {
            "n": metrics.count.astype(np.int64),
            **{name: getattr(metrics, name) for name in METRICS},
            "coverage": ratio(covered, metrics.count * ~np.isnan(widths)),
        },
    )


def _outlier_notices(subjects: Subjects, far: Mask) -> list[str]:
    if not far.any():
        return []
    return [
        f"{far.sum()} row(s) lie far outside the training data, so their predictions and intervals "
        f"may not hold: {listing(subjects.keys['id'].filter(far).unique())}. Check their units and "
        "preprocessing."
    ]
