"""X: the selected columns of mapped datasets, side by side, with nothing copied."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Self

import numpy as np

from crossmode.core.arrays import Indices, Mask
from crossmode.core.tiles import Part, TiledMatrix, spans
from crossmode.data.columns import Columns
from crossmode.data.connectivity import Connectivity
from crossmode.data.geometry import Edges
from crossmode.data.ranges import TILE_CELLS
from crossmode.data.spellings import respelt_names
from crossmode.data.subjects import Schema
from crossmode.data.variables import absent_columns
from crossmode.errors import InvalidInputError, listing


@dataclass(frozen=True, eq=False)
class Features:
    schema: Schema
    parts: list[Part]
    # For each column, the share of its dataset's rows that hold a number.
    filled: np.ndarray
    notices: list[str]

    @classmethod
    def read(cls, blocks: list[Columns]) -> Self:
        """A name that blocks share is kept once if their values agree, and qualified if not."""
        for block in blocks:
            _refuse_categories(block, block.selection.columns)
        twins, rivals = _shared_names(blocks)
        names, codes, chosen, seen = [], dict[str, list[float]](), [], set[str]()
        for number, block in enumerate(blocks, start=1):
            columns = block.selection.columns
            if twins:
                columns = [name for name in columns if name not in seen]
                seen |= twins.intersection(columns)
            new = {name: _qualified(number, name) for name in rivals}
            names += list(map(new.get, columns, columns, strict=True)) if new else columns
            codes |= {new.get(n, n): own for n, own in block.dataset.codes_of(columns).items()}
            if columns:
                chosen.append((block, block.positions(columns)))
        stops = accumulate(len(at) for _, at in chosen)
        kinds = [
            (stop - len(at), stop, _connectivity(block, at))
            for stop, (block, at) in zip(stops, chosen, strict=True)
        ]
        schema = Schema.model_construct(variables=names, missing_codes=codes, connectivity=kinds)
        return cls(
            schema, [_part(*pair) for pair in chosen], _filled(chosen), _notices(twins, rivals)
        )

    @classmethod
    def read_like(cls, schema: Schema, blocks: list[Columns]) -> Self:
        """The model's features, by name, in the model's order."""
        chosen = _find(schema, blocks)
        parts, filled, start = [], _filled(chosen), 0
        for block, positions in chosen:
            part = _part(block, positions)
            names = schema.variables[start : start + len(positions)]
            for first, stop, trained in schema.connectivity:
                if len(shared := positions[max(first - start, 0) : max(stop - start, 0)]):
                    _connectivity(block, shared).refuse_unless_like(trained, block.field)
            _, low, high = block.dataset.ranges[:, positions]
            coded = [
                (column, code)
                for column, name in enumerate(names if schema.missing_codes else ())
                for code in schema.missing_codes.get(name, ())
                if low[column] <= code <= high[column]
            ]
            if coded:
                values = part.read()
                for column, code in coded:
                    values[values[:, column] == code, column] = np.nan
                filled[start : start + len(positions)] = 1 - np.isnan(values).mean(axis=0)
                part = TiledMatrix.of(values).parts[0]
            parts.append(part)
            start += len(positions)
        return cls(schema, parts, filled, [])

    @property
    def matrix(self) -> TiledMatrix:
        return TiledMatrix(self.parts, has_missing=bool((self.filled < 1).any()))

    def mostly_missing(self, count_empty_columns: bool) -> Mask:
        """The rows that lack more than half of X."""
        counted = (self.filled > 0) | count_empty_columns
        if not counted.any():
            raise InvalidInputError("Every selected column of `x` is empty.", "x")
        gappy = np.flatnonzero(counted & (self.filled < 1))
        gaps = np.zeros(self.matrix.shape[0], dtype=np.intp)
        if 2 * len(gappy) > counted.sum():
            view = self.matrix.select(columns=gappy)
            for rows in spans(len(gaps), max(1, TILE_CELLS // len(gappy))):
                gaps[rows] = np.isnan(view.read(rows)).sum(axis=1)
        mostly: Mask = 2 * gaps > counted.sum()
        return mostly


def agreeing(first: Columns, second: Columns, names: list[str]) -> list[str]:
    """Those of the named columns that hold the same numbers in both blocks."""
    for rows in spans(len(first.rows), max(1, TILE_CELLS // max(len(names), 1))):
        left, right = (
            Part(block.dataset.values, block.rows[rows], block.positions(names)).read()
            for block in (first, second)
        )
        same = ((left == right) | (np.isnan(left) & np.isnan(right))).all(axis=0)
        names = [name for name, kept in zip(names, same, strict=True) if kept]
        if not names:
            break
    return names


def _notices(twins: set[str], rivals: set[str]) -> list[str]:
    notices = []
    if twins:
        notices.append(f"Blocks of X agree on {listing(sorted(twins))}, so each is kept once.")
    if rivals:
        notices.append(
            f"Blocks of X differ on {listing(sorted(rivals))}, so each copy is named after its "
            f"block, as in '{_qualified(2, min(rivals))}'."
        )
    return notices


def _qualified(block_number: int, name: str) -> str:
    return f"x{block_number}:{name}"


def _part(block: Columns, positions: Indices) -> Part:
    return Part(block.dataset.values, block.rows, positions)


def _connectivity(block: Columns, positions: Indices) -> Connectivity:
    return block.dataset.labels.connectivity.seen_in(block.dataset.ranges[:, positions])


def _filled(chosen: list[tuple[Columns, Indices]]) -> np.ndarray:
    return np.concatenate([b.dataset.ranges[0, at] / b.dataset.n_rows for b, at in chosen])


def _refuse_categories(block: Columns, names: list[str]) -> None:
    if block.selection.categorical and (words := block.selection.categorical.intersection(names)):
        raise InvalidInputError(
            f"X must be numeric, but {listing(sorted(words))} of `{block.field}` holds text or "
            "categories. Exclude it, or use it as a confound.",
            f"{block.field}.columns",
        )
    if block.dataset.labels.text:
        block.refuse_text_cells(names)


def _shared_names(blocks: list[Columns]) -> tuple[set[str], set[str]]:
    """The names that several blocks have: those with the same values in all, and the rest."""
    owner: dict[str, Columns] = {}
    shared, rivals = set(), set()
    for block in blocks if len(blocks) > 1 else ():
        by_owner = defaultdict(list)
        for name in block.selection.columns:
            if owner.setdefault(name, block) is not block:
                by_owner[owner[name]].append(name)
        for first, names in by_owner.items():
            shared.update(names)
            rivals |= set(names).difference(agreeing(first, block, names))
    return shared - rivals, rivals


def _find(schema: Schema, blocks: list[Columns]) -> list[tuple[Columns, Indices]]:
    """Runs of the model's features that lie in one block, with their positions there."""
    if len(blocks) == 1 and blocks[0].selection.columns == schema.variables:
        _refuse_categories(blocks[0], schema.variables)
        return [(blocks[0], blocks[0].positions(blocks[0].selection.columns))]
    rivals = _shared_names(blocks)[1]
    found: dict[str, tuple[Columns, str]] = {}
    for number, block in reversed(list(enumerate(blocks, start=1))):
        for name in block.selection.columns:
            found[name] = block, name
            if len(blocks) > 1:
                found[_qualified(number, name)] = block, name
    # With the regions in another order, the lower triangle has a~b in place of b~a.
    for name in set(schema.variables).difference(found):
        if mirrored := found.get("~".join(name.split("~")[::-1])):
            geometry = mirrored[0].dataset.labels.geometry
            if isinstance(geometry, Edges) and geometry.symmetric:
                found[name] = mirrored
    wanted = respelt_names(schema.variables, found)
    if unclear := rivals.intersection(wanted):
        raise InvalidInputError(
            f"Blocks of `x` hold different values for {listing(sorted(unclear))}, which the model "
            "takes once. Exclude it from all blocks but one.",
            "x",
        )
    if absent := [name for name in wanted if name not in found]:
        raise absent_columns(absent, "x")
    chosen = []
    for block, run in groupby(map(found.__getitem__, wanted), key=lambda pair: pair[0]):
        names = [name for _, name in run]
        _refuse_categories(block, names)
        chosen.append((block, block.positions(names)))
    return chosen
