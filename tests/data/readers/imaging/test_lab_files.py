"""Public files as their tools wrote them. Expected figures are from the data's own README."""

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal

from crossmode.errors import InvalidInputError
from tests.support.imaging import archive, connectomes, keys, lower, npy, read, write

SCHAEFER = "templateflow/tpl-MNI152NLin2009cAsym_atlas-Schaefer2018_desc-{}Networks_dseg.tsv"


@pytest.fixture
def lab(shared_data):
    return shared_data / "lab-files"


def packed(folder, path):
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    return archive(
        path, {str(file.relative_to(folder.parent)): file.read_bytes() for file in files}
    )


def cell(dataset, row, name):
    return dataset.values[row, dataset.positions[name]]


def test_abide_matrices_equal_the_stacked_connectivity(shared_data, tmp_path):
    stacked = read(shared_data / "abide/connectivity.npz")
    assert (stacked.values.shape, stacked.values.dtype) == ((871, 6105), np.float32)
    assert stacked.labels.geometry.regions[:3] == ["10", "11", "12"]
    matrices = read(packed(shared_data / "abide/matrices", tmp_path / "x.zip"))
    rows = [keys(stacked)["id"].index(subject) for subject in keys(matrices)["id"]]
    assert len(rows) == 20
    assert_allclose(matrices.values, stacked.values[rows], atol=1e-7)


def test_abide_time_series_reproduce_its_matrices(shared_data, tmp_path):
    path = packed(shared_data / "abide/timeseries", tmp_path / "x.tar")
    dataset = read(path, connectivity="ledoit_wolf")
    ids = keys(dataset)["id"]
    assert ids == ["OHSU_0050153", "Pitt_0050003", "Pitt_0050053", "Trinity_0050234"]
    files = [shared_data / f"abide/matrices/{subject[-5:]}_ho_correlation.mat" for subject in ids]
    expected = lower([scipy.io.loadmat(file)["connectivity"] for file in files])
    assert_allclose(dataset.values, expected, atol=1e-12, rtol=0)
    assert dataset.columns == np.load(shared_data / "abide/connectivity.npz")["columns"].tolist()


def test_giga_connectome_has_one_subject_with_sessions_and_runs(lab, tmp_path):
    path = packed(lab / "giga-connectome", tmp_path / "x.zip")
    dataset = read(path)
    assert dataset.values.shape == (3, 4950)
    assert keys(dataset) == {
        "id": ["sub-1"] * 3,
        "session": ["timepoint1", "timepoint1", "timepoint2"],
        "run": ["01", "02", "01"],
    }
    assert_allclose(cell(dataset, slice(3), "1~0"), [0.48046985, 0.5485614, 0.24132496])
    assert_allclose(cell(dataset, slice(3), "99~0"), [0.5200146, 0.59213316, 0.20189245])
    geometry = read(path, regions=lab / SCHAEFER.format("100Parcels7")).labels.geometry
    assert geometry.regions[0] == "7Networks_LH_Vis_1"
    assert (geometry.networks.count("Default"), geometry.networks.count("Limbic")) == (24, 5)


def test_a_giga_connectome_matrix_by_itself_is_one_row(lab):
    dataset = read(min((lab / "giga-connectome").glob("*.tsv")))
    assert (dataset.values.shape, keys(dataset)["id"]) == ((1, 4950), ["sub-1"])


def test_atlas_tables_give_region_names_and_networks(lab, tmp_path):
    def geometry(name, size):
        path = write(tmp_path / "x.npy", npy(connectomes(1, size)))
        return read(path, regions=lab / name).labels.geometry

    schaefer = geometry(SCHAEFER.format("400Parcels17"), 400)
    assert (schaefer.regions[-1], len(set(schaefer.networks))) == ("17Networks_RH_TempPar_10", 16)
    xcp_d = geometry("atlaspack/atlas-4S156Parcels_dseg.tsv", 156)
    assert (xcp_d.regions[0], xcp_d.regions[100]) == ("LH_Vis_1", "LH-Pu")
    assert (xcp_d.networks[0], xcp_d.networks.count(None)) == ("Vis", 56)


def test_matlab_73_arrays_have_matlab_s_orientation(lab):
    first, second = lab / "mat73/testfile1.mat", lab / "mat73/testfile15.mat"
    assert_array_equal(read(first, variable="data.arr_two_three").values, [[1, 2], [3, 4], [5, 6]])
    assert read(first, variable="secondvar").values.shape == (1, 4)
    assert np.count_nonzero(read(first, variable="data.sparse_").values) == 2
    square = read(second, variable="x_10_10").values
    assert (square[0, 1], square[1, 0]) == (0.4985979986752226, 0.7899455021878193)
    for path, variable in ((first, None), (second, None), (second, "x_0_10")):
        with pytest.raises(InvalidInputError, match=r"options\.variable") as refusal:
            read(path, variable=variable)
        assert "#refs#" not in refusal.value.detail


def test_the_fourth_axis_of_an_fmri_run_is_time_and_not_people(lab):
    path = lab / "nitime/fmri1.nii.gz"
    dataset = read(path)
    assert dataset.values.shape == (1, 10 * 10 * 18 * 40)
    assert cell(dataset, 0, "voxel_5_5_9@0") == 676
    assert read(path, content="table").values.shape == (40, 1800)
    with pytest.raises(InvalidInputError, match="different grids"):
        read(path, mask=lab / "modelarrayio/group_mask_FA.nii.gz")


def test_a_folder_of_images_with_its_mask_gives_a_matrix(lab, tmp_path):
    path = packed(lab / "modelarrayio", tmp_path / "x.tar.gz")
    for companions in ({}, {"subjects": lab / "modelarrayio/cohort_FA.csv"}):
        dataset = read(path, **companions)
        assert dataset.values.shape == (20, 257)
        assert keys(dataset)["id"] == [f"sub-{number:02d}" for number in range(1, 21)]
        assert_allclose(cell(dataset, [0, 19], "voxel_5_5_5"), [0.866382, 0.070079], atol=1e-6)
        assert (dataset.values == 0).sum(axis=1)[[0, 1, 19]].tolist() == [70, 56, 70]


def test_images_and_their_cohort_run_as_a_job_through_a_server(lab, tmp_path, server):
    images = packed(lab / "modelarrayio/FA", tmp_path / "FA.zip")
    mask = lab / "modelarrayio/group_mask_FA.nii.gz"
    parts = {"file": (images.name, images.read_bytes()), "mask": (mask.name, mask.read_bytes())}
    x = server.client.post("/v1/datasets", files=parts).json()
    assert (x["n_rows"], x["n_columns"], x["geometry"]) == (20, 257, "voxels")
    y = {"dataset": server.client.upload(lab / "modelarrayio/cohort_FA.csv"), "columns": ["age"]}
    spec = {
        "analysis": "predict",
        "x": {"dataset": x["id"]},
        "y": y,
        "models": [{"method": "ridge"}],
    }
    assert server.client.run(spec | {"cv": {"scheme": "kfold", "splits": 4}})["n_subjects"] == 20
