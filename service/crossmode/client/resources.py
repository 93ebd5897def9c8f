"""What the service stores, as objects. Each field of its JSON is an attribute."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self
from urllib.parse import quote

from crossmode.client.errors import JobFailedError
from crossmode.client.frames import read_frame
from crossmode.client.progress import progress_bar
from crossmode.errors import NotFoundError, listing

if TYPE_CHECKING:
    import pandas as pd

    from crossmode.client.service import Client

WAIT_SECONDS = 0.5


class Resource:
    collection: ClassVar[str]

    def __init__(self, client: Client, fields: dict[str, Any]) -> None:
        self.client, self.fields = client, fields
        self.id: str = fields["id"]
        self.path = f"{self.collection}/{quote(self.id, safe='')}"

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["fields"][name]
        except KeyError:
            raise AttributeError(name) from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.fields]

    def __repr__(self) -> str:
        shown = ("id", "name", "status", "n_rows", "n_columns")
        fields = ", ".join(f"{k}={self.fields[k]!r}" for k in shown if self.fields.get(k))
        return f"{type(self).__name__}({fields})"

    def refresh(self, **parameters: Any) -> Self:
        self.fields = self.client.connection.get(self.path, **parameters)
        return self

    def delete(self) -> None:
        self.client.connection.send("DELETE", self.path)

    def _frame(self, *path: str) -> pd.DataFrame:
        address = "/".join([self.path, *(quote(part, safe="") for part in path)])
        return read_frame(self.client.connection.send("GET", f"{address}?format=parquet").content)


class Dataset(Resource):
    collection = "/v1/datasets"

    def __getitem__(self, columns: str | Sequence[str]) -> dict[str, Any]:
        """`dataset[["FIQ", "VIQ"]]` is a block, and `dataset["site"]` a label or a block."""
        if isinstance(columns, str):
            return self.block(column=columns)
        return self.block(columns=list(columns))

    def block(self, **fields: Any) -> dict[str, Any]:
        """A block with any of `columns`, `exclude`, `where`, `id_column`, `categorical`, …"""
        return {"dataset": self.id, **fields}

    def describe(self) -> pd.DataFrame:
        """Each column's kind, missing count and range."""
        return self._frame("columns")

    def preview(self) -> pd.DataFrame:
        return self._frame("preview")


class Prediction(Resource):
    collection = "/v1/predictions"

    def table(self, name: str = "predictions") -> pd.DataFrame:
        return self._frame("tables", name)


class Model(Resource):
    collection = "/v1/models"

    def table(self, name: str = "coefficients") -> pd.DataFrame:
        return self._frame("tables", name)

    def predict(self, x: Any, **fields: Any) -> Prediction:
        """Apply the model to new subjects. `fields` are `confounds`, `y`, `coverage`, …"""
        request = self.client.resolved({"x": x, **fields})
        answer = self.client.connection.send("POST", f"{self.path}/predictions", json=request)
        return Prediction(self.client, answer.json())

    def save(self, path: str | Path) -> Path:
        """Download the .npz file that `crossmode.estimators.load` reads."""
        return self.client.connection.download(f"{self.path}/file", path)

    def save_weights(self, path: str | Path, **choice: Any) -> Path:
        """In the shape of the input. `choice` is `target`, `measure` and `standardised`."""
        return self.client.connection.download(f"{self.path}/weights", path, **choice)


class Job(Resource):
    collection = "/v1/jobs"

    def wait(self, timeout: float = math.inf, progress: bool = True) -> Self:
        """Return once the job has succeeded. Raises JobFailedError, or TimeoutError."""
        deadline = time.monotonic() + timeout
        with progress_bar(self.name or self.id, progress) as show:
            while self.status in ("queued", "running"):
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError(f"The job {self.id} is still {self.status}.")
                show(self.refresh(wait=min(WAIT_SECONDS, left)).progress)
        if self.status != "succeeded":
            raise JobFailedError(self.error or f"The job {self.id} was {self.status}.")
        return self

    def cancel(self) -> Self:
        self.fields = self.client.connection.send("POST", f"{self.path}/cancel").json()
        return self

    def table(self, name: str) -> pd.DataFrame:
        """One of `job.tables`."""
        return self._frame("tables", name)

    def model(self, name: str | None = None) -> Model:
        """The stored model of this name, or the first one."""
        for model in self.models:
            if name in (None, model["name"]):
                return self.client.model(model["id"])
        names = listing(model["name"] for model in self.models) or "none"
        raise NotFoundError(f"This {self.status} job has no model '{name}'. It has {names}.")

    def save_report(self, path: str | Path) -> Path:
        return self.client.connection.download(f"{self.path}/report", path)

    def figures(self) -> dict[str, str]:
        """The title of each figure, by name."""
        found = self.client.connection.get(f"{self.path}/figures")["items"]
        return {figure["name"]: figure["title"] for figure in found}

    def save_figure(self, name: str, path: str | Path) -> Path:
        """The suffix of `path` is the format: .svg, .png or .pdf."""
        address = f"{self.path}/figures/{quote(name, safe='')}"
        return self.client.connection.download(address, path, format=Path(path).suffix[1:].lower())

    def save_weights(self, path: str | Path, **choice: Any) -> Path:
        """In the shape of the input. `choice` is `component`, `measure` and `fdr`."""
        return self.client.connection.download(f"{self.path}/weights", path, **choice)

    def save_archive(self, path: str | Path) -> Path:
        """A zip file of all the tables, with the spec."""
        return self.client.connection.download(f"{self.path}/archive", path)
