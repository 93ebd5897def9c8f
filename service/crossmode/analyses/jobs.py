"""The one path from a spec to a result, for submission, dry runs, workers and `crossmode run`."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Annotated, Any

import pyarrow as pa
from pydantic import Field, TypeAdapter

from crossmode.analyses import associate, predict
from crossmode.analyses.analysis import Analysis, Design
from crossmode.analyses.assembly import assemble, assemble_like
from crossmode.analyses.relatives import with_relatives_clustered
from crossmode.analyses.result import Findings, FittedModel, Provenance, Result
from crossmode.analyses.spec import AnalysisSpec, NewSubjects
from crossmode.core.parallel import Work
from crossmode.data.blocks import Catalogue
from crossmode.data.dataset import Dataset
from crossmode.data.subjects import Subjects
from crossmode.errors import InvalidInputError, NotFoundError, listing
from crossmode.limits import GIB, Limits

Spec = Annotated[predict.Spec | associate.Spec, Field(discriminator="analysis")]
SPECS: TypeAdapter[Spec] = TypeAdapter(Spec)
ANALYSES: dict[str, Analysis[Any]] = {"predict": predict, "associate": associate}
LIBRARIES = ("crossmode", "numpy", "scipy", "scikit-learn", "pyarrow")


@dataclass(frozen=True, eq=False)
class Plan:
    subjects: Subjects
    design: Design
    provenance: Provenance

    @property
    def notices(self) -> list[str]:
        return [*self.subjects.notices, *self.design.notices]

    def run(self, work: Work) -> Result:
        findings = self.design.run(work)
        return Result(
            provenance=self.provenance,
            n_subjects=self.subjects.n_subjects,
            tables={**findings.tables, **_subject_tables(self.subjects)},
            models=findings.models,
            notices=[*self.notices, *findings.notices],
            geometry=self.subjects.geometry,
        )


def prepare(spec: AnalysisSpec, catalogue: Catalogue, limits: Limits) -> Plan:
    """Select, join, fill in defaults and check, with no computing."""
    opened = _OpenedDatasets(catalogue)
    subjects = with_relatives_clustered(assemble(spec, opened, limits))
    design = ANALYSES[spec.analysis].design(spec, subjects, opened, limits)
    if design.memory_bytes > limits.max_job_memory_bytes:
        raise InvalidInputError(
            f"This job needs about {design.memory_bytes / GIB:.2f} GiB of memory, and the limit is "
            f"{limits.max_job_memory_bytes / GIB:.2f} GiB. Select fewer columns or subjects, or "
            "raise CROSSMODE_MAX_JOB_MEMORY_BYTES."
        )
    provenance = Provenance(
        spec=design.spec.model_dump(mode="json"),
        seed=spec.seed,
        datasets={name: dataset.digest for name, dataset in opened.datasets.items()},
        versions=library_versions(),
    )
    return Plan(subjects, design, provenance)


def apply_model(model: FittedModel, request: NewSubjects, catalogue: Catalogue) -> Findings:
    """Predict, or project, new subjects."""
    subjects = assemble_like(model.card.inputs, request, _OpenedDatasets(catalogue))
    findings = ANALYSES[model.card.analysis].apply(model, subjects, request)
    return Findings(
        tables={**findings.tables, "rows": subjects.rows},
        notices=[*subjects.notices, *findings.notices],
    )


def model_table_names(analysis: str) -> list[str]:
    return list(ANALYSES[analysis].MODEL_TABLES)


def model_table(model: FittedModel, name: str) -> pa.Table:
    tables = ANALYSES[model.card.analysis].MODEL_TABLES
    if name not in tables:
        raise NotFoundError(f"This model has no table {listing([name])}. It has {listing(tables)}.")
    return tables[name](model)


@cache
def library_versions() -> dict[str, str]:
    return {library: version(library) for library in LIBRARIES}


def _subject_tables(subjects: Subjects) -> dict[str, pa.Table]:
    """Who was used, and the labels that the job gave them."""
    labels = subjects.keys
    for field, factor in subjects.factors.items():
        labels = labels.append_column(field, pa.array(factor.levels).take(factor.codes))
    return {"rows": subjects.rows} | ({"labels": labels} if subjects.factors else {})


class _OpenedDatasets:
    """Opens each dataset once, and so knows which ones a spec uses."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.datasets: dict[str, Dataset] = {}

    def __call__(self, name: str) -> Dataset:
        if name not in self.datasets:
            try:
                self.datasets[name] = self.catalogue(name)
            except NotFoundError as error:
                raise InvalidInputError(error.detail) from None
        return self.datasets[name]
