"""A chart as SVG, PNG or PDF, in one style, with text that stays text."""

import io
import threading
import warnings
from functools import cache
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.layout_engine import ConstrainedLayoutEngine

from crossmode.report.formats import FigureFormat
from crossmode.report.marks import INK, PAGE_WIDTH
from crossmode.report.parts import Chart

# Where one is installed, it draws the letters that Arial and DejaVu Sans lack.
OTHER_SCRIPTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
)
STYLE = {
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8,
    "text.color": INK,
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1,
    "axes.titlepad": 5,
    "axes.labelcolor": INK,
    "axes.edgecolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "figure.labelsize": 8,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "legend.title_fontsize": 7.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "lines.solid_capstyle": "butt",
    **{
        f"{axis}tick.{setting}": value
        for axis in "xy"
        for setting, value in {
            "labelsize": 7,
            "color": INK,
            "major.size": 2.5,
            "major.width": 0.6,
        }.items()
    },
    # Text that can be edited, in the kind of font that journals accept.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "svg.hashsalt": "crossmode",
}
# For SVG and PDF this is the resolution of dense scatters and large images alone.
DPI = {"svg": 200, "png": 300, "pdf": 300}
UNDATED: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "png": {"Software": None},
    "pdf": {"CreationDate": None},
}
# Matplotlib takes the kind of font only from its process-wide settings, so drawings take turns.
_TURN = threading.Lock()


def render_chart(chart: Chart, format: FigureFormat) -> bytes:
    """The same chart always gives the same bytes, whatever the user's matplotlibrc says."""
    file = io.BytesIO()
    with _TURN, matplotlib.style.context(["default", _style()]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        layout = ConstrainedLayoutEngine(w_pad=0.05, h_pad=0.05)
        figure = Figure((PAGE_WIDTH, 3), layout=layout)
        chart.draw(figure)
        # Left to `savefig`, the layout would cost a second drawing.
        layout.execute(figure)
        figure.set_layout_engine(None)
        figure.savefig(file, format=format, dpi=DPI[format], metadata=UNDATED[format])
    return file.getvalue()


@cache
def _style() -> dict[str, Any]:
    installed = set(fontManager.get_font_names())
    others = [name for name in OTHER_SCRIPTS if name in installed]
    return STYLE | {"font.family": ["sans-serif", "DejaVu Sans", *others]}
