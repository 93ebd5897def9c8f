"""A crossmode service, as seen from Python."""

import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from crossmode.client.connection import Connection
from crossmode.client.frames import write_upload
from crossmode.client.resources import Dataset, Job, Model, Prediction
from crossmode.client.specs import BLOCKS, with_datasets
from crossmode.data.companions import COMPANION_ROLES

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_URL = "http://127.0.0.1:8000"
LABELS = ("clusters", "groups", "conditions", "sessions", "colour_by")


class Client:
    """`url` and `key` default to CROSSMODE_URL and CROSSMODE_KEY.

    A request is tried again for `retry_seconds` while the service is away, and never acts twice.
    """

    def __init__(
        self, url: str | None = None, key: str | None = None, retry_seconds: float = 30
    ) -> None:
        url = url or os.environ.get("CROSSMODE_URL") or DEFAULT_URL
        key = os.environ.get("CROSSMODE_KEY") if key is None else key
        self.connection = Connection(url, key, retry_seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.connection.http.close()

    def upload(self, data: Any, name: str | None = None, **options: Any) -> Dataset:
        """Upload a path, a DataFrame or an array.

        `options` are those of docs/inputs.md, and the paths of companion files such as `mask`.
        """
        paths = {role: Path(options.pop(role)) for role in COMPANION_ROLES if role in options}
        with ExitStack() as stack:
            if isinstance(data, str | os.PathLike):
                paths["file"] = Path(data).expanduser()
            else:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                paths["file"], implied = write_upload(data, folder)
                options = implied | options
            names = {role: path.name for role, path in paths.items()}
            if name:
                names["file"] = name + "".join(paths["file"].suffixes)
            files = {
                role: (names[role], stack.enter_context(paths[role].open("rb"))) for role in paths
            }
            form = {"options": json.dumps(options, default=_plain)}
            answer = self.connection.send("POST", Dataset.collection, files=files, data=form)
        return Dataset(self, answer.json())

    def predict(self, x: Any, y: Any, **fields: Any) -> Job:
        """Submit a `predict` job. Data may be datasets, blocks, or anything that `upload` takes."""
        return self.submit({"analysis": "predict", "x": x, "y": y, **fields})

    def associate(self, x: Any, y: Any = None, **fields: Any) -> Job:
        """Submit an `associate` job."""
        return self.submit({"analysis": "associate", "x": x, "y": y, **fields})

    def submit(self, spec: Mapping[str, Any], folder: Path = Path()) -> Job:
        """Submit any spec. Its blocks may say `file`, from `folder`, in place of `dataset`."""
        answer = self.connection.send("POST", Job.collection, json=self.resolved(spec, folder))
        return Job(self, answer.json())

    def dry_run(self, spec: Mapping[str, Any], folder: Path = Path()) -> dict[str, Any]:
        """Who would be included and who left out, the defaults, and the memory needed."""
        request = self.resolved(spec, folder)
        return dict(self.connection.send("POST", f"{Job.collection}/dry-run", json=request).json())

    def dataset(self, dataset_id: str) -> Dataset:
        return Dataset(self, {"id": dataset_id}).refresh()

    def job(self, job_id: str) -> Job:
        return Job(self, {"id": job_id}).refresh()

    def model(self, model_id: str) -> Model:
        return Model(self, {"id": model_id}).refresh()

    def prediction(self, prediction_id: str) -> Prediction:
        return Prediction(self, {"id": prediction_id}).refresh()

    def datasets(self) -> list[Dataset]:
        return [Dataset(self, item) for item in self.connection.items(Dataset.collection)]

    def jobs(self, most: int | None = None, **filters: str | None) -> list[Job]:
        """Newest first. `filters` are `status` and `dataset`."""
        items = self.connection.items(Job.collection, **filters)
        return [Job(self, item) for item in islice(items, most)]

    def metrics(self, **filters: str | None) -> pd.DataFrame:
        """Summary metrics across jobs. `filters` are `dataset`, `job`, `method` and `target`."""
        import pandas as pd

        return pd.DataFrame(self.connection.items("/v1/metrics", **filters))

    def resolved(self, spec: Mapping[str, Any], folder: Path = Path()) -> Any:
        """The spec as the service takes it, with its data uploaded."""
        readers = dict.fromkeys(BLOCKS, self._blocks) | dict.fromkeys(LABELS, self._labels)
        data = {key: read(spec[key]) for key, read in readers.items() if spec.get(key) is not None}
        uploaded = with_datasets(
            {**spec, **data},
            folder,
            lambda file: self.upload(file.path, None, **file.options, **file.companions).id,
        )
        return json.loads(json.dumps(uploaded, default=_plain))

    def _blocks(self, data: Any) -> Any:
        if isinstance(data, list | tuple):
            return [self._blocks(item) for item in data]
        if isinstance(data, Mapping):
            return dict(data)
        if isinstance(data, str | os.PathLike):
            return Path(data)
        return data if isinstance(data, Dataset) else self.upload(data)

    def _labels(self, data: Any) -> Any:
        if isinstance(data, list | tuple):
            return [self._labels(item) for item in data]
        if not hasattr(data, "to_frame"):
            return data
        name = str(data.name or "label")
        return self.upload(data.rename(name))[name]


def _plain(value: Any) -> Any:
    if isinstance(value, Dataset):
        return value.block()
    return value.tolist() if hasattr(value, "tolist") else list(value)
