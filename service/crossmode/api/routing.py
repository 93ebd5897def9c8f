"""What the routers of all resources have in common."""

import json
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import from_json

from crossmode.api.access import refuse_other_sites
from crossmode.api.problems import documented
from crossmode.api.service import service_of
from crossmode.errors import InvalidInputError, listing

Limit = Annotated[int, Query(ge=1, le=1_000, description="The most items on a page.")]
Cursor = Annotated[
    str | None,
    Query(pattern=r"^(\w+_[0-9a-f.]+)?$", description="The `next_cursor` of the page before."),
]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Sending the request again with the same key returns what it first created.",
    ),
]
# The errors of any endpoint that takes a body.
BODY_ERRORS = (400, 413, 415)


class Answer(BaseModel):
    model_config = ConfigDict(
        use_attribute_docstrings=True, json_schema_serialization_defaults_required=True
    )


# For each `Page[…]`, pydantic would look for docstrings in the source around that expression.
class Page[Item](Answer, use_attribute_docstrings=False):
    items: list[Item] = Field(description="Newest first.")
    next_cursor: str | None = Field(
        description="Pass it as `cursor` to get the next page. Null on the last one."
    )


def resource_router(prefix: str, tag: str) -> APIRouter:
    errors = documented(401, 403, 422, 503)
    return APIRouter(prefix=prefix, tags=[tag], responses=errors, route_class=GuardedRoute)


class GuardedRoute(APIRoute):
    """Refuses other sites' requests, and reads JSON bodies strictly and up to a limit."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        parameters = _query_parameters(self.dependant)

        async def guarded(request: Request) -> Response:
            refuse_other_sites(request)
            if parameters and request.method == "GET":
                _refuse_unknown(request, parameters)
            return await handle(JsonRequest(request.scope, request.receive))

        return guarded


def _query_parameters(dependant: Dependant) -> list[str]:
    inherited = [name for each in dependant.dependencies for name in _query_parameters(each)]
    return [*(parameter.alias for parameter in dependant.query_params), *inherited]


def _refuse_unknown(request: Request, known: list[str]) -> None:
    """If a misspelt filter or threshold were ignored, the whole would pass for the part."""
    if unknown := [name for name in request.query_params if name not in known]:
        raise InvalidInputError(
            f"This call has no parameter {listing(unknown)}. It takes {listing(known)}."
        )


class JsonRequest(Request):
    # FastAPI lets only an HTTPException through while it reads a body.

    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            most = service_of(self).settings.max_request_bytes
            parts = limited(self, most, "CROSSMODE_MAX_REQUEST_BYTES")
            self._body = b"".join([part async for part in parts])
            if self._body:
                require_type(self, "application/json")
        return self._body

    async def json(self) -> Any:
        body = await self.body()
        try:
            # Windows saves a spec with a byte order mark, or as UTF-16.
            return from_json(body.decode(json.detect_encoding(body)), allow_inf_nan=False)
        except ValueError as error:
            raise HTTPException(400, f"The body is not valid JSON: {error}.") from None


def require_type(request: Request, wanted: str) -> None:
    sent = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if sent != wanted:
        raise HTTPException(415, f"Send the body with `Content-Type: {wanted}`, not '{sent[:80]}'.")


async def limited(request: Request, most: int, setting: str) -> AsyncIterator[bytes]:
    """The body as it arrives. One that says it is too long is refused before any is read."""
    refusal = HTTPException(
        413, f"The request is over the limit of {most:,} bytes. Send less, or raise {setting}."
    )
    if int(request.headers.get("content-length", 0)) > most:
        raise refusal
    size = 0
    async for part in request.stream():
        if (size := size + len(part)) > most:
            raise refusal
        yield part
