import csv
import gzip
import io
import zipfile

import nibabel as nib
import numpy as np
import pytest
from nibabel import cifti2
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import TypeAdapter

from crossmode.data.geometry import Edges, Geometry, infer_geometry
from crossmode.data.shapes import shaped
from crossmode.report.shaped_files import shaped_file
from tests.support.imaging import (
    AFFINE,
    archive,
    brain_axis,
    cifti,
    connectomes,
    nifti,
    npy,
    parcel_axis,
    read,
    surface,
    write,
)

RANDOM = np.random.default_rng(0)
VOLUMES = RANDOM.normal(size=(4, 5, 6, 3)).astype("f4")
MASK = (RANDOM.random((4, 5, 6)) < 0.5).astype("u1")


def first_row(dataset):
    """A geometry that has been through JSON, and the first row's values in a shuffled order."""
    geometry = TypeAdapter(Geometry).validate_json(dataset.labels.geometry.model_dump_json())
    order = np.random.default_rng(1).permutation(len(dataset.columns))
    names = [dataset.columns[index] for index in order]
    return geometry, [*names, "age", "voxel_size"], [*dataset.values[0, order], 9, 9]


def reopened(folder, file):
    return nib.load(write(folder / f"weights{file.suffix}", file.content))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (["b~a", "c~a", "c~b"], Edges(regions=list("abc"))),
        (["a~b", "a~c", "b~c"], Edges(regions=list("abc"))),
        (["a~b", "b~a"], Edges(regions=list("ab"), symmetric=False)),
        (["a~b", "age"], None),
        (["a~b~c"], None),
        (["~b"], None),
        ([], None),
    ],
)
def test_columns_named_as_edges_have_a_geometry(columns, expected):
    assert infer_geometry(columns) == expected


@pytest.mark.parametrize("symmetric", [True, False])
def test_edges_go_back_to_their_matrix(tmp_path, symmetric):
    stack = connectomes(2, 5) if symmetric else RANDOM.normal(size=(2, 5, 5))
    matrix = shaped(*first_row(read(write(tmp_path / "x.npy", npy(stack))))).values
    assert_allclose(matrix, np.where(np.eye(5), np.nan, stack[0]))


def test_a_matrix_file_leaves_absent_edges_empty_and_starts_no_formula():
    file = shaped_file(Edges(regions=["=1+1", "b,c", "d"]), ["b,c~=1+1"], [-0.5])
    assert list(csv.reader(file.content.decode().splitlines())) == [
        ["region", "'=1+1", "b,c", "d"],
        ["'=1+1", "", "-0.5", ""],
        ["b,c", "-0.5", "", ""],
        ["d", "", "", ""],
    ]


@pytest.mark.parametrize("timed", [False, True])
def test_voxels_go_back_to_an_image_with_the_same_affine(tmp_path, timed):
    mask = nib.Nifti1Image(MASK, AFFINE)
    mask.set_sform(AFFINE, "mni")
    path = write(tmp_path / ("sub-1_bold.nii" if timed else "all.nii"), nifti(VOLUMES))
    weights = first_row(
        read(path, mask=write(tmp_path / "m.nii.gz", gzip.compress(mask.to_bytes())))
    )
    expected = VOLUMES * MASK[..., None] if timed else VOLUMES[..., 0] * MASK
    image = reopened(tmp_path, shaped_file(*weights))
    assert_array_equal(image.get_fdata(), expected)
    assert_array_equal(image.affine, AFFINE)
    assert image.header["sform_code"] == 4
    assert_array_equal(shaped(*weights).values, np.where(expected == 0, np.nan, expected))


def test_region_means_are_painted_on_the_atlas(tmp_path):
    atlas = RANDOM.choice(np.array([0, 3, 7], "i2"), size=MASK.shape)
    dataset = read(
        write(tmp_path / "x.nii", nifti(VOLUMES)), atlas=write(tmp_path / "a.nii", nifti(atlas))
    )
    file = shaped_file(dataset.labels.geometry, ["7", "3"], [-1, 2])
    assert_array_equal(reopened(tmp_path, file).get_fdata(), 2 * (atlas == 3) - (atlas == 7))


def test_signals_go_back_to_channels_by_time(tmp_path):
    signals = RANDOM.normal(size=(3, 2, 7))
    weights = first_row(read(write(tmp_path / "x.npy", npy(signals))))
    assert_array_equal(shaped(*weights).values, signals[0])
    table = np.loadtxt(
        io.BytesIO(shaped_file(*weights).content), delimiter=",", skiprows=1, usecols=range(1, 8)
    )
    assert_array_equal(table, signals[0])


@pytest.mark.parametrize(
    ("kind", "across", "brain", "intent"),
    [
        ("dscalar", cifti2.ScalarAxis(["x"]), brain_axis(), "ConnDenseScalar"),
        ("pscalar", cifti2.ScalarAxis(["x"]), parcel_axis(), "ConnParcelScalr"),
        ("dtseries", cifti2.SeriesAxis(0, 1, 4), brain_axis(), "ConnDenseSeries"),
        ("pconn", parcel_axis(), parcel_axis(), "ConnParcels"),
    ],
)
def test_cifti_goes_back_out_in_the_same_format(tmp_path, kind, across, brain, intent):
    values = RANDOM.normal(size=(len(across), len(brain))).astype("f4")
    if kind == "pconn":
        np.fill_diagonal(values, 0)
    file = shaped_file(
        *first_row(read(write(tmp_path / f"x.{kind}.nii", cifti(values, across, brain))))
    )
    image = reopened(tmp_path, file)
    assert (file.suffix, image.nifti_header.get_intent()[0]) == (f".{kind}.nii", intent)
    assert_array_equal(image.get_fdata(), values)
    assert image.header.get_axis(1) == brain


def test_gifti_goes_back_out_as_a_file_for_each_hemisphere(tmp_path):
    left, right = RANDOM.normal(size=(2, 5)).astype("f4")
    path = archive(
        tmp_path / "x.zip", {"sub-1_hemi-L.gii": surface(left), "sub-1_hemi-R.gii": surface(right)}
    )
    weights = first_row(read(path))
    with zipfile.ZipFile(io.BytesIO(shaped_file(*weights).content)) as files:
        image = nib.GiftiImage.from_bytes(files.read("CortexRight.func.gii"))
    assert_array_equal(image.agg_data(), right)
    assert image.meta["AnatomicalStructurePrimary"] == "CortexRight"
    assert_array_equal(shaped(*weights).values[:, 0], [*left, *right])
