"""Check an association spec against its subjects, and make it ready to run."""

from dataclasses import dataclass

from crossmode.analyses.analysis import Design
from crossmode.analyses.associate import checks
from crossmode.analyses.associate.inference import Planner
from crossmode.analyses.associate.methods import Choice, check_fields, choose
from crossmode.analyses.associate.model import fitted_model
from crossmode.analyses.associate.networks import NetworkBlocks, network_blocks
from crossmode.analyses.associate.notices import result_notices
from crossmode.analyses.associate.spec import METHODS, AssociateSpec
from crossmode.analyses.associate.study import Study
from crossmode.analyses.associate.tables import Tabulator
from crossmode.analyses.result import Findings
from crossmode.core.association.pipeline import Inference, associate
from crossmode.core.association.sparse import Sparse
from crossmode.core.association.sparse_pipeline import associate_sparse
from crossmode.core.association.variant import Variant
from crossmode.core.parallel import Work
from crossmode.core.sparse import peak_bytes
from crossmode.data.blocks import Catalogue
from crossmode.data.subjects import Subjects
from crossmode.limits import Limits

# For the memory estimate, when the test is left to decide how many components are described.
USUAL_COMPONENTS = 5
# Tiles, batches and one round of bootstrap weights.
WORKING_BYTES = 160 * 2**20


def design(spec: AssociateSpec, subjects: Subjects, catalogue: Catalogue, limits: Limits) -> Design:
    check_fields(spec)
    study = Study.of(spec, subjects)
    checks.check_confounds(spec, study)
    choice = choose(spec, study, catalogue)
    spec = spec.model_copy(update=choice.filled)
    checks.check_comparison(choice.variant, study)
    small_cells = checks.check_correlated_cells(choice.variant, study)
    checks.check_small_x(choice.variant, study)
    checks.check_components(spec, study, choice.variant, limits)
    networks = network_blocks(spec.networks, study.x_names, catalogue) if spec.networks else None
    planner = Planner(spec, study, choice.variant, catalogue, limits)
    inference = planner.inference(networks.block_of if networks else None)
    spec = spec.model_copy(update=planner.filled)
    notices = [*choice.notices, *small_cells, *planner.notices]
    notices += networks.notices if networks else ()
    if spec.y and not METHODS[spec.method].reads_y:
        notices.append(f"`{spec.method}` has no Y, so `y` only decided which rows are used.")
    job = Job(spec, study, choice, inference, networks)
    return Design(spec, _memory_bytes(spec, study, choice.variant), notices, job.run)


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
        return Findings(tabulator.tables(), [model], [*result_notices(self.spec, study, found)])


def _memory_bytes(spec: AssociateSpec, study: Study, variant: Variant) -> int:
    """X itself is never held, unless it is tall and so is its own factor."""
    (n_rows, p), cells = study.x.shape, study.sample.cells
    height, terms = len(variant.views) * n_rows, cells.count * (len(study.y_names) + 1)
    if isinstance(variant, Sparse):
        # The test holds the fits of all its blocks, which together are twice the rows.
        return WORKING_BYTES + 3 * peak_bytes(n_rows, p, terms)
    width = min(height, p)
    count = spec.components or min(study.most_components(variant), USUAL_COMPONENTS)
    factors = 2 * height * width + 8 * width**2
    designs = 8 * height * terms + 4 * terms * width
    per_variable = 24 * count + 2 * (cells.count + study.sample.confounds.values.shape[1] + 1)
    resamples = 2 * spec.bootstraps * 3 * terms * count + 4 * spec.permutations * min(terms, width)
    return WORKING_BYTES + 8 * int(factors + designs + p * per_variable + resamples)
