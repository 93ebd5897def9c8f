"""The report of a `predict` job."""

from crossmode.analyses.result import Result
from crossmode.report.predict.figures import charts
from crossmode.report.predict.findings import finding
from crossmode.report.predict.methods import methods

__all__ = ["charts", "finding", "methods", "title"]


def title(result: Result) -> str:
    return "Prediction in held-out subjects"
