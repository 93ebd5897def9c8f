"""The application: its routers, its error handling and its OpenAPI description."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from prometheus_client import CollectorRegistry, ProcessCollector

from crossmode.api import datasets, health, imports, jobs, metrics, models, predictions, reports
from crossmode.api.observing import Observed
from crossmode.api.problems import Problem, answer_errors_with_problems
from crossmode.api.service import Service
from crossmode.web import example, pages, session

ROUTERS = [
    datasets.router,
    imports.router,
    jobs.router,
    reports.router,
    models.router,
    predictions.router,
    metrics.router,
    health.router,
    pages.router,
    session.router,
    example.router,
]
DESCRIPTION = """\
Relate brain imaging, or any wide table, to behaviour with RRR, CCA and PLS.

Upload **datasets**, submit a **job** that picks columns from them, and fetch its tables. A job
leaves **models**, which make **predictions** for new subjects. Errors are RFC 9457 problem
documents.
"""


class Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """With problem documents, which no endpoint names."""
        description = super().openapi()
        problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
        schemas = description["components"]["schemas"]
        schemas |= {**problem.pop("$defs"), "Problem": problem}
        return description


def create_app(service: Service) -> FastAPI:
    app = Application(
        title="crossmode",
        version=version("crossmode"),
        description=DESCRIPTION,
        # web/pages.py serves it. FastAPI's own pages would load scripts from another host.
        openapi_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.state.registry = registry = CollectorRegistry()
    registry.register(health.StoreGauges(service.store))
    ProcessCollector(registry=registry)
    app.add_middleware(Observed, registry=registry)
    answer_errors_with_problems(app)
    for router in ROUTERS:
        app.include_router(router)
    return app
