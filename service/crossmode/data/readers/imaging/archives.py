"""A dataset from an archive with a file for each subject, session or run."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from crossmode.core.arrays import Floats
from crossmode.data.dataset import Dataset
from crossmode.data.ids import natural_order
from crossmode.data.readers import read_dataset
from crossmode.data.readers.formats import is_table
from crossmode.data.readers.imaging.companions import refuse_volumes
from crossmode.data.readers.imaging.conn import CONN_FILE, read_conn
from crossmode.data.readers.imaging.connectomes import check_edges
from crossmode.data.readers.imaging.contents import MATRIX_FILE, Contents, family, sort_members
from crossmode.data.readers.imaging.measurements import keys_at
from crossmode.data.readers.imaging.members import Member, open_archive, read_each
from crossmode.data.readers.imaging.paths import entities, keys_of, scan_marks
from crossmode.data.readers.imaging.scans import Scan, stacked
from crossmode.data.readers.imaging.sheets import read_confounds, read_sheet, text_reader
from crossmode.data.readers.imaging.time_series import correlated, deconfounded
from crossmode.data.readers.upload import File, Upload
from crossmode.errors import InvalidInputError, listing


def read_archive(upload: Upload) -> Dataset:
    with ExitStack() as stack:
        members = stack.enter_context(open_archive(upload.file, upload.limits))
        if len(members) == 1 and is_table(members[0].name):
            contents = Contents(members, [], {}, [])
        else:
            contents = sort_members(members, upload.options)
        inside = {r: m for r, m in contents.companions.items() if r not in upload.companions}
        files = {role: stack.enter_context(member.extracted()) for role, member in inside.items()}
        upload = replace(upload, companions={**upload.companions, **files})
        if _is_whole_study(contents, upload):
            file = stack.enter_context(contents.data[0].extracted())
            dataset = read_dataset(replace(upload, file=file))
        elif CONN_FILE.search(contents.data[0].name):
            dataset = read_conn(contents.data, upload)
        else:
            dataset = _read_members(contents.data, contents.confounds, upload)
    notices = [
        f"{listing([member.name])} was taken as the {role}." for role, member in inside.items()
    ]
    if contents.ignored:
        notices.append(f"Files that were not read: {listing(contents.ignored, 4)}.")
    return replace(dataset, notices=(*dataset.notices, *notices))


def read_one_subject(upload: Upload) -> Dataset:
    return _read_members([Member.of(upload.file)], [], upload)


def _is_whole_study(contents: Contents, upload: Upload) -> bool:
    """A lone table or stack was only packed, and is read as if it had been uploaded."""
    options, name = upload.options, contents.data[0].name
    one_subject = "sub" in entities(name) or MATRIX_FILE.search(name) or options.id_pattern
    sheet = family(name) == "text" and (options.content or options.connectivity)
    is_known = bool(family(name)) or is_table(name)
    return len(contents.data) == 1 and is_known and not (one_subject or sheet or contents.confounds)


def _read_members(members: list[Member], confound_files: list[Member], upload: Upload) -> Dataset:
    kind = family(members[0].name)
    sources = {member.name: member.name for member in members}
    if len(sources) < len(members):
        raise InvalidInputError("The archive has two files of the same name. Make it afresh.")
    if kind == "GIFTI":
        from crossmode.data.readers.imaging.gifti import joined_hemispheres, without_hemisphere

        sources = {name: without_hemisphere(name) for name in sources}
    paths = list(dict.fromkeys(sources.values()))
    keys, notice = keys_of(paths, upload)
    cells = list(zip(*(key.values for key in keys.values()), strict=True))
    order = sorted(
        range(len(paths)), key=lambda i: [natural_order(cell or "") for cell in cells[i]]
    )
    row = {paths[index]: place for place, index in enumerate(order)}
    confounds = _confounds(paths, confound_files, upload)
    read = _reader(kind, len(members), upload)
    scans: Iterator[Scan] = read_each(
        members,
        lambda file: _reduced(read(file), confounds.get(sources[file.name]), len(paths), upload),
        whole=all(family(member.name) in ("text", "GIFTI") for member in members),
    )
    if kind == "GIFTI":
        scans = joined_hemispheres(scans, list(sources))
    measurements = stacked(((row[scan.source], scan) for scan in scans), len(paths), upload)
    if kind == "NIfTI":
        from crossmode.data.readers.imaging.nifti import without_empty_voxels

        measurements = without_empty_voxels(measurements)
    return measurements.keyed(keys_at(keys, order), [notice])


def _reader(kind: str | None, n_files: int, upload: Upload) -> Callable[[File], Scan]:
    if kind in ("NIfTI", "CIFTI", "GIFTI"):
        from crossmode.data.readers.imaging.images import image_reader

        return image_reader(n_files, upload)
    refuse_volumes(upload)
    return partial(read_sheet, upload=upload, read_text=text_reader(upload))


def _reduced(scan: Scan, confounds: Floats | None, n_rows: int, upload: Upload) -> Scan:
    """Regions' series become connectivity. Those of voxels, and signals, keep their time."""
    options = upload.options
    asked = options.connectivity or options.content == "time_series"
    regional = scan.space is None or scan.space.parcellated
    if asked and not (regional and scan.form == "series"):
        raise InvalidInputError(
            f"Connectivity needs the time series of regions, and {listing([scan.source])} is a "
            f"{scan.form}{'' if regional else ' of voxels or vertices'}. Send 4D NIfTI images with "
            "an `atlas`, or parcellated series."
        )
    if scan.form != "series":
        return scan
    if regional and options.content in (None, "time_series"):
        check_edges(n_rows, scan.values.shape[1], upload.limits)
        return correlated(scan, options.connectivity or "pearson", confounds)
    return scan if confounds is None else deconfounded(scan, confounds)


def _confounds(paths: list[str], files: list[Member], upload: Upload) -> dict[str, Floats]:
    """Each series' confounds, by its path. Either all have them or none does."""
    if not files:
        return {}
    marks = scan_marks([file.name for file in files])
    by_mark = dict(zip(marks, files, strict=True))
    if len(by_mark) < len(files):
        twins = [
            file.name for mark, file in zip(marks, files, strict=True) if by_mark[mark] != file
        ]
        raise InvalidInputError(
            f"{listing(twins[:1])} is one of several confound files for the same scan. "
            "Pick one kind with options.confound_files.",
            "options.confound_files",
        )
    own = dict(zip(paths, map(by_mark.get, scan_marks(paths)), strict=True))
    if lacking := [path for path, file in own.items() if file is None]:
        raise InvalidInputError(
            f"There is no confound file for {listing(lacking, 3)}. They must be named "
            f"after the same subjects and runs; there are {listing(f.name for f in files[:3])}."
        )
    wanted = set(own.values())
    needed = [file for file in files if file in wanted]
    read = partial(read_confounds, upload=upload, read_text=text_reader(upload))
    values = dict(zip(needed, read_each(needed, read), strict=True))
    return {path: values[file] for path, file in own.items() if file}
