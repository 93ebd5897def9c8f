"""From a spec to its variant in `core`, with the defaults that depend on the data."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from crossmode.analyses.associate.contrasts import contrast_matrix
from crossmode.analyses.associate.spec import CELLS, METHODS, AssociateSpec, methods_taking
from crossmode.analyses.associate.study import Study
from crossmode.analyses.splitting import independent_units
from crossmode.core.association.cca import Canonical
from crossmode.core.association.pca import Principal
from crossmode.core.association.pls import Centring, Contrasts, Task
from crossmode.core.association.sparse import Sparse
from crossmode.core.association.variant import Variant
from crossmode.data.blocks import Catalogue
from crossmode.errors import InvalidInputError, listing


@dataclass(frozen=True, eq=False)
class Choice:
    variant: Variant
    # The spec's fields that were filled in.
    filled: dict[str, Any]
    notices: tuple[str, ...] = ()
    component_names: list[str] | None = None


def choose(spec: AssociateSpec, study: Study, catalogue: Catalogue) -> Choice:
    kind = METHODS[spec.method].variant
    if issubclass(kind, Task):
        return _task(spec, study)
    if issubclass(kind, Contrasts):
        return _contrasts(spec, study, catalogue)
    if issubclass(kind, Canonical):
        return _canonical(spec, study)
    if issubclass(kind, Sparse):
        return _sparse(spec, study)
    if issubclass(kind, Principal):
        return _principal(spec)
    return Choice(_variant(spec), {})


def _variant(spec: AssociateSpec, **settled: Any) -> Variant:
    kind = METHODS[spec.method].variant
    given = spec.model_dump(include={field.name for field in fields(kind)}, exclude_none=True)
    return kind(**given | settled)


def _principal(spec: AssociateSpec) -> Choice:
    if spec.test != "sequential":
        raise InvalidInputError(
            f"`pca` has no Y to permute, so it has no '{spec.test}' test. Remove `test`.", "test"
        )
    return Choice(_variant(spec), {"cv": None})


def _task(spec: AssociateSpec, study: Study) -> Choice:
    centring = _centring(spec, study)
    notices = []
    if spec.centring not in (None, centring):
        notices.append(f"With one condition, the centring is '{centring}', not '{spec.centring}'.")
    return Choice(_variant(spec, centring=centring), {"centring": centring}, tuple(notices))


def _centring(spec: AssociateSpec, study: Study) -> Centring:
    cells = study.sample.cells
    if cells.count == 1:
        raise InvalidInputError(
            f"`{spec.method}` compares cells, and this design has one. Give `groups` or "
            "`conditions` with at least two values.",
            "groups",
        )
    if cells.conditions == 1:
        return "grand" if spec.centring == "grand" else "within_condition"
    if cells.groups == 1 and spec.centring in ("within_condition", "interaction"):
        raise InvalidInputError(
            f"The centring '{spec.centring}' compares groups, and this design has one. Give "
            "`groups`, or use 'within_group'.",
            "centring",
        )
    return spec.centring or "within_group"


def _contrasts(spec: AssociateSpec, study: Study, catalogue: Catalogue) -> Choice:
    assert spec.contrasts is not None
    names, matrix = contrast_matrix(spec.contrasts, study, catalogue)
    variant = _variant(spec, matrix=matrix, of_means=not study.y_names)
    return Choice(variant, {"components": spec.components or len(names)}, component_names=names)


def _canonical(spec: AssociateSpec, study: Study) -> Choice:
    n, p, q = study.subjects.n_subjects, study.x.shape[1], len(study.y_names)
    x_kept, y_kept, notices = spec.x_reduction, spec.y_reduction, []
    if spec.alpha is None and x_kept is None and p + min(q, y_kept or q) > n / 2:
        tenth = max(1, n // 10)
        x_kept = tenth if tenth < p else None
        if y_kept is None and spec.alpha_y is None and min(p, tenth) + q > n / 2 and tenth < q:
            y_kept = tenth
    for side, kept, width in (("X", x_kept, p), ("Y", y_kept, q)):
        if kept and kept < width:
            notices.append(
                f"{side} was reduced to its first {kept:,} principal components, after the "
                f"confounds were removed. `{side.lower()}_reduction` sets that number."
            )
    widths = np.array([min(p, x_kept or p), min(q, y_kept or q)])
    if (unpenalised := widths @ [not spec.alpha, not spec.alpha_y]) >= (free := study.free_rows):
        raise InvalidInputError(
            f"CCA of {widths[0]:,} with {widths[1]:,} dimensions fits any data perfectly: "
            f"{unpenalised:,} have no penalty, and the rows leave {free:,} degrees of freedom. "
            "Lower `x_reduction` or `y_reduction`, or give a positive `alpha` or `alpha_y`.",
            "x_reduction",
        )
    filled = {"x_reduction": x_kept, "y_reduction": y_kept}
    return Choice(_variant(spec, **filled), filled, tuple(notices))


def _sparse(spec: AssociateSpec, study: Study) -> Choice:
    if spec.test != "sequential":
        raise InvalidInputError(
            f"`{spec.method}` is tested on held-out subjects, so it has no '{spec.test}' test. "
            "Remove `test`.",
            "test",
        )
    canonical, units = spec.method == "sparse_cca", independent_units(study.subjects)
    return Choice(_variant(spec, canonical=canonical, units=units), {})


def check_fields(spec: AssociateSpec) -> None:
    """Refuse a field that the method would ignore, and the lack of one that it needs."""
    if lacking := [field for field in METHODS[spec.method].needs if not getattr(spec, field)]:
        raise InvalidInputError(f"The method '{spec.method}' needs `{lacking[0]}`.", lacking[0])
    for field, about in sorted(AssociateSpec.model_fields.items()):
        users = methods_taking(field)
        if users and spec.method not in users and getattr(spec, field) not in (None, about.default):
            raise InvalidInputError(
                f"The method '{spec.method}' does not take `{field}`, which is for "
                f"{listing(users)}. Remove it"
                f"{', or give it as a confound or as `colour_by`' if field in CELLS else ''}.",
                field,
            )
