import gzip
import io
import json
import subprocess
import sys
import tarfile
import tempfile
import zipfile

import h5py
import nibabel as nib
import numpy as np
import pytest
from nibabel import cifti2

from crossmode.errors import InvalidInputError, TooLargeError
from crossmode.limits import Limits
from tests.support.imaging import (
    archive,
    brain_axis,
    cifti,
    connectomes,
    mat,
    nifti,
    npy,
    read,
    surface,
    text,
    write,
)

STACK = connectomes(6, 12)
MEMBERS = {f"{number}.txt": text(matrix) for number, matrix in enumerate(STACK)}
# Reads each file with its address space and processor time capped, and prints what happened.
CAPPED = """
import json, pathlib, resource, sys
from tests.support.imaging import read
import h5py, psutil, pyarrow.compute, scipy.io
room = psutil.Process().memory_info().vms + 2**30
resource.setrlimit(resource.RLIMIT_AS, (room, room))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
outcomes = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        outcomes[path.name] = str(read(path).values.shape)
    except Exception as error:
        outcomes[path.name] = type(error).__name__
print(json.dumps(outcomes))
"""


def sound_file(folder, name):
    path = folder / name
    if name.endswith(".npz"):
        np.savez(path, STACK)
    elif name.endswith(".h5"):
        with h5py.File(path, "w") as file:
            file["x"] = STACK
    elif name.endswith((".zip", ".tar", ".tar.gz")):
        archive(path, MEMBERS)
    else:
        contents = {
            "x.npy": npy(STACK),
            "x.mat": mat(x=STACK),
            "packed.mat": mat(True, x=STACK),
            "x.nii": nifti(STACK),
            "x.nii.gz": gzip.compress(nifti(STACK)),
            "x.dscalar.nii": cifti(
                STACK[:, 0, :6], cifti2.ScalarAxis(list("abcdef")), brain_axis()
            ),
            "x.func.gii": surface(*STACK[0]),
        }
        write(path, contents[name])
    return path


CHECKSUMMED = ["x.npz", "x.zip", "x.tar.gz", "x.nii.gz", "packed.mat"]
KINDS = [*CHECKSUMMED, "x.npy", "x.mat", "x.h5", "x.tar", "x.nii", "x.dscalar.nii", "x.func.gii"]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.parametrize("name", KINDS)
def test_a_file_cut_short_or_of_noise_is_refused_and_leaves_nothing(tmp_path, scratch, name):
    path = sound_file(tmp_path, name)
    assert read(path).n_rows
    whole = path.read_bytes().rstrip(b"\0") if name == "x.tar" else path.read_bytes()
    cuts = [whole[: int(len(whole) * share)] for share in (0.01, 0.1, 0.5, 0.9, 0.99)]
    for content in (*cuts, np.random.default_rng(0).bytes(2000)):
        with pytest.raises(InvalidInputError):
            read(write(path, content))
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("name", CHECKSUMMED)
def test_a_changed_byte_is_caught_by_the_checksum(tmp_path, name):
    content = bytearray(sound_file(tmp_path, name).read_bytes())
    content[len(content) * 2 // 5] ^= 1
    with pytest.raises(InvalidInputError):
        read(write(tmp_path / name, content))


def test_a_tar_cut_between_two_members_does_not_lose_subjects_unseen(tmp_path):
    path = sound_file(tmp_path, "x.tar")
    with tarfile.open(path) as tar:
        boundary = tar.getmembers()[4].offset
    with pytest.raises(InvalidInputError, match="cut short"):
        read(write(path, path.read_bytes()[:boundary]))


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize(
    "limit", [{"max_cells": 30}, {"max_columns": 5}, {"max_expanded_bytes": 200}]
)
def test_each_limit_holds_for_each_kind_of_file(tmp_path, name, limit):
    with pytest.raises(TooLargeError):
        read(sound_file(tmp_path, name), Limits(**limit))


@pytest.mark.parametrize("name", ["x.zip", "x.tar.gz"])
def test_an_archive_may_have_as_many_members_as_the_limit_and_no_more(tmp_path, name):
    path = sound_file(tmp_path, name)
    assert read(path, Limits(max_archive_members=6)).n_rows == 6
    with pytest.raises(TooLargeError, match="6 members, and the limit is 5"):
        read(path, Limits(max_archive_members=5))


def npy_header(shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    return buffer.getvalue()


def nifti_header(shape):
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    return header.binaryblock + bytes(400)


def test_huge_sizes_are_refused_from_headers_under_a_cap_on_memory_and_time(tmp_path, request):
    write(tmp_path / "cells.npy", npy_header((40_000, 40_000)))
    write(tmp_path / "edges.npy", npy_header((2, 30_000, 30_000)))
    write(tmp_path / "grid.nii", nifti_header((30_000, 30_000, 3)))
    write(tmp_path / "volumes.nii.gz", gzip.compress(nifti_header((100, 100, 100, 2000))))
    write(
        tmp_path / "x.mat",
        mat(x=np.eye(3)).replace(np.int32([3, 3]).tobytes(), np.int32([50_000] * 2).tobytes()),
    )
    write(tmp_path / "x.func.gii", surface(np.ones(5)).replace(b'Dim0="5"', b'Dim0="9000000000"'))
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as zipped:
        zipped.writestr("values.npy", npy_header((2000, 1_000_000)))
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("x", (100_000, 100_000), "f4", chunks=True)
    with h5py.File(tmp_path / "ids.h5", "w") as file:
        file["x"] = np.eye(2, 3)
        file.create_dataset("ids", (2,), "S2000000000")
    archive(tmp_path / "inner.zip", {f"{n}.npy": npy_header((40_000, 40_000)) for n in "12"})
    for name, kind, size in (
        ("size.tar", tarfile.REGTYPE, 2**37),
        ("pax.tar", tarfile.XHDTYPE, 2**32),
    ):
        entry = tarfile.TarInfo("1.txt")
        entry.type, entry.size = kind, size
        write(tmp_path / name, entry.tobuf(tarfile.GNU_FORMAT) + bytes(1024))
    command = [sys.executable, "-c", CAPPED, str(tmp_path)]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=request.config.rootpath, check=True
    )
    assert json.loads(done.stdout) == {path.name: "TooLargeError" for path in tmp_path.iterdir()}


def test_time_series_with_too_many_regions_are_refused_before_they_are_correlated(tmp_path):
    path = archive(tmp_path / "x.zip", {f"{n}.npy": npy(np.ones((3, 200_000), "u1")) for n in "12"})
    with pytest.raises(TooLargeError):
        read(path, content="time_series")
