"""Which subject, session, run and condition a file belongs to, going by its path."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import get_args

import pyarrow as pa
import pyarrow.compute as pc

from crossmode.data.dataset import Cells, Key, KeyRole
from crossmode.data.readers.imaging.companions import ordered_subjects, subjects_table
from crossmode.data.readers.imaging.measurements import Keys, keys_at
from crossmode.data.readers.upload import Upload
from crossmode.errors import InvalidInputError, listing

ENTITY = re.compile(r"(?:^|[/_])([a-z]+)-([a-zA-Z0-9+][a-zA-Z0-9+-]*)")
# The BIDS entities that tell a subject's rows apart.
ROLE_ENTITIES: dict[KeyRole, tuple[str, ...]] = {
    "session": ("ses",),
    "run": ("dir", "run"),
    "condition": ("task", "cond", "condition", "contrast"),
}
SUFFIXES = re.compile(r"(\.[a-z]+\.(nii|gii)|\.[a-z0-9]+)(\.gz)?$", re.IGNORECASE)
PUNCTUATION = re.compile(r"([-_. ])")
PLACEHOLDER = re.compile(r"(\{[a-z]*\}|\*|\?)")


def entities(path: str) -> dict[str, str]:
    return dict(ENTITY.findall(path))


def matches(path: str, pattern: str) -> bool:
    """A glob pattern may start at any folder, so that `*.tsv` and `sub-*/func/*` both work."""
    return fnmatchcase(path, pattern) or fnmatchcase(path, f"*/{pattern}")


def keys_of(paths: list[str], upload: Upload) -> tuple[Keys, str]:
    """One distinct key for each path, and a sentence on where they came from."""
    if upload.options.id_pattern:
        keys, source = _by_pattern(paths, upload.options.id_pattern), "options.id_pattern"
    elif "subjects" in upload.companions:
        keys, source = _by_table(paths, upload), "the file `subjects`"
    elif all("sub" in entities(path) for path in paths):
        keys, source = _by_entities(paths), "BIDS entities"
    else:
        keys, source = _by_variation(paths), "the part of the path that varies"
    _check_distinct(keys, paths)
    example = f"{listing(paths[:1])} is {listing(keys['id'].values[:1])}"
    return keys, f"Ids come from {source}: {example}."


def scan_marks(paths: list[str]) -> Sequence[Hashable]:
    """What a series and its confound file have in common."""
    if all("sub" in entities(path) for path in paths):
        names = ("sub", "ses", "task", "acq", "dir", "run")
        return [tuple(map(entities(path).get, names)) for path in paths]
    levels = _varying(paths)
    return [frozenset(level[index] for level in levels) for index in range(len(paths))]


def _by_entities(paths: list[str]) -> Keys:
    found = [entities(path) for path in paths]
    # In sub-01-rest.txt, what follows the label is a suffix that all the files share.
    words = [each["sub"].split("-") for each in found]
    shared = _shared([each[:0:-1] for each in words]) if len(paths) > 1 else 0
    ids: Cells = ["-".join(["sub", *each[: len(each) - shared]]) for each in words]
    keys: Keys = {"id": Key(column="participant_id", values=ids)}
    for role, names in ROLE_ENTITIES.items():
        # A run or task is a key only where it tells one subject's files apart.
        used = [name for name in names if role == "session" or _varies_within(found, name)]
        values: Cells = ["_".join(e[name] for name in used if name in e) or None for e in found]
        if any(values):
            keys[role] = Key(column=role, values=values)
    return keys


def _varies_within(found: list[dict[str, str]], name: str) -> bool:
    scans = {(each["sub"], each.get(name)) for each in found}
    return len(scans) > len({each["sub"] for each in found})


def _by_pattern(paths: list[str], pattern: str) -> Keys:
    roles = get_args(KeyRole)
    pieces = {"*": "[^/]*", "?": "[^/]"} | {f"{{{role}}}": f"(?P<{role}>[^/]+?)" for role in roles}
    parts = PLACEHOLDER.split(pattern)
    fields = [part for part in parts[1::2] if part.startswith("{")]
    if "{id}" not in fields or len(set(fields) & set(pieces)) < len(fields):
        raise InvalidInputError(
            f"{listing([pattern])} must hold {{id}} once, and may hold {{session}}, {{run}}, "
            "{condition}, * and ?. An example: '{id}/rest_{run}_*.txt'.",
            "options.id_pattern",
        )
    expression = "".join(pieces.get(part) or re.escape(part) for part in parts)
    # Arrow's RE2 takes linear time whatever the pattern; Python's engine may not.
    found = pc.extract_regex(pa.array(paths), f"(?:^|/){expression}(?:\\.[^/]*)?$").to_pylist()
    if unmatched := [path for path, each in zip(paths, found, strict=True) if each is None]:
        raise InvalidInputError(
            f"{listing([pattern])} does not match {listing(unmatched, 3)}. "
            "Change it, or leave those files out with options.files.",
            "options.id_pattern",
        )
    return {
        role: Key(column=role, values=[each[role] for each in found])
        for role in roles
        if role in found[0]
    }


def _by_table(paths: list[str], upload: Upload) -> Keys:
    """Files have no order to trust, so the table must say which file is whose."""
    keys = ordered_subjects(upload)
    if len(paths) == 1 == len(keys["id"].values):
        return keys
    table = subjects_table(upload)
    for cells in table.labels.text.values():
        endings = defaultdict(list)
        for row, cell in enumerate(cells):
            for ending in _endings(cell or ""):
                endings[ending].append(row)
        rows = [next((endings[e] for e in _endings(path) if e in endings), []) for path in paths]
        if all(len(found) == 1 for found in rows):
            return keys_at(keys, [found[0] for found in rows])
    raise InvalidInputError(
        f"The file `subjects` has no column that names each file once, such as "
        f"{listing(paths[:1])}. Add one, or leave `subjects` out to take ids from the paths.",
        "subjects",
    )


def _endings(path: str) -> list[str]:
    parts = path.replace("\\", "/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _by_variation(paths: list[str]) -> Keys:
    levels = _varying(paths) or [[SUFFIXES.sub("", path.rpartition("/")[2]) for path in paths]]
    distinct = [level for level in levels if len(set(level)) == len(paths) and all(level)]
    if not distinct:
        raise InvalidInputError(
            f"No one part of the paths tells the files apart: {listing(sorted(paths), 4)}. Say "
            "where the id is with options.id_pattern, such as '{id}/{session}/*.txt'.",
            "options.id_pattern",
        )
    return {"id": Key(column="id", values=[*distinct[-1]])}


def _varying(paths: list[str]) -> list[list[str]]:
    """For each level of the paths that varies, its names without the words that all share."""
    backwards = [reversed(SUFFIXES.sub("", path).split("/")) for path in paths]
    levels = []
    for names in zip(*backwards, strict=False):
        if len(set(names)) > 1:
            words = [PUNCTUATION.split(name) for name in names]
            head = _shared(words)
            tail = _shared([each[head:][::-1] for each in words])
            levels.append(["".join(each[head : len(each) - tail]) for each in words])
    return levels[::-1]


def _shared(names: list[list[str]]) -> int:
    """How many words all the names start with."""
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))))


def _check_distinct(keys: Keys, paths: list[str]) -> None:
    seen: dict[tuple[str | None, ...], str] = {}
    for path, *key in zip(paths, *(key.values for key in keys.values()), strict=True):
        if (other := seen.setdefault(tuple(key), path)) is not path:
            ours, theirs = entities(path), entities(other)
            names = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
            variants = {f"{n}-{e[n]}" for e in map(entities, paths) for n in names if n in e}
            choice = (
                f", such as '*{min(variants)}_*' among {listing(sorted(variants))}" if names else ""
            )
            raise InvalidInputError(
                f"{listing([other])} and {listing([path])} are both {listing(filter(None, key))}. "
                f"Pick one kind with options.files{choice}, or tell them apart with "
                "options.id_pattern.",
                "options.files",
            )
