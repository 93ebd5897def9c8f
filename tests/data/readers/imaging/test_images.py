import gzip

import nibabel as nib
import numpy as np
import pytest
from nibabel import cifti2
from numpy.testing import assert_allclose, assert_array_equal

from crossmode.errors import InvalidInputError
from tests.support.imaging import (
    AFFINE,
    archive,
    brain_axis,
    cifti,
    connectomes,
    keys,
    lower,
    nifti,
    parcel_axis,
    read,
    surface,
    text,
    write,
)

RANDOM = np.random.default_rng(0)
VOLUMES = RANDOM.normal(size=(4, 5, 6, 12)).astype("f4")
MASK = (RANDOM.random((4, 5, 6)) < 0.5).astype("u1")
ATLAS = RANDOM.choice(np.array([0, 3, 7, 20], "i2"), size=(4, 5, 6))


def region_means(volumes):
    return np.array(
        [np.nanmean(volumes[label == ATLAS], axis=0, dtype=float) for label in (3, 7, 20)]
    ).T


def test_a_4d_image_with_a_mask_gives_a_row_for_each_volume(tmp_path):
    path = write(tmp_path / "all.nii.gz", gzip.compress(nifti(VOLUMES)))
    subjects = write(tmp_path / "s.txt", "\n".join("abcdefghijkl"))
    dataset = read(path, mask=write(tmp_path / "m.nii", nifti(MASK)), subjects=subjects)
    assert_array_equal(dataset.values, VOLUMES[MASK > 0].T)
    assert dataset.values.dtype == np.float32
    assert dataset.columns[0] == "voxel_{}_{}_{}".format(*np.argwhere(MASK)[0])
    assert keys(dataset) == {"id": list("abcdefghijkl")}


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("endianness", "<>")
def test_scaled_integers_read_as_nibabel_reads_them(tmp_path, kind, endianness):
    header = kind.header_class(endianness=endianness)
    kind(VOLUMES + 1000, AFFINE, header, dtype="i2").to_filename(path := tmp_path / "x.nii")
    assert_allclose(read(path).values, nib.load(path).get_fdata().reshape(-1, 12).T, rtol=1e-12)


@pytest.mark.parametrize(
    "listed", ["index\tname\n20\tC\n3\tA\n7\tB\n9\tD\n", "0 None\n3 A\n7 B\n20 C\n", "A\nB\nC"]
)
def test_an_atlas_in_the_archive_gives_named_region_means(tmp_path, listed):
    volumes = np.where(RANDOM.random(VOLUMES.shape) < 0.1, np.nan, VOLUMES)[..., :3]
    members = {f"con_{n}.nii": nifti(volumes[..., n]) for n in range(3)}
    members |= {"my_atlas.nii": nifti(ATLAS), "regions.txt": listed}
    dataset = read(archive(tmp_path / "x.zip", members))
    assert dataset.columns == list("ABC")
    assert_allclose(dataset.values, region_means(volumes))


def test_4d_images_with_an_atlas_give_connectivity_and_with_a_mask_keep_their_time(tmp_path):
    runs = [VOLUMES[..., :6], VOLUMES[..., 6:]]
    path = archive(
        tmp_path / "x.tar", {f"sub-{n}_bold.nii": nifti(run) for n, run in enumerate(runs)}
    )
    edges = read(path, atlas=write(tmp_path / "a.nii", nifti(ATLAS)))
    assert edges.columns == ["7~3", "20~3", "20~7"]
    assert_allclose(edges.values, lower([np.corrcoef(region_means(run).T) for run in runs]))
    voxels = read(path, mask=write(tmp_path / "m.nii", nifti(MASK)))
    assert_array_equal(voxels.values, [run[MASK > 0].ravel() for run in runs])


def test_an_fmriprep_folder_gives_connectivity_without_its_confounds(tmp_path):
    motion, members = RANDOM.normal(size=(12, 2)), {}
    for stem in ("sub-1/func/sub-1_task-rest", "sub-2/func/sub-2_task-rest"):
        members[f"{stem}_space-MNI_desc-preproc_bold.nii.gz"] = gzip.compress(nifti(VOLUMES))
        members[f"{stem}_space-MNI_desc-brain_mask.nii"] = nifti(MASK)
        members[f"{stem}_space-MNI_boldref.nii"] = nifti(VOLUMES[..., 0])
        members[f"{stem}_desc-confounds_timeseries.tsv"] = text(motion, ["csf", "a_comp_cor_00"])
    atlas = write(tmp_path / "a.nii", nifti(ATLAS))
    dataset = read(archive(tmp_path / "x.zip", members), atlas=atlas, confound_columns=["csf"])
    series, design = region_means(VOLUMES), np.column_stack([np.ones(12), motion[:, 0]])
    expected = np.corrcoef((series - design @ np.linalg.lstsq(design, series)[0]).T)
    assert_allclose(dataset.values, lower([expected] * 2))


def test_a_background_of_nan_is_left_out(tmp_path):
    path = write(tmp_path / "x.nii", nifti(np.where(MASK[..., None], VOLUMES, np.nan)))
    assert_array_equal(read(path).values, VOLUMES[MASK > 0].T)


@pytest.mark.parametrize(
    ("role", "content", "message"),
    [
        ("mask", nifti(MASK[1:]), "4 × 5 × 6 voxels against 3 × 5 × 6"),
        ("mask", nifti(MASK, AFFINE * [-1, 1, 1, 1]), "different grids: affine"),
        ("mask", nifti(MASK * 0), "has no voxel"),
        ("mask", b"text" * 200, "not a NIfTI image"),
        ("atlas", nifti(VOLUMES[..., 0]), "not whole numbers"),
        ("atlas", nifti(VOLUMES), "12 volumes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mask_or_atlas_that_does_not_fit_is_refused(tmp_path, role, content, message):
    with pytest.raises(InvalidInputError, match=message):
        read(
            write(tmp_path / "x.nii", nifti(VOLUMES)), **{role: write(tmp_path / "c.nii", content)}
        )


def test_images_of_one_archive_must_share_a_grid(tmp_path):
    members = {"1.nii": nifti(VOLUMES[..., 0]), "2.nii": nifti(VOLUMES[..., 1], np.eye(4))}
    with pytest.raises(InvalidInputError, match="different grids"):
        read(archive(tmp_path / "x.zip", members))


def test_a_dscalar_file_has_a_row_for_each_map(tmp_path):
    values = RANDOM.normal(size=(2, 6)).astype("f4")
    content = cifti(
        values, cifti2.ScalarAxis(["sub-01_thickness", "sub-02_thickness"]), brain_axis()
    )
    dataset = read(write(tmp_path / "all.dscalar.nii", content))
    assert_array_equal(dataset.values, values)
    assert dataset.columns[3:5] == ["CortexLeft_5", "ThalamusLeft_0_1_1"]
    assert keys(dataset) == {"id": ["sub-01", "sub-02"]}


def test_pconn_and_ptseries_files_give_the_same_edges(tmp_path):
    series, parcels = RANDOM.normal(size=(2, 20, 3)), parcel_axis()
    members = {}
    for number, each in enumerate(series):
        members[f"{number}.pconn.nii"] = cifti(np.corrcoef(each.T), parcels, parcels)
        members[f"{number}.ptseries.nii"] = cifti(each, cifti2.SeriesAxis(0, 2, 20), parcels)
    for files in ("*.pconn.nii", "*.ptseries.nii"):
        dataset = read(archive(tmp_path / "x.zip", members), files=files)
        assert dataset.columns == ["M1~V1", "Th~V1", "Th~M1"]
        assert_allclose(dataset.values, lower([np.corrcoef(each.T) for each in series]))


def test_cifti_files_must_cover_the_same_greyordinates(tmp_path):
    axes = {"1.dscalar.nii": brain_axis()[:3], "2.dscalar.nii": brain_axis()[1:4]}
    members = {
        name: cifti(np.ones((1, 3)), cifti2.ScalarAxis(["x"]), axis) for name, axis in axes.items()
    }
    with pytest.raises(InvalidInputError, match="same places"):
        read(archive(tmp_path / "x.zip", members))


def test_a_dense_connectome_is_refused(tmp_path):
    content = cifti(connectomes(1, 6)[0], brain_axis(), brain_axis())
    with pytest.raises(InvalidInputError, match="Parcellate"):
        read(write(tmp_path / "x.dconn.nii", content))


@pytest.mark.parametrize(
    ("name", "sides"),
    [("sub-{}_hemi-{}_thickness.shape.gii", "LR"), ("{}/{}.thick.gii", ["lh", "rh"])],
)
def test_gifti_hemispheres_share_a_row(tmp_path, name, sides):
    values = RANDOM.normal(size=(2, 2, 5)).astype("f4")
    members = {
        name.format(n, sides[side]): surface(values[n, side]) for side in (1, 0) for n in (0, 1)
    }
    dataset = read(archive(tmp_path / "x.zip", members))
    assert_array_equal(dataset.values, values.reshape(2, 10))
    assert dataset.columns[4:6] == ["CortexLeft_4", "CortexRight_0"]
    del members[name.format(1, sides[0])]
    with pytest.raises(InvalidInputError, match="differ in size"):
        read(archive(tmp_path / "x.zip", members))


def test_gifti_never_reads_values_from_another_file(tmp_path):
    write(tmp_path / "raw", np.ones(5, "f4").tobytes())
    content = surface(np.ones(5)).replace(b"GZipBase64Binary", b"ExternalFileBinary")
    content = content.replace(b'ExternalFileName=""', b'ExternalFileName="raw"')
    with pytest.raises(InvalidInputError, match="another file"):
        read(write(tmp_path / "x.func.gii", content))


@pytest.mark.parametrize("encoding", ["ASCII", "B64BIN", "B64GZ"])
@pytest.mark.parametrize("ordering", "CF")
@pytest.mark.parametrize("dtype", ["f4", "i4", "u1"])
def test_gifti_reads_as_nibabel_reads_it(tmp_path, encoding, ordering, dtype):
    values = RANDOM.uniform(0, 99, size=(7, 3)).astype(dtype)
    array = nib.gifti.GiftiDataArray(values, encoding=encoding, ordering=ordering)
    meta = nib.gifti.GiftiMetaData(AnatomicalStructurePrimary="Cerebellum")
    nib.save(nib.gifti.GiftiImage(meta=meta, darrays=[array]), path := tmp_path / "x.func.gii")
    dataset = read(path)
    assert_array_equal(dataset.values, nib.load(path).darrays[0].data.T)
    assert dataset.columns[6] == "Cerebellum_6"


def test_gifti_may_be_big_endian(tmp_path):
    values = RANDOM.normal(size=(2, 5)).astype("f4")
    content = surface(*values.byteswap()).replace(b"LittleEndian", b"BigEndian")
    assert_array_equal(read(write(tmp_path / "x.func.gii", content)).values, values)
