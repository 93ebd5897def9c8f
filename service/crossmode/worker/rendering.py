"""Errands that draw a result."""

import json
from typing import Any

from crossmode.report import weights
from crossmode.report.formats import FigureFormat
from crossmode.report.shaped_files import ShapedFile
from crossmode.store.database import Store
from crossmode.store.models import read_model
from crossmode.store.resources import Record
from crossmode.store.results import load_result


def report(store: Store, job: Record) -> bytes:
    from crossmode.report.document import render_report

    return render_report(load_result(store, job)).encode()


def figure_list(store: Store, job: Record) -> bytes:
    from crossmode.report.figures import charts_of

    charts = charts_of(load_result(store, job))
    items = [{"name": c.name, "title": c.title, "caption": c.caption} for c in charts]
    return json.dumps({"items": items}).encode()


def figure(store: Store, job: Record, name: str, format: FigureFormat) -> bytes:
    from crossmode.report.drawing import render_chart
    from crossmode.report.figures import chart_named

    return render_chart(chart_named(load_result(store, job), name), format)


def component_weights(store: Store, job: Record, *choice: Any) -> ShapedFile:
    return weights.component_weights(load_result(store, job), *choice)


def model_weights(store: Store, project: str, model_id: str, *choice: Any) -> ShapedFile:
    return weights.model_weights(read_model(store, project, model_id)[1], *choice)
