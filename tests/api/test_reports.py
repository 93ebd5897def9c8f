import csv
import gzip
import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import nibabel
import numpy as np
import pytest

from crossmode.store import results
from tests.support.imaging import AFFINE, nifti
from tests.support.small_study import IDS, Study, as_csv, rows_of

EDGES = ["b~a", "c~a", "c~b"]


@pytest.fixture(scope="module")
def client(server):
    return server.client


@pytest.fixture(scope="module")
def job(client):
    return client.run(Study.uploaded(client).spec(name="<script>alert(1)</script>"))


@pytest.fixture(scope="module")
def trait():
    return np.random.default_rng(1).normal(size=(len(IDS), 1))


@pytest.fixture(scope="module")
def connectomes(client, trait):
    x = np.random.default_rng(2).normal(size=(len(IDS), 3)) + trait * [0, 3, 0]
    return Study(client.upload(as_csv(x, EDGES)), client.upload(as_csv(trait, ["=1+1"])))


def matrix_of(answer):
    header, *rows = csv.reader(io.StringIO(answer.raise_for_status().text))
    return {
        f"{row[0]}~{name}": cell for row in rows for name, cell in zip(header, row, strict=True)
    }


def test_the_report_is_made_once_and_kept_until_its_job_is_deleted(api, keyed_server):
    job = api.run(Study.uploaded(api).spec())
    url = f"/v1/jobs/{job['id']}/report"
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(api.get, [url] * 3))
    assert {answer.raise_for_status().text for answer in answers} == {api.get(url).text}
    assert "Both scores can be predicted" in answers[0].text
    with keyed_server.open_store() as store:
        key = f"{version('crossmode')}/report.html"
        assert results.from_cache(store, job, key) == answers[0].content
        api.delete(f"/v1/jobs/{job['id']}").raise_for_status()
        assert results.from_cache(store, job, key) is None
    assert api.get(url).status_code == 404


def test_another_project_sees_nothing_of_a_report_that_is_already_made(api, keyed_server):
    job = api.run(Study.uploaded(api).spec())
    api.get(f"/v1/jobs/{job['id']}/figures").raise_for_status()
    other = {"Authorization": f"Bearer {keyed_server.create_key(f'{api.project}x')}"}
    paths = [f"jobs/{job['id']}/{part}" for part in ("report", "figures", "archive", "weights")]
    for path in [
        *paths,
        f"jobs/{job['id']}/figures/accuracy",
        f"models/{job['models'][0]['id']}/weights",
    ]:
        answer = api.get(f"/v1/{path}", headers=other)
        assert (answer.status_code, "There is no" in answer.json()["detail"]) == (404, True)


def test_reports_and_figures_may_run_nothing_and_be_framed_only_by_the_service(client, job):
    for part in ("report", "figures/accuracy"):
        answer = client.get(f"/v1/jobs/{job['id']}/{part}").raise_for_status()
        policy = answer.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'self'" in policy
        assert "script-src" not in policy
        assert "content-disposition" not in answer.headers
    saved = client.get(f"/v1/jobs/{job['id']}/report?download=true")
    assert saved.headers["content-disposition"] == f'attachment; filename="{job["id"]}.html"'


def test_a_listed_figure_comes_in_three_formats(client, job):
    url = f"/v1/jobs/{job['id']}/figures"
    assert [item["name"] for item in client.get(url).json()["items"]] == [
        "accuracy",
        "correlation",
        "predictions",
    ]
    for format, media_type, start in (
        ("svg", "image/svg+xml", b"<?xml"),
        ("png", "image/png", b"\x89PNG"),
        ("pdf", "application/pdf", b"%PDF"),
    ):
        answer = client.get(f"{url}/accuracy", params={"format": format})
        assert (answer.headers["content-type"], answer.content[: len(start)]) == (media_type, start)


def test_what_a_job_lacks_is_refused_with_what_it_has(client, job):
    url = f"/v1/jobs/{job['id']}"
    for path, status, hint in (
        (f"{url}/figures/edges-1", 404, "'accuracy'"),
        (f"{url}/figures/accuracy?format=gif", 422, "svg"),
        (f"{url}/weights", 404, "/v1/models/"),
        (f"/v1/models/{job['models'][0]['id']}/weights", 404, "plain table"),
    ):
        answer = client.get(path)
        assert (answer.status_code, hint in answer.json()["detail"]) == (status, True)


def test_a_job_with_no_result_has_no_report(client):
    job_id = client.submit(Study.uploaded(client).long_spec())
    client.post(f"/v1/jobs/{job_id}/cancel").raise_for_status()
    for part in ("report", "figures", "archive"):
        assert client.get(f"/v1/jobs/{job_id}/{part}").status_code == 409


@pytest.mark.parametrize("analysis", ["predict", "associate"])
def test_the_archive_holds_every_table_and_its_spec_reruns_to_the_same_bytes(client, analysis):
    def files(spec):
        job = client.run(spec)
        archive = zipfile.ZipFile(io.BytesIO(client.get(f"/v1/jobs/{job['id']}/archive").content))
        return job, {name: archive.read(name) for name in archive.namelist()}

    spec = Study.uploaded(client).spec(analysis=analysis, cv={"splits": 3}, permutations=20, seed=7)
    job, first = files({name: value for name, value in spec.items() if name != "models"})
    assert set(first) == {
        "spec.json",
        "provenance.json",
        *(f"tables/{t}.csv" for t in job["tables"]),
    }
    for table in job["tables"]:
        assert (
            first[f"tables/{table}.csv"]
            == client.get(f"/v1/jobs/{job['id']}/tables/{table}").content
        )
    assert files(json.loads(first["spec.json"]))[1] == first


def test_a_components_weights_come_back_as_the_matrix(client, connectomes):
    spec = {
        "analysis": "associate",
        "x": {"dataset": connectomes.x},
        "y": {"dataset": connectomes.y},
    }
    url = f"/v1/jobs/{client.run(spec | {'permutations': 99, 'bootstraps': 50})['id']}"
    matrix = matrix_of(client.get(f"{url}/weights", params={"measure": "salience"}))
    for row in rows_of(client.get(f"{url}/tables/x_weights")):
        first, second = row["variable"].split("~")
        assert float(matrix[f"{second}~{first}"]) == float(row["salience"])
    kept = matrix_of(client.get(f"{url}/weights", params={"fdr": 0.001}))
    assert [edge for edge in EDGES if kept[edge]] == ["c~a"]
    assert "for the first 1" in client.get(f"{url}/weights?component=2").json()["detail"]


def test_a_models_coefficients_are_those_of_least_squares(client, connectomes, trait):
    x = np.random.default_rng(2).normal(size=(len(IDS), 3)) + trait * [0, 3, 0]
    expected = np.linalg.lstsq(np.column_stack([x, np.ones(len(x))]), trait[:, 0])[0][:3]
    url = f"/v1/models/{client.run(connectomes.spec())['models'][0]['id']}/weights"
    matrix = matrix_of(client.get(url, params={"measure": "coefficient", "target": "=1+1"}))
    assert [float(matrix[edge]) for edge in EDGES] == pytest.approx(expected)
    assert client.get(url, params={"target": "other"}).status_code == 422


def test_a_models_pattern_comes_back_as_an_image_in_the_inputs_space(client, connectomes, trait):
    volumes = np.random.default_rng(3).normal(size=(3, 2, 2, len(IDS)))
    volumes[2, 0, 1] += 5 * trait[:, 0]
    images = client.upload(nifti(volumes), "maps.nii")
    job = client.run(connectomes.spec(x={"dataset": images}, join="position"))
    answer = client.get(f"/v1/models/{job['models'][0]['id']}/weights").raise_for_status()
    image = nibabel.Nifti1Image.from_bytes(gzip.decompress(answer.content))
    assert np.allclose(image.affine, AFFINE)
    assert np.argwhere(image.get_fdata() > 3).tolist() == [[2, 0, 1]]
