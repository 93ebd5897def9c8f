"""From a spec's blocks and labels to the subjects that an analysis receives."""

import re
from collections.abc import Mapping

import numpy as np

from crossmode.analyses.spec import AnalysisSpec, NewSubjects
from crossmode.core.arrays import Mask
from crossmode.data.blocks import Block, Blocks, Catalogue
from crossmode.data.columns import Columns
from crossmode.data.features import Features, agreeing
from crossmode.data.gathering import Gathered, by_column
from crossmode.data.geometry import Grid, Voxels
from crossmode.data.selection import naming_all
from crossmode.data.subjects import Inputs, Schema, Subjects
from crossmode.data.variables import Variables
from crossmode.errors import InvalidInputError, listing
from crossmode.limits import Limits

MOST_OF_X = "most of X"
# The names that readers give to columns and edges of a file that has none.
_NUMBERED = re.compile(r"(column|region|channel)_\d+([~@].+)?|\d+~\d+")


def assemble(spec: AnalysisSpec, catalogue: Catalogue, limits: Limits) -> Subjects:
    sides = {"x": spec.x, "y": spec.y, "confounds": spec.confounds}
    gathered = Gathered.of(sides, spec.labels(), spec, catalogue, "colour_by", ("confounds",))
    _refuse_too_wide(gathered.blocks["y"], limits.max_scores, "y")
    _refuse_too_wide(gathered.blocks["confounds"], limits.max_confound_terms, "confounds")
    _refuse_overlap(gathered.blocks["x"], gathered.blocks["y"])
    x = Features.read(gathered.blocks["x"])
    y = Variables.read(gathered.blocks["y"], gathered.n_rows, confounds=False)
    confounds = Variables.read(gathered.blocks["confounds"], gathered.n_rows, confounds=True)

    needed = _gaps(y) + _gaps(confounds)
    if spec.missing == "impute":
        if empty := [name for name, lacking in needed if lacking.all()]:
            raise InvalidInputError(f"No joined row has a value for {listing(empty)}. Exclude it.")
        needed = [("every score", np.logical_and.reduce(np.isnan(y.values.T)))] if y.names else []
    gaps = gathered.gaps(needed, but="colour_by")
    gaps[MOST_OF_X] = x.mostly_missing(count_empty_columns=False)
    used = _usable(gaps)
    if 2 * used.sum() < len(used) and spec.missing is None:
        raise InvalidInputError(
            f"Only {used.sum():,} of the {len(used):,} joined rows are complete: "
            f'{by_column(gaps)}. Exclude those columns, or set "missing" to "drop" or "impute".',
            "missing",
        )
    y, confounds = y.take(used), confounds.take(used)
    _refuse_too_many_terms(confounds, spec.confound_interactions, limits)
    inputs = Inputs(
        x=x.schema,
        y=y.schema,
        confounds=confounds.schema,
        confound_squares=spec.confound_squares,
        confound_interactions=spec.confound_interactions,
        impute=spec.missing == "impute",
        grid=_grid(gathered.blocks["x"]),
        n_numbered=_n_numbered(gathered.blocks["x"]),
    )
    notices = list(x.notices)
    if unknown := int(np.isnan(confounds.values).any(axis=1).sum()):
        notices.append(
            f"{unknown:,} row(s) lack a confound, and get its training mean. Its effect cannot be "
            'removed from them, so part of it may be credited to X; "missing": "drop" avoids that.'
        )
    return _subjects(gathered, inputs, x, y, confounds, gaps, notices)


def assemble_like(inputs: Inputs, request: NewSubjects, catalogue: Catalogue) -> Subjects:
    """New subjects, with a stored model's columns in its order."""
    if inputs.confounds.variables and request.confounds is None:
        raise InvalidInputError(
            f"This model was fitted with the confounds {listing(inputs.confounds.variables)}. "
            "Give the new subjects' values as `confounds`.",
            "confounds",
        )
    sides = {
        "x": _aimed(request.x, inputs.x, catalogue),
        "confounds": _aimed(request.confounds, inputs.confounds, catalogue),
        "y": _aimed(request.y, inputs.y, catalogue),
    }
    labels = {"groups": request.groups, "conditions": request.conditions}
    given = {field: label for field, label in labels.items() if label}
    gathered = Gathered.of(sides, given, request, catalogue, "y", tuple(sides))
    _refuse_other_places(inputs, gathered.blocks["x"])
    x = Features.read_like(inputs.x, gathered.blocks["x"])
    y, y_notices, _ = Variables.read_like(inputs.y, gathered.blocks["y"], gathered.n_rows)
    confounds, notices, new_levels = Variables.read_like(
        inputs.confounds, gathered.blocks["confounds"], gathered.n_rows
    )
    lacking = np.isnan(confounds.values) & ~new_levels
    gaps = gathered.gaps([] if inputs.impute else zip(confounds.names, lacking.T, strict=True))
    gaps[MOST_OF_X] = x.mostly_missing(count_empty_columns=True)
    used = _usable(gaps)
    y, confounds = y.take(used, keep_levels=True), confounds.take(used, keep_levels=True)
    return _subjects(gathered, inputs, x, y, confounds, gaps, [*notices, *y_notices])


def _aimed(blocks: Blocks | None, schema: Schema, catalogue: Catalogue) -> Blocks | None:
    if isinstance(blocks, list) and schema.variables:
        return [naming_all(catalogue(block.dataset), block, schema.variables) for block in blocks]
    if isinstance(blocks, Block) and schema.variables:
        return naming_all(catalogue(blocks.dataset), blocks, schema.variables)
    return None


def _subjects(
    gathered: Gathered,
    inputs: Inputs,
    x: Features,
    y: Variables,
    confounds: Variables,
    gaps: Mapping[str, Mask],
    notices: list[str],
) -> Subjects:
    used = _usable(gaps)
    keys, subject = gathered.keys(used)
    rows, left_out = gathered.account(gaps)
    first, *others = gathered.blocks["x"]
    if gappy := int((x.filled < 1).sum()):
        left_out.append(
            f"{gappy:,} column(s) of X have missing cells, which get their column's training mean."
        )
    return Subjects(
        keys=keys,
        subject=subject,
        x=x.matrix.select(rows=np.flatnonzero(used)),
        y=y.terms(),
        confounds=confounds.as_confounds(inputs.confound_squares, inputs.confound_interactions),
        factors=gathered.factors(used),
        inputs=inputs,
        geometry=None if others else first.dataset.labels.geometry,
        file_rows=first.rows[used],
        rows=rows,
        notices=[*gathered.notices, *notices, *left_out],
    )


def _gaps(variables: Variables) -> list[tuple[str, Mask]]:
    missing = np.isnan(variables.values)
    return [(variables.names[i], missing[:, i]) for i in np.flatnonzero(missing.any(axis=0))]


def _usable(gaps: Mapping[str, Mask]) -> Mask:
    used: Mask = ~np.logical_or.reduce(list(gaps.values()))
    if not used.any():
        raise InvalidInputError(
            f"None of the {len(used):,} joined rows is complete: {by_column(gaps)}. Fill in or "
            "exclude those columns.",
            "missing",
        )
    return used


def _grid(blocks: list[Columns]) -> Grid | None:
    geometries = (block.dataset.labels.geometry for block in blocks)
    grids = [geometry.grid for geometry in geometries if isinstance(geometry, Voxels)]
    return grids[0] if grids and not any(map(grids[0].difference, grids)) else None


def _n_numbered(blocks: list[Columns]) -> int | None:
    tables = (block.dataset.columns for block in blocks)
    return max(
        (len(names) for names in tables if names and _NUMBERED.fullmatch(names[-1])), default=None
    )


def _refuse_other_places(inputs: Inputs, blocks: list[Columns]) -> None:
    """Where names are only positions, finding the model's names does not show the same features."""
    if inputs.grid and (grid := _grid(blocks)) and (difference := grid.difference(inputs.grid)):
        raise InvalidInputError(
            f"The images of `x` are on another grid than the model's: {difference}. Resample them "
            "to the grid of the training images.",
            "x",
        )
    if inputs.n_numbered and (width := _n_numbered(blocks) or 0) > inputs.n_numbered:
        raise InvalidInputError(
            f"`x` has {width:,} columns without names of their own, and the model's data had "
            f"{inputs.n_numbered:,}. Upload the same features, in the same order.",
            "x",
        )


def _refuse_overlap(x_blocks: list[Columns], y_blocks: list[Columns]) -> None:
    for y in y_blocks:
        scores = set(y.selection.columns) & y.dataset.positions.keys()
        for x in x_blocks:
            shared = sorted(scores.intersection(x.selection.columns))
            # Across files or sessions, a shared name is the same column only if the numbers agree.
            if shared and (both := agreeing(x, y, shared)):
                raise InvalidInputError(
                    f"{listing(both)} is selected in both `{x.field}` and `{y.field}`, so it would "
                    f"explain itself. Add it to `{x.field}.exclude`.",
                    f"{x.field}.exclude",
                )


def _refuse_too_wide(blocks: list[Columns], most: int, side: str) -> None:
    if (width := sum(len(block.selection.columns) for block in blocks)) > most:
        raise InvalidInputError(
            f"`{side}` selects {width:,} columns, and the limit is {most:,}. The wide table "
            "belongs in `x`.",
            side,
        )


def _refuse_too_many_terms(confounds: Variables, interactions: bool, limits: Limits) -> None:
    widths = np.array([len(confounds.levels.get(name, [name])) for name in confounds.names])
    terms = int(widths.sum() + interactions * (widths.sum() ** 2 - (widths**2).sum()) // 2)
    if terms > limits.max_confound_terms:
        raise InvalidInputError(
            f"The confounds make {terms:,} terms, counting levels and interactions, and the limit "
            f"is {limits.max_confound_terms:,}. Use fewer.",
            "confounds",
        )
