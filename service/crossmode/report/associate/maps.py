"""One component's X loadings in the shape of the input: a matrix, slices, surfaces or traces."""

import re
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from crossmode.core.arrays import Floats
from crossmode.data.geometry import Edges, Geometry, Parcels, Signals, Voxels
from crossmode.data.ids import natural_order
from crossmode.data.shapes import Places, RegionMatrix, Traces, Volume, shaped
from crossmode.report import marks
from crossmode.report.associate.evidence import Evidence, discoveries
from crossmode.report.parts import Chart
from crossmode.report.rows import Row
from crossmode.report.wording import sentences, short, when

MOST_SLICES = 6
NO_NETWORK = "(no network)"
STRONGEST_TIME = "The time point with the strongest loadings is shown."
# What follows the structure in `CortexLeft_120`, `ThalamusLeft_49_52_30` and `LH_Vis_1`.
POSITION = re.compile(r"(_\d+)+$")


def charts(evidence: Evidence, row: Row) -> list[Chart]:
    match geometry := evidence.result.geometry:
        case None:
            return []
        case Edges():
            ordered = when(_networks(evidence, geometry), ", with the regions ordered by network")
            name, title = "edges", "the loading of each connection"
            caption = (
                f"Every connection is shown, with no threshold{ordered}. Grey cells have no value."
            )
        case Voxels() | Parcels():
            name, title = "slices", "loadings in the image"
            caption = sentences(
                "Slices at equal steps along each axis, with no threshold. Where both sides show, "
                "the subject’s left is on the left. Positions are in millimetres, and grey "
                "places have no value.",
                when(geometry.times, STRONGEST_TIME),
            )
        case Signals():
            name, title = "signals", "loadings over time"
            caption = "Every channel and time point is shown, with no threshold."
        case _:
            name, title = "structures", "loadings by brain structure"
            caption = sentences(
                "Each dot is a vertex, voxel or parcel. Within a row they follow the file’s order "
                "from the top down, which is no anatomical position.",
                when(
                    evidence.rows("x_weights", component=row["component"]).has("q_value"),
                    "Coloured dots pass their test at a false discovery rate of 5%.",
                ),
                when(geometry.times, STRONGEST_TIME),
            )
    return [
        Chart(
            f"{name}-{row['component']}",
            f"{evidence.name(row)}: {title}",
            sentences(caption, evidence.caution(row)),
            partial(_draw, evidence, geometry, row["component"]),
            row in evidence.featured,
        )
    ]


def _networks(evidence: Evidence, geometry: Edges) -> dict[str, str]:
    """By region: from the job's atlas table, or else from the input's own file."""
    if evidence.has("regions"):
        table = evidence.rows("regions")
        pairs = zip(table.values("region"), table.values("network"), strict=True)
    else:
        pairs = zip(geometry.regions, geometry.networks or [], strict=False)
    return {region: network for region, network in pairs if network}


def _draw(evidence: Evidence, geometry: Geometry, component: int, figure: Figure) -> None:
    weights = evidence.rows("x_weights", component=component)
    variables = weights.values("variable")
    match shaped(geometry, variables, weights.numbers("loading")):
        case RegionMatrix() as matrix if isinstance(geometry, Edges):
            _matrix(matrix, _networks(evidence, geometry), figure)
        case Volume() as volume:
            _slices(volume, figure)
        case Traces() as traces:
            _traces(traces, figure)
        case Places() as places:
            _structures(places, shaped(geometry, variables, discoveries(weights)).values, figure)


def _matrix(matrix: RegionMatrix, networks: dict[str, str], figure: Figure) -> None:
    known = ~np.isnan(matrix.values)
    order = np.flatnonzero(known.any(axis=0) | known.any(axis=1) | ~known.any()).tolist()
    labels = [networks.get(region, NO_NETWORK) for region in matrix.regions]
    order.sort(key=lambda place: (labels[place] == NO_NETWORK, natural_order(labels[place])))
    values = matrix.values[np.ix_(order, order)]
    side = float(np.clip(2.8 + 0.04 * len(order), 3.2, 5.6))
    figure.set_size_inches(side + 0.9, side)
    axes = marks.heat_map(figure, values, "Loading", marks.symmetric_limits(values))
    if not networks:
        regions = [short(matrix.regions[place], 22) for place in order]
        marks.name_cells(axes, np.arange(len(order)), regions)
        return
    runs = [(name, len(list(run))) for name, run in groupby(labels[place] for place in order)]
    sizes = np.array([size for _, size in runs])
    ends = sizes.cumsum() - 0.5
    marks.name_cells(
        axes, _apart(ends - sizes / 2, len(order)), [short(name, 22) for name, _ in runs]
    )
    for lines in (axes.hlines, axes.vlines):
        lines(ends[:-1], -0.5, len(order) - 0.5, color=marks.INK, linewidth=0.35)


def _apart(centres: Floats, length: int) -> Floats:
    """Move the names of small networks just far enough apart to be read."""
    from scipy.optimize import isotonic_regression

    steps = np.arange(len(centres)) * length / max(44, len(centres))
    starts = isotonic_regression(centres - steps).x.clip(0, max(0, length - 1 - steps[-1]))
    return np.asarray(starts + steps)


def _strongest_time(values: NDArray[Any], figure: Figure) -> int:
    """Along the last axis. The figure's title names it, if there was a choice."""
    time = int(np.nansum(np.square(values).reshape(-1, values.shape[-1]), axis=0).argmax())
    if values.shape[-1] > 1:
        figure.suptitle(f"Time point {time}, counting from 0", fontsize=8)
    return time


def _structures(places: Places, passed: NDArray[Any], figure: Figure) -> None:
    """These files hold no mesh to draw on, so each structure is unrolled into a row."""
    time = _strongest_time(places.values, figure)
    known = np.flatnonzero(~np.isnan(places.values[:, time]))
    loadings, found = places.values[known, time], passed[known, time] == 1
    structures = marks.groups_of([POSITION.sub("", places.names[place]) for place in known])
    heights = np.zeros(len(known))
    for lane, members in enumerate(structures.values()):
        heights[members] = lane + np.linspace(-0.42, 0.42, members.sum() + 2)[1:-1]
    (axes,) = marks.panels(figure, 1, 1, min(2 + 0.3 * len(structures), 8), 5.6)
    marks.name_rows(axes, len(structures), list(structures))
    colours = np.select([~found, loadings > 0], [marks.GREY, marks.RED], marks.BLUE)
    for colour in (marks.GREY, marks.RED, marks.BLUE):
        chosen = colours == colour
        axes.plot(loadings[chosen], heights[chosen], "o", c=colour, **marks.crowd(len(known)))
    marks.zero_line(axes)
    axes.set_xlabel("Loading")


def _slices(volume: Volume, figure: Figure) -> None:
    from nibabel import orientations

    values = volume.values
    if values.ndim == 4:
        values = values[..., _strongest_time(values, figure)]
    turn = orientations.io_orientation(volume.affine)
    affine = volume.affine @ orientations.inv_ornt_aff(turn, values.shape)
    upright: Floats = orientations.apply_orientation(values, turn)
    filled = np.argwhere(~np.isnan(upright) | np.isnan(upright).all())
    low, high = filled.min(axis=0), filled.max(axis=0) + 1
    voxel = np.linalg.norm(affine[:3, :3], axis=0)
    figure.set_size_inches(marks.PAGE_WIDTH, 3.9)
    scale, grid = (
        marks.colour_scale(marks.symmetric_limits(upright)),
        figure.add_gridspec(3, MOST_SLICES),
    )
    for lane, axis in enumerate((2, 1, 0)):
        across, up = (other for other in range(3) if other != axis)
        steps = (np.arange(MOST_SLICES) + 1) / (MOST_SLICES + 1)
        for column, index in enumerate(
            np.unique((low[axis] + steps * (high - low)[axis]).astype(int))
        ):
            axes = figure.add_subplot(grid[lane, column])
            plane = upright.take(index, axis)[low[across] : high[across], low[up] : high[up]]
            aspect = voxel[up] / voxel[across]
            image = axes.imshow(
                plane.T, origin="lower", aspect=aspect, interpolation="none", **scale
            )
            centre = np.where(np.arange(3) == axis, index, (low + high - 1) / 2)
            position = f"{(affine @ [*centre, 1])[axis]:z.0f}".replace("-", "−")
            axes.set_title(
                f"{'xyz'[axis]} = {position}", loc="center", fontsize=7, weight="normal", pad=2
            )
            axes.set_axis_off()
    marks.colour_bar(figure, image, figure.axes, "Loading")


def _traces(traces: Traces, figure: Figure) -> None:
    count = len(traces.channels)
    figure.set_size_inches(marks.PAGE_WIDTH, 1.4 + 0.11 * min(count, marks.MOST_NAMES))
    axes = marks.heat_map(
        figure, traces.values, "Loading", marks.symmetric_limits(traces.values), square=False
    )
    shown = range(0, count, -(-count // marks.MOST_NAMES))
    axes.set_yticks(shown, [short(traces.channels[place], 22) for place in shown])
    axes.set_xlabel("Time point")
    axes.locator_params(axis="x", integer=True)
