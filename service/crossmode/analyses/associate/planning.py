"""Check an association spec against its subjects, and make it ready to run."""

from dataclasses import dataclass

import numpy as np

from crossmode.analyses.analysis import Design
from crossmode.analyses.associate.inference import Planner
from crossmode.analyses.associate.methods import METHODS, Choice, check_fields
from crossmode.analyses.associate.model import fitted_model
from crossmode.analyses.associate.networks import NetworkBlocks, network_blocks
from crossmode.analyses.associate.spec import AssociateSpec
from crossmode.analyses.associate.study import WITHOUT_Y, Study
from crossmode.analyses.associate.tables import Tabulator
from crossmode.analyses.result import Findings
from crossmode.core.association.adjustment import Adjustment, Scaler, View
from crossmode.core.association.pipeline import (
    Association,
    Inference,
    NothingToDecomposeError,
    associate,
)
from crossmode.core.association.sparse import Sparse
from crossmode.core.association.sparse_pipeline import associate_sparse
from crossmode.core.association.variant import Variant
from crossmode.core.confounds import ConfoundCoding
from crossmode.core.parallel import Work
from crossmode.core.sparse import peak_bytes
from crossmode.data.blocks import Catalogue
from crossmode.data.subjects import Subjects
from crossmode.errors import InvalidInputError, listing
from crossmode.limits import Limits

FEWEST_FREE_ROWS = 2
SMALL_X_CELLS = 2**18
# For the memory estimate, when the test is left to decide how many components are described.
USUAL_COMPONENTS = 5
# Tiles, batches and one round of bootstrap weights.
WORKING_BYTES = 160 * 2**20


def design(spec: AssociateSpec, subjects: Subjects, catalogue: Catalogue, limits: Limits) -> Design:
    check_fields(spec)
    study = Study.of(spec, subjects)
    free_rows = _check_confounds(spec, study)
    choice = METHODS[spec.method].choose(spec, study, catalogue)
    spec = spec.model_copy(update=choice.filled)
    _check_comparison(choice.variant, study)
    _check_small_x(choice.variant, study)
    count = _check_components(spec, study, choice.variant, free_rows, limits)
    networks = network_blocks(spec.networks, study.x_names, catalogue) if spec.networks else None
    planner = Planner(spec, study, choice.variant, catalogue, limits)
    inference = planner.inference(networks.block_of if networks else None)
    spec = spec.model_copy(update=planner.filled)
    notices = [*choice.notices, *planner.notices, *(networks.notices if networks else ())]
    if spec.y and spec.method in WITHOUT_Y:
        notices.append(f"`{spec.method}` has no Y, so `y` only decided which rows are used.")
    job = Job(spec, study, choice, inference, networks)
    return Design(spec, _memory_bytes(spec, study, choice.variant, count), notices, job.run)


@dataclass(frozen=True, eq=False)
class Job:
    spec: AssociateSpec
    study: Study
    choice: Choice
    inference: Inference
    networks: NetworkBlocks | None

    def run(self, work: Work) -> Findings:
        study, variant = self.study, self.choice.variant
        if isinstance(variant, Sparse):
            found = associate_sparse(variant, study.x, study.read(), self.inference, work)
        else:
            found = associate(variant, study.x, study.read(), self.inference, work)
        tabulator = Tabulator(
            study, variant, found, self.inference.splits, self.networks, self.choice.component_names
        )
        model = fitted_model(self.spec, study, tabulator.layout, found.solution)
        return Findings(tabulator.tables(), [model], self._notices(found))

    def _notices(self, found: Association) -> list[str]:
        solution, notices = found.solution, []
        if found.significance and not (found.significance.p_value <= self.spec.level).any():
            notices.append(
                f"No component passed the test at the level {self.spec.level:g}. Weights are shown "
                "without p-values, and may be noise."
            )
        if (self.spec.components or 0) > len(solution.singular):
            notices.append(f"The data have only {len(solution.singular)} component(s).")
        for names, scaler in (
            (self.study.x_names, solution.x_scaler),
            (self.study.y_names, solution.y_scaler),
        ):
            if len(constant := np.flatnonzero(~scaler.varies)):
                shown = listing(names[column] for column in constant)
                notices.append(
                    f"{shown}: constant, or explained by cells and confounds, so weighted 0."
                )
        return notices


def _check_confounds(spec: AssociateSpec, study: Study) -> int:
    """Returns the degrees of freedom that the cells and confounds leave."""
    sample = study.sample
    adjustment = Adjustment.fit(sample)
    n_rows, n_cells, rank = len(sample.y), sample.cells.count, adjustment.coding.rank
    if (free_rows := n_rows - n_cells - rank) < FEWEST_FREE_ROWS:
        terms = ConfoundCoding.fit(sample.confounds).rank
        raise InvalidInputError(
            f"Too few subjects: {study.subjects.n_subjects} are usable, in {n_rows} row(s). "
            f"{n_cells} cell mean(s) and {terms} confound term(s) leave fewer than "
            f"{FEWEST_FREE_ROWS} degrees of freedom. Add subjects"
            f"{', or use fewer confounds' if terms else ''}.",
            "confounds" if terms else None,
        )
    if study.y_names and not study.seeds:
        scaler, _ = Scaler.fit_apply(sample.y, adjustment, View(within=True, scale=spec.scale))
        if not scaler.varies.any():
            raise InvalidInputError(
                f"Nothing is left of {listing(study.y_names)}: each is constant, or fully "
                "explained by the cells and confounds. Choose other scores or confounds.",
                "y",
            )
    return free_rows


def _check_comparison(variant: Variant, study: Study) -> None:
    sample = study.sample
    compares_means = not variant.views[0].within
    if (
        compares_means
        and Adjustment.fit(sample).coding.rank < ConfoundCoding.fit(sample.confounds).rank
    ):
        raise InvalidInputError(
            f"The confounds {listing(study.subjects.inputs.confounds.variables)} tell some of the "
            f"cells {listing(study.cell_names.names)} apart perfectly, so the effects of the two "
            "cannot be separated. Remove the confound that does.",
            "confounds",
        )


def _check_small_x(variant: Variant, study: Study) -> None:
    """A small X costs nothing to read, so one that does not vary is refused before it is queued."""
    if study.subjects.n_rows * study.subjects.x.shape[1] <= SMALL_X_CELLS:
        adjustment, view = Adjustment.fit(study.sample), variant.views[0]
        for side in [study.x.read(), study.read().y] if study.seeds else [study.x.read()]:
            if not Scaler.fit_apply(side, adjustment, view)[0].varies.any():
                raise NothingToDecomposeError


def _check_components(
    spec: AssociateSpec, study: Study, variant: Variant, free_rows: int, limits: Limits
) -> int:
    """Returns how many components to plan for."""
    p = study.x.shape[1]
    most = variant.most_components(study.sample.cells, len(study.y_names), p, free_rows)
    if (spec.components or 0) > most:
        raise InvalidInputError(
            f"`components` is {spec.components}, and these data allow at most {most}.", "components"
        )
    if (rows := (spec.components or 1) * max(study.x.shape)) > limits.max_result_rows:
        raise InvalidInputError(
            f"The weights would fill {rows:,} rows, and the limit is {limits.max_result_rows:,}. "
            "Ask for fewer components.",
            "components",
        )
    return spec.components or min(most, USUAL_COMPONENTS)


def _memory_bytes(spec: AssociateSpec, study: Study, variant: Variant, count: int) -> int:
    """X itself is never held, unless it is tall and so is its own factor."""
    (n_rows, p), cells = study.x.shape, study.sample.cells
    height, terms = len(variant.views) * n_rows, cells.count * (len(study.y_names) + 1)
    if isinstance(variant, Sparse):
        # The test holds the fits of all its blocks, which together are twice the rows.
        return WORKING_BYTES + 3 * peak_bytes(n_rows, p, terms)
    width = min(height, p)
    factors = 2 * height * width + 8 * width**2
    designs = 8 * height * terms + 4 * terms * width
    per_variable = 24 * count + 2 * (cells.count + study.sample.confounds.values.shape[1] + 1)
    resamples = 2 * spec.bootstraps * 3 * terms * count + 4 * spec.permutations * min(terms, width)
    return WORKING_BYTES + 8 * int(factors + designs + p * per_variable + resamples)
