"""The report of an `associate` job."""

from crossmode.analyses.associate.spec import METHODS
from crossmode.analyses.result import Result
from crossmode.report.associate import figures, loadings, maps
from crossmode.report.associate.evidence import Evidence
from crossmode.report.associate.findings import finding
from crossmode.report.associate.methods import methods
from crossmode.report.parts import Chart

__all__ = ["charts", "finding", "methods", "title"]


def title(result: Result) -> str:
    return METHODS[Evidence(result).spec.method].title.capitalize()


def charts(result: Result) -> list[Chart]:
    evidence = Evidence(result)
    found = figures.charts(evidence)
    for component in evidence.described:
        found += [*loadings.charts(evidence, component), *maps.charts(evidence, component)]
    return found
