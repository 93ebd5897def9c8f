"""Images: one file that holds every subject, or a reader for an archive's file of each."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from crossmode.data.dataset import Dataset, Key
from crossmode.data.readers.imaging.archives import read_one_subject
from crossmode.data.readers.imaging.cifti import read_cifti
from crossmode.data.readers.imaging.companions import check_rows, ordered_subjects, refuse_volumes
from crossmode.data.readers.imaging.contents import family
from crossmode.data.readers.imaging.gifti import read_gifti
from crossmode.data.readers.imaging.measurements import Keys
from crossmode.data.readers.imaging.nifti import Nifti, Sampler, without_empty_voxels
from crossmode.data.readers.imaging.paths import entities
from crossmode.data.readers.imaging.scans import Form, Scan, stacked
from crossmode.data.readers.sizes import check_expanded, check_shape
from crossmode.data.readers.upload import File, Upload
from crossmode.errors import InvalidInputError

AS_TIME = (
    "The file was read as one subject's series, going by its name or header. If its volumes or "
    "maps are subjects, send a file `subjects` or set options.content to 'table'."
)


def read_image(upload: Upload) -> Dataset:
    file, options = upload.file, upload.options
    if options.connectivity or options.content not in (None, "table"):
        return read_one_subject(upload)
    keys = ordered_subjects(upload)
    scans: Iterable[Scan]
    if family(file.name) != "GIFTI" and not (image := Nifti.of(file)).is_cifti:
        n_rows, timed = image.n_volumes, image.is_timed
        check_expanded(image.n_bytes, upload.limits)
        sampler = Sampler.of(image, upload)
        notices = sampler.notices
        check_shape(n_rows, sampler.n_places, upload.limits)
        scans = (Scan(file.name, "map", row[None], sampler.space) for row in sampler.frames(image))
    else:
        whole, names = _surface(file, upload)
        n_rows, timed, notices = 1 if whole.form == "matrix" else len(whole.values), not names, ()
        scans = (replace(whole, form="map", values=each[None]) for each in whole.values)
        keys = keys or _named_maps(names or [], n_rows)
    if n_rows == 1:
        return read_one_subject(upload)
    if (timed or "sub" in entities(file.name)) and not (
        options.content or "subjects" in upload.companions
    ):
        dataset = read_one_subject(upload)
        return replace(dataset, notices=(AS_TIME, *dataset.notices))
    check_rows(keys, n_rows)
    notice = f"Each of the file's {n_rows:,} volumes or maps was read as a subject."
    measurements = without_empty_voxels(stacked(enumerate(scans), n_rows, upload))
    return measurements.keyed(keys, [notice, *notices])


def image_reader(n_files: int, upload: Upload) -> Callable[[File], Scan]:
    """Reads one subject's image. The first NIfTI image sets the grid, if no companion does."""
    samplers: list[Sampler] = []
    lock = threading.Lock()
    options = upload.options

    def read(file: File) -> Scan:
        if family(file.name) == "GIFTI" or (image := Nifti.of(file)).is_cifti:
            scan, names = _surface(file, upload)
            # Several maps of parcels are measures, and correlating them would mean nothing.
            if names and scan.space:
                return replace(scan, space=replace(scan.space, parcellated=False))
            return scan
        check_expanded(n_files * image.n_bytes, upload.limits)
        with lock:
            if not samplers:
                samplers.append(Sampler.of(image, upload))
        [sampler] = samplers
        if sampler.space.parcellated and options.content in (None, "time_series"):
            check_shape(image.n_volumes, sampler.n_places, upload.limits)
        elif options.connectivity or options.content == "time_series":
            raise InvalidInputError("Connectivity needs regions: send an `atlas`.", "atlas")
        else:
            check_shape(n_files, image.n_volumes * sampler.n_places, upload.limits)
        values = np.array(list(sampler.frames(image)))
        form: Form = "series" if len(values) > 1 else "map"
        return Scan(file.name, form, values, sampler.space, notices=sampler.notices)

    return read


def _surface(file: File, upload: Upload) -> tuple[Scan, list[str] | None]:
    refuse_volumes(upload)
    if family(file.name) == "GIFTI":
        return read_gifti(file, upload.limits)
    return read_cifti(Nifti.of(file), upload.limits)


def _named_maps(names: list[str], n_rows: int) -> Keys:
    """Maps' names serve as ids only if they are BIDS's: others are usually `#1` or a measure."""
    subjects = [entities(name).get("sub") for name in names]
    if len(set(subjects) - {None}) < n_rows:
        return {}
    return {"id": Key(column="participant_id", values=[f"sub-{label}" for label in subjects])}
