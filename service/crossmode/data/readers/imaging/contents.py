"""Sorting an archive's files into data, confounds, companions and the rest."""

import re
from collections import defaultdict
from dataclasses import dataclass

from crossmode.data.readers.imaging.conn import CONN_FILE
from crossmode.data.readers.imaging.members import Member
from crossmode.data.readers.imaging.paths import entities, matches
from crossmode.data.readers.options import ReadOptions
from crossmode.errors import InvalidInputError, listing

FAMILIES = {
    "CIFTI": r"\.[dp](scalar|tseries|conn)\.nii",
    "NIfTI": r"\.nii(\.gz)?",
    "GIFTI": r"(?<!\.surf)(?<!\.label)\.gii",
    "array": r"\.(npy|npz|mat|h5|hdf5|hdf)",
    "text": r"\.((csv|tsv|txt|1d|dat)(\.gz)?|xlsx|xls|ods)",
}
COMPANION_WORDS = {
    "mask": {"mask", "brainmask"},
    "atlas": {"atlas", "dseg", "parcellation", "labels"},
    "regions": {"dseg", "regions", "labels", "lut"},
}
# Files of a subject or a study that hold no measurements.
ASIDE_WORDS = {"mask", "brainmask", "dseg", "dlabel", "boldref", "coverage", "xfm"}
STUDY_FILE = re.compile(r"readme|licen[cs]e|changes|participants|subjects\.|phenotyp|cohort")
MATRIX_FILE = re.compile(r"_(relmat|conmat)\.tsv(\.gz)?$")
SERIES_FILE = re.compile(r"_timeseries\.tsv(\.gz)?$")
TRIMMED_VARIANT = re.compile(r"_desc-\d+volumes")


@dataclass(frozen=True)
class Contents:
    data: list[Member]
    confounds: list[Member]
    companions: dict[str, Member]
    ignored: list[str]


def family(name: str) -> str | None:
    return next(
        (kind for kind, end in FAMILIES.items() if re.search(f"{end}$", name.lower())), None
    )


def sort_members(members: list[Member], options: ReadOptions) -> Contents:
    known = [member for member in members if family(member.name)]
    confounds = _confounds(known, options)
    companions = _companions(known)
    taken = {*confounds, *companions.values()}
    candidates = [member for member in known if member not in taken]
    if options.files:
        # A file of an unknown kind is taken for text, if nothing else matches.
        asked = [m for m in members if m not in taken and matches(m.name, options.files)]
        candidates = [member for member in asked if family(member.name)] or asked
    data = _of_one_family(_likeliest(candidates, options))
    if not data:
        raise InvalidInputError(
            f"The archive has no matrix, time series or image"
            f"{f' that matches {listing([options.files])}' if options.files else ''}. "
            f"It holds {listing(member.name for member in members) or 'no file'}.",
            "options.files",
        )
    if family(data[0].name) != "NIfTI":
        atlas = _atlas_name(data[0])
        tables = [m for m in known if atlas and _is(m, "regions") and _atlas_name(m) == atlas]
        lone = companions.get("regions")
        tables = tables or ([lone] if lone and not (atlas and _atlas_name(lone)) else [])
        companions = {"regions": tables[0]} if tables else {}
    elif "atlas" not in companions:
        companions.pop("regions", None)
    if MATRIX_FILE.search(data[0].name):
        confounds = []
    used = {*data, *confounds, *companions.values()}
    return Contents(data, confounds, companions, [m.name for m in members if m not in used])


def _base(member: Member) -> str:
    return member.name.rpartition("/")[2].lower()


def _words(member: Member) -> set[str]:
    return set(re.split(r"[^a-z0-9]+", _base(member)))


def _atlas_name(member: Member) -> str | None:
    found = entities(member.name)
    return found.get("atlas") or found.get("seg")


def _is(member: Member, role: str) -> bool:
    wanted = "text" if role == "regions" else "NIfTI"
    return (
        bool(_words(member) & COMPANION_WORDS[role])
        and family(member.name) == wanted
        and "sub" not in entities(member.name)
    )


def _companions(members: list[Member]) -> dict[str, Member]:
    """A mask, atlas or list of regions for the whole study, where there is exactly one."""
    found = {role: [member for member in members if _is(member, role)] for role in COMPANION_WORDS}
    found["atlas"] = [member for member in found["atlas"] if member not in found["mask"]]
    return {role: each[0] for role, each in found.items() if len(each) == 1}


def _confounds(members: list[Member], options: ReadOptions) -> list[Member]:
    if options.confound_files:
        found = [member for member in members if matches(member.name, options.confound_files)]
    else:
        found = [
            member
            for member in members
            if family(member.name) in ("text", "array")
            and re.search(r"(^|[-_./])confounds?([-_.][^/]*|/[^/]*)$", member.name.lower())
        ]
    if not found and (options.confound_files or options.confound_columns):
        raise InvalidInputError(
            f"No file of the archive matches {listing([options.confound_files or '*confound*'])}. "
            "Name the confound files with options.confound_files.",
            "options.confound_files",
        )
    return found


def _likeliest(members: list[Member], options: ReadOptions) -> list[Member]:
    """Narrow to what a pipeline calls its results, wherever that leaves something."""
    series = options.content in ("time_series", "signals") or options.connectivity
    for wanted in (
        lambda m: not _words(m) & ASIDE_WORDS and not STUDY_FILE.match(_base(m)),
        lambda m: CONN_FILE.search(m.name),
        lambda m: not series and MATRIX_FILE.search(m.name),
        lambda m: SERIES_FILE.search(m.name),
        lambda m: "_bold.nii" in m.name,
        lambda m: not TRIMMED_VARIANT.search(m.name),
        lambda m: "sub" in entities(m.name),
    ):
        members = list(filter(wanted, members)) or members
    return members


def _of_one_family(members: list[Member]) -> list[Member]:
    families = defaultdict(list)
    for member in members:
        families[family(member.name)].append(member)
    ranked: list[list[Member]] = [*sorted(families.values(), key=len, reverse=True), [], []]
    most, second = ranked[:2]
    if 2 * len(second) > len(most):
        raise InvalidInputError(
            f"The archive holds several kinds of file, such as {listing([most[0].name])} and "
            f"{listing([second[0].name])}. Pick one with options.files, a pattern such as '*.tsv'.",
            "options.files",
        )
    return most
