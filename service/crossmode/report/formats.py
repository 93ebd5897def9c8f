"""How reports and figures are served, for callers that should not wait for matplotlib to load."""

from typing import Literal

FigureFormat = Literal["svg", "png", "pdf"]
FIGURE_TYPES: dict[FigureFormat, str] = {
    "svg": "image/svg+xml",
    "png": "image/png",
    "pdf": "application/pdf",
}
# Reports and figures hold their own styles and images, and may load and run nothing.
CONTENT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; "
    "form-action 'none'"
)
