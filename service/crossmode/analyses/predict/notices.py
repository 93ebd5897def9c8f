"""What a reader must know to read a `predict` job's numbers rightly."""

from collections.abc import Sequence

import numpy as np

from crossmode.analyses.predict.checks import Shape
from crossmode.analyses.predict.models import ModelSpec
from crossmode.analyses.predict.spec import PredictSpec
from crossmode.analyses.predict.tables import Results
from crossmode.core.prediction.model import LinearModel
from crossmode.data.subjects import Subjects
from crossmode.errors import listing

PERFECT = 0.98


def of_design(spec: PredictSpec, subjects: Subjects, shape: Shape) -> list[str]:
    models, notices = spec.models or [], []
    if subjects.confounds.values.size:
        notices.append(
            "The confounds are removed from X and Y in each training set, so the scores describe "
            "what they leave of Y. `confounds_r2` is what the confounds predict by themselves."
        )
    unpenalised = [m.label for m in models if m.method == "ols" or getattr(m, "alpha", None) == 0]
    if unpenalised and shape.n_features >= shape.free_rows:
        notices.append(
            f"With no penalty and more features than training rows, {listing(unpenalised)} will "
            "fit the training rows perfectly, and may predict worse than the mean."
        )
    if rescaled := [m.label for m in models if getattr(m, "readout", None) == "rescale"]:
        notices.append(
            f"The read-out of {listing(rescaled)} is uncalibrated, so R² may be far below 0 even "
            "where r is high."
        )
    return notices


def of_results(models: Sequence[ModelSpec], results: Results) -> list[str]:
    held_out, notices = results.held_out, []
    outcomes = held_out.outcomes
    if held_out.pooled:
        notices.append("The summary scores the pooled predictions of all splits.")
        if not held_out.confounded and (held_out.summary("r") < 0).any():
            notices.append(
                "Each training mean moves away from its test rows, which pulls a pooled r below 0 "
                "where X tells little. That is no inverse relation."
            )
    if len(unseen := np.unique(np.concatenate([outcome.unseen for outcome in outcomes]))):
        notices.append(
            f"In {sum(len(outcome.unseen) > 0 for outcome in outcomes)} split(s), {len(unseen)} "
            "test row(s) had a level of a confound that the training set lacks, and were given the "
            "mean effect of the other levels."
        )
    if len(undefined := np.flatnonzero(np.isnan(held_out.summary("r2")).all(axis=0))):
        notices.append(
            f"R² and r are undefined for {listing(results.targets[t] for t in undefined)}: in "
            "every test set the values are constant, too few, or fully explained by the confounds."
        )
    notices += _dominant_errors(results)
    for number, model in enumerate(models):
        ranks = [outcome.parameters[number].get("rank") for outcome in outcomes]
        asked = getattr(model, "rank", None)
        if asked and (reached := min(rank or 0 for rank in ranks)) < asked:
            notices.append(
                f"'{model.label}' asks for rank {asked}, but its effective rank is as low as "
                f"{reached}: its whitening, its penalty or the data leave no more directions."
            )
        elif not asked and (empty := ranks.count(0)) > len(ranks) / 2:
            notices.append(
                f"In {empty} of {len(ranks)} splits, tuning found that '{model.label}' does best "
                "with no component at all, so there it ignores X."
            )
    return notices


def of_models(models: Sequence[LinearModel], results: Results) -> list[str]:
    """A score that is also in X, under another name or in other units, predicts itself."""
    r2, sources = np.nan_to_num(results.held_out.summary("r2")), {}
    for target in np.flatnonzero(r2.max(axis=0) > PERFECT).tolist():
        model = models[int(r2[:, target].argmax())]
        weights = model.x_weights @ model.loadings[:, target]
        if np.square(weights).max() > PERFECT * (weights @ weights):
            variable = results.subjects.inputs.x.variables[np.abs(weights).argmax()]
            sources[results.targets[target]] = variable
    if not sources:
        return []
    return [
        f"X predicts {listing(sources)} almost perfectly from {listing(sources.values())} alone. "
        "If that is the same measure under another name, add it to `x.exclude`."
    ]


def _dominant_errors(results: Results) -> list[str]:
    """One mistyped value is enough to send every model's R² far below 0."""
    held_out, culprits = results.held_out, {}
    for target in np.flatnonzero((held_out.summary("r2") < -1).all(axis=0)).tolist():
        errors = held_out.predicted[0, :, target] - held_out.observed[:, target]
        by_row = np.bincount(held_out.rows, np.nan_to_num(errors) ** 2)
        if by_row.max() > by_row.sum() / 2:
            culprits[results.targets[target]] = int(by_row.argmax())
    if not culprits:
        return []
    ids = results.subjects.keys["id"].take(list(culprits.values())).unique()
    return [
        f"Most of the held-out error for {listing(culprits)} comes from {listing(ids)} alone. "
        "Check for a mistyped value, a missing-value code or other units in X or Y."
    ]
