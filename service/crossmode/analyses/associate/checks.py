"""Refuse, before it is queued, a study that has too little left to analyse."""

from crossmode.analyses.associate.spec import AssociateSpec
from crossmode.analyses.associate.study import Study
from crossmode.core.association.adjustment import Scaler, View
from crossmode.core.association.pipeline import NothingToDecomposeError
from crossmode.core.association.variant import Variant
from crossmode.core.confounds import ConfoundCoding
from crossmode.errors import InvalidInputError, listing
from crossmode.limits import Limits

FEWEST_FREE_ROWS, FEWEST_CORRELATED_ROWS = 2, 3
# A cell is small below this many rows, if another has this many times more.
SMALL_CELL_ROWS, SMALL_CELL_RATIO = 10, 4
SMALL_X_CELLS = 2**18


def check_confounds(spec: AssociateSpec, study: Study) -> None:
    sample = study.sample
    if study.free_rows < FEWEST_FREE_ROWS:
        terms = ConfoundCoding.fit(sample.confounds).rank
        raise InvalidInputError(
            f"Too few subjects: {study.subjects.n_subjects} are usable, in {len(sample.y)} row(s). "
            f"{sample.cells.count} cell mean(s) and {terms} confound term(s) leave fewer than "
            f"{FEWEST_FREE_ROWS} degrees of freedom. Add subjects"
            f"{', or use fewer confounds' if terms else ''}.",
            "confounds" if terms else None,
        )
    if study.y_names and not study.seeds:
        scaler, _ = Scaler.fit_apply(
            sample.y, study.adjustment, View(within=True, scale=spec.scale)
        )
        if not scaler.varies.any():
            raise InvalidInputError(
                f"Nothing is left of {listing(study.y_names)}: each is constant, or fully "
                "explained by the cells and confounds. Choose other scores or confounds.",
                "y",
            )


def check_comparison(variant: Variant, study: Study) -> None:
    rank, compares_means = study.adjustment.coding.rank, not variant.views[0].within
    if compares_means and rank < ConfoundCoding.fit(study.sample.confounds).rank:
        raise InvalidInputError(
            f"The confounds {listing(study.subjects.inputs.confounds.variables)} tell some of the "
            f"cells {listing(study.cell_names.names)} apart perfectly, so the effects of the two "
            "cannot be separated. Remove the confound that does.",
            "confounds",
        )


def check_correlated_cells(variant: Variant, study: Study) -> list[str]:
    """R weighs every cell alike, so a small one's chance correlations can outweigh the rest."""
    sizes = study.sample.cells.sizes
    if len(sizes) == 1 or not variant.views[-1].within:
        return []
    size = int(sizes.min())
    small = f"The cell {listing([study.cell_names.names[sizes.argmin()]])} has {size} rows"
    advice = "Leave it out with `where`, or merge it."
    if size < FEWEST_CORRELATED_ROWS and variant.scale:
        raise InvalidInputError(
            f"{small}, so every correlation in it is 1 or −1. {advice}", "groups"
        )
    if size >= SMALL_CELL_ROWS or size * SMALL_CELL_RATIO > sizes.max():
        return []
    return [f"{small}. Its chance correlations may hide what the larger cells share. {advice}"]


def check_small_x(variant: Variant, study: Study) -> None:
    """A small X costs nothing to read, so one that does not vary is refused before it is queued."""
    if study.subjects.n_rows * study.subjects.x.shape[1] <= SMALL_X_CELLS:
        for side in [study.x.read(), study.read().y] if study.seeds else [study.x.read()]:
            if not Scaler.fit_apply(side, study.adjustment, variant.views[0])[0].varies.any():
                raise NothingToDecomposeError


def check_components(spec: AssociateSpec, study: Study, variant: Variant, limits: Limits) -> None:
    most = study.most_components(variant)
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
