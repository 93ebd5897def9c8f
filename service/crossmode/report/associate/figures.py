"""Figures of the components as a whole: their test, their scores and their held-out correlation."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crossmode.core.arrays import Floats
from crossmode.report import marks
from crossmode.report.associate.evidence import Evidence
from crossmode.report.marks import BLUE, PALE, PALE_BLUE, RED
from crossmode.report.parts import Chart
from crossmode.report.rows import Row, Rows
from crossmode.report.wording import number, sentences, short, when

FEWEST_COMPONENTS, MOST_COMPONENTS = 10, 30


def charts(evidence: Evidence) -> list[Chart]:
    noun, level = evidence.noun, evidence.spec.level
    cautions = evidence.caution(evidence.featured[0])
    null = f"null distribution, less {100 * level:g}% at each end"
    tested = (
        f"Right: the tested statistic, against the range of its {null}. Dark bars and filled dots "
        f"mark the {noun}s that pass (p ≤ {level:g})."
    )
    share = f"ach {noun}’s share of the {evidence.explained}."
    found = [
        Chart(
            "components",
            f"The {noun}s{when(evidence.tested, ' against the null')}",
            f"Left: e{share} {tested}" if evidence.tested else f"E{share} None was tested.",
            partial(_components, evidence),
        ),
        Chart(
            "scores",
            "Scores of each subject",
            sentences(_scores_caption(evidence), cautions),
            partial(_scores, evidence),
        ),
    ]
    if evidence.has("design_scores"):
        caption = sentences(
            "Each cell’s mean X score, after the centring.",
            when(
                evidence.spec.bootstraps,
                "Lines are 95% bootstrap intervals; they ignore that the weights were fitted to "
                "these same subjects, so they are no test.",
            ),
            cautions,
        )
        found.append(Chart("design-scores", "Design scores", caption, partial(_design, evidence)))
    if evidence.rows("components").has("cv_correlation"):
        caption = sentences(
            "The correlation of X and Y scores in subjects that were held out of the fit, beside "
            "its inflated value in the fitted sample.",
            when(
                evidence.has("cv_nulls"),
                f"Grey bands span the {null}. A dot is filled if its own p ≤ {level:g}.",
            ),
        )
        found.append(
            Chart("held-out", "Held-out correlations", caption, partial(_held_out, evidence))
        )
    return found


def _column(rows: list[Row], name: str) -> Floats:
    return np.array([row[name] for row in rows], dtype=float)


def _null_ranges(evidence: Evidence, table: str, column: str, rows: list[Row]) -> Floats:
    """(2, components), NaN where no null was kept."""
    level = evidence.spec.level
    nulls = [evidence.rows(table, component=row["component"]).numbers(column) for row in rows]
    return np.transpose([marks.central_range(null, level) for null in nulls])


def _number_components(axes: Axes, evidence: Evidence, rows: list[Row]) -> None:
    ticks = rows[:: 1 + len(rows) // 16]
    labels = [short(str(row.get("contrast", row["component"])), 20) for row in ticks]
    crowded = sum(map(len, labels)) > 40
    axes.set_xticks(_column(ticks, "component"), labels, **(marks.SLANTED if crowded else {}))
    margin = max(0.7, (5 - len(rows)) / 2)
    axes.set(xlabel=evidence.noun.title(), xlim=(1 - margin, len(rows) + margin))


def _components(evidence: Evidence, figure: Figure) -> None:
    count = max(FEWEST_COMPONENTS, len(evidence.passed) + 2)
    rows = evidence.components[: min(count, MOST_COMPONENTS)]
    shares, *tests = marks.panels(figure, 1 + evidence.tested, 2, 2.2, 4)
    colours = [BLUE if evidence.passes(row) else PALE_BLUE for row in rows]
    shares.bar(_column(rows, "component"), 100 * _column(rows, "explained"), 0.7, color=colours)
    _number_components(shares, evidence, rows)
    shares.set_ylabel("Share explained (%)")
    for axes in tests:
        rows = [row for row in rows if row["statistic"] is not None]
        places, passed = _column(rows, "component"), np.array([*map(evidence.passes, rows)])
        low, high = _null_ranges(evidence, "nulls", "statistic", rows)
        axes.vlines(places, low, high, color=PALE, linewidth=min(12, 120 / len(rows)))
        marks.dots(axes, places, _column(rows, "statistic"), passed)
        _number_components(axes, evidence, rows)
        axes.set_ylabel(_statistic(evidence))
        marks.legend(figure, [marks.dot_key("Observed"), marks.key("Null", PALE, linewidth=6)])


def _statistic(evidence: Evidence) -> str:
    spec = evidence.spec
    if spec.method.startswith("sparse"):
        return "Held-out evidence"
    if spec.method == "cca" and spec.test == "sequential" and not (spec.alpha or spec.alpha_y):
        return "−log Wilks’ Λ"
    return "Singular value"


def _scores_caption(evidence: Evidence) -> str:
    if evidence.is_correlational:
        return (
            "X scores against Y scores, with their correlation. The weights were fitted to make "
            "these agree, so the agreement overstates what new subjects would show."
        )
    fitted = "The weights were fitted to separate these sets, so new subjects would overlap more."
    return sentences(
        "Points are X scores, and bars their means.",
        None if evidence.spec.method == "pca" else fitted,
    )


def _labels(scores: Rows, columns: list[str]) -> list[str | None]:
    """Each row's values in those of these columns that exist."""
    values = [scores.values(column) for column in columns if scores.has(column)]
    joined = [", ".join(filter(None, each)) or None for each in zip(*values, strict=True)]
    return joined or [None] * len(scores)


def _scores(evidence: Evidence, figure: Figure) -> None:
    spec, featured = evidence.spec, evidence.featured
    first = evidence.rows("scores", component=1)
    cells = marks.groups_of(_labels(first, ["group", "condition"]))
    colours = marks.groups_of(_labels(first, ["colour_by"])) if spec.colour_by else cells
    if evidence.is_correlational:
        panels = marks.panels(figure, len(featured), 3, 2.5, 3.2)
    else:
        cells = cells if len(cells) > 1 else colours
        panels = marks.panels(figure, len(featured), 2, 0.9 + 0.32 * len(cells), 4.6)
    for place, (axes, row) in enumerate(zip(panels, featured, strict=True)):
        scores = evidence.rows("scores", component=row["component"])
        x = scores.numbers("x_score")
        axes.set(title=evidence.name(row), xlabel="X score")
        if evidence.is_correlational:
            marks.scatter(axes, x, scores.numbers("y_score"), colours, len(panels))
            marks.corner_note(axes, f"r = {number(row['correlation'])}")
            axes.set_ylabel("Y score")
        else:
            lanes = np.stack(list(cells.values())).argmax(axis=0)
            jitter = np.random.default_rng(0).uniform(-0.28, 0.28, len(x))
            marks.scatter(axes, x, lanes + jitter, colours, len(panels))
            marks.name_rows(axes, len(cells), [] if place % 2 else list(cells))
            means = [x[rows].mean() for rows in cells.values()]
            axes.plot(means, range(len(cells)), "|", color=marks.INK, markersize=16, mew=1.4)
    if evidence.is_correlational or colours is not cells:
        marks.group_legend(figure, colours, spec.colour_by)


def _design(evidence: Evidence, figure: Figure) -> None:
    cells = evidence.rows("design_scores", component=1).values("cell")
    height = 0.8 + min(0.22 * len(cells), 7.5)
    panels = marks.panels(figure, len(evidence.featured), 4, height, 4.6)
    for place, (axes, row) in enumerate(zip(panels, evidence.featured, strict=True)):
        own, places = evidence.rows("design_scores", component=row["component"]), range(len(cells))
        marks.name_rows(axes, len(cells), [] if place else cells)
        axes.barh(places, own.numbers("centred_score"), 0.62, color=PALE_BLUE)
        marks.bars(
            axes, places, own.numbers("centred_low"), own.numbers("centred_high"), color=BLUE
        )
        marks.zero_line(axes)
        axes.set_title(short(evidence.name(row), 90 // len(panels)))
    figure.supxlabel("Centred mean X score")


def _held_out(evidence: Evidence, figure: Figure) -> None:
    rows = evidence.components[: min(max(5, len(evidence.described) + 1), MOST_COMPONENTS)]
    (axes,) = marks.panels(figure, 1, 1, 0.6 + 0.27 * len(rows), 6)
    places = np.arange(len(rows))
    marks.name_rows(axes, len(rows), [evidence.name(row) for row in rows])
    keys = [marks.dot_key("Held out"), marks.key("Fitted sample", RED, marker="x", linestyle="")]
    if evidence.has("cv_nulls"):
        low, high = _null_ranges(evidence, "cv_nulls", "cv_correlation", rows)
        marks.bars(axes, places, low, high, color=PALE, linewidth=9)
        keys.append(marks.key("Null", PALE, linewidth=6))
    splits = evidence.rows("cv_components", component=[row["component"] for row in rows])
    if splits.has("correlation"):
        lanes = splits.numbers("component") - 1
        axes.plot(splits.numbers("correlation"), lanes, "|", color=BLUE, ms=7, mew=0.7, alpha=0.6)
        keys.insert(1, marks.key("One split", marker="|", linestyle="", ms=7, mew=0.7))
    holds = np.array([bool(evidence.generalises(row)) for row in rows])
    marks.dots(axes, _column(rows, "cv_correlation"), places, holds)
    axes.plot(_column(rows, "correlation"), places, "x", color=RED, markersize=4.5)
    marks.zero_line(axes)
    axes.set(xlabel="Correlation of X score with Y score")
    marks.legend(figure, keys)
