"""Accuracy against a parameter, or against the number of training subjects."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crossmode.report import marks
from crossmode.report.parts import Chart
from crossmode.report.predict.evidence import LOWEST_R2, Evidence
from crossmode.report.rows import Rows
from crossmode.report.wording import sentences, short, when

PARAMETERS = {"rank": "Rank", "whitening": "Whitening", "alpha": "Ridge penalty, α"}
MOST_LINES, MOST_TICKS = 5, 10


def charts(evidence: Evidence) -> list[Chart]:
    found, tables = [], evidence.result.tables
    if "sweep" in tables:
        sweeps = evidence.rows("sweep").where(target=None)
        for place, model in enumerate(sweeps.distinct("model"), 1):
            caption = (
                "Held-out R², averaged over the targets and splits, with its corrected 95% "
                "interval, for up to five settings of any other parameters. These values were "
                "scored on the test sets, so the highest of them overstates the accuracy of "
                "choosing it."
            )
            draw = partial(_sweep, sweeps.where(model=model))
            found.append(
                Chart(f"sweep-{place}", f"The parameters of “{short(model)}”", caption, draw)
            )
    if "learning_curve" in tables:
        curve = evidence.rows("learning_curve").where(target=None)
        models = [row["model"] for row in evidence.ranking[:MOST_LINES]]
        caption = sentences(
            "Held-out R², averaged over the targets and splits, with its corrected 95% interval.",
            when(
                curve.has("stability"),
                "Stability is the cosine between the coefficients from two samples that share no "
                "subject, so it stops at half of the subjects.",
            ),
            when(
                len(evidence.models) > MOST_LINES, f"Only the {MOST_LINES} best models are shown."
            ),
        )
        found.append(
            Chart("learning-curve", "Learning curve", caption, partial(_learning, curve, models))
        )
    return found


def _line(axes: Axes, x: Any, rows: Rows, place: int, joined: bool = True) -> None:
    r2 = rows.numbers("r2")
    reach = np.maximum([r2 - rows.numbers("r2_low"), rows.numbers("r2_high") - r2], 0)
    style = marks.series_style(place)
    axes.vlines(x, r2 - reach[0], r2 + reach[1], color=style["color"], linewidth=0.8, alpha=0.45)
    axes.plot(x, r2, linestyle=when(joined, "-"), markersize=3.5, **style)


def _r2_axis(axes: Axes, rows: Rows) -> None:
    """It ends at the lowest R² worth showing, unless most values lie below that."""
    axes.autoscale(axis="y")
    axes.set_ylabel("Mean held-out R²")
    low, high = axes.get_ylim()
    if low < LOWEST_R2 and (rows.numbers("r2") > LOWEST_R2).mean() >= 0.5:
        axes.set_ylim(LOWEST_R2, min(high, axes.dataLim.y1 + 0.05))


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
            "columnspacing": 1,
        }
        axes.legend(handles=keys, title=title, ncols=3 if len(others) == 1 else 2, **above)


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
    _r2_axis(accuracy, curve.where(model=models))
    marks.legend(
        figure, [marks.series_key(short(name, 28), place) for place, name in enumerate(models)]
    )
