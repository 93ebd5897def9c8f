"""How many components are real and whether they generalise, in plain words."""

import numpy as np

from crossmode.analyses.result import Result
from crossmode.report import study
from crossmode.report.associate.evidence import Evidence, discoveries, strongest
from crossmode.report.associate.loadings import variable_names
from crossmode.report.parts import Finding, Listing, Verdict
from crossmode.report.rows import Row, Rows
from crossmode.report.wording import (
    MAY_BE_MISSED,
    NO_VALUE,
    counted,
    number,
    p_equals,
    percent,
    probability,
    sentences,
    series,
    spelled,
    when,
)

FEWEST_LISTED, MOST_LISTED, MOST_NAMED = 5, 20, 4
# What is left to find among groups and conditions, after each centring.
COMPARED = {
    "within_group": "the conditions within a group",
    "within_condition": "the groups within a condition",
    "interaction": "the conditions that depends on the group",
    "grand": "the cells of the design",
}


def finding(result: Result) -> Finding:
    evidence = Evidence(result)
    verdict, headline = _headline(evidence)
    paragraphs = [_component(evidence, row) for row in evidence.featured]
    paragraphs.append(_reading(evidence, verdict))
    return Finding(verdict, headline, list(filter(None, paragraphs)), [_table(evidence)])


def _effect(evidence: Evidence) -> str:
    """What a real component would show."""
    spec = evidence.spec
    x = study.measurements(evidence.result, None)
    if spec.method == "pca":
        return f"structure that {x} share"
    if spec.method == "pls_da":
        return f"a difference in {x} between the classes"
    cells = "the groups" if spec.groups else "the conditions"
    if spec.groups and spec.conditions:
        cells = COMPARED[spec.centring or "grand"]
    if evidence.compares_means:
        return f"a difference in {x} between {cells}"
    if spec.method == "multiblock_pls":
        return f"a link between {x} and the scores or the design"
    return f"a link between {x} and the {'seeds' if spec.seeds else 'scores'}"


def _headline(evidence: Evidence) -> tuple[Verdict, str]:
    spec, noun = evidence.spec, evidence.noun
    if not evidence.tested:
        return "unclear", f"No {noun} was tested, so this job does not show that any is real."
    if not evidence.passed and not evidence.could_pass:
        return "unclear", f"There were too few permutations for any {noun} to pass the test."
    effect = _effect(evidence) + when(spec.confounds, ", beyond the confounds")
    if not evidence.passed and (row := _held_out_alone(evidence)):
        return "unclear", (
            f"The evidence is mixed. No {noun} passes the test, yet {noun} {row['component']} "
            f"correlates in held-out subjects (r\u00a0=\u00a0{number(row['cv_correlation'])}, "
            f"{p_equals(row['cv_p_value'])})."
        )
    if not evidence.passed:
        what = "the contrasts that were tested" if noun == "contrast" else effect
        return "none", f"No {noun} passes the test: there is no evidence for {what}."
    one = len(evidence.passed) == 1
    subject = f"{spelled(len(evidence.passed)).capitalize()} {noun if one else f'{noun}s'}"
    if spec.test != "sequential":
        passes = f"{'passes' if one else 'pass'} the {spec.test.replace('_', '-')} test"
        return "unclear", f"{subject} {passes}, which often passes false ones."
    return _confirmed(evidence, f"{subject} {'shows' if one else 'show'} {effect}")


def _held_out_alone(evidence: Evidence) -> Row | None:
    """A first component of noise stops the test, and can hide a real one behind it.

    The level is shared among the first few, as any of them could have stood out.
    """
    first = evidence.components[:FEWEST_LISTED]
    level = evidence.spec.level / len(first)
    return next((r for r in first if evidence.generalises(r) and r["cv_p_value"] <= level), None)


def _confirmed(evidence: Evidence, claim: str) -> tuple[Verdict, str]:
    checks = [evidence.generalises(row) for row in evidence.passed]
    if all(check is None for check in checks):
        return "found", f"{claim}."
    if not any(checks):
        return "unclear", f"{claim}, but held-out subjects do not confirm this."
    which = f"{spelled(checks.count(True))} of them"
    if all(checks):
        which = {1: "it", 2: "both"}.get(len(checks), f"all {spelled(len(checks))}")
    return "found", f"{claim}. Held-out subjects confirm {which}."


def _component(evidence: Evidence, row: Row) -> str:
    tested = "" if row["p_value"] is None else f" ({p_equals(row['p_value'])})"
    share = f"explains {percent(row['explained'])} of the {evidence.explained}"
    return sentences(
        f"{evidence.name(row)}{tested} {'is the only one' if evidence.is_single else share}.",
        _correlations(evidence, row),
        _carriers(evidence, row) if evidence.passes(row) else None,
    )


def _correlations(evidence: Evidence, row: Row) -> str:
    if row["correlation"] is None:
        return ""
    pair = (
        "Its two scores correlate"
        if evidence.is_correlational
        else "Its X score correlates with its design"
    )
    fitted = (
        f"{pair} at r\u00a0=\u00a0{number(row['correlation'])} in the sample that it was fitted to"
    )
    if row["cv_correlation"] is None:
        return f"{fitted}."
    held_out = f"{fitted}, and at {number(row['cv_correlation'])} in held-out subjects"
    if (holds := evidence.generalises(row)) is None:
        return f"{held_out}."
    return (
        f"{held_out} ({p_equals(row['cv_p_value'])}){when((not holds), ', which could be chance')}."
    )


def _carriers(evidence: Evidence, row: Row) -> str:
    """Only variables that pass their own test are counted or named."""
    component = row["component"]
    x, y = (evidence.rows(f"{side}_weights", component=component) for side in "xy")
    if not x.has("q_value"):
        return ""
    families = [(x, study.measurements(evidence.result, len(x)))]
    if evidence.has("network_weights"):
        blocks = evidence.rows("network_weights", component=component)
        families.append((blocks, counted(len(blocks), "network average")))
    if evidence.has_y_loadings:
        families.append((y, counted(len(y), "Y variable")))

    def counts(test: str) -> str:
        found = [(discoveries(rows, test).sum(), whole) for rows, whole in families]
        return series([f"{n:,} of {whole}" for n, whole in found if n])

    rate = "At a false discovery rate of 5%"
    own, joint = counts("q_value"), counts("joint_q_value")
    alone = when(own, f"{rate}, it involves {own}{_leaders(evidence, y)}.")
    if not joint:
        return alone or "No single variable passes its own test at a false discovery rate of 5%."
    tied = [str(each["component"]) for each in evidence.components if each["tie"] == row["tie"]]
    return sentences(
        alone,
        f"Components {series(tied)} are too close in strength to be told apart. {rate}, they "
        f"together involve {joint}.",
    )


def _leaders(evidence: Evidence, y: Rows) -> str:
    top = strongest(y.take(np.flatnonzero(discoveries(y))), MOST_NAMED)
    if not evidence.has_y_loadings or not len(top):
        return ""
    pairs = zip(variable_names(top, 70), top.numbers("loading").tolist(), strict=True)
    first, *others = [(name, number(loading)) for name, loading in pairs]
    named = [f"{first[0]} (loading {first[1]})", *(f"{name} ({value})" for name, value in others)]
    return f"{', led by' if discoveries(y).sum() > len(top) else ':'} {series(named)}"


def _reading(evidence: Evidence, verdict: Verdict) -> str:
    spec, notes = evidence.spec, []
    if (rest := len(evidence.passed) - sum(map(evidence.passes, evidence.featured))) > 0:
        notes.append(f"{counted(rest, f'more {evidence.noun}')} passed the test; see the table.")
    if evidence.rows("components").has("correlation"):
        notes.append("Fitting inflates the correlation in the sample, even with no effect at all.")
    if evidence.passed and not spec.cv and spec.method != "pca":
        notes.append("The job has no cross-validation, so it gives no estimate for new subjects.")
    if verdict == "none":
        notes.append(MAY_BE_MISSED)
    return sentences(*notes)


def _table(evidence: Evidence) -> Listing:
    last = max((row["component"] for row in evidence.passed), default=0)
    count = max(FEWEST_LISTED, last + 1, len(evidence.described))
    shown, table = evidence.components[: min(count, MOST_LISTED)], evidence.rows("components")
    columns = {
        "explained": ("Share", percent),
        "p_value": ("p", probability),
        "correlation": ("r in the sample", number),
        "cv_correlation": ("Held-out r", number),
        "cv_p_value": ("Held-out p", probability),
        "x_reliability": ("Split-half r, X", number),
        "y_reliability": ("Split-half r, Y", number),
    }
    present = {column: form for column, form in columns.items() if table.has(column)}
    rows = [
        {evidence.noun.title(): evidence.name(row).partition(" ")[2]}
        | {title: text(row[column]) for column, (title, text) in present.items()}
        for row in shown
    ]
    marked = [place for place, row in enumerate(shown) if evidence.passes(row)]
    note = sentences(
        f"Share of the {evidence.explained}.",
        when(marked, f"Bold: p ≤ {evidence.spec.level:g}."),
        when(
            evidence.tested and shown[-1]["p_value"] is None,
            f"{NO_VALUE}: testing stopped at the first component that clearly failed.",
        ),
        when(len(table) > len(shown), f"The job’s table “components” has all {len(table):,}."),
    )
    return Listing(f"{evidence.noun.title()}s", rows, note, marked)
