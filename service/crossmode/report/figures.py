"""The one registry of figures: those in a report are the ones that are served as files."""

from crossmode.analyses.result import Result
from crossmode.errors import NotFoundError, listing
from crossmode.report import associate, predict
from crossmode.report.parts import Chart, Reporter

REPORTERS: dict[str, Reporter] = {"predict": predict, "associate": associate}


def reporter_of(result: Result) -> Reporter:
    return REPORTERS[str(result.provenance.spec["analysis"])]


def charts_of(result: Result) -> list[Chart]:
    """The figures that this result has the numbers for."""
    return reporter_of(result).charts(result)


def chart_named(result: Result, name: str) -> Chart:
    charts = {chart.name: chart for chart in charts_of(result)}
    if name not in charts:
        raise NotFoundError(f"There is no figure {listing([name])}. Choose {listing(charts, 40)}.")
    return charts[name]
