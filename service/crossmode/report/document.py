"""A result as one HTML file that needs nothing else, and runs no script."""

import json
import re
from functools import cache
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from crossmode.analyses.result import Result
from crossmode.report import study
from crossmode.report.citations import references
from crossmode.report.drawing import render_chart
from crossmode.report.figures import reporter_of
from crossmode.report.formats import CONTENT_POLICY
from crossmode.report.parts import Chart
from crossmode.report.wording import counted

# Notices quote spec fields and table columns so.
CODE = re.compile(r"`([a-z0-9_.]+)`")


def render_report(result: Result) -> str:
    reporter, provenance = reporter_of(result), result.provenance
    charts, methods = reporter.charts(result), reporter.methods(result)
    return _template().render(
        policy=CONTENT_POLICY,
        name=provenance.spec.get("name"),
        title=reporter.title(result),
        subjects=counted(result.n_subjects, "subject"),
        finding=reporter.finding(result),
        # The section on subjects says more than these notices do.
        notices=[CODE.split(note) for note in result.notices if "row(s) were left out" not in note],
        inclusion=study.inclusion(result),
        left_out=study.left_out(result),
        figures=[(chart, _data_url(chart)) for chart in charts if chart.in_report],
        further_figures=sum(not chart.in_report for chart in charts),
        methods=methods,
        references=references(methods),
        provenance=provenance,
        spec=json.dumps(provenance.spec, indent=2, ensure_ascii=False),
    )


def _data_url(chart: Chart) -> str:
    """As an image, a figure can neither run anything nor clash with another's ids."""
    svg = render_chart(chart, "svg").decode()
    return "data:image/svg+xml," + quote(svg[svg.index("<svg") :], safe=" /+=:;,()")


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("crossmode.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html")
