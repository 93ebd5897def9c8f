"""The Python client. docs/client.md shows it at work."""

from crossmode.client.errors import JobFailedError
from crossmode.client.resources import Dataset, Job, Model, Prediction
from crossmode.client.service import Client
from crossmode.errors import (
    AccessError,
    ConflictError,
    CrossmodeError,
    InvalidInputError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)

__all__ = [
    "AccessError",
    "Client",
    "ConflictError",
    "CrossmodeError",
    "Dataset",
    "InvalidInputError",
    "Job",
    "JobFailedError",
    "Model",
    "NotFoundError",
    "Prediction",
    "TooLargeError",
    "UnavailableError",
]
