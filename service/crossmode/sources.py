"""The places that the operator lets callers import from: the setting CROSSMODE_SOURCES."""

from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)

LOOPBACK = ("localhost", "127.0.0.1", "::1")
Secret = Annotated[SecretStr, Field(min_length=1)]


class Listed(BaseModel, frozen=True, extra="forbid", hide_input_in_errors=True):
    description: str = ""
    # The crossmode projects that may use it. By default, all.
    projects: list[str] | None = None


class Server(Listed, frozen=True):
    url: str
    allow_http: bool = False
    # The longest silence within one request, and the pauses before each new try.
    timeout_seconds: PositiveFloat = 120
    retry_seconds: list[NonNegativeFloat] = [1, 5, 20]

    @model_validator(mode="after")
    def _is_a_safe_address(self) -> Self:
        url = urlsplit(self.url)
        if (
            url.scheme not in ("http", "https")
            or not url.hostname
            or "@" in url.netloc
            or url.query
        ):
            raise ValueError("a source's url is https://HOST/PATH, with no user name or query")
        if url.scheme == "http" and url.hostname not in LOOPBACK and not self.allow_http:
            raise ValueError("http would send the credential unencrypted: use https, or allow_http")
        return self


class RedcapSource(Server, frozen=True):
    kind: Literal["redcap"]
    token: Secret
    batch_records: PositiveInt = 100
    pause_seconds: NonNegativeFloat = 0.5


class XnatSource(Server, frozen=True):
    kind: Literal["xnat"]
    xnat_project: str
    # An account's name and password, or an alias token and its secret.
    user: Secret
    password: Secret
    page_rows: PositiveInt = 1_000


class FolderSource(Listed, frozen=True):
    kind: Literal["folder"]
    path: Path

    @field_validator("path")
    @classmethod
    def _is_absolute(cls, path: Path) -> Path:
        if not path.is_absolute():
            raise ValueError("a folder's path must be absolute")
        return path


Source = Annotated[RedcapSource | XnatSource | FolderSource, Field(discriminator="kind")]
