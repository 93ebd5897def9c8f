"""Every error becomes an RFC 9457 problem document here."""

from collections.abc import Mapping
from http import HTTPMethod, HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match

from crossmode.errors import CrossmodeError, InvalidInputError
from crossmode.faults import Fault, faults_in, summary
from crossmode.logs import request_id

MEDIA_TYPE = "application/problem+json"
MEANINGS = {
    400: "The body is not well formed.",
    401: "The key is missing, unknown or revoked.",
    403: "The key can only read, or another web site sent the request.",
    404: "The caller's project has no such thing.",
    406: "None of the accepted formats is on offer.",
    409: "The resource is not in a state that allows this.",
    413: "The request is past one of the service's limits.",
    415: "The body has the wrong Content-Type.",
    422: "The input is invalid. `errors` names the fields.",
    429: "The project's queue is full. Try again later.",
    503: "The database is unavailable, or a process was killed. Try again shortly.",
    507: "The disk is full.",
}
HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "30"},
    503: {"Retry-After": "2"},
}


class Problem(BaseModel, use_attribute_docstrings=True):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """The cause, what was received, and what to do."""
    errors: list[Fault] = []
    """The fields at fault, where they are known."""
    request_id: str | None = None
    """Finds the request in the service's log."""


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """An endpoint's `responses` for these errors."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": MEANINGS[status], "content": content} for status in statuses}


def problem(
    status: int,
    title: str,
    detail: str,
    errors: list[Fault] | None = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    body = Problem(
        title=title, status=status, detail=detail, errors=errors or [], request_id=request_id.get()
    )
    return Response(body.model_dump_json(), status, headers or HEADERS.get(status), MEDIA_TYPE)


def answer_errors_with_problems(app: FastAPI) -> None:
    @app.exception_handler(CrossmodeError)
    async def known(request: Request, error: CrossmodeError) -> Response:
        faults = [Fault(field=error.field, detail=error.detail)] if error.field else []
        return problem(error.status, error.title, error.detail, faults)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        sent = {
            "body": error.body,
            "query": dict(request.query_params),
            "path": request.path_params,
        }
        sent["header"] = {name.title(): value for name, value in request.headers.items()}
        faults = [
            fault
            for place, data in sent.items()
            for fault in faults_in(
                [{**e, "loc": e["loc"][1:]} for e in error.errors() if e["loc"][0] == place], data
            )
        ]
        return problem(422, InvalidInputError.title, summary(faults), faults)

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        title = HTTPStatus(error.status_code).phrase
        unserved = f"There is no {request.method} {request.url.path[:200]}. /docs lists the calls."
        detail = unserved if error.detail == title else error.detail
        headers = {"Allow": _allowed(request)} if error.status_code == 405 else error.headers
        return problem(error.status_code, title, detail, headers=headers)

    @app.exception_handler(ClientDisconnect)
    async def abandoned(request: Request, error: ClientDisconnect) -> Response:
        return problem(400, "Bad Request", "The connection closed before the body had arrived.")


def _allowed(request: Request) -> str:
    """Starlette names only the methods of the first route that has the path."""
    return ", ".join(
        method
        for method in HTTPMethod
        if any(
            route.matches({**request.scope, "method": method})[0] is Match.FULL
            for route in request.app.routes
        )
    )
