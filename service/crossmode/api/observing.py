"""Give each request an id, a line in the log and a place in the Prometheus metrics."""

import re
import time
from http import HTTPMethod
from uuid import uuid4

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crossmode.api.problems import problem
from crossmode.errors import CrossmodeError
from crossmode.logs import log, request_id

PROBES = ("/healthz", "/readyz", "/metrics")
OUR_ID = re.compile(r"[a-z]+_[0-9a-f]{24}")
FAULT = "This met a fault in crossmode. The operator can find it in the log by its request_id."


class Observed:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self.app = app
        labels = ["method", "route"]
        self.answered = Counter(
            "crossmode_http_requests", "Requests answered.", [*labels, "status"], registry=registry
        )
        self.seconds = Histogram(
            "crossmode_http_request_seconds", "Time to answer.", labels, registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status, identifier = time.perf_counter(), 0, uuid4().hex
        request_id.set(identifier)

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                headers["X-Request-ID"] = identifier
                headers["X-Content-Type-Options"] = "nosniff"
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        try:
            return await self.app(scope, receive, stamped)
        except Exception:
            if status:
                # Breaking the connection tells the client that the body is not whole.
                raise
            log.exception("A request failed.")
            return await problem(500, CrossmodeError.title, FAULT)(scope, receive, stamped)
        finally:
            self._record(scope, status, time.perf_counter() - started)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern stands for the path, which like the query may hold anything.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        self.answered.labels(method, route, status).inc()
        self.seconds.labels(method, route).observe(seconds)
        if route not in PROBES or status != 200:
            named = scope.get("path_params", {}).items()
            ids = {k: v for k, v in named if k.endswith("_id") and OUR_ID.fullmatch(str(v))}
            facts = {"method": method, "route": route, "status": status}
            log.info("A request was answered.", extra=facts | ids | {"seconds": round(seconds, 4)})
