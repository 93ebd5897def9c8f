"""The figures of a `predict` job: accuracy, modes, predictions and confusion."""

from collections import Counter
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crossmode.analyses.result import Result
from crossmode.core.arrays import Floats
from crossmode.core.prediction.metrics import defined_mean
from crossmode.report import marks, study
from crossmode.report.marks import BLUE, GREY, PALE, PALE_BLUE
from crossmode.report.parts import Chart
from crossmode.report.predict import curves, observations
from crossmode.report.predict.evidence import LOWEST_R2, Evidence, score_support
from crossmode.report.rows import Rows
from crossmode.report.wording import number, sentences, two_lines, when

MOST_SCORES, MOST_MODELS, MOST_MODES = 60, 6, 3


def charts(result: Result) -> list[Chart]:
    evidence = Evidence(result)
    return [
        *_accuracy_charts(evidence),
        *observations.charts(evidence),
        *_mode_charts(evidence),
        *curves.charts(evidence),
    ]


def _accuracy_charts(evidence: Evidence) -> list[Chart]:
    if not any(row["r2"] is not None for row in evidence.scores):
        return []
    spread = evidence.rows("metrics").has("r2") and study.n_splits(evidence.result) > 1
    value = "of the pooled predictions" if evidence.pooled else "averaged over the splits"
    shared = sentences(
        when(spread, "Pale bands hold the middle 90% of the splits."),
        when(
            len(evidence.scores) > MOST_SCORES,
            f"Of the {len(evidence.scores):,} scores, {MOST_SCORES} are shown, at equal steps "
            "from the best to the worst predicted.",
        ),
        when(len(evidence.models) > MOST_MODELS, f"Only the {MOST_MODELS} best models are shown."),
    )
    has_interval = evidence.rows("overall").has("r2_low")
    of_r2 = sentences(
        f"Dots are R² {value}{when(has_interval, ', and lines its corrected 95% interval')}.",
        when(has_interval or evidence.spec.permutations, f"A dot is filled if {evidence.rule}."),
    )
    of_r = (
        f"Dots are the correlation of observed with predicted values, {value}. It ignores errors "
        "of scale and offset, so it can be high where R² is not. Dots are filled as for R²."
    )
    return [
        Chart(name, title, sentences(caption, shared), partial(_accuracy, evidence, metric))
        for name, metric, title, caption in (
            ("accuracy", "r2", "Held-out R² for each score", of_r2),
            ("correlation", "r", "Held-out correlation for each score", of_r),
        )
    ]


def _accuracy(evidence: Evidence, metric: str, figure: Figure) -> None:
    targets = [row["target"] for row in marks.evenly(evidence.scores, MOST_SCORES)]
    models = [row["model"] for row in evidence.ranking[:MOST_MODELS]]
    height = 0.8 + len(targets) * (0.125 if len(targets) > 25 else 0.2)
    panels = marks.panels(figure, len(models), MOST_MODELS, height, 4.6)
    for place, (axes, model) in enumerate(zip(panels, models, strict=True)):
        marks.name_rows(axes, len(targets), [] if place else targets)
        axes.set_title(two_lines(model, 72 // len(models)))
        _accuracy_panel(axes, evidence, model, targets, metric)
    low, high = min(a.dataLim.x0 for a in panels), max(a.dataLim.x1 for a in panels)
    low, high = float(np.clip(low, LOWEST_R2, 0)), max(high, 0)
    margin = 0.06 * (high - low) or 0.5
    for axes, model in zip(panels, models, strict=True):
        axes.set_xlim(low - margin, high + margin)
        axes.locator_params(axis="x", nbins=4 if len(models) < 5 else 3)
        _mark_off_scale(axes, [evidence.summary[model][target][metric] for target in targets])
    figure.supxlabel("Held-out R²" if metric == "r2" else "Held-out correlation, r")


def _accuracy_panel(
    axes: Axes, evidence: Evidence, model: str, targets: list[str], metric: str
) -> None:
    rows, places = [evidence.summary[model][name] for name in targets], np.arange(len(targets))

    def column(name: str) -> Floats:
        return np.array([row[name] for row in rows], dtype=float)

    metrics, order = evidence.rows("metrics").where(model=model), list(evidence.summary[model])
    by_split = metrics.numbers(metric).reshape(-1, len(order))
    spread = np.array([marks.central_range(by_split[:, order.index(name)]) for name in targets])
    # The range of a value that is off the scale would only stretch the axis.
    places = np.where(column(metric) < LOWEST_R2, np.nan, places)
    marks.bars(axes, places, spread[:, 0], spread[:, 1], color=PALE_BLUE, linewidth=5.5)
    if metric == "r2":
        marks.bars(axes, places, column("r2_low"), column("r2_high"), color=BLUE, linewidth=1)
    marks.dots(axes, column(metric), places, np.array([score_support(r) == "yes" for r in rows]))
    marks.zero_line(axes)


def _mark_off_scale(axes: Axes, values: list[float | None]) -> None:
    edge = axes.get_xlim()[0]
    for place, value in enumerate(values):
        if value is not None and value < LOWEST_R2:
            axes.text(
                edge,
                place,
                f"← {number(value) if value > -1e4 else f'{value:.0e}'}",
                va="center",
                fontsize=6.5,
                bbox={"facecolor": "white", "linewidth": 0, "pad": 0.5},
                in_layout=False,
                zorder=5,
            )


def _mode_charts(evidence: Evidence) -> list[Chart]:
    modes = _usual_modes(evidence.rows("modes"), study.n_splits(evidence.result))
    if not modes.has("test_correlation"):
        return []
    caption = (
        "The correlation of a mode’s X score with its Y score, for the modes that most splits "
        "keep. Dots are means over those splits, and bands hold the middle 90% of them. A mode "
        "that correlates highly in training sets may not do so in test sets, and even then need "
        "not predict any one score."
    )
    return [
        Chart(
            "modes", "Mode correlations in training and test sets", caption, partial(_modes, modes)
        )
    ]


def _usual_modes(modes: Rows, n_splits: int) -> Rows:
    """Those that most splits have. Tuning keeps a later one just where it looks good by chance."""
    fits = list(zip(modes.values("model"), modes.values("component"), strict=True))
    counts = Counter(fits)
    return modes.take(np.flatnonzero([2 * counts[fit] >= n_splits for fit in fits]))


def _modes(modes: Rows, figure: Figure) -> None:
    models, count = modes.distinct("model"), min(MOST_MODES, max(modes.distinct("component")))
    panels = marks.panels(figure, count, MOST_MODES, 0.85 + min(0.34 * len(models), 7.5), 4)
    for component, axes in enumerate(panels, 1):
        marks.name_rows(axes, len(models), models if component == 1 else [])
        fits = [modes.where(model=model, component=component) for model in models]
        for column, shift, colour, pale, marker in (
            ("train_correlation", -0.17, GREY, PALE, "s"),
            ("test_correlation", 0.17, BLUE, PALE_BLUE, "o"),
        ):
            values, places = [fit.numbers(column) for fit in fits], np.arange(len(models)) + shift
            low, high = np.transpose([marks.central_range(each) for each in values])
            marks.bars(axes, places, low, high, color=pale, linewidth=5.5)
            axes.plot([defined_mean(each) for each in values], places, marker, color=colour)
        marks.zero_line(axes)
        axes.set_title(f"Mode {component}")
    for axes in panels:
        axes.set_xlim(min(each.dataLim.x0 for each in panels) - 0.05, 1.05)
    figure.supxlabel("Correlation of X score with Y score")
    training = marks.key("Training sets", GREY, marker="s", linestyle="")
    marks.legend(figure, [training, marks.dot_key("Test sets")])
