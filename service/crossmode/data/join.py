"""Join sources by subject id, and by session, run or condition where rows have them."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import get_args

import numpy as np
import pyarrow as pa

from crossmode.core.arrays import Indices, Mask
from crossmode.data.dataset import KeyRole
from crossmode.data.ids import match
from crossmode.data.mismatches import no_overlap, no_shared_repeats, repeated_ids
from crossmode.data.sources import Source

# Key codes by role, for some rows.
Codes = dict[KeyRole, Indices]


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
        return pa.table(_spelt({role: codes[role] for role in self.names}, self.names))


def join(
    sources: list[Source], leading: int, required: int, declared: Collection[KeyRole]
) -> Joined:
    """The first `required` sources decide the rows; the others are looked up.

    Only the `leading` sources, which are X, may repeat a subject by a key that is not `declared`.
    """
    codes, names, notices = _encode_keys(sources, required, declared)
    offered = [np.flatnonzero(s.kept & (c["id"] > 0)) for s, c in zip(sources, codes, strict=True)]
    has = np.zeros((len(sources), len(names["id"])), dtype=bool)
    for index, rows in enumerate(offered):
        has[index, codes[index]["id"][rows]] = True
        if index and not (has[: min(index, required)].all(axis=0) & has[index]).any():
            raise no_overlap(sources[:index], sources[index])
    shared = np.logical_and.reduce(has[:required])
    offered = [rows[shared[c["id"][rows]]] for rows, c in zip(offered, codes, strict=True)]
    offers = list(map(_take, codes, offered, strict=True))
    for source, own, rows in zip(sources, offers, offered, strict=True):
        _refuse(source, rows[_indistinct(own, declared)])

    joined, found = offers[0], [offered[0]]
    for index, own in enumerate(offers[1:required], start=1):
        left, right = _pairs(joined, own)
        if not len(left):
            raise no_shared_repeats(sources[index], _spelt(own, names), _spelt(joined, names))
        allowed = [own[role][right] for role in own if index < leading or role in declared]
        crossed = _recurs([left]) & _recurs([right])
        _refuse(sources[index], offered[index][right[crossed | _recurs([left, *allowed])]])
        joined = _take(own, right) | _take(joined, left)
        found = [*(rows[left] for rows in found), offered[index][right]]
    order = np.lexsort([joined[role] for role in reversed(names) if role in joined])
    joined, found = _take(joined, order), [rows[order] for rows in found]
    for index, own in enumerate(offers[required:], start=required):
        left, right = _pairs(joined, own)
        _refuse(sources[index], offered[index][right[_recurs([left])]])
        found.append(np.full(len(order), -1))
        found[-1][left] = offered[index][right]

    names = {role: column for role, column in names.items() if role in joined}
    leftover, reasons = _leftover(sources[:required], codes, found, has, list(names))
    return Joined(joined, names, found, leftover, reasons, notices)


def _encode_keys(
    sources: list[Source], required: int, declared: Collection[KeyRole]
) -> tuple[list[Codes], dict[KeyRole, pa.Array], list[str]]:
    """Each source's codes for the keys that matter, and the names of those codes."""
    codes: list[Codes] = [{} for _ in sources]
    names, notices = {}, []
    for role in get_args(KeyRole):
        if not (owners := _owners(sources, role, role in declared)):
            continue
        matched = match([sources[owner].keys[role] for owner in owners], role)
        if role in ("id", *declared) or _matters(sources, codes, owners, matched.codes, required):
            names[role] = matched.names
            notices += matched.notices
            for owner, column in zip(owners, matched.codes, strict=True):
                codes[owner][role] = column
    return codes, names, notices


def _owners(sources: list[Source], role: KeyRole, is_declared: bool) -> list[int]:
    """The sources that join by this key."""
    owners = [i for i, s in enumerate(sources) if role in s.keys and role not in s.pinned]
    # The scans of one session go with that session's scores, where there are several to pick from.
    if role in sources[0].pinned and not is_declared and any(_repeats(sources[i]) for i in owners):
        owners.insert(0, 0)
    # A scanner's runs have nothing to do with the repeats of a form.
    if role == "run" and owners:
        column = sources[owners[0]].columns.get(role)
        return [owner for owner in owners if sources[owner].columns.get(role, column) == column]
    return owners


def _repeats(source: Source) -> bool:
    ids = source.keys["id"].filter(source.kept).drop_null()
    return len(ids.unique()) < len(ids)


def _spelt(codes: Codes, names: dict[KeyRole, pa.Array]) -> dict[KeyRole, pa.Array]:
    return {role: names[role].take(column) for role, column in codes.items()}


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


def _recurs(columns: Iterable[Indices]) -> Mask:
    """The rows whose combination of codes is another row's too."""
    keys = _combined(columns)
    return np.bincount(keys)[keys] > 1


def _indistinct(codes: Codes, declared: Collection[KeyRole]) -> Mask:
    """Rows with the same keys, counting one that lacks a key as the same as those that have it."""
    same = _recurs(codes.values())
    for role, column in codes.items():
        if role not in declared and not column.all():
            others = _combined(codes[other] for other in codes if other != role)
            same |= _recurs([others]) & np.isin(others, others[column == 0])
    return same


def _refuse(source: Source, repeated: Indices) -> None:
    if len(repeated):
        raise repeated_ids(source, repeated)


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
