"""Join sources by subject id, and by session, run or condition where rows have them."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import get_args

import numpy as np
import pyarrow as pa

from crossmode.core.arrays import Indices
from crossmode.data.dataset import KeyRole
from crossmode.data.ids import loose_spelling, match
from crossmode.data.sources import Source
from crossmode.errors import InvalidInputError, listing

# Key codes by role, for some rows.
Codes = dict[KeyRole, Indices]
MOST_COLUMNS_TRIED_AS_IDS = 500


@dataclass(frozen=True, eq=False)
class Joined:
    """Rows that every required source has, sorted by key."""

    codes: Codes
    names: dict[KeyRole, pa.Array]
    # For each source, its row of each joined row; −1 where an optional source has none.
    rows: list[Indices]
    # The input rows that found no partner or were filtered out, and why.
    leftover: Codes
    leftover_reasons: list[str]
    notices: list[str]

    def keys(self, codes: Codes) -> pa.Table:
        return pa.table({role: self.names[role].take(codes[role]) for role in self.names})


def join(sources: list[Source], required: int, declared: Collection[KeyRole]) -> Joined:
    """The first `required` sources decide the rows; the others are looked up."""
    codes: list[Codes] = [{} for _ in sources]
    names, notices = {}, []
    for role in get_args(KeyRole):
        owners = [i for i, s in enumerate(sources) if role in s.keys and role not in s.pinned]
        if not owners:
            continue
        matched = match([sources[i].keys[role] for i in owners])
        if (
            role == "id"
            or role in declared
            or _matters(sources, codes, owners, matched.codes, required)
        ):
            names[role] = matched.names
            for owner, column in zip(owners, matched.codes, strict=True):
                codes[owner][role] = column
            notices += _spelling_notices(matched.merged, matched.ambiguous)
    offered = [np.flatnonzero(s.kept & (c["id"] > 0)) for s, c in zip(sources, codes, strict=True)]
    has = np.zeros((len(sources), len(names["id"])), dtype=bool)
    for index, rows in enumerate(offered):
        has[index, codes[index]["id"][rows]] = True
    shared = np.logical_and.reduce(has[:required])
    for index in range(1, len(sources)):
        if not (has[: min(index, required)].all(axis=0) & has[index]).any():
            raise _no_overlap(sources[:index], sources[index])
    offered = [rows[shared[c["id"][rows]]] for rows, c in zip(offered, codes, strict=True)]
    for source, own, rows in zip(sources, codes, offered, strict=True):
        _refuse_repeats(source, _take(own, rows), rows)

    joined, found = _take(codes[0], offered[0]), [offered[0]]
    for index in range(1, required):
        own = _take(codes[index], offered[index])
        left, right = _pairs(joined, own)
        if not len(left):
            raise _no_shared_repeats(sources[index], joined, own, names)
        joined = _take(own, right) | _take(joined, left)
        found = [*(rows[left] for rows in found), offered[index][right]]
    order = np.lexsort([joined[role] for role in reversed(names) if role in joined])
    joined, found = _take(joined, order), [rows[order] for rows in found]
    for index in range(required, len(sources)):
        left, right = _pairs(joined, _take(codes[index], offered[index]))
        if len(np.unique(left)) < len(left):
            raise _repeated(sources[index], offered[index][right[1:][np.diff(left) == 0]])
        found.append(np.full(len(order), -1))
        found[-1][left] = offered[index][right]

    names = {role: column for role, column in names.items() if role in joined}
    leftover, reasons = _leftover(sources[:required], codes, found, has, list(names))
    return Joined(joined, names, found, leftover, reasons, notices)


def _take(codes: Codes, rows: Indices) -> Codes:
    return {role: column[rows] for role, column in codes.items()}


def _combined(columns: Iterable[Indices]) -> Indices:
    """One number for each distinct combination of codes."""
    return reduce(
        lambda left, right: np.unique(
            left * (right.max(initial=0) + 1) + right, return_inverse=True
        )[1],
        columns,
    )


def _matters(
    sources: list[Source], codes: list[Codes], owners: list[int], own: list[Indices], required: int
) -> bool:
    """Whether a key tells some subject's rows apart, or is one that two tables agree on."""
    values = []
    for owner, column in zip(owners, own, strict=True):
        kept = sources[owner].kept
        ids, column = codes[owner]["id"][kept], column[kept]
        if owner < required and len(np.unique(_combined([ids, column]))) > len(np.unique(ids)):
            return True
        values += np.unique(column[column > 0]).tolist()
    return len(set(values)) < len(values)


def _pairs(left: Codes, right: Codes) -> tuple[Indices, Indices]:
    """All pairs of a left and a right row that agree on the keys that both have."""
    both = _combined(np.concatenate([left[role], right[role]]) for role in left if role in right)
    left_keys, right_keys = np.split(both, [len(left["id"])])
    order = np.argsort(right_keys, kind="stable")
    sizes = np.bincount(right_keys, minlength=both.max() + 1)
    counts, starts = sizes[left_keys], (np.cumsum(sizes) - sizes)[left_keys]
    offsets = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(np.arange(len(left_keys)), counts), order[np.repeat(starts, counts) + offsets]


def _leftover(
    sources: list[Source],
    codes: list[Codes],
    found: list[Indices],
    has: np.ndarray,
    roles: list[KeyRole],
) -> tuple[Codes, list[str]]:
    """Each unused input row with its reason; one that several datasets hold is listed once."""
    reasons: dict[tuple[tuple[int, ...], int], str] = {}
    for index, source in enumerate(sources):
        unused = np.ones(source.dataset.n_rows, dtype=bool)
        for other, rows in zip(sources, found, strict=False):
            if other.dataset is source.dataset:
                unused[rows] = False
        blank = np.zeros(len(unused), dtype=np.intp)
        keys = np.stack([codes[index].get(role, blank)[unused] for role in roles], axis=1)
        seen: Counter[tuple[int, ...]] = Counter()
        for key, kept in zip(map(tuple, keys.tolist()), source.kept[unused], strict=True):
            seen[key] += 1
            if not kept:
                reasons[key, seen[key]] = f"filtered out by {source.field}.where"
                continue
            absent = [other.field for i, other in enumerate(sources) if not has[i, key[0]]]
            reason = f"not in {', '.join(absent)}" if absent else "no matching session or condition"
            reasons.setdefault((key, seen[key]), reason if key[0] else "no id")
    keys = np.array([key for key, _ in reasons], dtype=np.intp).reshape(-1, len(roles))
    return dict(zip(roles, keys.T, strict=True)), list(reasons.values())


def _spelling_notices(merged: list[tuple[str, str]], ambiguous: list[str]) -> list[str]:
    notices = []
    if merged:
        notices.append(
            f"{len(merged):,} ids were matched across different spellings, such as "
            f"'{merged[0][0]}' and '{merged[0][1]}'."
        )
    if ambiguous:
        notices.append(
            f"The ids {listing(ambiguous)} are alike but not one-to-one, so they were matched only "
            "where their spelling is the same."
        )
    return notices


def _refuse_repeats(source: Source, codes: Codes, rows: Indices) -> None:
    keys = _combined(codes.values())
    if len(repeated := rows[np.bincount(keys)[keys] > 1]):
        raise _repeated(source, repeated)


def _repeated(source: Source, rows: Indices) -> InvalidInputError:
    return InvalidInputError(
        f"The dataset of `{source.field}` has more than one row for the ids "
        f"{listing(source.keys['id'].take(rows).unique())}. Keep one row of each with `where`, or "
        "name the column that tells them apart as `sessions` or `conditions`.",
        source.field,
    )


def _no_shared_repeats(
    source: Source, joined: Codes, own: Codes, names: dict[KeyRole, pa.Array]
) -> InvalidInputError:
    sides = "; ".join(
        f"its {role}s are {listing(names[role].take(np.unique(own[role])))} and theirs are "
        f"{listing(names[role].take(np.unique(joined[role])))}"
        for role in own
        if role in joined and role != "id"
    )
    return InvalidInputError(
        f"`{source.field}` shares subjects with the other data, but no row: {sides}. Name them "
        "alike, or pick one on either side with `where`.",
        source.field,
    )


def _no_overlap(earlier: list[Source], source: Source) -> InvalidInputError:
    ids = [_loose_ids(other) for other in earlier]
    own = _loose_ids(source)
    other = next(
        (o for o, theirs in zip(earlier, ids, strict=True) if not own & theirs), earlier[0]
    )
    hints = [
        f"The column '{name}' of `{side.field}` would match: name it as that block's `id_column`."
        for side, wanted in ((source, _loose_ids(other)), (other, own))
        if (name := _best_id_column(side, wanted))
    ]
    shown = [listing(s.keys["id"].filter(s.kept).drop_null().unique(), 4) for s in (other, source)]
    return InvalidInputError(
        f"No subject id is shared by all the data: `{other.field}` has {shown[0]}, and "
        f"`{source.field}` has {shown[1]}. "
        + (" ".join(hints) or "Check that they describe the same subjects, under the same ids."),
        source.field,
    )


def _loose_ids(source: Source) -> set[str]:
    return set(map(loose_spelling, source.keys["id"].filter(source.kept).drop_null().to_pylist()))


def _best_id_column(source: Source, wanted: set[str]) -> str | None:
    dataset = source.dataset
    whole = np.flatnonzero((dataset.ranges[1:] == np.round(dataset.ranges[1:])).all(axis=0))
    candidates = [
        *dataset.labels.text,
        *(dataset.columns[i] for i in whole[:MOST_COLUMNS_TRIED_AS_IDS]),
    ]
    overlap = {
        name: len(wanted.intersection(map(loose_spelling, set(filter(None, dataset.cells(name))))))
        for name in [*filter(None, [dataset.id_column]), *candidates]
        if name != source.id_column and name not in dataset.labels.bookkeeping
    }
    best = max(overlap, key=overlap.__getitem__, default=None)
    return best if best and 2 * overlap[best] >= min(len(wanted), dataset.n_rows) else None
