"""One component's strongest variables, and its network blocks."""

import re
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crossmode.data.geometry import EDGE_SEPARATOR
from crossmode.data.ids import natural_order
from crossmode.report import marks
from crossmode.report.associate.evidence import Evidence, discoveries, strongest
from crossmode.report.parts import Chart
from crossmode.report.rows import Row, Rows
from crossmode.report.wording import sentences, short, when, width_of

MOST_VARIABLES, MOST_NETWORKS = 20, 50
# In small letters: what the names in one row of a figure may take.
NAME_WIDTH = 72
# Every cortical region of a Schaefer atlas starts so.
ATLAS_PREFIX = re.compile(rf"(^|(?<={EDGE_SEPARATOR}))\d+Networks_")


def variable_names(weights: Rows, width: int) -> list[str]:
    return [_name(row, width) for row in weights.records()]


def _name(row: Row, width: int) -> str:
    """With its cell, where a variable has a weight in each. An edge keeps both of its ends."""
    name = ATLAS_PREFIX.sub("", row["variable"])
    cell = ", ".join(row[column] for column in ("group", "condition") if row.get(column))
    if cell and cell != name:
        return f"{short(name, width * 0.6)} [{short(cell, width * 0.4)}]"
    if name.count(EDGE_SEPARATOR) == 1 and width_of(name) > width:
        return EDGE_SEPARATOR.join(short(end, width / 2) for end in name.split(EDGE_SEPARATOR))
    return short(name, width)


def charts(evidence: Evidence, row: Row) -> list[Chart]:
    component, name, shown = row["component"], evidence.name(row), row in evidence.featured
    sides = {"X": evidence.rows("x_weights", component=component)}
    if evidence.has_y_loadings:
        sides = {"Y": evidence.rows("y_weights", component=component), **sides}
    caption = sentences(
        "A loading is a variable’s correlation with its own side’s score.",
        when(sides["X"].has("loading_low"), "Lines are 95% bootstrap intervals."),
        when(sides["X"].has("q_value"), f"A dot is filled if {_test(evidence)}."),
        when(
            len(sides["X"]) > MOST_VARIABLES,
            "The strongest of many loadings are partly so by chance, and would be smaller in a new "
            "sample.",
        ),
        evidence.caution(row),
    )
    title = f"{name}: the strongest loadings"
    found = [Chart(f"loadings-{component}", title, caption, partial(_loadings, sides), shown)]
    if evidence.has("network_weights"):
        blocks = evidence.rows("network_weights", component=component)
        paired = blocks.has("network_b")
        caption = sentences(
            "The mean loading of the connections within and between networks."
            if paired
            else "The mean loading of each network’s variables.",
            when(
                blocks.has("q_value"),
                f"A {'dot' if paired else 'filled dot'} marks a mean for which {_test(evidence)}: "
                f"{discoveries(blocks).sum():,} of {len(blocks):,}.",
            ),
            evidence.caution(row),
        )
        draw = partial(_blocks if paired else _networks, blocks)
        found.append(
            Chart(f"networks-{component}", f"{name}: loadings by network", caption, draw, shown)
        )
    return found


def _test(evidence: Evidence) -> str:
    crossed = evidence.spec.variable_test == "cross_loading" and evidence.spec.method != "pca"
    what = "correlation with the other side’s score" if crossed else "loading"
    return f"the {what} differs from 0 at a false discovery rate of 5%"


def _by_loading(weights: Rows, most: int) -> Rows:
    top = strongest(weights, most)
    return top.take(np.argsort(-top.numbers("loading"), kind="stable"))


def _intervals(axes: Axes, weights: Rows, labels: list[str]) -> None:
    places, loadings = np.arange(len(weights)), weights.numbers("loading")
    marks.name_rows(axes, len(weights), labels, width=1.2 * NAME_WIDTH)
    low, high = weights.numbers("loading_low"), weights.numbers("loading_high")
    found = discoveries(weights)
    for side, colour in ((loadings >= 0, marks.RED), (loadings < 0, marks.BLUE)):
        marks.bars(axes, places[side], low[side], high[side], color=colour, linewidth=1)
        marks.dots(axes, loadings[side], places[side], found[side], colour)
    marks.zero_line(axes)
    axes.locator_params(axis="x", nbins=5)


def _loadings(sides: dict[str, Rows], figure: Figure) -> None:
    """Side by side if both are about as long and their names fit, or else one above the other."""
    tops = {side: _by_loading(weights, MOST_VARIABLES) for side, weights in sides.items()}
    names = {side: variable_names(top, NAME_WIDTH) for side, top in tops.items()}
    lanes, widths = [*map(len, tops.values())], [max(map(width_of, n)) for n in names.values()]
    if len(sides) > 1 and sum(widths) <= NAME_WIDTH and 2 * min(lanes) >= max(lanes):
        panels = marks.panels(figure, len(sides), 2, 0.75 + 0.14 * max(lanes))
    else:
        width = min(marks.PAGE_WIDTH, 3.8 + 0.055 * max(widths))
        figure.set_size_inches(width, 0.7 * len(sides) + 0.13 * sum(lanes))
        panels = list(figure.subplots(len(sides), height_ratios=lanes, squeeze=False).flat)
    for axes, (side, top) in zip(panels, tops.items(), strict=True):
        _intervals(axes, top, names[side])
        some = when(len(top) < len(sides[side]), f": {len(top)} of {len(sides[side]):,}")
        axes.set(title=f"{side} variables{some}", xlabel="Loading")


def _networks(blocks: Rows, figure: Figure) -> None:
    top = _by_loading(blocks, MOST_NETWORKS)
    (axes,) = marks.panels(figure, 1, 1, 0.6 + 0.16 * len(top), 4.6)
    _intervals(axes, top, [short(name, 32) for name in top.values("network_a")])
    axes.set_xlabel("Mean loading")


def _blocks(blocks: Rows, figure: Figure) -> None:
    pairs = blocks.take(np.flatnonzero([end is not None for end in blocks.values("network_b")]))
    ends = pairs.values("network_a"), pairs.values("network_b")
    networks = sorted({*ends[0], *ends[1]}, key=natural_order)
    place = {name: number for number, name in enumerate(networks)}
    first, second = (np.array([place[name] for name in end]) for end in ends)
    means = np.full((len(networks), len(networks)), np.nan)
    means[first, second] = means[second, first] = pairs.numbers("loading")
    side = min(6.2, 2.6 + 0.1 * len(networks))
    figure.set_size_inches(side + 0.9, side)
    limits = marks.symmetric_limits(means)
    axes = marks.heat_map(figure, means, "Mean loading", limits)
    marks.name_cells(axes, np.arange(len(networks)), [short(name, 22) for name in networks])
    found = np.zeros(means.shape, dtype=bool)
    found[first, second] = found[second, first] = discoveries(pairs)
    dark = np.abs(means[found]) > 0.6 * limits[1]
    size = min(4.5, 130 / len(networks)) ** 2
    rows, columns = np.nonzero(found)
    axes.scatter(columns, rows, s=size, c=np.where(dark, "white", marks.INK).tolist(), linewidths=0)
