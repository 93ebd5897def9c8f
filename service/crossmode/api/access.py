"""Who may do what: keys and projects, and the rules while there are no keys."""

from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated
from urllib.parse import urlsplit

from anyio import to_thread
from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from crossmode.api.service import service_of
from crossmode.errors import AccessError, KeyNeededError, UnavailableError, listing
from crossmode.store.keys import DEFAULT_PROJECT, Grant, grant_of, keys_exist

# The pages keep the key here, since a link or an event stream cannot send a header.
KEY_COOKIE = "crossmode_key"
HOW_TO_GET_A_KEY = "The operator makes one with `crossmode keys create --project NAME`."
bearer = HTTPBearer(
    scheme_name="key",
    description=f"An API key, needed once any key exists. {HOW_TO_GET_A_KEY}",
    auto_error=False,
)


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def authenticate(request: Request, key: str | None) -> Grant:
    """What a request may do, given the key in its header or else the one in its cookie."""
    service = service_of(request)
    secret = key or request.cookies.get(KEY_COOKIE)
    with service.store.reading() as connection:
        if secret and (grant := grant_of(connection, secret)):
            return grant
        is_open = not service.exposed and not keys_exist(connection)
    # A cookie may be left from another service on this machine, but a key in a header is meant.
    if key or (secret and not is_open):
        raise KeyNeededError(f"This key is unknown or has been revoked. {HOW_TO_GET_A_KEY}")
    if not is_open:
        raise KeyNeededError(f"Send a key as `Authorization: Bearer KEY`. {HOW_TO_GET_A_KEY}")
    if not _is_local(request):
        raise _stranger(request)
    return Grant(DEFAULT_PROJECT)


async def refuse_strangers(request: Request) -> None:
    """For routes that need no key: until there is one, they too answer this machine alone."""
    service = service_of(request)

    def has_keys() -> bool:
        with suppress(UnavailableError), service.store.reading() as connection:
            return keys_exist(connection)
        return True

    if not (service.exposed or _is_local(request) or await to_thread.run_sync(has_keys)):
        raise _stranger(request)


def _is_local(request: Request) -> bool:
    """A site whose name has been pointed at 127.0.0.1 still sends that name as the Host."""
    host = _url_part(f"//{request.headers.get('host')}", "hostname")
    return is_loopback(host) and request.client is not None and is_loopback(request.client.host)


def _stranger(request: Request) -> AccessError:
    return AccessError(
        "Without keys, the service answers only this machine, as localhost or 127.0.0.1. This "
        f"request came from {request.client and request.client.host} for "
        f"{listing([request.headers.get('host')])}, and needs a key. {HOW_TO_GET_A_KEY}"
    )


def refuse_other_sites(request: Request) -> None:
    """Refuse what a page of another site makes a browser send, but let its links be followed."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        followed = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        foreign = site not in ("same-origin", "none") and not followed
    else:
        origin = headers.get("origin")
        foreign = origin is not None and _url_part(origin, "netloc") != headers.get("host")
    if foreign:
        raise AccessError(
            "A page of another web site sent this request. Use the service's own pages, or call it "
            "from a program."
        )


def _url_part(url: str, part: str) -> str | None:
    try:
        return getattr(urlsplit(url), part) or None
    except ValueError:
        return None


def _grant(
    request: Request, header: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]
) -> Grant:
    return authenticate(request, header.credentials if header else None)


Granted = Annotated[Grant, Depends(_grant)]


async def _reader(grant: Granted) -> str:
    return grant.project


async def _writer(grant: Granted) -> str:
    if grant.read_only:
        raise AccessError("This key can only read. Ask the operator for one that can write.")
    return grant.project


# The caller's project, for an endpoint that reads and for one that changes something.
Reader = Annotated[str, Depends(_reader)]
Writer = Annotated[str, Depends(_writer)]
