"""Observed against predicted: a scatter for scores, and a confusion table for classes."""

from functools import partial

import numpy as np
import pyarrow.compute as pc
from matplotlib.figure import Figure

from crossmode.report import marks, study
from crossmode.report.parts import Chart
from crossmode.report.predict.evidence import Evidence
from crossmode.report.rows import Row, Rows
from crossmode.report.wording import number, percent, sentences, short, two_lines, when

MOST_PANELS, MOST_CONFUSIONS = 8, 4
# Beyond this many classes, a cell has no room for its number.
MOST_NUMBERED_CLASSES = 12


def charts(evidence: Evidence) -> list[Chart]:
    found = [
        _confusion_chart(evidence, place, label) for place, label in enumerate(evidence.classes)
    ]
    if not (scores := [row for row in evidence.scores if row["r2"] is not None]):
        return found
    caption = sentences(
        f"Predictions of “{short(evidence.lead)}” for held-out subjects, each averaged over the "
        "splits that held the subject out. Perfect predictions would lie on the dashed line.",
        when(evidence.spec.confounds, "The confounds’ part is subtracted from both axes."),
        when(
            len(scores) > MOST_PANELS,
            f"Of the {len(scores):,} scores, {MOST_PANELS} are shown, at equal steps from the "
            "best to the worst predicted.",
        ),
    )
    draw = partial(_predictions, evidence, marks.evenly(scores, MOST_PANELS))
    return [Chart("predictions", "Observed and predicted scores", caption, draw), *found]


def _by_subject(evidence: Evidence, targets: list[str]) -> Rows:
    """Means over splits, less the baseline, with each row's `colour_by`."""
    rows = evidence.rows("predictions").where(model=evidence.lead, target=targets)
    keys, table = study.key_columns(rows), rows.table
    baseline = table["baseline"] if rows.has("baseline") else 0
    columns = ("observed", "predicted")
    table = table.select([*keys, "target"])
    for name in columns:
        table = table.append_column(name, pc.subtract(rows.table[name], baseline))
    groups = table.unify_dictionaries().group_by([*keys, "target"], use_threads=False)
    return Rows(groups.aggregate([(name, "mean") for name in columns]))


def _colours(evidence: Evidence, rows: Rows) -> list[str | None]:
    if not evidence.spec.colour_by:
        return [None] * len(rows)
    labels, keys = evidence.rows("labels"), study.key_columns(rows)
    known = zip(*map(labels.values, keys), strict=True)
    colour = dict(zip(known, labels.values("colour_by"), strict=True))
    return [colour[key] for key in zip(*map(rows.values, keys), strict=True)]


def _predictions(evidence: Evidence, scores: list[Row], figure: Figure) -> None:
    means, spec = _by_subject(evidence, [row["target"] for row in scores]), evidence.spec
    groups = marks.groups_of(_colours(evidence, means.where(target=scores[0]["target"])))
    columns = 4 if len(scores) in (4, 7, 8) else 3
    panels = marks.panels(figure, len(scores), columns, 2.05 if columns == 4 else 2.6, 2.8)
    for axes, row in zip(panels, scores, strict=True):
        own = means.where(target=row["target"])
        observed, predicted = own.numbers("observed_mean"), own.numbers("predicted_mean")
        marks.scatter(axes, observed, predicted, groups, len(scores))
        both = np.concatenate([observed, predicted])
        low, high = np.nanmin(both), np.nanmax(both)
        axes.plot([low, high], [low, high], "--", color=marks.GREY, linewidth=0.8, zorder=1)
        axes.set_title(two_lines(row["target"], 88 // columns))
        marks.corner_note(axes, f"R² = {number(row['r2'])}")
    adjusted = when(spec.confounds, ", less the confounds’ part")
    figure.supxlabel(f"Observed{adjusted}")
    figure.supylabel(f"Predicted{adjusted}")
    marks.group_legend(figure, groups, spec.colour_by)


def _confusion_chart(evidence: Evidence, place: int, label: str) -> Chart:
    return Chart(
        f"confusion-{place + 1}",
        f"Confusion table for {short(label)}",
        f"The classes that “{short(evidence.lead)}” gave held-out subjects, over all test sets, as "
        "shares of each observed class. Correct choices lie on the diagonal.",
        partial(_confusion, evidence, label),
        in_report=place < MOST_CONFUSIONS,
    )


def _confusion(evidence: Evidence, label: str, figure: Figure) -> None:
    classes = [short(each, 24) for each in evidence.classes[label]]
    rows = evidence.rows("confusion").where(model=evidence.lead, target=label)
    shares = rows.numbers("share").reshape(len(classes), -1)
    side = min(6.2, 2 + 0.33 * len(classes) + 0.04 * max(map(len, classes)))
    figure.set_size_inches(side + 0.8, side)
    axes = marks.heat_map(figure, 100 * shares, "Share of the observed class (%)", (0, 100))
    marks.name_cells(axes, np.arange(len(classes)), classes)
    axes.set(xlabel="Predicted", ylabel="Observed")
    if len(classes) <= MOST_NUMBERED_CLASSES:
        for (row, column), share in np.ndenumerate(shares):
            text = "" if np.isnan(share) else percent(share)
            colour = "white" if share > 0.6 else marks.INK
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=7.5)
