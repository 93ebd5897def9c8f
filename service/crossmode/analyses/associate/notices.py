"""What a finished analysis has to tell its user."""

from collections.abc import Iterator

import numpy as np

from crossmode.analyses.associate.spec import AssociateSpec
from crossmode.analyses.associate.study import Study
from crossmode.core.association.pipeline import Association
from crossmode.core.association.stability import Bootstrap
from crossmode.errors import listing

FALSE_DISCOVERY_RATE = 0.05


def result_notices(spec: AssociateSpec, study: Study, found: Association) -> Iterator[str]:
    solution = found.solution
    if found.significance and not (found.significance.p_value <= spec.level).any():
        yield (
            f"No component passed the test at the level {spec.level:g}. Weights are shown without "
            "p-values, and may be noise."
        )
    if found.bootstrap:
        yield from _variable_notices(found.bootstrap, tested=found.significance is not None)
    if found.validation and np.isnan(found.validation.correlation).all():
        yield (
            "There is no `cv_correlation`, because the held-out scores do not vary. That happens "
            "when a score varies in very few subjects, or a training set lacks a group."
        )
    if (spec.components or 0) > len(solution.singular):
        yield f"The data have only {len(solution.singular)} component(s)."
    for names, scaler in ((study.x_names, solution.x_scaler), (study.y_names, solution.y_scaler)):
        if len(constant := np.flatnonzero(~scaler.varies)):
            shown = listing(names[column] for column in constant)
            yield f"{shown}: constant, or explained by cells and confounds, so weighted 0."


def _variable_notices(bootstrap: Bootstrap, tested: bool) -> Iterator[str]:
    for first, *_, last in (run + 1 for run in bootstrap.ties):
        yield (
            f"Components {first} {'and' if last == first + 1 else 'to'} {last} are so close in "
            "strength that resamples mix them, so few variables may pass for any one of them. "
            "`joint_q_value` says which variables carry them together."
        )
    least = np.fmin.reduce(bootstrap.x.q_value)
    for run in bootstrap.ties:
        least[run] = np.nan
    if tested and len(empty := np.flatnonzero(least > FALSE_DISCOVERY_RATE) + 1):
        yield (
            f"No single variable of X passes for component {', '.join(map(str, empty))}. A real "
            "component can be spread over many variables, each too weak to be found on its own."
        )
