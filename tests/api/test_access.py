import re
import subprocess

import pytest

from tests.support.service import COMMAND, Api
from tests.support.small_study import FEATURES, X, as_csv

FOREIGN = "lab.example"


def keys(server, *arguments):
    command = [COMMAND, "keys", *arguments, "--home", server.home]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def calls(api, study, job):
    """A valid request for each data route in the OpenAPI description, on the project's own data."""
    model = job["models"][0]["id"]
    subjects = {"x": {"dataset": study.x}}
    prediction = api.post(f"/v1/models/{model}/predictions", json=subjects).json()["id"]
    ids = {
        "dataset_id": study.x,
        "job_id": job["id"],
        "model_id": model,
        "prediction_id": prediction,
    }
    bodies = {
        "upload_dataset": {"files": {"file": ("x.csv", as_csv(X, FEATURES))}},
        "submit_job": {"json": study.spec()},
        "dry_run_job": {"json": study.spec()},
        "create_prediction": {"json": subjects},
    }
    return [
        (
            operation["operationId"],
            method.upper(),
            re.sub(r"{(\w+)}", lambda name: ids.get(name[1], "rows"), path),
            bodies.get(operation["operationId"], {"json": {}} if method == "post" else {}),
        )
        for path, operations in api.get("/openapi.json").json()["paths"].items()
        if path.startswith("/v1/")
        for method, operation in operations.items()
    ]


def test_every_data_route_needs_a_valid_key(keyed_server, calls):
    assert len(calls) > 25
    for key in (None, "cm_wrong"):
        with Api(keyed_server.url, key) as stranger:
            for name, method, path, body in calls:
                answer = stranger.request(method, path, **body)
                assert (name, answer.status_code) == (name, 401)
                assert answer.headers["WWW-Authenticate"] == "Bearer"


def test_no_route_shows_or_changes_another_projects_data(api, keyed_server, study, job, calls):
    kinds = ("datasets", "jobs", "models", "predictions", "metrics")
    before = [api.get(f"/v1/{kind}").json() for kind in kinds]
    with Api(keyed_server.url, keyed_server.create_key(f"not {api.project}")) as other:
        for name, method, path, body in calls:
            if name in ("upload_dataset", "add_example"):
                continue
            answer = other.request(method, path, **body)
            if name.startswith("list_") and "_" not in path:
                assert not re.search(r"_[0-9a-f]{24}", answer.text), name
            else:
                assert answer.status_code in (404, 422), name
        filtered = [
            *(f"{kind}?dataset={study.x}" for kind in ("jobs", "models", "metrics")),
            *(f"{kind}?job={job['id']}" for kind in ("models", "metrics")),
            f"predictions?model={job['models'][0]['id']}",
        ]
        for query in (*kinds, *filtered):
            assert other.get(f"/v1/{query}").json()["items"] == []
    assert [api.get(f"/v1/{kind}").json() for kind in kinds] == before


def test_a_read_only_key_reads_and_changes_nothing(api, keyed_server, job, calls):
    with Api(keyed_server.url, keyed_server.create_key(api.project, read_only=True)) as reader:
        assert reader.job(job["id"]) == job
        for name, method, path, body in calls:
            writes = method != "GET" and name != "dry_run_job"
            if writes or "report" not in name:
                refused = reader.request(method, path, **body).status_code in (401, 403)
                assert (name, refused) == (name, writes)


def test_idempotency_keys_are_each_projects_own(api, keyed_server):
    upload = {
        "files": {"file": ("x.csv", as_csv(X, FEATURES))},
        "headers": {"Idempotency-Key": "1"},
    }
    with Api(keyed_server.url, keyed_server.create_key(f"not {api.project}")) as other:
        ids = {client.post("/v1/datasets", **upload).json()["id"] for client in (api, other)}
    assert len(ids) == 2


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("GET", {}, 200),
        ("GET", {"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ("GET", {"Host": "[::1]:8000"}, 200),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ("GET", {"Cookie": "crossmode_key=of_another_service"}, 200),
        ("GET", {"Host": FOREIGN}, 403),
        ("GET", {"Host": f"localhost.{FOREIGN}"}, 403),
        ("GET", {"Host": FOREIGN, "Origin": f"http://{FOREIGN}"}, 403),
        ("GET", {"X-Forwarded-For": "192.0.2.7"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ("POST", {"Origin": f"https://{FOREIGN}"}, 403),
        ("POST", {"Origin": "http://127.0.0.1:1"}, 403),
        ("POST", {"Origin": "null"}, 403),
        ("POST", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 403),
    ],
)
def test_without_keys_only_this_machines_own_requests_are_answered(server, method, headers, status):
    assert server.client.request(method, "/v1/datasets", headers=headers).status_code == status
    if method == "GET":
        assert server.client.get("/metrics", headers=headers).status_code == status


def test_the_first_key_closes_the_service_and_revoking_it_does_not_reopen_it(launch):
    server = launch.serve(workers=0)
    earlier = server.client.upload(as_csv(X, FEATURES))
    (key,) = keys(server, "create", "--project", "default").splitlines()
    assert server.client.get("/v1/datasets").status_code == 401
    with Api(server.url, key) as keyed:
        assert keyed.get(f"/v1/datasets/{earlier}", headers={"Host": FOREIGN}).status_code == 200
        cookie = {"Cookie": f"crossmode_key={key}"}
        assert server.client.get("/v1/datasets", headers=cookie).status_code == 200
        forged = cookie | {"Origin": f"https://{FOREIGN}"}
        assert server.client.delete(f"/v1/datasets/{earlier}", headers=forged).status_code == 403

        keys(server, "revoke", keys(server, "list").split()[0])
        assert keyed.get("/v1/datasets").status_code == 401
    assert server.client.get("/v1/datasets").status_code == 401
    for path in [server.log_path, *server.home.glob("crossmode.db*")]:
        assert key.encode() not in path.read_bytes()


def test_on_another_interface_nothing_is_served_without_a_key(launch):
    server = launch.serve(workers=0, host="0.0.0.0")
    answer = server.client.get("/v1/datasets")
    assert (answer.status_code, "keys create" in answer.json()["detail"]) == (401, True)
    assert "keys create" in server.logged(level="warning")[0]["message"]


def test_without_keys_even_the_pages_answer_no_foreign_host(server):
    for path in ("/", "/docs", "/openapi.json", "/static/app.js", "/healthz", "/metrics"):
        assert server.client.get(path).status_code == 200
        assert server.client.get(path, headers={"Host": FOREIGN}).status_code == 403
