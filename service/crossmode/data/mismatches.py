"""Why rows could not be joined, and what would join them."""

from collections import Counter
from itertools import combinations, permutations, product

import numpy as np
import pyarrow as pa

from crossmode.core.arrays import Indices
from crossmode.data.dataset import ROW_COUNTER, Cells, KeyRole
from crossmode.data.ids import loose_spellings
from crossmode.data.selection import find_column
from crossmode.data.sources import Source
from crossmode.errors import InvalidInputError, listing

MOST_COLUMNS_TRIED_AS_IDS = 500
# Numeric ids under an unknown name are looked for among the first columns.
LEADING_COLUMNS = 3
FEWEST_TELLING_IDS = 10


def repeated_ids(source: Source, rows: Indices) -> InvalidInputError:
    hints = [
        f" They differ in '{name}': {listing('null' if cell is None else cell for cell in cells)}."
        for role, name in source.columns.items()
        if role != "id" and len(cells := source.keys[role].take(rows).unique().to_pylist()) > 1
    ]
    return InvalidInputError(
        f"The dataset of `{source.field}` has more than one row for the ids "
        f"{listing(source.keys['id'].take(rows).unique())}.{''.join(hints)} Keep one row of each "
        "with `where`, or name the column that tells them apart as `sessions` or `conditions`.",
        source.field,
    )


def no_shared_repeats(
    source: Source, own: dict[KeyRole, pa.Array], theirs: dict[KeyRole, pa.Array]
) -> InvalidInputError:
    sides = "; ".join(
        f"its {role}s are {listing(own[role].unique())} and theirs are "
        f"{listing(theirs[role].unique())}"
        for role in own
        if role in theirs and role != "id"
    )
    return InvalidInputError(
        f"`{source.field}` shares subjects with the other data, but no row: {sides}. Name them "
        "alike, or pick one on either side with `where`.",
        source.field,
    )


def no_overlap(earlier: list[Source], source: Source) -> InvalidInputError:
    own = _loose(_ids(source))
    other = next((other for other in earlier if not own & _loose(_ids(other))), earlier[0])
    hints = [
        f"The column '{name}' of `{side.field}` would match: name it as that block's `id_column`."
        for side, wanted in ((source, _loose(_ids(other))), (other, own))
        if (name := _best_id_column(side, wanted))
    ]
    return InvalidInputError(
        f"No subject id is shared by all the data: `{other.field}` has {listing(_ids(other), 4)}, "
        f"and `{source.field}` has {listing(_ids(source), 4)}. "
        + (" ".join(hints) or "Check that they describe the same subjects, under the same ids."),
        source.field,
    )


def refuse_rival_ids(sources: list[Source]) -> None:
    """A table with two numberings, such as REDCap's and the study's, could be joined by either."""
    for source, other in permutations([s for s in sources if "id" in s.keys], 2):
        own, rival = source.columns["id"], find_column(source.dataset, other.columns["id"])
        if source.id_is_named or rival in (None, own) or source.dataset is other.dataset:
            continue
        ids, rivals = (
            loose_spellings(pa.array(source.dataset.cells(str(name)), pa.string())).to_pylist()
            for name in (own, rival)
        )
        wanted = _loose(_ids(other))
        if not wanted.isdisjoint(ids) and any(
            one != two and two in wanted for one, two in zip(ids, rivals, strict=True)
        ):
            raise InvalidInputError(
                f"Both '{own}' and '{rival}' of `{source.field}` hold ids that `{other.field}` has "
                f"in its '{other.columns['id']}', but in different rows. Name the right one as "
                f"`{source.field}.id_column`.",
                f"{source.field}.id_column",
            )


def refuse_other_orders(sources: list[Source]) -> None:
    """Tables without ids must not be paired by position if their own numbering disagrees."""
    for one, other in combinations([s for s in sources if "id" not in s.keys], 2):
        if one.dataset is other.dataset:
            continue
        for (name, own), (match, theirs) in product(_numberings(one), _numberings(other)):
            if own != theirs and (Counter(own) & Counter(theirs)).total() >= 0.9 * len(own):
                raise InvalidInputError(
                    f"Without ids, rows are paired by position, but '{name}' of `{one.field}` and "
                    f"'{match}' of `{other.field}` look like ids in different orders: "
                    f"{listing(own, 4)} against {listing(theirs, 4)}. Name each as its block's "
                    '`id_column` or, if the rows do pair as they are, set "join": "position".',
                    f"{other.field}.id_column",
                )


def _numberings(source: Source) -> list[tuple[str, Cells]]:
    dataset = source.dataset
    leading = zip(dataset.columns, dataset.values[:, :LEADING_COLUMNS].T, strict=False)
    columns = ((name, dataset.cells(name)) for name, own in leading if not (own % 1 > 0).any())
    fewest = max(FEWEST_TELLING_IDS, dataset.n_rows / 4)
    return [
        (name, cells)
        for name, cells in columns
        if len(set(cells)) >= fewest and all(cell and "." not in cell for cell in cells)
    ]


def _ids(source: Source) -> pa.Array:
    return source.keys["id"].filter(source.kept).drop_null().unique()


def _loose(ids: pa.Array) -> set[str]:
    return set(loose_spellings(ids.drop_null().unique()).to_pylist())


def _best_id_column(source: Source, wanted: set[str]) -> str | None:
    dataset = source.dataset
    whole = np.flatnonzero((dataset.ranges[1:] == np.round(dataset.ranges[1:])).all(axis=0))
    candidates = [
        *filter(None, [dataset.id_column]),
        *dataset.labels.text,
        *(dataset.columns[column] for column in whole[:MOST_COLUMNS_TRIED_AS_IDS]),
    ]
    overlap = {
        name: len(wanted & _loose(pa.array(dataset.cells(name), pa.string())))
        for name in candidates
        if name != source.columns.get("id") and dataset.labels.bookkeeping.get(name) != ROW_COUNTER
    }
    best = max(overlap, key=overlap.__getitem__, default=None)
    return best if best and 2 * overlap[best] >= min(len(wanted), dataset.n_rows) else None
