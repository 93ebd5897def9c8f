"""Ids: which spellings name the same subject or session, and the order that they sort in."""

import re
import string
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossmode.core.arrays import Indices, Mask

_DIGITS = re.compile(r"([0-9]+)")
_BIDS_PREFIX = re.compile(r"^(sub|ses|run)[-_]")
_PUNCTUATION = re.compile(r"[\W_]+")
_LEADING_ZEROS = re.compile(r"(?<![0-9])0+(?=[0-9])")
_WHOLE_FLOAT = re.compile(r"^([0-9]+)\.0$")
_PARTED_DIGITS = re.compile(r"[0-9][\W_]+[0-9]")


def natural_order(text: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts visit 2 before visit 10."""
    pieces = _DIGITS.split(text.casefold())
    return [
        (len(piece.lstrip("0")), piece.lstrip("0")) if index % 2 else piece
        for index, piece in enumerate(pieces)
    ], text


def loose_spelling(text: str) -> str:
    """An id without its case, `sub-` prefix, punctuation and leading zeros."""
    return _LEADING_ZEROS.sub("", _PUNCTUATION.sub("", _bare(text)))


def _bare(text: str) -> str:
    return _BIDS_PREFIX.sub("", _WHOLE_FLOAT.sub(r"\1", text.casefold()))


@dataclass(frozen=True, eq=False)
class Matched:
    # For each column, a number for each cell. Numbers rise in sorted order; an empty cell is 0.
    codes: list[Indices]
    # By code, as the first column that has it spells it.
    names: pa.Array
    # Pairs of different spellings that were taken as one.
    merged: list[tuple[str, str]]
    # Spellings that are alike, but not one-to-one, and so stay apart.
    ambiguous: list[str]


def match(columns: list[pa.Array]) -> Matched:
    """Give equal numbers to the cells, in any of the columns, that name the same thing."""
    encoded = pa.concat_arrays(columns).dictionary_encode()
    spellings = encoded.dictionary
    empty = len(spellings)
    exact = np.split(
        encoded.indices.fill_null(empty).to_numpy(), np.cumsum([len(c) for c in columns])[:-1]
    )
    present = np.zeros((len(columns), empty + 1), dtype=bool)
    for row, codes in zip(present, exact, strict=True):
        row[codes] = True
    first, merged, ambiguous = _merge_spellings(spellings, present[:, :empty])
    order = _sorted(spellings)
    rank = np.zeros(empty + 1, dtype=np.intp)
    rank[order] = np.arange(1, empty + 1)
    code = np.append(rank[first], 0)
    names = pa.concat_arrays([pa.nulls(1, pa.string()), spellings.take(order)])
    return Matched([code[codes] for codes in exact], names, merged, ambiguous)


def _merge_spellings(
    spellings: pa.Array, present: Mask
) -> tuple[Indices, list[tuple[str, str]], list[str]]:
    first = np.arange(len(spellings))
    merged: list[tuple[str, str]] = []
    ambiguous: list[str] = []
    if present.all():
        return first, merged, ambiguous
    texts = spellings.to_pylist()
    alike = defaultdict(list)
    for index, text in enumerate(texts):
        alike[loose_spelling(text)].append(index)
    owners = [frozenset(np.flatnonzero(c)) for c in present.T] if len(alike) < len(texts) else []
    for members in alike.values():
        if len(members) == 1 or all(len(owners[i]) == len(present) for i in members):
            continue
        names = [texts[index] for index in members]
        seen = [owner for index in members for owner in owners[index]]
        if len(seen) == len(set(seen)) and _parted_alike(names):
            first[members] = members[0]
            merged.append((names[0], names[1]))
        else:
            ambiguous += names
    return first, merged, ambiguous


def _parted_alike(names: list[str]) -> bool:
    """1-12 may be 112 elsewhere, but it is never 11-2."""
    parted = [_bare(name) for name in names if _PARTED_DIGITS.search(_bare(name))]
    return len({tuple(n.lstrip("0") for n in _DIGITS.findall(name)) for name in parted}) <= 1


def _sorted(spellings: pa.Array) -> Indices:
    """The order of ids by their stem and then their final number, however it is padded."""
    lower = pc.utf8_lower(spellings)
    stem = pc.utf8_rtrim(lower, string.digits)
    keys = pa.table([stem, pc.binary_length(lower), lower, spellings], names=list("abcd"))
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
    return np.asarray(order, dtype=np.intp)
