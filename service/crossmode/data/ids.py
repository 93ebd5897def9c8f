"""Ids: which spellings name the same subject or session, and the order that they sort in."""

import re
import string
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossmode.core.arrays import Indices, Mask
from crossmode.data.dataset import KeyRole
from crossmode.errors import listing

_DIGITS = re.compile(r"([0-9]+)")
_BIDS_PREFIXES: dict[KeyRole, str] = {"id": "sub", "session": "ses", "run": "run"}
_ID_WITH_VISIT = (
    r"(?i)^(?P<id>sub-.+?|.*?\d.*?)[_/-](?P<session>(?:ses|task|run)-.+|pre|post|baseline"
    r"|follow-?up\d?|(?-i:T\d|LR|RL)|(?:v|visit|ses|session|tp|time|wave|scan|run|mr)[_-]?\d\d?)$"
)
_VISIT_FIRST = r"^([Pp]re|[Pp]ost)[_-](.*\d.*)$"
_STEM_AND_ENDING = re.compile(r"(.*\d)([-_./]\w{1,4}|[a-zA-Z]{1,4})")
# Ids that end in a few ways, and share this many stems, are taken for repeats or relatives.
MOST_ENDINGS, FEWEST_STEMS = 4, 10


def natural_order(text: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts visit 2 before visit 10."""
    pieces = _DIGITS.split(text.casefold())
    return [
        (len(piece.lstrip("0")), piece.lstrip("0")) if index % 2 else piece
        for index, piece in enumerate(pieces)
    ], text


def loose_spellings(texts: pa.Array, role: KeyRole = "id") -> pa.Array:
    """Ids without their case, `sub-` prefix, punctuation and leading zeros."""
    bare = _without(_lowered(texts), r"[^\pL\pN]+")
    if prefix := _BIDS_PREFIXES.get(role):
        bare = _without(bare, f"^({prefix})+")
    return _unpadded(bare)


def without_visits(ids: pa.Array) -> dict[KeyRole, pa.Array]:
    """The subjects and sessions in ids such as `sub-01_ses-2`; nothing if there are none such."""
    parts = pc.extract_regex(
        pc.replace_substring_regex(ids, _VISIT_FIRST, r"\2_\1"), _ID_WITH_VISIT
    )
    if parts.null_count == len(parts):
        return {}
    subjects, visits = parts.flatten()
    return {"id": pc.coalesce(subjects, ids), "session": visits.fill_null("n/a")}


def shared_stems(ids: pa.ChunkedArray) -> Indices | None:
    """A number for each stem, if the first of these sorted ids come in sets: S100a, S100b."""
    first = ids[:200].unique().to_pylist()
    parts = [found for each in first if (found := _STEM_AND_ENDING.fullmatch(each))]
    stems = Counter(found[1] for found in parts)
    shared = [found[0] for found in parts if stems[found[1]] > 1]
    few_endings = len({found[2] for found in parts}) <= MOST_ENDINGS
    if not few_endings or len(stems) < FEWEST_STEMS or 2 * len(shared) <= len(first):
        return None
    pattern = f"^{_STEM_AND_ENDING.pattern}$"
    return _numbered(pc.replace_substring_regex(ids.combine_chunks(), pattern, r"\1"))


def _lowered(texts: pa.Array) -> pa.Array:
    """In lower case, with whole numbers in full: pandas may write 12.0, and R writes 1e+05."""
    # Excel's 1.23457E+11 has lost digits, so it is left to match nothing.
    short = pc.match_substring_regex(texts, r"^[1-9](\.[0-9]+)?e\+[01][0-9]$")
    if full := [f"{Decimal(text):f}" for text in texts.filter(short).to_pylist()]:
        texts = pc.replace_with_mask(texts, short, pa.array(full, texts.type))
    return pc.replace_substring_regex(pc.utf8_lower(texts), r"^([0-9]+)\.0$", r"\1")


def _without(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.replace_substring_regex(texts, pattern, "")


def _unpadded(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, r"(^|[^0-9])0+([0-9])", r"\1\2")


@dataclass(frozen=True, eq=False)
class Matched:
    # For each column, a number for each cell. Numbers rise in sorted order; an empty cell is 0.
    codes: list[Indices]
    # By code, as the first column that has it spells it.
    names: pa.Array
    notices: list[str]


def match(columns: list[pa.Array], role: KeyRole) -> Matched:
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
    first, notices = _merge_spellings(spellings, present[:, :empty], role)
    order = _sorted(spellings)
    rank = np.zeros(empty + 1, dtype=np.intp)
    rank[order] = np.arange(1, empty + 1)
    code = np.append(rank[first], 0)
    names = pa.concat_arrays([pa.nulls(1, pa.string()), spellings.take(order)])
    return Matched([code[codes] for codes in exact], names, notices)


def _merge_spellings(
    spellings: pa.Array, present: Mask, role: KeyRole
) -> tuple[Indices, list[str]]:
    """For each spelling, the first one that is alike, if no column has two of their kind."""
    own = np.arange(len(spellings))
    if present.all():
        return own, []
    kind = _numbered(loose_spellings(spellings, role))
    first = np.unique(kind, return_index=True)[1][kind]
    clashes = _parted_otherwise(spellings, kind)
    for row in present:
        clashes |= np.bincount(kind[row], minlength=len(clashes)) > 1
    first = np.where(clashes[kind], own, first)
    notices = []
    if len(merged := np.flatnonzero(first != own)):
        notices.append(
            f"{len(np.unique(first[merged])):,} {role}s were matched across different spellings, "
            f"such as '{spellings[first[merged[0]]]}' and '{spellings[merged[0]]}'."
        )
    if (doubtful := clashes[kind] & np.isin(kind, kind[~present.all(axis=0)])).any():
        notices.append(
            f"The {role}s {listing(spellings.filter(doubtful))} are alike but not one-to-one, so "
            "they were matched only where their spelling is the same."
        )
    return first, notices


def _parted_otherwise(spellings: pa.Array, kind: Indices) -> Mask:
    """The kinds whose digits are parted in two ways: 1-12 may be 112, but it is never 11-2."""
    is_parted = pc.match_substring_regex(spellings, r"[0-9][^\pL\pN]+[0-9]")
    parted = _unpadded(_without(_lowered(spellings.filter(is_parted)), "^[^0-9]+|[^0-9]+$"))
    ways = _numbered(pc.replace_substring_regex(parted, "[^0-9]+", " "))
    kinds = kind[np.asarray(is_parted)]
    one_way = np.zeros(kind.max() + 1, dtype=np.intp)
    one_way[kinds] = ways
    return np.bincount(kinds[one_way[kinds] != ways], minlength=len(one_way)) > 0


def _numbered(texts: pa.Array) -> Indices:
    return np.asarray(texts.dictionary_encode().indices, dtype=np.intp)


def _sorted(spellings: pa.Array) -> Indices:
    """The order of ids by their stem and then their final number, however it is padded."""
    lower = pc.utf8_lower(spellings)
    stem = pc.utf8_rtrim(lower, string.digits)
    keys = pa.table([stem, pc.binary_length(lower), lower, spellings], names=list("abcd"))
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
    return np.asarray(order, dtype=np.intp)
