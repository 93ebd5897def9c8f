"""Check a `predict` spec against its data, fill in the defaults, and run it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from crossmode.analyses.analysis import Design
from crossmode.analyses.predict import checks, class_tables, notices, tables
from crossmode.analyses.predict.models import ModelSpec
from crossmode.analyses.predict.spec import LearningCurve, PredictSpec, default_models
from crossmode.analyses.predict.stored import stored_models
from crossmode.analyses.result import Findings
from crossmode.analyses.spec import CrossValidation
from crossmode.analyses.splitting import design_splits, independent_units, splits_table
from crossmode.core.arrays import Indices
from crossmode.core.confounds import ConfoundCoding
from crossmode.core.parallel import Work
from crossmode.core.prediction.classes import classes_of
from crossmode.core.prediction.footprint import Footprint
from crossmode.core.prediction.held_out import HeldOut
from crossmode.core.prediction.learning import learning_curve
from crossmode.core.prediction.problem import Problem
from crossmode.core.prediction.significance import permutation_test
from crossmode.core.prediction.validation import cross_validate
from crossmode.core.resampling import Dependence, Permutations
from crossmode.core.splits import Split
from crossmode.data.blocks import Catalogue
from crossmode.data.subjects import Subjects
from crossmode.errors import InvalidInputError
from crossmode.limits import Limits

# For each row of the table of predictions: its columns, and the arrays that they are made from.
PREDICTION_BYTES = 64


def design(spec: PredictSpec, subjects: Subjects, catalogue: Catalogue, limits: Limits) -> Design:
    cv, splits = design_splits(
        spec.cv or CrossValidation(), subjects, spec.seed, limits, _strata(subjects)
    )
    models = [model.filled() for model in spec.models or default_models()]
    (n_rows, n_features), n_targets = subjects.x.shape, subjects.y.shape[1]
    smallest = min(len(split.train) for split in splits)
    shape = checks.Shape(
        smallest, n_features, n_targets, ConfoundCoding.fit(subjects.confounds).rank
    )
    checks.check_models(models, shape)
    checks.check_options(spec, subjects, limits)
    predictions = len(models) * sum(len(split.test) for split in splits) * n_targets
    checks.check_result_rows(predictions, limits)
    curve = spec.learning_curve and LearningCurve(
        sizes=checks.learning_sizes(spec.learning_curve.sizes, shape, n_rows)
    )
    permutations = _permutations(spec, subjects)
    filled = {"cv": cv, "models": models, "learning_curve": curve}
    spec = spec.model_copy(update=filled | {"permutations": len(permutations or ())})
    footprint = _footprint(models, subjects)
    stored = 16 * len(models) * n_features * n_targets
    memory_bytes = footprint.shared_bytes + stored
    memory_bytes += max(footprint.training_set_bytes(lean=True), PREDICTION_BYTES * predictions)
    job = _Job(spec, subjects, splits, models, permutations, footprint)
    return Design(spec, memory_bytes, notices.of_design(spec, subjects, shape), job.run)


def _footprint(models: Sequence[ModelSpec], subjects: Subjects) -> Footprint:
    shape = *subjects.x.shape, subjects.y.shape[1]
    clustered = bool(subjects.clusters) or subjects.n_subjects < subjects.n_rows
    return Footprint(
        *shape,
        inner_folds=clustered or any(model.needs_inner_folds for model in models),
        working_bytes=max(model.working_bytes(*shape) for model in models),
        decomposes=any(model.decomposes for model in models),
    )


def _strata(subjects: Subjects) -> Indices | None:
    """The classes of the first categorical target."""
    labels = class_tables.label_columns(subjects.inputs.y)
    return next((classes_of(subjects.y[:, columns]) + 1 for columns in labels.values()), None)


def _permutations(spec: PredictSpec, subjects: Subjects) -> Permutations | None:
    if not spec.permutations:
        return None
    dependence = Dependence.of(subjects.subject, [factor.codes for factor in subjects.clusters])
    permutations = Permutations.of(dependence, spec.permutations, spec.seed)
    if not len(permutations):
        raise InvalidInputError(
            "No two subjects or clusters are alike enough to trade places, so there is nothing to "
            "permute. Set `permutations` to 0.",
            "permutations",
        )
    return permutations


@dataclass(frozen=True, eq=False)
class _Job:
    spec: PredictSpec
    subjects: Subjects
    splits: list[Split]
    models: Sequence[ModelSpec]
    permutations: Permutations | None
    footprint: Footprint

    def run(self, work: Work) -> Findings:
        spec, subjects, splits = self.spec, self.subjects, self.splits
        sizes = (spec.learning_curve and spec.learning_curve.sizes) or []
        sharing, validating, permuting, learning = self._stages(work, len(sizes))
        problem = self._problem().prepared(splits, sharing)
        methods = [model.solver() for model in self.models]
        cells = self._sweep_cells()
        validation = cross_validate(
            problem, splits, methods, validating, [c.solver() for c in cells]
        )
        leave_one_out = bool(spec.cv and spec.cv.scheme == "leave_one_out")
        held_out = HeldOut(problem, splits, validation, leave_one_out)
        results = tables.Results(subjects, [model.label for model in self.models], held_out)
        significance = None
        if self.permutations:
            significance = permutation_test(problem, splits, methods, self.permutations, permuting)
        # Before the tables, which then reuse the memory that this frees.
        models = stored_models(self.models, validation.models, subjects, held_out)
        found: dict[str, pa.Table | None] = {
            "overall": results.overall(significance),
            "summary": results.summary(significance),
            "comparisons": results.comparisons(),
            **class_tables.cross_validated(results),
            "metrics": results.metrics(),
            "predictions": results.predictions(),
            "splits": splits_table(splits, subjects),
            "modes": results.modes(),
            "parameters": results.parameters(),
            "composition": results.composition(validation.models),
            "selection": results.selection(validation.models),
            "sweep": results.sweep(cells),
        }
        if sizes:
            curve = learning_curve(problem, splits, methods, sizes, learning)
            found["learning_curve"] = results.learning_curve(sizes, curve)
        return Findings(
            {name: table for name, table in found.items() if table is not None},
            models,
            notices.of_results(self.models, results)
            + notices.of_models(validation.models, results),
        )

    def _problem(self) -> Problem:
        spec, subjects = self.spec, self.subjects
        return Problem(
            subjects.x,
            subjects.y,
            subjects.confounds,
            independent_units(subjects),
            spec.scale,
            spec.rank_normal,
            spec.seed,
            self.footprint,
            subjects.subject,
        )

    def _sweep_cells(self) -> list[ModelSpec]:
        return [
            model.model_copy(update=cell).filled()
            for model in self.models
            if (sweep := checks.sweep_of(model))
            for cell in sweep.cells()
        ]

    def _stages(self, work: Work, n_sizes: int) -> list[Work]:
        """Each step's share of the progress, by its rough cost in passes over the splits."""
        costs = np.array([0, 0.1, 1, 0.05 * len(self.permutations or ()), 0.3 * n_sizes]).cumsum()
        return [work.stage(start, stop) for start, stop in pairwise((costs / costs[-1]).tolist())]
