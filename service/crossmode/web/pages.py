"""Serve the pages. They are the same for everyone, and fetch all data from the REST API."""

from hashlib import sha256
from pathlib import Path

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from crossmode.api.access import refuse_strangers

STATIC = Path(__file__).with_name("static")
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
FILES = {
    path.relative_to(STATIC).as_posix(): path
    for path in STATIC.rglob("*")
    if path.suffix in MEDIA_TYPES
}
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
def application_page(request: Request) -> Response:
    return static_file("index.html", request)


@router.api_route("/docs", methods=["GET", "HEAD"])
def reference_page(request: Request) -> Response:
    return static_file("reference.html", request)


@router.get("/static/{name:path}")
def static_file(name: str, request: Request) -> Response:
    if name not in FILES:
        raise HTTPException(404)
    content = FILES[name].read_bytes()
    headers = {
        "Content-Security-Policy": POLICY,
        # Checked on each use, so that an upgrade never mixes old and new modules.
        "Cache-Control": "no-cache",
        "ETag": f'"{sha256(content).hexdigest()[:32]}"',
    }
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(content, 200, headers, MEDIA_TYPES[FILES[name].suffix])
