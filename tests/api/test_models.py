import io
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sqlalchemy import select

from crossmode.analyses.model_file import read_model
from crossmode.store import results, schema
from tests.support.small_study import FEATURES, TARGETS, X, Y, as_csv, rows_of

NEW = np.array([[0.5, -1, 2, 0]])


@pytest.fixture
def model(job):
    return f"/v1/models/{job['models'][0]['id']}"


def predict(api, model, **options):
    dataset = api.upload(as_csv(NEW[:, ::-1], FEATURES[::-1], ["new"]))
    answer = api.post(f"{model}/predictions", json={"x": {"dataset": dataset}}, **options)
    assert answer.status_code == 201, answer.text
    return answer


def test_a_model_says_where_it_came_from(api, study, job, model):
    card = api.get(model).json()
    assert (card["method"], card["features"], card["targets"]) == ("ols", FEATURES, TARGETS)
    origin = card["provenance"]
    assert (origin["spec"], origin["versions"]["numpy"]) == (job["spec"], np.__version__)
    assert origin["datasets"][study.x] == api.get(f"/v1/datasets/{study.x}").json()["digest"]
    assert [item["name"] for item in api.get("/v1/models?method=ols").json()["items"]] == ["ols"]
    assert read_model(io.BytesIO(api.get(f"{model}/file").content))[0].card.name == "ols"


def test_a_model_exports_the_coefficients_of_least_squares(api, model):
    rows = rows_of(api.get(f"{model}/tables/coefficients"))
    found = [row["coefficient"] for row in rows if row["variable"] in FEATURES]
    expected = LinearRegression().fit(X, Y).coef_
    np.testing.assert_allclose(sorted(map(float, found)), np.sort(expected, axis=None))


def test_one_new_subject_is_predicted_and_the_answer_is_stored(api, model):
    made = predict(api, model)
    place = made.headers["Location"]
    rows = rows_of(api.get(f"{place}/table?format=csv"))
    assert [(row["id"], row["target"]) for row in rows] == [("new", name) for name in TARGETS]
    expected = LinearRegression().fit(X, Y).predict(NEW)[0]
    np.testing.assert_allclose([float(row["predicted"]) for row in rows], expected)
    assert rows_of(api.get(f"{place}/tables/rows"))[0]["used"] == "true"
    assert api.get("/v1/predictions").json()["items"] == [made.json()]
    assert api.delete(place).status_code == 204
    assert api.get(f"{place}/table").status_code == 404


def test_a_prediction_sent_again_with_its_idempotency_key_is_stored_once(api, model):
    key = {"Idempotency-Key": "once"}
    first = predict(api, model, headers=key).json()
    assert api.post(f"{model}/predictions", json=first["request"], headers=key).json() == first


def test_a_stored_result_reads_back_and_what_is_drawn_from_it_is_made_once(api, keyed_server, job):
    with keyed_server.open_store() as store:
        row = results.finished_job(store, api.project, job["id"])
        result = results.load_result(store, row)
        assert (list(result.tables), result.provenance.spec) == (job["tables"], job["spec"])
        assert result.tables["summary"]["target"].to_pylist() == TARGETS
        assert results.cached(store, row, "report", lambda: b"first") == b"first"
        assert results.cached(store, row, "report", lambda: b"second") == b"first"


def test_deleting_a_model_removes_its_predictions_and_keeps_the_jobs_tables(api, job, model):
    prediction = predict(api, model).headers["Location"]
    assert api.delete(model).status_code == 204
    assert [api.get(place).status_code for place in (model, prediction)] == [404, 404]
    assert api.job(job["id"])["models"] == []
    assert len(rows_of(api.get(f"/v1/jobs/{job['id']}/tables/summary"))) == 2


def test_deleting_a_job_removes_all_that_came_of_it(api, keyed_server, job, model):
    owners = (job["id"], predict(api, model).json()["id"])

    def chunks_left():
        with keyed_server.open_store() as store, store.reading() as connection:
            paths = connection.scalars(select(schema.chunks.c.path))
            return {path.split("/")[0] for path in paths} & set(owners)

    assert chunks_left() == set(owners)
    assert api.delete(f"/v1/jobs/{job['id']}").status_code == 204
    assert chunks_left() == set()
    for kind in ("jobs", "models", "predictions", "metrics"):
        assert api.get(f"/v1/{kind}").json()["items"] == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux records a process's peak")
def test_a_large_models_tables_arrive_whole_and_are_never_held_by_the_api(launch):
    """Its 2 million coefficients take over 100 MB as a table, or as CSV."""
    server, random, files = launch.serve(), np.random.default_rng(0), {}
    api = server.client
    for side, width in (("x", 40_000), ("y", 50)):
        np.save(file := io.BytesIO(), random.normal(size=(12, width)))
        files[side] = {"dataset": api.upload(file.getvalue(), f"{side}.npy")}
    models = [{"method": "ridge", "alpha": 1}]
    job = api.run({"analysis": "predict", **files, "models": models, "cv": {"splits": 1}})
    place = f"/v1/models/{job['models'][0]['id']}/tables/coefficients"
    before = _peak_kilobytes(server.process.pid)
    with api.stream("GET", place) as answer:
        assert sum(part.count(b"\n") for part in answer.iter_bytes()) == 1 + 50 * 40_001
    page = api.get(place, params={"format": "json", "cursor": 50 * 40_001 - 1}).json()
    assert (len(page["items"]), page["total"], page["next_cursor"]) == (1, 50 * 40_001, None)
    assert _peak_kilobytes(server.process.pid) - before < 40_000
    assert api.get(f"{place}s").status_code == 404


def _peak_kilobytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
