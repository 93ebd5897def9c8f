"""Which scores can be predicted and how well, in plain words."""

from crossmode.analyses.result import Result
from crossmode.report import study
from crossmode.report.parts import Finding, Listing, Verdict
from crossmode.report.predict.evidence import LEVEL, Evidence, Support, score_support
from crossmode.report.rows import Row
from crossmode.report.wording import (
    MAY_BE_MISSED,
    counted,
    interval,
    names,
    number,
    p_equals,
    percent,
    probability,
    sentences,
    series,
    short,
    spelled,
    when,
)

MOST_LISTED = 15
WEAK_R2 = 0.1


def finding(result: Result) -> Finding:
    evidence = Evidence(result)
    verdict, headline = _headline(evidence)
    paragraphs = [
        _scores(evidence),
        *(_label(evidence, row) for row in evidence.labels[:MOST_LISTED]),
        _models(evidence),
        _reading(evidence, verdict),
    ]
    listings = [_score_table(evidence), _label_table(evidence), _model_table(evidence)]
    return Finding(verdict, headline, list(filter(None, paragraphs)), list(filter(None, listings)))


def _supports(evidence: Evidence, model: str) -> dict[str, Support]:
    summary = evidence.summary[model]
    found = {row["target"]: score_support(summary[row["target"]]) for row in evidence.scores}
    if evidence.classes:
        labels = evidence.rows("class_summary").where(model=model).records()
        found |= {row["target"]: evidence.label_support(row) for row in labels}
    return found


def _by_other_models(evidence: Evidence) -> list[str]:
    """The targets that some model predicts, but not the lead."""
    by_model = {model: _supports(evidence, model) for model in evidence.models}
    return [
        target
        for target, level in by_model[evidence.lead].items()
        if level != "yes" and any(each[target] == "yes" for each in by_model.values())
    ]


def _headline(evidence: Evidence) -> tuple[Verdict, str]:
    supports = _supports(evidence, evidence.lead)
    found = [target for target, level in supports.items() if level == "yes"]
    beyond = when(evidence.spec.confounds, ", beyond the confounds")
    only = when(len(supports) == 1, f"“{short(next(iter(supports)))}”")
    kind = "targets" if evidence.classes else "scores"
    if found:
        how_many = "All" if len(found) == len(supports) else f"{len(found):,} of"
        what = only or f"{how_many} {len(supports):,} {kind}".replace("All 2 ", "Both ")
        return "found", f"{what} can be predicted in new subjects{beyond}."
    what = only or f"any of the {len(supports):,} {kind}"
    if "mixed" in supports.values() or _by_other_models(evidence):
        return ("unclear", f"The evidence is mixed on whether {what} can be predicted{beyond}.")
    if "untested" in supports.values():
        return "unclear", f"This job cannot tell whether {what} can be predicted{beyond}."
    return "none", f"There is no evidence that {what} can be predicted{beyond}."


def _accuracy(row: Row) -> str:
    parts = [f"R²\u00a0=\u00a0{number(row['r2'])}"]
    if row["r2_low"] is not None:
        parts.append(f"95% interval {interval(row['r2_low'], row['r2_high'])}")
    if row.get("q_value") is not None:
        parts.append(p_equals(row["q_value"], "q"))
    return f"{short(row['target'])} ({', '.join(parts)})"


def _scores(evidence: Evidence) -> str:
    if not evidence.scores or evidence.scores[0]["r2"] is None:
        return when(evidence.scores, "R² is undefined for every score.")
    found, mixed = evidence.scores_with("yes"), evidence.scores_with("mixed")
    missed, model = evidence.scores_with("no"), f"The model “{short(evidence.lead)}”"
    if not found:
        opening = f"{model} did best on {_accuracy(evidence.scores[0])}."
        if len(evidence.scores) == 1:
            opening = f"{model} was tested on {_accuracy(evidence.scores[0])}."
    elif len(found) == 1:
        opening = f"{model} predicts {_accuracy(found[0])}."
    else:
        opening = (
            f"{model} predicts {_accuracy(found[0])} best, and also "
            f"{names([row['target'] for row in found[1:]])} ({_range(found[1:])})."
        )
    return sentences(
        opening,
        when(
            mixed,
            f"For {names([row['target'] for row in mixed])}, R² and the permutation test disagree: "
            "only one of them shows prediction.",
        ),
        when(
            found and missed,
            f"There is no such evidence for {names([row['target'] for row in missed])}.",
        ),
        when(
            any(row["r2"] is not None for row in evidence.scores_with("untested")),
            "A single test set gives no interval. Use more splits, or ask for permutations.",
        ),
    )


def _range(rows: list[Row]) -> str:
    low, high = number(rows[-1]["r2"]), number(rows[0]["r2"])
    return f"R²\u00a0=\u00a0{low}" if low == high else f"R² from {low} to {high}"


def _label(evidence: Evidence, row: Row) -> str:
    label, low = short(row["target"]), row["balanced_accuracy_low"]
    if row["balanced_accuracy"] is None:
        return f"The accuracy for {label} is undefined: no test set holds two of its classes."
    reach = (
        ""
        if low is None
        else f" (95% interval {percent(low)} to {percent(row['balanced_accuracy_high'])})"
    )
    widened = low is not None and low > evidence.chance(row)
    among = when(widened, f", given that {spelled(len(evidence.classes))} labels were tried")
    verdicts = {
        "yes": "That is reliably above chance.",
        "mixed": "The accuracy and the permutation test disagree on whether that is above chance.",
        "no": f"That is not reliably above chance{among}.",
        "untested": "These splits give no interval: ask for permutations to test it.",
    }
    return (
        f"The model “{short(evidence.lead)}” classifies {label} with a balanced accuracy of "
        f"{percent(row['balanced_accuracy'])}{reach}, where guessing can give "
        f"{percent(evidence.chance(row))}. {verdicts[evidence.label_support(row)]}"
    )


def _against_lead(evidence: Evidence) -> dict[str, float | None]:
    """For each other model, the p-value of its difference from the lead in mean R²."""
    pairs = evidence.rows("comparisons").where(target=None).records()
    return {
        row["other"] if row["model"] == evidence.lead else row["model"]: row["p_value"]
        for row in pairs
        if evidence.lead in (row["model"], row["other"])
    }


def _models(evidence: Evidence) -> str:
    if len(evidence.models) == 1 or evidence.ranking[0]["r2"] is None:
        return ""
    p_values = _against_lead(evidence)
    # The lead could have been any model, so every pair counts as a test.
    level = LEVEL / (len(evidence.models) * (len(evidence.models) - 1) / 2)
    beaten = [f"“{short(model)}”" for model, p in p_values.items() if p is not None and p <= level]
    ahead = "but is not reliably ahead of any other"
    if all(p is None for p in p_values.values()):
        ahead = "but these splits cannot tell whether it is reliably ahead"
    elif beaten:
        whom = "all the others" if len(beaten) == len(p_values) > 1 else series(beaten, 6)
        ahead = f"and is reliably ahead of {whom}{'' if len(beaten) == len(p_values) else ' only'}"
    others = _by_other_models(evidence)
    return sentences(
        f"That model has the highest mean R² of the {spelled(len(evidence.models))}, {ahead}.",
        "As it was picked for that, its accuracy may be slightly overstated.",
        when(
            others,
            f"Another model does pass for {names(others)}, which after trying several models is "
            "weaker evidence.",
        ),
    )


def _reading(evidence: Evidence, verdict: Verdict) -> str:
    confounds = study.confound_names(evidence.result, evidence.spec)
    left = when(evidence.spec.confounds, f" left by {confounds}")
    return sentences(
        when(
            evidence.scores,
            f"R² is the share of the variance{left} that the model explains in held-out subjects; "
            "at 0 or below, it does no better than their mean.",
        ),
        when(verdict == "none", _left_open(evidence)),
    )


def _left_open(evidence: Evidence) -> str:
    """With few subjects or splits, "no evidence" can hide a large effect."""
    most = max((row["r2_high"] or 0 for row in evidence.scores), default=0)
    if most < WEAK_R2:
        return MAY_BE_MISSED
    return f"That does not rule out an effect: an R² of up to {number(most)} fits these results."


def _score_table(evidence: Evidence) -> Listing | None:
    def cells(row: Row) -> dict[str, str]:
        columns = {
            "Score": short(row["target"]),
            "R²": number(row["r2"]),
            "95% interval": interval(row["r2_low"], row["r2_high"]),
            "r": number(row["r"]),
        }
        if "confounds_r2" in row:
            columns["R² of the confounds alone"] = number(row["confounds_r2"])
        if "q_value" in row:
            columns |= {"p": probability(row["p_value"]), "q": probability(row["q_value"])}
        return columns

    if not (shown := evidence.scores[:MOST_LISTED]):
        return None
    marked = [place for place, row in enumerate(shown) if score_support(row) == "yes"]
    rest = len(evidence.scores) - len(shown)
    note = sentences(
        when(marked, f"Bold: {evidence.rule}."),
        when(len(shown) > 1, "The intervals are not adjusted for the number of scores."),
        when(rest, f"The job’s table “summary” has the other {counted(rest, 'score')}."),
    )
    return Listing(
        f"Held-out accuracy of “{short(evidence.lead)}”", [*map(cells, shown)], note, marked
    )


def _label_table(evidence: Evidence) -> Listing | None:
    if not evidence.classes:
        return None
    labels = [row["target"] for row in evidence.labels[:MOST_LISTED]]
    rows = evidence.rows("class_summary").where(target=labels).records()
    rows.sort(key=lambda row: labels.index(row["target"]))
    cells = [
        {
            "Label": short(row["target"]),
            "Model": short(row["model"], 30),
            "Balanced accuracy": number(row["balanced_accuracy"]),
            "95% interval": interval(row["balanced_accuracy_low"], row["balanced_accuracy_high"]),
            "Chance": number(evidence.chance(row)),
            "AUC": number(row["auc"]),
        }
        for row in rows
    ]
    marked = [place for place, row in enumerate(rows) if evidence.label_support(row) == "yes"]
    note = when(marked, "Bold: reliably above chance.")
    return Listing("Held-out classification", cells, note, marked)


def _model_table(evidence: Evidence) -> Listing | None:
    if len(evidence.models) == 1:
        return None
    p_values = _against_lead(evidence)
    rows = [
        {
            "Model": short(row["model"]),
            "Mean R²": number(row["r2"]),
            "95% interval": interval(row["r2_low"], row["r2_high"]),
            "Mean r": number(row["r"]),
            **({"Permutation p": probability(row["p_value"])} if "p_value" in row else {}),
            "p against the first": probability(p_values.get(row["model"])),
        }
        for row in evidence.ranking
    ]
    note = sentences(
        when(evidence.classes, "Each class counts as a target, coded 0 or 1."),
        when(
            len(rows) > 2,
            "The p-values are unadjusted; “reliably ahead” allows for the number of pairs of "
            "models.",
        ),
    )
    return Listing("Models, averaged over the targets", rows, note)
