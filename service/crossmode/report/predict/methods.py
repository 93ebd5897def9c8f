"""The methods paragraph of a `predict` job, from the spec that it ran with."""

from crossmode.analyses.predict.models import ModelSpec
from crossmode.analyses.result import Result
from crossmode.core.prediction.significance import TESTS_PER_ROW
from crossmode.report import study
from crossmode.report.citations import Work
from crossmode.report.predict.evidence import Evidence
from crossmode.report.wording import counted, names, sentences, series, short, spelled, when

# What each method is, and its sources.
METHODS: dict[str, tuple[str, list[Work]]] = {
    "auto": ("a stacked average of ridge, reduced-rank and sparse regressions", []),
    "ols": ("ordinary least squares", []),
    "ridge": ("ridge regression", [Work.HOERL]),
    "rrr": ("reduced-rank regression", [Work.IZENMAN, Work.RAHIM]),
    "cca": ("canonical correlation analysis", [Work.HOTELLING]),
    "pls": ("partial least squares correlation", [Work.KRISHNAN]),
    "pls_regression": ("partial least squares regression", [Work.WOLD]),
    "pcr": ("principal component regression", []),
    "sparse_rrr": ("sparse reduced-rank regression", [Work.CHEN]),
    "sparse_pls": ("sparse partial least squares", [Work.WITTEN]),
    "sparse_cca": ("sparse canonical correlation analysis by elastic-net regressions", []),
}
# The parameters that are tuned when they are left out.
TUNABLE = {
    "rank": "rank",
    "alpha": "ridge penalty",
    "whitening": "whitening",
    "penalty": "ℓ1 penalty",
}
GIVEN = {
    "rank": "rank {}",
    "alpha": "a ridge penalty of {:g}",
    "alpha_y": "a ridge penalty of {:g} on the scores",
    "whitening": "the scores whitened along their directions of largest variance (rank {})",
    "penalty": "a relative ℓ1 penalty of {:g}",
    "ridge": "a relative ridge penalty of {:g}",
}
WHITENINGS = {
    "identity": "no whitening of the scores",
    "full": "full whitening of the scores",
    "shrinkage": f"the scores whitened by a shrunk covariance ({Work.LEDOIT})",
}


def methods(result: Result) -> str:
    evidence = Evidence(result)
    spec, models = evidence.spec, evidence.spec.models or []
    width = len(result.models[0].card.inputs.x.variables) if result.models else None
    strata = next(iter(evidence.classes), None)
    *others, last = map(_model, models)
    return sentences(
        f"We predicted {_targets(evidence)} from {study.measurements(result, width)} in "
        f"{study.sample(result)}.",
        study.preparation(result, spec, "both the measurements and the targets"),
        when(
            spec.rank_normal,
            "Scores were rank-transformed to normality for fitting, and predictions were mapped "
            "back to their own units.",
        ),
        f"All variables were {'standardised' if spec.scale else 'centred'}.",
        f"We compared {len(models)} linear models: {'; '.join(others)}; and {last}."
        if others
        else f"We used {last}.",
        f"Accuracy was estimated by {study.splitting(result, spec, strata)}.",
        "All preprocessing and any tuning used the training set alone.",
        _metrics(evidence),
        _inference(evidence),
        _extras(evidence),
        study.software(result),
    )


def _targets(evidence: Evidence) -> str:
    scored = {row["target"] for row in evidence.scores}
    scores = [name for name in evidence.summary[evidence.lead] if name in scored]
    parts = [counted(len(scores), "score")] if len(scores) > 8 else [*map(short, scores)]
    parts += [f"{short(label)} ({len(each)} classes)" for label, each in evidence.classes.items()]
    return series(parts, 12)


def _model(model: ModelSpec) -> str:
    what, sources = METHODS.get(model.method, (model.method, []))
    values = model.model_dump()
    settings = [_setting(name, values[name]) for name in GIVEN if values.get(name) is not None]
    if tuned := [words for name, words in TUNABLE.items() if values.get(name, 0) is None]:
        settings.append(
            f"a tuned {series(tuned)}{when(values.get('per_target', 0), ' for each target')}"
        )
    if readout := values.get("readout"):
        rescaled = f"predictions rescaled from the components ({Work.RAHIM})"
        settings.append(
            rescaled if readout == "rescale" else "the targets regressed on the components"
        )
    aside = [f"“{short(model.label)}”", *map(str, sources)]
    return f"{what} ({'; '.join(aside)})" + when(settings, f" with {series(settings)}")


def _setting(name: str, value: float | str | list[float]) -> str:
    if isinstance(value, list):
        return f"ridge penalties of {names([f'{each:g}' for each in value])}"
    return WHITENINGS[value] if isinstance(value, str) else GIVEN[name].format(value)


def _metrics(evidence: Evidence) -> str:
    where = "on the pooled held-out predictions" if evidence.pooled else "in each test set"
    residual = when(evidence.spec.confounds, ", after subtracting the confounds’ part")
    return sentences(
        when(
            evidence.scores,
            f"We computed the coefficient of determination (R²; {Work.RAHIM}) and Pearson’s r "
            f"{where}{residual}.",
        ),
        when(
            evidence.classes,
            "Classes were predicted from their indicator variables, and scored by balanced "
            "accuracy and the area under the ROC curve (AUC).",
        ),
    )


def _inference(evidence: Evidence) -> str:
    spec, several = evidence.spec, len(evidence.models) > 1
    what = "Confidence intervals and comparisons of models" if several else "Confidence intervals"
    moved = (
        f"the targets’ residuals from the confounds ({Work.FREEDMAN})"
        if spec.confounds
        else "the targets"
    )
    return sentences(
        when(
            evidence.rows("overall").has("r2_low") and (evidence.scores or not evidence.pooled),
            f"{what} used the corrected resampled t statistic ({Work.NADEAU}), which allows for "
            "the overlap of training sets.",
        ),
        when(
            several,
            f"We report the model with the highest mean held-out R² (“{short(evidence.lead)}”).",
        ),
        when(
            spec.permutations,
            "The reduction in held-out squared error, in at most as many splits as test each "
            f"subject about {spelled(TESTS_PER_ROW)} times, was tested against "
            f"{spec.permutations:,} permutations of "
            f"{moved}{when(spec.clusters, ', respecting the clusters')}, each with the tuning "
            "repeated, and p-values were adjusted over targets for the false discovery rate "
            f"({Work.BENJAMINI}).",
        ),
    )


def _extras(evidence: Evidence) -> str:
    tables, curve = evidence.result.tables, evidence.spec.learning_curve
    sizes = (curve and curve.sizes) or []
    return sentences(
        when(
            "sweep" in tables,
            "A grid of parameter values was scored on the same splits for illustration, and "
            "informed no model.",
        ),
        when(
            sizes,
            f"For a learning curve, models were refitted on {series([f'{n:,}' for n in sizes])} "
            "training rows.",
        ),
    )
