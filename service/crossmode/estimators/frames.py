"""Confounds and labels from DataFrames or arrays, read by the same code as a job's."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crossmode.core.confounds import Confounds
from crossmode.data.columns import Columns
from crossmode.data.dataset import Dataset, Labels, number_text
from crossmode.data.selection import Selection
from crossmode.data.subjects import Inputs, Schema
from crossmode.data.variables import Variables
from crossmode.errors import InvalidInputError, listing


def training_confounds(table: Any, n_rows: int) -> tuple[Schema, Confounds]:
    """Columns of text or of pandas categories are categorical, and all others are quantities."""
    blocks = [] if table is None else [_block(pd.DataFrame(table), n_rows)]
    variables = Variables.read(blocks, n_rows, confounds=True)
    _refuse_gaps(variables.names, np.isnan(variables.values))
    return variables.schema, variables.as_confounds(squares=False, interactions=False)


def new_confounds(table: Any, inputs: Inputs, n_rows: int) -> Confounds | None:
    """Columns are matched by name, or by position if they have no names."""
    names = inputs.confounds.variables
    if not names:
        return None
    if table is None:
        raise InvalidInputError(
            f"This model was fitted with the confounds {listing(names)}. Pass their values as "
            "`confounds`."
        )
    frame = pd.DataFrame(table)
    if isinstance(frame.columns, pd.RangeIndex) and frame.shape[1] == len(names):
        frame = frame.set_axis(names, axis="columns")
    block = _block(frame.loc[:, frame.columns.astype(str).isin(names)], n_rows)
    variables, notices, new_levels = Variables.read_like(inputs.confounds, [block], n_rows)
    if not inputs.impute:
        _refuse_gaps(names, np.isnan(variables.values) & ~new_levels)
    for notice in notices:
        warnings.warn(notice, stacklevel=4)
    return variables.as_confounds(inputs.confound_squares, inputs.confound_interactions)


def refuse_other_order(x: Any, **others: Any) -> None:
    """Rows are paired by position, so the same ids in another order can only be a mistake."""
    for name, other in others.items():
        ours, theirs = getattr(x, "index", None), getattr(other, "index", None)
        if not (isinstance(ours, pd.Index) and isinstance(theirs, pd.Index)) or ours.equals(theirs):
            continue
        # Unnamed whole numbers are only what is left of row numbers.
        are_ids = ours.name is not None or ours.dtype.kind not in "iu"
        if are_ids and len(ours) == len(theirs) and ours.isin(theirs).all():
            raise InvalidInputError(
                f"`{name}` has the same ids as X in another order, and rows are paired by "
                f"position. Pass {name}.loc[X.index]."
            )


def label_text(label: Any) -> str | None:
    """A category as a job spells it."""
    if pd.isna(label):
        return None
    return number_text(float(label)) if isinstance(label, float | bool | np.bool_) else str(label)


def _block(frame: pd.DataFrame, n_rows: int) -> Columns:
    if len(frame) != n_rows:
        raise InvalidInputError(
            f"`confounds` has {len(frame):,} rows and X has {n_rows:,}. Give one for each row of X."
        )
    frame = frame.rename(columns=str).infer_objects()
    names = list(frame.columns)
    text = {
        str(name): [label_text(cell) for cell in column]
        for name, column in frame.items()
        if not pd.api.types.is_numeric_dtype(column)
    }
    numbers = frame.astype(dict.fromkeys(text, object)).apply(pd.to_numeric, errors="coerce")
    values = np.ascontiguousarray(numbers.to_numpy(np.float64, na_value=np.nan))
    if np.isinf(values).any():
        raise InvalidInputError("`confounds` holds an infinite value. Correct it.")
    selection = Selection(names, categorical=set(text), numeric=set(names) - set(text), notices=[])
    dataset = Dataset.of(values, Labels(columns=names, text=text))
    ids = pa.chunked_array([frame.index.map(str).to_list()], pa.string())
    return Columns("confounds", dataset, selection, np.arange(n_rows), ids)


def _refuse_gaps(names: list[str], gaps: Any) -> None:
    if gaps.any():
        raise InvalidInputError(
            f"{gaps.any(axis=1).sum():,} row(s) lack a value of the confounds "
            f"{listing(np.array(names)[gaps.any(axis=0)])}. Fill them in, or leave those rows out."
        )
