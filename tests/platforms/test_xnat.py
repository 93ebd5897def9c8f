import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support.imaging import connectomes, lower, nifti, text
from tests.support.platforms import Answer, page

TABLE = {"kind": "xnat_table", "source": "scanner", "columns": ["yob"]}
FILES = {"kind": "xnat_files", "source": "scanner", "resource": "FC"}
SUBJECTS = ["00", "01", "02", "03", "04"]
STACK = connectomes(5, 3)


def is_listing(request):
    return request.path.endswith("/files")


def store_matrices(xnat, parent=""):
    for number, matrix in enumerate(STACK[:4]):
        resource = f"/experiments/E{number}{parent}/resources"
        xnat.files[f"{resource}/FC/files/out/rest fc.tsv"] = text(matrix).encode()
        xnat.files[f"{resource}/FC/files/log.pdf"] = b"?"
        xnat.files[f"{resource}/OTHER/files/fc.tsv"] = b"?"


@pytest.mark.parametrize("pages", [True, False])
def test_a_listing_is_whole_whether_or_not_the_server_has_pages(lab, pages):
    lab.xnat.pages = pages
    dataset = lab.imported(**TABLE)
    assert (dataset.keys, dataset.columns) == ({"id": SUBJECTS}, ["yob"])
    assert dataset.values[:, 0].tolist() == [1990, 1991, 1992, 1993, 1994]


def test_the_password_is_sent_once_and_the_session_is_ended(lab):
    lab.imported(**TABLE)
    assert sum("authorization" in request.headers for request in lab.xnat.requests) == 1
    assert not lab.xnat.sessions


def test_experiments_are_keyed_by_their_subject(lab):
    age = "xnat:mrSessionData/age"
    dataset = lab.imported(**TABLE | {"data_type": "xnat:mrSessionData", "columns": [age]})
    assert (dataset.keys, dataset.cells(age)[4]) == ({"id": SUBJECTS}, "24")
    assert "no column 'iq'" in lab.error(**TABLE | {"columns": ["iq"]})


@pytest.mark.parametrize("refusal", [page(401), page(200), Answer("", 302, {"Location": "/login"})])
def test_an_expired_session_is_renewed(lab, refusal):
    lab.xnat.fail_next(refusal, when=lambda request: request.values.get("offset") == "2")
    assert lab.imported(**TABLE).keys == {"id": SUBJECTS}


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (page(200), "not data"),
        (page(403), "may read"),
        (page(500), "status 500"),
        (Answer({}), "not data"),
    ],
)
def test_an_error_page_is_never_taken_for_data(lab, answer, message):
    lab.xnat.fault = lambda request: answer if request.method == "GET" else None
    assert message in lab.error(**TABLE)


def test_a_refused_account_says_so(lab):
    assert "refused the source's account" in lab.error(**TABLE | {"source": "expired"})


@pytest.mark.parametrize(
    ("level", "parent"), [("session", ""), ("scans", "/scans/1"), ("assessors", "/assessors/A/out")]
)
def test_each_session_s_file_becomes_its_subject_s_row(lab, level, parent):
    store_matrices(lab.xnat, parent)
    dataset = lab.imported(**FILES, level=level, files="*.tsv")
    assert dataset.keys == {"id": SUBJECTS[:4]}
    assert_array_equal(dataset.values, lower(STACK[:4]))
    assert "no such file: '04_MR1'" in dataset.notices


def test_repeated_sessions_and_scans_are_keys(lab):
    lab.xnat.experiments[1] |= {"subject_label": "00", "label": "00_MR2"}
    for scan in "127":
        store_matrices(lab.xnat, f"/scans/{scan}")
    keys = lab.imported(**FILES, level="scans", scan_type="re*", files="*.tsv").keys
    assert keys["id"][:5] == ["00"] * 4 + ["02"]
    assert (keys["session"][:4], keys["run"][:4]) == (["00_MR1"] * 2 + ["00_MR2"] * 2, list("1212"))


def test_the_project_s_resources_give_tables_and_companions(lab):
    volumes = np.random.default_rng(0).normal(size=(5, 2, 2, 2))
    lab.xnat.files = {
        f"/experiments/E{n}/resources/FC/files/fa.nii": nifti(v) for n, v in enumerate(volumes)
    }
    lab.xnat.files["/projects/STUDY/resources/FC/files/m.nii"] = nifti(np.uint8(volumes[0] > 0))
    lab.xnat.files["/projects/STUDY/resources/FC/files/iq.csv"] = b"id,iq\na,100\nb,90\n"
    assert_array_equal(
        lab.imported(**FILES, companions={"mask": "FC/m.nii"}).values, volumes[:, volumes[0] > 0]
    )
    assert lab.imported(**FILES, level="project", files="iq.csv").values.tolist() == [[100], [90]]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"URI": "{elsewhere}/data/files/a.tsv"}, "outside its own API"),
        ({"URI": "//{host}/data/files/a.tsv"}, "outside its own API"),
        ({"URI": "@{host}/data/files/a.tsv"}, "outside its own API"),
        ({"URI": "/data/%2e%2e/app/files/a.tsv"}, "outside its own API"),
        ({"digest": "0" * 32}, "size or checksum"),
        ({"Size": "5"}, "size or checksum"),
        ({"Size": "9000000"}, "over the limit"),
    ],
)
def test_a_listing_that_does_not_hold_fails_the_import(lab, entry, message):
    store_matrices(lab.xnat)
    url = lab.elsewhere.url
    entry = {k: v.format(elsewhere=url, host=url.removeprefix("http://")) for k, v in entry.items()}
    row = lab.xnat.entry(next(iter(lab.xnat.files))) | entry
    lab.xnat.fail_next(Answer({"ResultSet": {"Result": [row]}}), when=is_listing)
    assert message in lab.error(**FILES, files="*.tsv")


def test_a_redirect_never_carries_the_session_on(lab):
    store_matrices(lab.xnat)
    moved = Answer("", 302, {"Location": lab.elsewhere.url})
    lab.xnat.fault = lambda request: moved if request.path.endswith(".tsv") else None
    assert "redirect" in lab.error(**FILES, files="*.tsv")


def test_a_resource_that_the_server_does_not_list_is_never_put_in_a_path(lab):
    assert "Check `resource`" in lab.error(**FILES | {"resource": "../../OTHER"})
    assert not any("OTHER" in request.path for request in lab.xnat.requests)
