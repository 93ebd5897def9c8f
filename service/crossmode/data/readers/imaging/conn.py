"""The CONN toolbox's ROI-to-ROI results, which know their subjects only by position."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from crossmode.data.connectivity import Connectivity
from crossmode.data.dataset import Cells, Dataset, Key
from crossmode.data.readers.imaging.companions import check_rows, ordered_subjects
from crossmode.data.readers.imaging.measurements import distinct_names, keys_at
from crossmode.data.readers.imaging.members import Member, read_each
from crossmode.data.readers.imaging.scans import Scan, stacked
from crossmode.data.readers.imaging.variables import Variable, dimensions, list_variables
from crossmode.data.readers.upload import File, Upload
from crossmode.errors import InvalidInputError, listing
from crossmode.limits import Limits

CONN_FILE = re.compile(r"resultsROI_(?:Subject(\d+)_)?Condition(\d+)\.mat$")


def is_conn(variables: list[Variable]) -> bool:
    return {"Z", "names", "names2"} <= {each.name for each in variables}


def read_conn(members: list[Member], upload: Upload) -> Dataset:
    """Files that each hold every subject, or else files of one subject each."""
    subjects = ordered_subjects(upload)
    if not subjects:
        raise InvalidInputError(
            "CONN stores no subject ids. Send a file `subjects` that lists them in CONN's order.",
            "subjects",
        )
    members = [member for member in members if _subject(member) is None] or members
    conditions = [_condition(member) for member in members]
    if len({(_subject(member), _condition(member)) for member in members}) < len(members):
        raise InvalidInputError(
            "The archive holds several CONN analyses. Pick one with options.files, from "
            f"{listing(sorted({member.name.rpartition('/')[0] for member in members}))}.",
            "options.files",
        )
    n_subjects = len(subjects["id"].values)
    if (last := max(_subject(member) or 0 for member in members)) > 0:
        # A header taken for an id would shift every subject, so the count must agree.
        check_rows(subjects, last)
    places = [
        range(n_subjects) if (number := _subject(member)) is None else [number - 1]
        for member in members
    ]
    rows = [(place, name) for own, name in zip(places, conditions, strict=True) for place in own]
    keys = keys_at(subjects, [place for place, _ in rows])
    if len(set(conditions)) > 1:
        keys["condition"] = Key(column="condition", values=[name for _, name in rows])

    def scans() -> Iterator[Scan]:
        files = read_each(members, partial(_matrices, limits=upload.limits))
        for member, matrices in zip(members, files, strict=True):
            if _subject(member) is None:
                check_rows(subjects, len(matrices))
            yield from matrices

    as_they_are = replace(upload, options=upload.options.model_copy(update={"fisher_z": False}))
    notice = "CONN's values are kept as they are: its correlations are already Fisher's z."
    edges = stacked(enumerate(scans()), len(rows), as_they_are)
    return replace(edges, connectivity=Connectivity(scale="z")).keyed(keys, [notice])


def _subject(member: Member) -> int | None:
    found = CONN_FILE.search(member.name)
    return int(found[1]) if found and found[1] else None


def _condition(member: Member) -> str | None:
    found = CONN_FILE.search(member.name)
    return str(int(found[2])) if found else None


def _matrices(file: File, limits: Limits) -> list[Scan]:
    """Each subject's sources × sources matrix: targets are matched to sources by name."""
    variables = list_variables(file, limits)
    if not is_conn(variables):
        raise InvalidInputError(f"{listing([file.name])} lacks one of Z, names and names2.")
    named = {each.name: each for each in variables}
    sources = distinct_names(named["names"].cells(limits), "region", "'names'")
    targets: Cells = named["names2"].cells(limits)
    if named["Z"].shape[:2] != (len(sources), len(targets)):
        raise InvalidInputError(
            f"In {listing([file.name])}, Z is {dimensions(named['Z'].shape)}, but there are "
            f"{len(sources):,} sources and {len(targets):,} targets."
        )
    if absent := set(sources) - set(targets):
        raise InvalidInputError(f"The sources {listing(sorted(absent))} are not among the targets.")
    order = [targets.index(name) for name in sources]
    others = [name for name in targets if name not in sources]
    notices = (f"Targets that are not sources were left out: {listing(others, 3)}.",)
    z = np.atleast_3d(named["Z"].numbers(limits))
    # The sources usually come first, and then nothing need be copied.
    chosen = slice(len(order)) if order == list(range(len(order))) else order
    return [
        Scan(file.name, "matrix", z[:, chosen, index], None, sources, notices if others else ())
        for index in range(z.shape[2])
    ]
