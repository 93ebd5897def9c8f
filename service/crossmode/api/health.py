"""What an operator's probes ask. These need no key, and tell nothing of any one project."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from crossmode.api.access import refuse_strangers
from crossmode.api.problems import documented
from crossmode.api.routing import Answer, GuardedRoute
from crossmode.api.service import Served
from crossmode.errors import UnavailableError
from crossmode.store import jobs
from crossmode.store.database import Store
from crossmode.store.webhooks import count_deliveries
from crossmode.store.workers import count_workers

router = APIRouter(
    tags=["operation"],
    route_class=GuardedRoute,
    dependencies=[Depends(refuse_strangers)],
    responses=documented(403),
)


class Health(Answer):
    status: str = "ok"


class Readiness(Health):
    workers: int
    """How many jobs the live workers can run at once."""


@router.get("/healthz")
async def get_health() -> Health:
    """The process is alive."""
    return Health()


@router.get("/readyz", responses=documented(503))
def get_readiness(service: Served) -> Readiness:
    """The database answers, and at least one worker is alive."""
    with service.store.reading() as connection:
        workers = count_workers(connection)
    if not workers:
        raise UnavailableError("No worker is alive, so jobs will wait. Start `crossmode worker`.")
    return Readiness(workers=workers)


@router.get("/metrics", response_class=PlainTextResponse)
def get_prometheus_metrics(request: Request) -> Response:
    """Counts and timings, in Prometheus's text format."""
    return Response(generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_LATEST)


@dataclass(eq=False)
class StoreGauges(Collector):
    """Read from the database, so every API process reports the same figures."""

    store: Store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauges = []
        with suppress(UnavailableError), self.store.reading() as connection:
            by_status = GaugeMetricFamily("crossmode_jobs", "Stored jobs.", labels=["status"])
            for status, count in jobs.count_by_status(connection).items():
                by_status.add_metric([status], count)
            gauges = [by_status] + [
                GaugeMetricFamily(f"crossmode_{name}", meaning, measure(connection))
                for name, meaning, measure in (
                    ("workers", "Jobs that live workers can run at once.", count_workers),
                    ("queue_wait_seconds", "Age of the oldest queued job.", jobs.longest_wait),
                    ("webhooks_pending", "Webhook calls not yet delivered.", count_deliveries),
                )
            ]
        yield GaugeMetricFamily("crossmode_database_up", "1 if it answers.", int(bool(gauges)))
        yield from gauges
