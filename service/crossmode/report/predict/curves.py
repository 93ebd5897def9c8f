"""Accuracy against a parameter, or against the number of training subjects."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crossmode.core.arrays import Floats
from crossmode.report import marks
from crossmode.report.parts import Chart
from crossmode.report.predict.evidence import LOWEST_R2, Evidence
from crossmode.report.rows import Rows
from crossmode.report.wording import sentences, short, spelled, when

PARAMETERS = {"rank": "Rank", "whitening": "Whitening", "alpha": "Ridge penalty, α"}
MOST_LINES, MOST_TICKS = 5, 10
MEAN_R2 = "Held-out R², averaged over the targets and splits, with its corrected 95% interval."


def charts(evidence: Evidence) -> list[Chart]:
    found, tables = [], evidence.result.tables
    if "sweep" in tables:
        sweeps = evidence.rows("sweep").where(target=None)
        models = enumerate(sweeps.distinct("model"), 1)
        found += [_sweep_chart(place, model, sweeps.where(model=model)) for place, model in models]
    if "learning_curve" in tables:
        found.append(_learning_chart(evidence))
    return found


def _sweep_chart(place: int, model: str, cells: Rows) -> Chart:
    caption = sentences(
        MEAN_R2,
        when(
            sum(len(cells.distinct(name)) > 1 for name in PARAMETERS) > 1,
            f"Up to {spelled(MOST_LINES)} settings of the other parameters are drawn.",
        ),
        "The test sets scored these values, so the highest overstates the accuracy of choosing it.",
        _off_scale_note(cells),
    )
    title = f"The parameters of “{short(model)}”"
    return Chart(f"sweep-{place}", title, caption, partial(_sweep, cells))


def _learning_chart(evidence: Evidence) -> Chart:
    models = [row["model"] for row in evidence.ranking[:MOST_LINES]]
    curve = evidence.rows("learning_curve").where(target=None, model=models)
    caption = sentences(
        MEAN_R2,
        _off_scale_note(curve),
        when(
            curve.has("stability"),
            "Stability is the cosine between the coefficients from two samples that share no "
            "subject, so it stops at half of the subjects.",
        ),
        when(len(evidence.models) > MOST_LINES, f"Only the {MOST_LINES} best models are shown."),
    )
    return Chart("learning-curve", "Learning curve", caption, partial(_learning, curve, models))


def _line(axes: Axes, x: Floats, rows: Rows, place: int, joined: bool = True) -> None:
    r2 = rows.numbers("r2")
    style, ends = marks.series_style(place), (rows.numbers("r2_low"), rows.numbers("r2_high"))
    shown = ~(r2 < LOWEST_R2)
    axes.vlines(x[shown], ends[0][shown], ends[1][shown], style["color"], linewidth=0.8, alpha=0.45)
    axes.plot(x, r2, linestyle=when(joined, "-"), markersize=3.5, **style)


def _on_scale(rows: Rows) -> Rows:
    """Without the values far below 0, unless most are."""
    kept = np.flatnonzero(rows.numbers("r2") >= LOWEST_R2)
    return rows.take(kept) if 2 * len(kept) >= len(rows) else rows


def _off_scale_note(rows: Rows) -> str:
    return when(len(_on_scale(rows)) < len(rows), "Values below −1 are off the scale.")


def _r2_axis(axes: Axes, rows: Rows) -> None:
    ends = [_on_scale(rows).numbers(column) for column in ("r2", "r2_low", "r2_high")]
    low, high = np.nanmin(ends, initial=0), np.nanmax(ends, initial=0)
    margin = 0.05 * (high - low) or 0.5
    axes.set(ylim=(low - margin, high + margin), ylabel="Mean held-out R²")


def _value(value: float | str | None) -> str:
    return "tuned" if value is None else value if isinstance(value, str) else f"{value:g}"


def _sweep(cells: Rows, figure: Figure) -> None:
    varied = [name for name in PARAMETERS if len(cells.distinct(name)) > 1]
    varied = varied or [next(name for name in PARAMETERS if cells.has(name))]
    panels = marks.panels(figure, len(varied), 3, 2.5 + 0.6 * (len(varied) > 1), 4)
    for axes, name in zip(panels, varied, strict=True):
        _sweep_panel(axes, cells, name, [other for other in varied if other != name])
        marks.zero_line(axes, vertical=False)
    for axes in panels[1:]:
        axes.sharey(panels[0])
    _r2_axis(panels[0], cells)


def _sweep_panel(axes: Axes, cells: Rows, name: str, others: list[str]) -> None:
    """One line for each of a few settings of the other parameters."""
    values = cells.distinct(name) if name == "whitening" else sorted(cells.distinct(name))
    settings = list(dict.fromkeys(zip(*map(cells.values, others), strict=True))) or [()]
    settings = marks.evenly(settings, MOST_LINES)
    for place, setting in enumerate(settings):
        line = cells.where(**dict(zip(others, setting, strict=True)))
        steps = np.array([values.index(value) for value in line.values(name)])
        shift = 0.07 * (place - (len(settings) - 1) / 2)
        _line(axes, np.sort(steps) + shift, line.take(steps.argsort()), place, name != "whitening")
    ticks = range(0, len(values), -(-len(values) // MOST_TICKS))
    labels = [_value(values[tick]) for tick in ticks]
    crowded = len(labels) * max(map(len, labels)) > 110 / (1 + len(others))
    axes.set_xticks(ticks, labels, **(marks.SLANTED if crowded else {}))
    axes.set(xlabel=PARAMETERS[name], xlim=(-0.5, len(values) - 0.5))
    if others:
        keys = [
            marks.series_key(", ".join(map(_value, setting)), place)
            for place, setting in enumerate(settings)
        ]
        title = " and ".join(PARAMETERS[other].split(", ")[-1].lower() for other in others)
        above: dict[str, Any] = {
            "loc": "lower center",
            "bbox_to_anchor": (0.5, 1),
            "columnspacing": 0.5,
            "handletextpad": 0,
        }
        axes.legend(handles=keys, title=title, ncols=MOST_LINES if len(others) == 1 else 2, **above)


def _learning(curve: Rows, models: list[str], figure: Figure) -> None:
    accuracy, *stability = marks.panels(figure, 1 + curve.has("stability"), 2, 2.6, 4)
    for place, model in enumerate(models):
        own = curve.where(model=model)
        sizes = own.numbers("n_train")
        _line(accuracy, sizes + 0.008 * np.ptp(sizes) * (place - (len(models) - 1) / 2), own, place)
        for axes in stability:
            axes.plot(sizes, own.numbers("stability"), markersize=3.5, **marks.series_style(place))
            axes.set_ylabel("Stability of the coefficients")
    for axes in (accuracy, *stability):
        axes.set_xlabel("Training rows")
        axes.locator_params(axis="x", nbins=6, integer=True)
        marks.zero_line(axes, vertical=False)
    _r2_axis(accuracy, curve)
    marks.legend(
        figure, [marks.series_key(short(name, 28), place) for place, name in enumerate(models)]
    )
