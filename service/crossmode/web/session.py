"""Sign a browser in and out. Its key stays in a cookie that scripts cannot read."""

from typing import Annotated

from fastapi import Request, Response
from pydantic import StringConstraints

from crossmode.api.access import KEY_COOKIE, authenticate
from crossmode.api.routing import Answer, resource_router
from crossmode.data.blocks import StrictModel
from crossmode.errors import KeyNeededError
from crossmode.store.keys import Grant

router = resource_router("/session", "session")
router.include_in_schema = False


class SignIn(StrictModel):
    key: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Session(Answer):
    project: str | None = None
    """Null until the browser has signed in, on a service that has keys."""
    read_only: bool = False
    has_key: bool = False

    @classmethod
    def of(cls, grant: Grant, has_key: bool) -> Session:
        return cls(project=grant.project, read_only=grant.read_only, has_key=has_key)


@router.get("")
def get_session(request: Request) -> Session:
    try:
        return Session.of(authenticate(request, None), KEY_COOKIE in request.cookies)
    except KeyNeededError:
        return Session()


@router.post("")
def sign_in(body: SignIn, request: Request, response: Response) -> Session:
    try:
        grant = authenticate(request, body.key)
    except KeyNeededError as error:
        raise KeyNeededError(error.detail, "key") from None
    # Behind a proxy that ends TLS, only the browser's Origin shows that the page came over HTTPS.
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    response.set_cookie(KEY_COOKIE, body.key, secure=secure, httponly=True, samesite="lax")
    return Session.of(grant, has_key=True)


@router.delete("", status_code=204)
def sign_out(response: Response) -> None:
    response.delete_cookie(KEY_COOKIE)
