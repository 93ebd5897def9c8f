import resource
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import select

from crossmode.store import chunks, schema
from tests.support.child_work import is_alive
from tests.support.service import COMMAND, eventually
from tests.support.small_study import FEATURES, IDS, Study, X, as_csv


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_a_worker_in_another_process_makes_the_service_ready_and_wakes_all_who_wait(
    launch, database_url
):
    api = launch.serve(workers=0, database_url=database_url, max_queued_jobs=1).client
    study = Study.uploaded(api)
    job_id = api.submit(study.spec())
    refusal = api.post("/v1/jobs", json=study.spec())
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "30")
    assert [api.get(probe).status_code for probe in ("/healthz", "/readyz")] == [200, 503]
    assert api.job(job_id, wait=0.05)["status"] == "queued"

    # More than the server has threads or connections.
    with ThreadPoolExecutor(60) as pool:
        waiting = [pool.submit(api.job, job_id, wait=100) for _ in range(60)]
        figures = samples(api)
        assert (figures["crossmode_jobs", "queued"], figures["crossmode_workers",]) == (1, 0)
        assert figures["crossmode_http_requests_total", "POST", "/v1/jobs", "429"] == 1
        worker = launch.worker(database_url=database_url)
        assert {wait.result()["status"] for wait in waiting} == {"succeeded"}
    assert api.get("/readyz").json() == {"status": "ok", "workers": 1}
    assert worker.stop() == 0
    assert api.get("/readyz").status_code == 503


def test_logs_carry_ids_and_no_data_and_deleted_data_leaves_the_disk(launch):
    server = launch.serve()
    api, study = server.client, Study.uploaded(server.client)
    job = api.run(study.spec())
    strangers = api.upload(as_csv(X, FEATURES, [f"other-{name}x" for name in IDS]))
    refusal = api.post("/v1/jobs", json=study.spec(x={"dataset": strangers}))
    assert "sub-0" in refusal.json()["detail"]
    api.get(f"/v1/jobs/{IDS[7]}/tables/{IDS[7]}", params={"note": IDS[7]})
    (line,) = server.logged(request_id=refusal.headers["X-Request-ID"])
    assert (line["route"], line["status"]) == ("/v1/jobs", 422)
    assert server.logged(job_id=job["id"], message="A job has started.")
    assert "sub-0" not in server.log_path.read_text()

    # Tables are stored compressed, so an id need not show in them as it is spelt.
    with server.open_store() as store:
        stored = chunks.read_bytes(store, f"{job['id']}/1/tables/predictions")
    traces = IDS[7].encode(), stored[-200:-168]

    def files_with_data():
        files = {path: path.read_bytes() for path in server.home.rglob("*") if path.is_file()}
        return {path.name for path, data in files.items() if any(t in data for t in traces)}

    assert any(name.startswith("crossmode.db") for name in files_with_data())
    for place in (f"jobs/{job['id']}", *(f"datasets/{d}" for d in (study.x, study.y, strangers))):
        api.delete(f"/v1/{place}").raise_for_status()
    assert files_with_data() == set()


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's files")
def test_requests_past_a_limit_or_onto_a_full_disk_are_refused_and_leave_nothing(launch):
    server = launch.serve(workers=0, max_upload_bytes=8_000_000, max_request_bytes=1_000)
    api = server.client
    table = as_csv(X.repeat(5_000, axis=1), [f"v{number}" for number in range(20_000)])

    answer = api.post("/v1/datasets", files={"file": ("x.csv", table * 2)})
    assert (answer.status_code, "MAX_UPLOAD_BYTES" in answer.json()["detail"]) == (413, True)
    unannounced = iter([b'{"name": "', b"x" * 2_000, b'"}'])
    answer = api.post("/v1/jobs", content=unannounced, headers={"Content-Type": "application/json"})
    assert (answer.status_code, "MAX_REQUEST_BYTES" in answer.json()["detail"]) == (413, True)

    process, unlimited = psutil.Process(server.process.pid), resource.RLIM_INFINITY
    process.rlimit(resource.RLIMIT_FSIZE, (3_000_000, unlimited))
    assert api.post("/v1/datasets", files={"file": ("x.csv", table)}).status_code == 507
    assert list((server.home / "datasets").iterdir()) == []
    process.rlimit(resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert api.upload(table)

    # Now the file arrives whole, and its reader runs out of room for the values.
    for child in process.children(recursive=True):
        child.rlimit(resource.RLIMIT_FSIZE, (3_000_000, unlimited))
    assert api.post("/v1/datasets", files={"file": ("x.csv", table)}).status_code == 507
    assert len(list((server.home / "datasets").iterdir())) == 1


def test_a_database_outage_is_a_503_and_loses_no_running_job(launch, postgres):
    api = launch.serve(database_url=postgres.new_database()).client
    study = Study.uploaded(api)
    job_id = api.submit(study.spec(models=[{"method": "rrr"}], cv={"splits": 500}))
    eventually(lambda: api.job(job_id)["status"] != "queued")
    postgres.stop()
    try:
        for answer in (api.get("/v1/jobs"), api.post("/v1/jobs", json=study.spec())):
            assert (answer.status_code, answer.headers["Retry-After"]) == (503, "2")
        assert [api.get(probe).status_code for probe in ("/healthz", "/readyz")] == [200, 503]
        assert samples(api)["crossmode_database_up",] == 0
    finally:
        postgres.start()
    assert api.job(job_id, wait=100)["status"] == "succeeded"
    assert api.run(study.spec())


def test_the_description_documents_errors_as_problems_and_has_examples(server):
    description = server.client.get("/openapi.json").json()
    assert "HTTPValidationError" not in description["components"]["schemas"]
    submit = description["paths"]["/v1/jobs"]["post"]
    for status in ("401", "422", "429", "503"):
        assert list(submit["responses"][status]["content"]) == ["application/problem+json"]
    for example in submit["requestBody"]["content"]["application/json"]["examples"].values():
        answer = server.client.post("/v1/jobs", json=example["value"])
        assert "There is no dataset" in answer.json()["detail"]
    assert server.client.get("/v1/nothing").json()["status"] == 404
    assert server.client.put("/v1/jobs").headers["Allow"] == "GET, POST"


def test_a_taken_port_or_a_bad_setting_is_explained_without_its_value(server, tmp_path):
    for variables, said in [
        ({}, "Choose another --host or --port"),
        ({"CROSSMODE_WEBHOOKS": '{"http://127.0.0.1/": "whsec_aHVzaA=="}'}, "CROSSMODE_WEBHOOKS"),
    ]:
        command = [COMMAND, "serve", "--home", tmp_path, "--port", str(server.port)]
        end = subprocess.run(command, env=variables, capture_output=True, text=True)
        assert (end.returncode > 0, said in end.stderr) == (True, True), end.stderr
        assert "Traceback" not in end.stderr
        assert "aHVzaA" not in end.stderr


def test_no_process_keeps_a_deleted_datasets_file_open(server):
    api, study = server.client, Study.uploaded(server.client)
    (model,) = api.run(study.spec())["models"]
    for x, status in ((study.x, 201), (study.y, 422)):
        answer = api.post(f"/v1/models/{model['id']}/predictions", json={"x": {"dataset": x}})
        assert answer.status_code == status

    def mapped():
        serving, paths = psutil.Process(server.process.pid), []
        for process in (serving, *serving.children(recursive=True)):
            with suppress(psutil.Error):
                paths += [area.path for area in process.memory_maps()]
        return [path for path in paths if study.x in path or study.y in path]

    eventually(lambda: not mapped(), 20)


def test_requests_are_served_when_every_child_and_the_fork_server_have_been_killed(launch):
    server = launch.serve()
    api, study = server.client, Study.uploaded(server.client)
    job_id = api.submit(study.long_spec())
    started = eventually(lambda: server.logged(message="A job has started.", job_id=job_id))
    running = psutil.Process(started[0]["pid"])
    fork_server = running.parent()
    idle = [child for child in fork_server.children() if child != running]
    for process in (*idle, fork_server):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    eventually(lambda: not any(is_alive(child.pid) for child in idle))
    next_id = api.submit(Study.uploaded(api).spec())
    api.post(f"/v1/jobs/{job_id}/cancel")
    eventually(lambda: not is_alive(running.pid))
    assert api.job(next_id, wait=100)["status"] == "succeeded"


def test_the_files_of_an_upload_outlast_a_slow_sender_but_not_a_killed_server(launch):
    server = launch.serve(workers=0, lease_seconds=0.5)
    datasets = server.home / "datasets"
    with socket.create_connection(("127.0.0.1", server.port)) as sender:
        sender.sendall(
            b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n"
            b"Content-Type: multipart/form-data; boundary=b\r\n\r\n--b\r\n"
        )
        eventually(lambda: list(datasets.iterdir()))
        with server.open_store() as store, store.reading() as connection:
            ends = select(schema.garbage.c.due)
            first_end = connection.scalar(ends)
            eventually(lambda: connection.scalar(ends) > first_end)
        server.kill()
    launch.worker(lease_seconds=0.5)
    eventually(lambda: not list(datasets.iterdir()))
