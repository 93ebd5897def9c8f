"""What an operator can set. Each field is read from the variable CROSSMODE_<NAME>."""

from base64 import b64decode
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from crossmode.errors import InvalidInputError
from crossmode.limits import GIB, Limits
from crossmode.sources import Source

DAY = 86_400


def signing_key(secret: SecretStr) -> bytes:
    return b64decode(secret.get_secret_value().removeprefix("whsec_"), validate=True)


def _long_enough(secret: SecretStr) -> SecretStr:
    if len(signing_key(secret)) < 24:
        raise ValueError("a webhook secret is whsec_ followed by 24 or more bytes in base64")
    return secret


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="CROSSMODE_", env_ignore_empty=True, hide_input_in_errors=True
    )

    home: Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())] = Path(
        "~/.crossmode"
    )
    database_url: SecretStr | None = None
    dask_scheduler: str | None = None
    threads: PositiveInt | None = None
    log_level: Annotated[
        Literal["DEBUG", "INFO", "WARNING", "ERROR"], BeforeValidator(str.upper)
    ] = "INFO"

    max_job_seconds: PositiveFloat = DAY
    max_queued_jobs: PositiveInt = 1_000
    max_attempts: PositiveInt = 4
    lease_seconds: PositiveFloat = 15
    max_request_bytes: PositiveInt = 32 * 2**20
    max_read_seconds: PositiveFloat = 3_600
    max_read_memory_bytes: PositiveInt = 32 * GIB
    max_parallel_reads: PositiveInt = 4

    # What callers may import from, by the name that they use for it.
    sources: dict[str, Source] = {}
    # The secret of each address that a job may ask to have called.
    webhooks: dict[
        Annotated[str, Field(pattern="^https?://")],
        Annotated[SecretStr, AfterValidator(_long_enough)],
    ] = {}
    webhook_retry_seconds: list[PositiveFloat] = [5, 60, 300, 1_800, 7_200, 18_000, 36_000, DAY]

    @property
    def limits(self) -> Limits:
        """The part that readers and analyses see, which holds no secret."""
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})


def read_settings(home: Path | None = None) -> Settings:
    """The settings in the environment. An error never shows a value, which may be a secret."""
    try:
        return Settings(home=home) if home else Settings()
    except SettingsError as error:
        raise InvalidInputError(f"A CROSSMODE_* variable is not valid JSON: {error}.") from None
    except ValidationError as error:
        faults = (f"CROSSMODE_{str(e['loc'][0]).upper()}: {e['msg']}." for e in error.errors())
        raise InvalidInputError(" ".join(faults)) from None
