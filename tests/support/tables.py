"""Read a table that a test has written, and look at it by column."""

import math
import tempfile
from pathlib import Path

from crossmode.data.readers import read_dataset
from crossmode.data.readers.options import ReadOptions
from crossmode.data.readers.upload import File, Upload
from crossmode.limits import Limits


def read_file(path, name=None, limits=None, dictionary=None, **options):
    companions = {"dictionary": File(dictionary, dictionary.name)} if dictionary else {}
    file = File(path, name or path.name)
    return read_dataset(Upload(file, ReadOptions(**options), companions, limits or Limits()))


def read(content, name="table.csv", **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "upload")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, name, **options)


def numbers(dataset, name):
    column = dataset.values[:, dataset.positions[name]].tolist()
    return [None if math.isnan(value) else value for value in column]


def contents(dataset):
    """Keys and columns of text as lists of text, and other columns as lists of numbers."""
    keys = {key.column: key.values for key in dataset.labels.keys.values()}
    text = dataset.labels.text
    return keys | {name: text.get(name) or numbers(dataset, name) for name in dataset.columns}


def cell(dataset, subject, name):
    return contents(dataset)[name][dataset.labels.keys["id"].values.index(subject)]
