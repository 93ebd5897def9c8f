import io
import json

import numpy as np
import pyarrow.parquet
import pytest
from sklearn.linear_model import LinearRegression

from tests.support.service import eventually
from tests.support.small_study import IDS, TARGETS, X, Y, as_csv, rows_of


def test_a_job_is_accepted_with_its_defaults_and_waited_for(api, study):
    answer = api.post("/v1/jobs", json=study.spec(cv={"scheme": "shuffle"}, name="First"))
    assert answer.status_code == 202
    assert answer.json()["spec"]["cv"]["splits"] == 100
    assert answer.json()["request"] == study.spec(cv={"scheme": "shuffle"}, name="First")
    job = api.get(answer.headers["Location"], params={"wait": 100}).json()
    assert (job["status"], job["progress"], job["error"]) == ("succeeded", 1, None)
    assert (job["name"], job["n_subjects"], job["spec"]) == ("First", 40, answer.json()["spec"])
    assert {"summary", "metrics", "predictions", "splits", "rows"} <= set(job["tables"])
    assert [model["name"] for model in job["models"]] == ["ols"]


def test_stored_predictions_are_those_of_scikit_learn_on_the_stored_splits(api, job):
    rows = rows_of(api.get(f"/v1/jobs/{job['id']}/tables/predictions?format=csv"))
    rows = [row for row in rows if (row["split"], row["target"]) == ("1", "speed")]
    test = [IDS.index(row["id"]) for row in rows]
    fitted = LinearRegression().fit(np.delete(X, test, 0), np.delete(Y[:, 1], test))
    assert len(test) == 10
    np.testing.assert_allclose([float(row["predicted"]) for row in rows], fitted.predict(X[test]))


def test_every_format_holds_the_same_table(api, job):
    place = f"/v1/jobs/{job['id']}/tables/predictions"
    parquet = pyarrow.parquet.read_table(io.BytesIO(api.get(f"{place}?format=parquet").content))
    paged, cursor = [], "0"
    while cursor:
        page = api.get(place, params={"format": "json", "limit": 30, "cursor": cursor}).json()
        paged, cursor = paged + page["items"], page["next_cursor"]
    assert (page["total"], page["columns"]) == (80, parquet.column_names)
    assert paged == parquet.to_pylist()
    in_csv = [float(row["predicted"]) for row in rows_of(api.get(place))]
    assert in_csv == parquet["predicted"].to_pylist()


def test_accept_chooses_the_format(api, job):
    for accept, answered in [
        ("*/*", "text/csv"),
        ("application/json, text/plain, */*", "application/json"),
        ("text/csv;q=0.2, application/vnd.apache.parquet", "application/vnd.apache.parquet"),
        ("application/x-parquet", "application/vnd.apache.parquet"),
        ("image/png", "application/problem+json"),
    ]:
        answer = api.get(f"/v1/jobs/{job['id']}/tables/summary", headers={"Accept": accept})
        assert answer.headers["Content-Type"].startswith(answered)


def test_an_unknown_table_is_answered_with_the_known_ones(api, job):
    answer = api.get(f"/v1/jobs/{job['id']}/tables/sumary")
    assert (answer.status_code, "'summary'" in answer.json()["detail"]) == (404, True)


def test_metrics_are_filtered_across_jobs(api, study, job):
    other_y = api.upload(as_csv(-Y, TARGETS))
    models = [{"name": "shrunk", "method": "ridge"}]
    other = api.run(study.spec(y={"dataset": other_y}, models=models))

    def found(**filters):
        items = api.get("/v1/metrics", params=filters).json()["items"]
        return [(item["job_id"], item["model"], item["target"]) for item in items]

    assert len(found(dataset=study.x)) == 4
    assert found(dataset=other_y) == [(other["id"], "shrunk", target) for target in TARGETS]
    assert found(method="ridge", target="speed") == [(other["id"], "shrunk", "speed")]
    summary = rows_of(api.get(f"/v1/jobs/{job['id']}/tables/summary"))
    stored = api.get("/v1/metrics", params={"job": job["id"]}).json()["items"]
    assert [item["r2"] for item in stored] == [float(row["r2"]) for row in summary]
    listed = api.get("/v1/jobs", params={"dataset": other_y, "status": "succeeded"}).json()
    assert listed["items"] == [other]


def test_a_categorical_target_has_its_accuracy_among_the_metrics(api, study):
    signs = np.where(X[:, :1] > 0, "patient", "control")
    job = api.run(
        study.spec(y={"dataset": api.upload(as_csv(signs, ["dx"])), "categorical": ["dx"]})
    )
    items = api.get("/v1/metrics", params={"job": job["id"], "target": "dx"}).json()["items"]
    assert [item["balanced_accuracy"] > 0.8 for item in items] == [True]


def test_a_dry_run_says_who_is_left_out_and_stores_nothing(api, study):
    fewer = api.upload(as_csv(Y[:-1], TARGETS, IDS[:-1]))
    plan = api.post("/v1/jobs/dry-run", json=study.spec(y={"dataset": fewer})).json()
    assert (plan["subjects"], plan["n_features"], plan["targets"]) == (IDS[:-1], 4, TARGETS)
    assert [row["id"] for row in plan["left_out"] if row["reason"]] == IDS[-1:]
    assert plan["memory_bytes"] > 0
    assert api.get("/v1/jobs").json()["items"] == []


@pytest.mark.parametrize(
    ("change", "fields"),
    [
        ({"sede": 1}, ["sede"]),
        ({"analysis": "guess"}, ["analysis"]),
        ({"x": {"dataset": "d", "colums": ["a"]}}, ["x.colums"]),
        ({"x": [{"dataset": "d"}, {}]}, ["x.1.dataset"]),
        ({"x": "d"}, ["x"]),
        ({"x": {"dataset": "d", "where": {"site": [{}]}}}, ["x.where.site.0"]),
        ({"models": [{"method": "ols"}, {"method": "rrr", "rank": 0}]}, ["models.1.rank"]),
        ({"models": [{"method": "RRR"}], "cv": {"splits": "x"}}, ["cv.splits", "models.0.method"]),
    ],
)
def test_a_malformed_spec_is_answered_with_the_paths_of_its_fields(server, change, fields):
    spec = {"analysis": "predict", "x": {"dataset": "d"}, "y": {"dataset": "d"}} | change
    answer = server.client.post("/v1/jobs", json=spec)
    assert answer.status_code == 422
    assert answer.headers["Content-Type"] == "application/problem+json"
    assert sorted(error["field"] for error in answer.json()["errors"]) == fields
    assert all(field in answer.json()["detail"] for field in fields)


def test_what_the_data_rules_out_is_refused_at_submission(api, study):
    for change, said in [
        ({"y": {"dataset": study.y, "columns": ["mood"]}}, "mood"),
        ({"y": {"dataset": "nothing\0"}}, "no dataset"),
        ({"models": [{"method": "rrr", "rank": 30}]}, "rank"),
    ]:
        answer = api.post("/v1/jobs", json=study.spec(**change))
        assert (answer.status_code, said in answer.json()["detail"]) == (422, True)
    assert api.get("/v1/jobs").json()["items"] == []


@pytest.mark.parametrize(
    ("body", "kind", "status"),
    [
        ('{"analysis": ', "application/json", 400),
        ('{"seed": NaN}', "application/json", 400),
        ('{"name": "\\ud800"}', "application/json", 400),
        ("", "application/json", 422),
        ("{}", "application/x-www-form-urlencoded", 415),
    ],
)
def test_a_body_that_is_not_json_gets_a_problem_document(server, body, kind, status):
    answer = server.client.post("/v1/jobs", content=body, headers={"Content-Type": kind})
    assert (answer.status_code, answer.json()["status"]) == (status, status)


def test_a_job_sent_again_with_its_idempotency_key_is_the_same_job(api, study):
    key = {"Idempotency-Key": "once"}
    first = api.post("/v1/jobs", json=study.spec(), headers=key).json()["id"]
    api.job(first, wait=100)
    api.delete(f"/v1/datasets/{study.x}").raise_for_status()
    assert api.post("/v1/jobs", json=study.spec(), headers=key).json()["id"] == first
    assert api.post("/v1/jobs", json=study.spec(seed=1), headers=key).status_code == 422


def test_events_follow_a_jobs_progress_until_it_is_cancelled(api, study):
    job_id, seen = api.submit(study.long_spec()), []
    with api.stream("GET", f"/v1/jobs/{job_id}/events") as stream:
        assert stream.headers["Content-Type"].startswith("text/event-stream")
        for line in stream.iter_lines():
            if line.startswith("data: "):
                seen.append(json.loads(line[6:]))
                if seen[-1]["progress"] > 0:
                    assert api.post(f"/v1/jobs/{job_id}/cancel").json()["status"] == "cancelled"
    assert [job["status"] for job in seen[-2:]] == ["running", "cancelled"]
    assert 0 < seen[-2]["progress"] < 1
    assert "cancelled" in api.get(f"/v1/jobs/{job_id}/tables/summary").json()["detail"]


def test_an_unfinished_job_has_no_tables_and_deleting_it_frees_the_worker(api, study):
    job_id = api.submit(study.long_spec())
    eventually(lambda: api.job(job_id, wait=0.05)["status"] == "running")
    assert api.get(f"/v1/jobs/{job_id}/tables/summary").status_code == 409
    assert api.delete(f"/v1/jobs/{job_id}").status_code == 204
    assert api.run(study.spec())["attempt"] == 1


def test_a_misspelt_filter_or_a_made_up_cursor_is_refused_and_not_ignored(server):
    for kind in ("datasets", "jobs", "models", "predictions", "metrics"):
        for query, said in {
            "dataset_id=d": "no parameter 'dataset_id'",
            "cursor=2": "cursor",
        }.items():
            answer = server.client.get(f"/v1/{kind}?{query}")
            assert (answer.status_code, said in answer.json()["detail"]) == (422, True)


def test_a_table_or_a_map_is_not_sent_whole_when_an_unknown_parameter_asks_for_a_part(api, study):
    job = api.run(study.spec())
    for query, takes in {"tables/summary?model=rrr": "'format'", "weights?q=0.05": "'fdr'"}.items():
        answer = api.get(f"/v1/jobs/{job['id']}/{query}")
        assert (answer.status_code, takes in answer.json()["detail"]) == (422, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spec_as_windows_saves_it_is_read(api, study, encoding):
    body = json.dumps(study.spec(name="Gedächtnis"), ensure_ascii=False).encode(encoding)
    answer = api.post("/v1/jobs", content=body, headers={"Content-Type": "application/json"})
    assert answer.json()["name"] == "Gedächtnis"
