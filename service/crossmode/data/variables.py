"""Scores and confounds: small enough to hold in memory, and numeric or categorical."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crossmode.core.arrays import Floats, Indices, Mask
from crossmode.core.confounds import Confounds
from crossmode.data.columns import Columns
from crossmode.data.dataset import Cells, number_text
from crossmode.data.spellings import matching_levels, respelt_names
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
        _refuse_repeated_names(blocks)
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
                    factor = Factor.of(name, block.categories(name))
                    block.refuse_unlikely_category(name, factor.levels)
                    levels[name] = factor.levels
                    values = np.insert(values, place, _places(factor.codes), axis=1)
            parts.append(values)
            codes |= block.dataset.codes_of(columns)
        values = parts[0] if len(parts) == 1 else np.hstack([np.empty((n_rows, 0)), *parts])
        return cls(names, values, levels, codes)

    @classmethod
    def read_like(
        cls, schema: Schema, blocks: list[Columns], n_rows: int
    ) -> tuple[Self, list[str], Mask]:
        """The model's variables in new data, with notices and the cells that hold a new level."""
        if not blocks:
            schema = Schema()
        owner = {name: block for block in reversed(blocks) for name in block.selection.columns}
        columns = respelt_names(schema.variables, owner)
        if absent := [name for name in columns if name not in owner]:
            raise absent_columns(absent, blocks[0].field)
        values = np.empty((n_rows, len(columns)))
        unseen = np.zeros(values.shape, dtype=bool)
        notices = []
        for place, (name, column) in enumerate(zip(schema.variables, columns, strict=True)):
            block, codes = owner[column], schema.missing_codes.get(name, [])
            if name not in schema.levels:
                values[:, place] = _new_numbers(block, column, codes)
                continue
            cells = block.categories(column)
            values[:, place], new = _new_levels(cells, schema.levels[name], codes)
            unseen[:, place] = [cell in new for cell in cells]
            if new:
                notices.append(
                    f"{unseen[:, place].sum():,} row(s) have a '{name}' that the model never "
                    f"saw: {listing(sorted(new))}. As a confound, that gets the mean effect."
                )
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
        return np.hstack(list(map(self._terms_of, self.names, self.values.T, strict=True)))

    def _terms_of(self, name: str, column: Floats) -> Floats:
        if name not in self.levels:
            return column[:, None]
        codes = np.nan_to_num(column, nan=-1).astype(np.intp)
        return Factor(name, self.levels[name], codes).indicators()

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


def _new_numbers(block: Columns, name: str, missing_codes: list[float]) -> Floats:
    block.refuse_text_cells([name])
    column = block.numbers([name])
    column[np.isin(column, missing_codes)] = np.nan
    block.refuse_likely_codes([name], column, new=True)
    return column[:, 0]


def _new_levels(
    cells: Cells, levels: list[str], missing_codes: list[float]
) -> tuple[Floats, set[str]]:
    """Each cell's place among a model's levels, and the cells that are none of them."""
    given = set(filter(None, cells)).difference(map(number_text, missing_codes))
    place: dict[str | None, int] = {level: index for index, level in enumerate(levels)}
    alike = matching_levels(given.difference(levels), levels)
    place |= {cell: place[found[0]] for cell, found in alike.items() if len(found) == 1}
    return _places(np.array([place.get(cell, -1) for cell in cells])), given.difference(place)


def _places(codes: Indices) -> Floats:
    return np.where(codes < 0, np.nan, codes)


def _refuse_repeated_names(blocks: list[Columns]) -> None:
    seen: set[str] = set()
    for block in blocks:
        if twice := [name for name in block.selection.columns if name in seen]:
            raise InvalidInputError(
                f"`{block.field}` selects {listing(twice)}, and so does an earlier block. "
                "Exclude it from one of them.",
                block.field,
            )
        seen.update(block.selection.columns)
