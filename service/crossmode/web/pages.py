"""Serve the pages. They are the same for everyone, and fetch all data from the REST API."""

from pathlib import Path

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from crossmode.api.access import refuse_strangers

STATIC = StaticFiles(directory=Path(__file__).with_name("static"), follow_symlink=True)
# Trusted Types, with no policy allowed, makes the browser refuse to parse any string as HTML.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)

router = APIRouter(include_in_schema=False, dependencies=[Depends(refuse_strangers)])


@router.get("/openapi.json")
def description(request: Request) -> Response:
    return JSONResponse(request.app.openapi())


@router.api_route("/", methods=["GET", "HEAD"])
async def application_page(request: Request) -> Response:
    return await static_file("index.html", request)


@router.api_route("/docs", methods=["GET", "HEAD"])
async def reference_page(request: Request) -> Response:
    return await static_file("reference.html", request)


@router.get("/static/{name:path}")
async def static_file(name: str, request: Request) -> Response:
    response = await STATIC.get_response(name, request.scope)
    # Checked on each use, so that an upgrade never mixes old and new modules.
    response.headers.update({"Content-Security-Policy": POLICY, "Cache-Control": "no-cache"})
    return response
