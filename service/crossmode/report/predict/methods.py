"""The methods paragraph of a `predict` job, from the spec that it ran with."""

from crossmode.analyses.predict.models import ModelSpec
from crossmode.analyses.result import Result
from crossmode.report import study
from crossmode.report.citations import Work
from crossmode.report.predict.evidence import Evidence
from crossmode.report.wording import counted, names, sentences, series, short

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
FIXED = {"alpha_y": "ridge penalty on the scores", "ridge": "relative ridge penalty"}
WHITENINGS = {
    "identity": "no whitening of the scores",
    "full": "full whitening of the scores",
    "shrinkage": f"the scores whitened by a shrunk covariance after {Work.LEDOIT}",
}


def methods(result: Result) -> str:
    evidence = Evidence(result)
    spec, models = evidence.spec, evidence.spec.models or []
    width = len(result.models[0].card.inputs.x.variables) if result.models else None
    *others, last = map(_model, models)
    return sentences(
        f"We predicted {_targets(evidence)} from {study.measurements(result, width)} in "
        f"{study.sample(result)}.",
        study.preparation(result, spec, "both the measurements and the targets"),
        "Scores were rank-transformed to normality for fitting, and predictions were mapped back "
        "to their own units."
        if spec.rank_normal
        else None,
        f"All variables were {'standardised' if spec.scale else 'centred'}.",
        f"We compared {len(models)} linear models: {'; '.join(others)}; and {last}."
        if others
        else f"We used {last}.",
        f"Accuracy was estimated by {study.splitting(result, spec)}.",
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
    what, sources = METHODS[model.method]
    values = model.model_dump()
    settings = [
        _setting(words, values[name])
        for name, words in (TUNABLE | FIXED).items()
        if values.get(name) is not None and (name in TUNABLE or values[name])
    ]
    if tuned := [words for name, words in TUNABLE.items() if values.get(name, 0) is None]:
        settings.append(
            f"a tuned {series(tuned)}{' for each target' * values.get('per_target', 0)}"
        )
    if readout := values.get("readout"):
        rescaled = f"predictions rescaled from the components as in {Work.RAHIM}"
        settings.append(
            rescaled if readout == "rescale" else "the targets regressed on the components"
        )
    aside = [f"“{short(model.label)}”", *map(str, sources)]
    return f"{what} ({'; '.join(aside)})" + (f" with {series(settings)}" if settings else "")


def _setting(words: str, value: float | str | list[float]) -> str:
    if words == "whitening":
        return WHITENINGS.get(
            str(value), f"the scores whitened along their {value} leading directions"
        )
    if isinstance(value, list):
        return f"{words[:-1]}ies of {names([f'{each:g}' for each in value])}"
    return (
        f"rank {value}"
        if words == "rank"
        else f"{'an' if 'ℓ' in words else 'a'} {words} of {value:g}"
    )


def _metrics(evidence: Evidence) -> str:
    where = "on the pooled held-out predictions" if evidence.pooled else "in each test set"
    residual = ", after subtracting the confounds’ part" if evidence.spec.confounds else ""
    return sentences(
        f"We computed the coefficient of determination (R²; {Work.RAHIM}) and Pearson’s r "
        f"{where}{residual}."
        if evidence.scores
        else None,
        "Classes were predicted from their indicator variables, and scored by balanced accuracy "
        "and the area under the ROC curve (AUC)."
        if evidence.classes
        else None,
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
        f"{what} used the corrected resampled t statistic ({Work.NADEAU}), which allows for the "
        "overlap of training sets."
        if evidence.rows("overall").has("r2_low")
        else None,
        f"We report the model with the highest mean held-out R² (“{short(evidence.lead)}”)."
        if several
        else None,
        f"The reduction in held-out squared error was tested against {spec.permutations:,} "
        f"permutations of {moved}{', respecting the clusters' * bool(spec.clusters)}, each with "
        "the tuning repeated, and p-values were adjusted over targets for the false discovery "
        f"rate ({Work.BENJAMINI})."
        if spec.permutations
        else None,
    )


def _extras(evidence: Evidence) -> str:
    tables, curve = evidence.result.tables, evidence.spec.learning_curve
    sizes = (curve and curve.sizes) or []
    return sentences(
        "A grid of parameter values was scored on the same splits for illustration, and informed "
        "no model."
        if "sweep" in tables
        else None,
        f"For a learning curve, models were refitted on {series([f'{n:,}' for n in sizes])} "
        "training rows."
        if sizes
        else None,
    )
