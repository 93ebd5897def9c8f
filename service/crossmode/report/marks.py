"""The colours and marks that figures share. Nothing is told apart by colour alone."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from crossmode.core.arrays import Floats, Mask
from crossmode.data.blocks import Label
from crossmode.data.ids import natural_order
from crossmode.report.wording import short

# Inches: two columns of a journal.
PAGE_WIDTH = 7.1
INK, GREY, PALE, STRIPE = "#1c2430", "#7b8491", "#cfd4db", "#f4f5f7"
# Okabe and Ito's palette, less its yellow, which is faint on white.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
BLUE, RED, PALE_BLUE = PALETTE[0], PALETTE[1], "#bcdaee"
MARKERS = "os^Dv"
MOST_GROUPS = 24
SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
# Beyond this many points in a figure, a scatter is stored as an image.
MOST_VECTOR_POINTS = 3_000
# Along one side of a table of cells: the names that fit, and the cells that are each a pixel.
MOST_NAMES, MOST_PIXELS = 56, 600
SHADES = 63


def panels(
    figure: Figure, count: int, most_columns: int, height: float, width: float = PAGE_WIDTH
) -> list[Axes]:
    """A grid of panels, each `height` inches high and at most `width` wide."""
    rows = math.ceil(count / most_columns)
    columns = math.ceil(count / rows)
    figure.set_size_inches(min(PAGE_WIDTH, columns * width), rows * height)
    grid = figure.add_gridspec(rows, columns)
    return [figure.add_subplot(grid[place]) for place in range(count)]


def evenly[Item](items: Sequence[Item], most: int) -> list[Item]:
    """The first, the last and some at equal steps in between."""
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[place] for place in places]


def series_style(place: int) -> dict[str, Any]:
    return {"color": PALETTE[place % len(PALETTE)], "marker": MARKERS[place % len(MARKERS)]}


def name_rows(axes: Axes, count: int, labels: Sequence[str] = (), width: float = 40) -> None:
    """Make a striped row for each item, with the first on top."""
    axes.set_ylim(count - 0.5, -0.5)
    axes.set_yticks(range(len(labels)), [short(label, width) for label in labels])
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    stripes = np.arange(0, count, 2)
    if count > 1:
        edges = np.column_stack([stripes - 0.5, stripes + 0.5]).ravel()
        across, inside = axes.get_yaxis_transform(), np.repeat(edges, 2)
        sides = np.tile([0, 1, 1, 0], len(stripes))
        axes.fill(sides, inside, transform=across, color=STRIPE, linewidth=0, zorder=0)


def zero_line(axes: Axes, vertical: bool = True) -> None:
    (axes.axvline if vertical else axes.axhline)(0, color=GREY, linewidth=0.6, zorder=1)


def bars(axes: Axes, rows: ArrayLike, low: Floats, high: Floats, **style: Any) -> None:
    """A horizontal line on each row, all as one path. NaN leaves a row empty."""
    ends = np.column_stack([low, high, np.full(len(low), np.nan)])
    axes.plot(ends.ravel(), np.repeat(rows, 3), **style)


def dots(axes: Axes, x: Floats, y: ArrayLike, filled: Mask, colour: str = BLUE) -> None:
    """Filled where the evidence supports a value, and hollow elsewhere."""
    for chosen, face in ((filled, colour), (~filled, "white")):
        axes.plot(x[chosen], np.asarray(y)[chosen], "o", mec=colour, mfc=face, mew=0.9, zorder=4)


def key(label: str, colour: str = BLUE, **style: Any) -> Line2D:
    """An entry of a legend."""
    return Line2D([], [], label=label, color=colour, **style)


def dot_key(label: str, filled: bool = True, colour: str = BLUE) -> Line2D:
    return key(label, colour, marker="o", linestyle="", mfc=colour if filled else "white", mew=0.9)


def series_key(label: str, place: int) -> Line2D:
    return Line2D([], [], label=label, linestyle="", mew=0, ms=5, **series_style(place))


def legend(figure: Figure, keys: Sequence[Line2D], title: str | None = None) -> None:
    """Above the panels, in as many columns as fit. The figure grows to hold it."""
    if not keys:
        return
    width, height = figure.get_size_inches()
    labels = [str(entry.get_label()) for entry in keys]
    needs = [0.5 + 0.058 * len(label) for label in labels]
    columns = len(keys) if sum(needs) < width else max(1, int(width / max(needs)))
    figure.set_figheight(height + 0.17 * (math.ceil(len(keys) / columns) + bool(title)) + 0.1)
    figure.legend(
        keys, labels, loc="outside upper center", ncols=columns, title=title, handletextpad=0.5
    )


def groups_of(labels: Sequence[str | None]) -> dict[str, Mask]:
    """The rows of each level. One unnamed group, if there are too many levels to tell apart."""
    filled = np.array(["(missing)" if label is None else label for label in labels], dtype=object)
    levels = sorted(set(filled), key=natural_order)
    if not 1 < len(levels) <= MOST_GROUPS:
        return {"": np.ones(len(labels), dtype=bool)}
    return {level: filled == level for level in levels}


def crowd(count: int, n_panels: int = 1) -> dict[str, Any]:
    """The style of a panel's points, which shrink as they grow in number."""
    size, dense = np.clip(45 / np.sqrt(count + 1), 1, 4), count * n_panels > MOST_VECTOR_POINTS
    return {"ms": float(size), "mew": 0, "alpha": 0.7, "rasterized": dense}


def scatter(axes: Axes, x: Floats, y: Floats, groups: dict[str, Mask], n_panels: int) -> None:
    # In a crowd, groups take turns, or the last one would cover the others.
    turns = min(8, 1 + len(x) // 250) if 1 < len(groups) < 8 else 1
    for turn, (place, rows) in product(range(turns), enumerate(groups.values())):
        style = series_style(place) | crowd(len(x), n_panels)
        axes.plot(x[rows][turn::turns], y[rows][turn::turns], linestyle="", **style)
    axes.locator_params(nbins=4)


def group_legend(figure: Figure, groups: dict[str, Mask], label: Label | None) -> None:
    if len(groups) > 1:
        keys = [series_key(short(level, 28), place) for place, level in enumerate(groups)]
        legend(figure, keys, short(label.column) if label else None)


def corner_note(axes: Axes, text: str) -> None:
    axes.text(0.04, 0.97, text, transform=axes.transAxes, va="top", fontsize=7.5)


def central_range(values: Floats, tail: float = 0.05) -> tuple[float, float]:
    """The quantiles that leave this share at each end, if there is more than one value."""
    known = values[~np.isnan(values)]
    low, high = np.quantile(known, [tail, 1 - tail]) if len(known) > 1 else (np.nan, np.nan)
    return float(low), float(high)


def colour_scale(limits: tuple[float, float]) -> dict[str, Any]:
    """Blue to red about 0 if the limits have both signs. Cells with no value are grey."""
    colours = colormaps["RdBu_r" if limits[0] < 0 else "Blues"].resampled(SHADES)
    return {"cmap": colours.with_extremes(bad=PALE), "vmin": limits[0], "vmax": limits[1]}


def symmetric_limits(values: Floats) -> tuple[float, float]:
    largest = float(np.nanmax(np.abs(values), initial=0)) or 1.0
    return -largest, largest


def heat_map(
    figure: Figure, values: Floats, label: str, limits: tuple[float, float], square: bool = True
) -> Axes:
    axes = figure.add_subplot()
    image = axes.imshow(
        values,
        aspect="equal" if square else "auto",
        interpolation="none" if max(values.shape) <= MOST_PIXELS else "auto",
        **colour_scale(limits),
    )
    axes.spines[:].set(visible=True, color=GREY)
    colour_bar(figure, image, [axes], label)
    return axes


def colour_bar(figure: Figure, image: AxesImage, beside: list[Axes], label: str) -> None:
    bar = figure.colorbar(image, ax=beside, label=label, shrink=0.6, aspect=22, pad=0.03)
    bar.ax.locator_params(nbins=5)
    bar.ax.spines["outline"].set_linewidth(0.4)
    # As an image, the bar would take a rendering of its own.
    if bar.solids:
        bar.solids.set(rasterized=False, edgecolor="face", linewidth=0.2)


def name_cells(axes: Axes, places: ArrayLike, labels: Sequence[str]) -> None:
    """The same names along both sides of a square table."""
    shown = slice(None, None, math.ceil(len(labels) / MOST_NAMES))
    ticks, names = np.asarray(places)[shown], labels[shown]
    size = 7 if len(names) <= 32 else 6
    crowded = len(names) * max(map(len, names)) > 30
    axes.set_xticks(ticks, names, fontsize=size, rotation=90 if crowded else 0)
    axes.set_yticks(ticks, names, fontsize=size)
    axes.tick_params(length=0)
