"""Draw a result in a child process, where it can neither stall nor crash the server."""

import json
from collections.abc import Callable
from contextlib import closing
from typing import Any, TypeVar

from crossmode.data.shapes import ShapedFile
from crossmode.errors import TooLargeError, UnavailableError
from crossmode.execution.children import (
    Child,
    ChildDiedError,
    OverMemoryError,
    OverTimeError,
    Parent,
)
from crossmode.report import weights
from crossmode.report.formats import FigureFormat
from crossmode.settings import Settings
from crossmode.store.database import Store
from crossmode.store.models import read_model
from crossmode.store.resources import Record
from crossmode.store.results import load_result

Made = TypeVar("Made")
# Far above what any result within the limits needs.
MAX_SECONDS = 600


def render_in_child(settings: Settings, make: Callable[..., Made], *arguments: Any) -> Made:
    """`make(store, *arguments)`, for one of the functions below."""
    try:
        with Child(_render, settings, make, arguments) as child:
            made: Made = child.outcome(settings.max_job_memory_bytes, MAX_SECONDS)
            return made
    except (OverMemoryError, OverTimeError) as limit:
        raise TooLargeError(f"Making this took more than {limit}. Use the job's tables.") from None
    except ChildDiedError as death:
        raise UnavailableError(f"The drawing was stopped. {death.detail} Try again.") from None


def _render(
    parent: Parent, settings: Settings, make: Callable[..., Made], arguments: tuple[Any, ...]
) -> Made:
    with closing(Store(settings)) as store:
        return make(store, *arguments)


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
