"""What an analysis must provide. The store, API, client and command line need nothing else."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from crossmode.analyses.result import Findings, FittedModel
from crossmode.analyses.spec import AnalysisSpec, NewSubjects
from crossmode.core.parallel import Work
from crossmode.data.blocks import Catalogue
from crossmode.data.subjects import Subjects
from crossmode.limits import Limits


@dataclass(frozen=True, eq=False)
class Design:
    """An analysis that is checked and ready to run."""

    # With every default filled in. Designing it again gives the same spec.
    spec: AnalysisSpec
    # The job's peak, when it holds as little as it can within the memory limit.
    memory_bytes: int
    notices: list[str]
    run: Callable[[Work], Findings]


class Analysis[SpecT: AnalysisSpec](Protocol):
    """The names that an analysis's package exports."""

    @property
    def MODEL_TABLES(self) -> Mapping[str, Callable[[FittedModel], pa.Table]]:  # noqa: N802
        """What a stored model exports, by name."""

    def design(
        self, spec: SpecT, subjects: Subjects, catalogue: Catalogue, limits: Limits
    ) -> Design:
        """Refuse all that can be known without computing. This runs at submission: read no X."""

    def apply(self, model: FittedModel, subjects: Subjects, request: NewSubjects) -> Findings:
        """Use a stored model on new subjects. The main table is `predictions`."""
