"""What a report is made of. Each analysis gives a finding, charts and a methods text."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from matplotlib.figure import Figure

from crossmode.analyses.result import Result

# `unclear` is for evidence that is mixed, and for a job that tested nothing.
Verdict = Literal["found", "unclear", "none"]
FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True)
class Listing:
    """A small table of text. The first cell of a row names it."""

    title: str
    rows: list[dict[str, str]]
    note: str = ""
    # The places of the rows that the evidence supports.
    marked: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    headline: str
    paragraphs: list[str]
    listings: list[Listing]


@dataclass(frozen=True)
class Chart:
    """A figure that is yet to be drawn. Its name is safe in a URL and as a file name."""

    name: str
    title: str
    caption: str
    draw: Callable[[Figure], None]
    in_report: bool = True


class Reporter(Protocol):
    """The names that an analysis's package in `report` exports."""

    def title(self, result: Result) -> str: ...

    def finding(self, result: Result) -> Finding: ...

    def charts(self, result: Result) -> list[Chart]: ...

    def methods(self, result: Result) -> str: ...
