"""Scores and confounds: small enough to hold in memory, and numeric or categorical."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices, Mask
from crossmode.core.confounds import Confounds
from crossmode.data.columns import Columns, refuse_case_variants
from crossmode.data.subjects import Factor, Schema
from crossmode.errors import InvalidInputError, listing

MOST_LEVELS = 1_000


@dataclass(frozen=True, eq=False)
class Variables:
    names: list[str]
    # (rows, variables). A categorical variable holds the place of its level; NaN is missing.
    values: Floats
    levels: dict[str, list[str]]
    missing_codes: dict[str, list[float]]

    @classmethod
    def read(cls, blocks: list[Columns], n_rows: int, confounds: bool) -> Self:
        names = [name for block in blocks for name in block.selection.columns]
        _refuse_repeated_names(blocks, names)
        parts, levels, codes = [], {}, dict[str, list[float]]()
        for block in blocks:
            columns, categorical = block.selection.columns, block.selection.categorical
            quantities = [name for name in columns if name not in categorical]
            block.refuse_text_cells(quantities)
            values = block.numbers(quantities)
            block.refuse_likely_codes(quantities, values)
            if confounds:
                block.refuse_undeclared_categories(quantities, values)
            for place, name in enumerate(columns):
                if name in categorical:
                    factor = Factor.of(name, block.cells(name))
                    refuse_case_variants(name, factor.levels, block.field)
                    levels[name] = factor.levels
                    values = np.insert(values, place, _places(factor.codes), axis=1)
            parts.append(values)
            known = block.dataset.labels.missing_codes
            codes |= {name: known[name] for name in columns if name in known}
        return cls(
            names,
            parts[0] if len(parts) == 1 else np.hstack([np.empty((n_rows, 0)), *parts]),
            levels,
            codes,
        )

    @classmethod
    def read_like(
        cls, schema: Schema, blocks: list[Columns], n_rows: int
    ) -> tuple[Self, list[str], Mask]:
        """The model's variables in new data, with notices and the cells that hold a new level."""
        if not blocks:
            schema = Schema()
        owner = {name: block for block in reversed(blocks) for name in block.selection.columns}
        if absent := [name for name in schema.variables if name not in owner]:
            raise absent_columns(absent, blocks[0].field)
        values = np.empty((n_rows, len(schema.variables)))
        unseen = np.zeros(values.shape, dtype=bool)
        notices = []
        for place, name in enumerate(schema.variables):
            block, codes = owner[name], schema.missing_codes.get(name, [])
            if name in schema.levels:
                code: dict[str | None, int] = {v: i for i, v in enumerate(schema.levels[name])}
                cells = block.cells(name)
                new = {cell for cell in cells if cell and cell not in code} - {
                    f"{c:g}" for c in codes
                }
                refuse_case_variants(name, [*schema.levels[name], *new], block.field)
                values[:, place] = _places(np.array([code.get(cell, -1) for cell in cells]))
                unseen[:, place] = [cell in new for cell in cells]
                if new:
                    notices.append(
                        f"{unseen[:, place].sum():,} row(s) have a '{name}' that the model never "
                        f"saw: {listing(sorted(new))}. As a confound, that gets the mean effect."
                    )
            else:
                block.refuse_text_cells([name])
                column = block.numbers([name])
                column[np.isin(column, codes)] = np.nan
                block.refuse_likely_codes([name], column)
                values[:, place] = column[:, 0]
        return cls(schema.variables, values, schema.levels, schema.missing_codes), notices, unseen

    def take(self, rows: Mask, keep_levels: bool = False) -> Self:
        """These rows, and the levels that they still have."""
        values, levels = self.values if rows.all() else self.values[rows], dict(self.levels)
        for name in () if keep_levels else self.levels:
            column = values[:, self.names.index(name)]
            present, column[~np.isnan(column)] = np.unique(
                column[~np.isnan(column)], return_inverse=True
            )
            levels[name] = [levels[name][int(code)] for code in present]
            if len(present) > MOST_LEVELS:
                raise InvalidInputError(
                    f"The categorical column '{name}' has {len(present):,} different values, and "
                    f"the limit is {MOST_LEVELS:,}. Exclude it, or name it under `clusters`."
                )
        return type(self)(self.names, values, levels, self.missing_codes)

    @property
    def schema(self) -> Schema:
        return Schema(variables=self.names, levels=self.levels, missing_codes=self.missing_codes)

    def terms(self) -> Floats:
        """The values, with an indicator column for each level of a categorical variable."""
        if not self.levels:
            return self.values
        return np.hstack(
            [
                Factor(
                    name, self.levels[name], np.nan_to_num(column, nan=-1).astype(np.intp)
                ).indicators()
                if name in self.levels
                else column[:, None]
                for name, column in zip(self.names, self.values.T, strict=True)
            ]
        )

    def as_confounds(self, squares: bool, interactions: bool) -> Confounds:
        widths = [len(self.levels.get(name, [name])) for name in self.names]
        variable = np.repeat(np.arange(len(widths)), widths).astype(np.intp)
        categorical = np.array([name in self.levels for name in self.names], dtype=bool)
        no_products = np.empty((0, 2), dtype=np.intp)
        confounds = Confounds(
            self.terms(), variable, np.flatnonzero(categorical[variable]), no_products
        )
        return confounds.expanded(squares, interactions)


def absent_columns(absent: list[str], field: str) -> InvalidInputError:
    return InvalidInputError(
        f"`{field}` lacks {len(absent):,} column(s) that the model was fitted on: "
        f"{listing(absent, 20)}. Columns are matched by name.",
        field,
    )


def _places(codes: Indices) -> Floats:
    return np.where(codes < 0, np.nan, codes)


def _refuse_repeated_names(blocks: list[Columns], names: list[str]) -> None:
    if len(set(names)) < len(names):
        seen: set[str] = set()
        for block in blocks:
            if twice := [name for name in block.selection.columns if name in seen]:
                raise InvalidInputError(
                    f"`{block.field}` selects {listing(twice)}, and so does an earlier block. "
                    "Exclude it from one of them.",
                    block.field,
                )
            seen.update(block.selection.columns)
