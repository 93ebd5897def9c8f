import os
import shutil
import signal

import psutil
import psycopg

from tests.support.child_work import is_alive
from tests.support.service import eventually
from tests.support.small_study import Study, rows_of


def child_of(process, job_id, attempt=1):
    started = {"message": "A job has started.", "job_id": job_id, "attempt": attempt}
    return eventually(lambda: process.logged(**started))[0]["pid"]


def test_a_killed_workers_job_is_taken_over_with_the_same_result(launch, database_url):
    settings = {"database_url": database_url, "lease_seconds": 3}
    api = launch.serve(workers=0, **settings).client
    spec = Study.uploaded(api).spec(models=[{"method": "rrr"}], cv={"splits": 300})
    doomed, job_id = launch.worker(**settings), api.submit(spec)
    child = child_of(doomed, job_id)
    doomed.kill()
    eventually(lambda: not is_alive(child))

    # With the usual lease, which it cannot lose on a busy machine.
    launch.worker(database_url=database_url)
    job, undisturbed = api.job(job_id, wait=100), api.run(spec)
    assert (job["status"], job["attempt"], len(job["models"])) == ("succeeded", 2, 1)
    tables = [api.get(f"/v1/jobs/{each['id']}/tables/predictions") for each in (job, undisturbed)]
    assert rows_of(tables[0]) == rows_of(tables[1])


def test_a_job_that_keeps_killing_its_child_fails_and_the_worker_carries_on(server):
    api, study = server.client, Study.uploaded(server.client)
    job_id = api.submit(study.long_spec())
    for attempt in range(1, 5):
        os.kill(child_of(server, job_id, attempt), signal.SIGKILL)
    job = api.job(job_id, wait=100)
    assert job["status"] == "failed"
    assert "after 4 attempts. Its process was killed by SIGKILL" in job["error"]
    assert api.run(study.spec())


def test_a_job_that_fails_says_why_and_is_not_tried_again(server):
    api = server.client
    study, spoilt = Study.uploaded(api), Study.uploaded(api)
    ahead, job_id = api.submit(study.long_spec()), api.submit(spoilt.spec())
    shutil.rmtree(server.home / "datasets" / spoilt.x)
    api.post(f"/v1/jobs/{ahead}/cancel")
    job = api.job(job_id, wait=100)
    assert (job["status"], job["attempt"], "CROSSMODE_HOME" in job["error"]) == ("failed", 1, True)
    assert job["error"] in api.get(f"/v1/jobs/{job_id}/tables/summary").json()["detail"]


def test_a_job_yields_the_processor_to_requests(server):
    api = server.client
    job_id = api.submit(Study.uploaded(api).long_spec())
    child, usual = psutil.Process(child_of(server, job_id)), psutil.Process().nice()
    eventually(lambda: child.nice() == min(usual + 10, 19))
    assert psutil.Process(server.process.pid).nice() == usual
    api.post(f"/v1/jobs/{job_id}/cancel")


def test_cancelling_kills_the_child(server):
    api = server.client
    job_id = api.submit(Study.uploaded(api).long_spec())
    child = child_of(server, job_id)
    api.post(f"/v1/jobs/{job_id}/cancel")
    eventually(lambda: not is_alive(child))
    assert (api.job(job_id)["status"], api.job(job_id)["tables"]) == ("cancelled", [])


def test_sigterm_hands_a_job_back_and_results_outlive_a_restart(launch):
    server = launch.serve()
    study = Study.uploaded(server.client)
    done = server.client.run(study.spec())
    job_id = server.client.submit(study.long_spec())
    child = child_of(server, job_id)
    assert server.stop() == 0
    eventually(lambda: not is_alive(child))

    api = launch.serve(workers=0).client
    assert (api.job(job_id)["status"], api.job(job_id)["progress"]) == ("queued", 0)
    assert api.job(done["id"]) == done
    place = f"/v1/models/{done['models'][0]['id']}/predictions"
    assert api.post(place, json={"x": {"dataset": study.x}}).status_code == 201

    launch.worker(max_job_seconds=0.2)
    job = api.job(job_id, wait=100)
    assert (job["status"], job["attempt"]) == ("failed", 2)
    assert "more than 0.2 seconds" in job["error"]


def test_a_job_waits_out_a_full_postgres_for_longer_than_its_attempts_last(launch, postgres):
    url = postgres.new_database()
    server = launch.serve(database_url=url, lease_seconds=2, max_attempts=2)
    with psycopg.connect(url, autocommit=True) as database:
        database.execute(
            """CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
               AS 'BEGIN RAISE disk_full; END';
               CREATE TRIGGER no_room BEFORE INSERT ON chunks EXECUTE FUNCTION refuse()"""
        )
        job_id = server.client.submit(Study.uploaded(server.client).spec())
        eventually(lambda: len(server.logged(job_id=job_id, outcome="postponed")) >= 2)
        database.execute("DROP TRIGGER no_room ON chunks")
    assert server.client.job(job_id, wait=100)["status"] == "succeeded"
