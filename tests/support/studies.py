"""Build datasets in memory and run specs on them, with no server."""

import numpy as np

from crossmode.analyses.assembly import assemble, assemble_like
from crossmode.analyses.jobs import SPECS, apply_model, prepare
from crossmode.analyses.spec import AnalysisSpec, NewSubjects
from crossmode.core.parallel import Work
from crossmode.data.dataset import Dataset, Key, Labels
from crossmode.data.readers import read_dataset
from crossmode.data.readers.upload import File, Upload
from crossmode.errors import NotFoundError
from crossmode.limits import Limits


def subject_ids(count):
    return [f"s{number:05d}" for number in range(count)]


def dataset_of(data, ids=True, prefix="v", **keys):
    """`data` is a matrix, or a dict of columns that hold numbers or text (None is missing).

    `ids` is a list, True for `subject_ids`, or None. `keys` are sessions, runs or conditions.
    """
    if isinstance(data, dict):
        columns = list(data)
        values = np.array([[_number(cell) for cell in cells] for cells in data.values()]).T
        text = {
            name: [None if cell is None else str(cell) for cell in cells]
            for name, cells in data.items()
            if any(isinstance(cell, str) for cell in cells)
        }
    else:
        values, text = np.asarray(data), {}
        columns = [f"{prefix}{number}" for number in range(values.shape[1])]
    if ids is not None:
        keys = {"id": subject_ids(len(values)) if ids is True else ids, **keys}
    keys = {role: Key(column=role, values=list(cells)) for role, cells in keys.items()}
    labels = Labels(columns=columns, keys=keys, text=text)
    return Dataset.of(np.ascontiguousarray(values, dtype=float), labels)


def dataset_from(path):
    return read_dataset(Upload(File(path, path.name)))


def catalogue_of(datasets):
    def catalogue(name):
        if name not in datasets:
            raise NotFoundError(f"There is no dataset '{name}'.")
        return datasets[name]

    return catalogue


def subjects_of(spec=None, **datasets):
    """The joined data, with the datasets `x` and `y` unless the spec says otherwise."""
    sides = {"analysis": "any", "x": {"dataset": "x"}, "y": {"dataset": "y"}}
    spec = AnalysisSpec.model_validate(sides | (spec or {}))
    return assemble(spec, catalogue_of(datasets), Limits())


def new_subjects(inputs, request=None, **datasets):
    request = NewSubjects.model_validate({"x": {"dataset": "x"}, **(request or {})})
    return assemble_like(inputs, request, catalogue_of(datasets))


def plan_job(spec, limits=None, **datasets):
    """A block says {"dataset": NAME}, for a keyword argument of that name."""
    return prepare(SPECS.validate_python(spec), catalogue_of(datasets), limits or Limits())


def run_job(spec, work=None, **datasets):
    return plan_job(spec, **datasets).run(work or Work())


def apply_to(model, request, **datasets):
    return apply_model(model, NewSubjects.model_validate(request), catalogue_of(datasets))


def _number(cell):
    try:
        return np.nan if cell is None else float(cell)
    except ValueError:
        return np.nan
