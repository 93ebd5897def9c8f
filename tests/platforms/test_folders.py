import os
from uuid import uuid4

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support.imaging import connectomes, lower, npy, text, write

SHARE = {"kind": "folder", "source": "share"}
STACK = connectomes(3, 4)


@pytest.fixture
def study(lab):
    (folder := lab.share / uuid4().hex).mkdir()
    for number, matrix in enumerate(STACK):
        (folder / f"sub-{number}/func").mkdir(parents=True)
        write(folder / f"sub-{number}/func/sub-{number}_relmat.tsv", text(matrix))
    write(folder / "report.html", "<html>")
    return folder


def test_a_file_larger_than_any_upload_is_read_and_outlives_its_original(lab, study):
    values = np.random.default_rng(0).normal(size=(3, 20_000))
    path = write(study / "x.npy", npy(values))
    write(study / "ids.txt", "a\nb\nc\n")
    companions = {"subjects": f"{study.name}/ids.txt"}
    dataset = lab.imported(**SHARE, path=f"{study.name}/x.npy", companions=companions)
    path.unlink()
    assert_array_equal(dataset.values, values)
    assert dataset.keys == {"id": list("abc")}
    assert lab.api.get(f"/v1/datasets/{dataset.id}").json()["n_columns"] == 20_000


def test_a_folder_is_read_like_an_archive_through_links_that_stay_inside(lab, study):
    (study / "sub-1").rename(moved := lab.share / f"{study.name}-moved")
    (study / "sub-1").symlink_to(moved)
    (study / "sub-0/loop").symlink_to(study)
    dataset = lab.imported(**SHARE, path=study.name)
    assert dataset.keys == {"id": ["sub-0", "sub-1", "sub-2"]}
    assert_array_equal(dataset.values, lower(STACK))
    assert "report.html" in dataset.notices


def test_no_path_or_link_leads_out_and_none_tells_what_exists_there(lab, study):
    outside = write(lab.share.with_name("share-next-door.csv"), "id,a\n1,2\n")
    (study / "file.csv").symlink_to(outside)
    (study / "folder").symlink_to(outside.parent)
    inside = f"{study.name}/sub-0/func/sub-0_relmat.tsv"
    paths = [
        str(outside),
        f"../{outside.name}",
        f"{study.name}/file.csv",
        f"{study.name}/folder/{outside.name}",
        "absent.csv",
    ]
    details = set()
    for path in paths:
        for request in ({"path": path}, {"path": inside, "companions": {"regions": path}}):
            answer = lab.api.post("/v1/imports", json=SHARE | request)
            assert answer.status_code == 422
            details.add(answer.json()["detail"].replace(path[:80], "PATH"))
    assert len(details) == 1


def test_links_out_of_a_folder_are_not_followed(lab, study, tmp_path):
    outside = write(tmp_path / "sub-9_relmat.tsv", text(STACK[0]))
    (study / "sub-9").symlink_to(tmp_path)
    dataset = lab.imported(**SHARE, path=study.name)
    assert len(dataset.values) == 3
    assert "sub-9' leads out" in dataset.notices
    (study / outside.name).symlink_to(outside)
    assert "links that lead out" in lab.error(**SHARE, path=study.name)


def test_a_pipe_or_a_damaged_file_fails_the_import(lab, study):
    os.mkfifo(study / "pipe.csv")
    assert "not a regular file" in lab.error(**SHARE, path=f"{study.name}/pipe.csv")
    write(study / "x.npy", npy(STACK)[:-9])
    assert "cut short" in lab.error(**SHARE, path=f"{study.name}/x.npy")
