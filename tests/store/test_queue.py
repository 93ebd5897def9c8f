import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, update

from crossmode.errors import InvalidInputError
from crossmode.store import chunks, garbage, queue, schema
from crossmode.store.idempotency import Once
from crossmode.store.jobs import read_job
from crossmode.store.keys import create_key
from crossmode.store.listener import Listener


def submit(store, project="default", key=None, **request):
    return queue.submit(store, Once.of(project, key, request), "analysis", request)


def expire_leases(store):
    with store.writing() as connection:
        connection.execute(update(schema.jobs).values(due=0))


def test_each_job_is_claimed_by_exactly_one_of_many_workers(store):
    submitted = [submit(store) for _ in range(40)]

    def drain(_):
        return [claim.job_id for claim in iter(lambda: queue.claim_next(store), None)]

    with ThreadPoolExecutor(6) as pool:
        claimed = [job for jobs in pool.map(drain, range(6)) for job in jobs]
    assert sorted(claimed) == sorted(submitted)


def test_projects_take_turns_and_each_runs_its_oldest_job_first(store):
    with store.writing() as connection:
        for project in "abc":
            create_key(connection, project)
    a1, a2, a3, a4, b1, b2, c1 = (submit(store, project) for project in "aaaabbc")
    order = [queue.claim_next(store).job_id for _ in range(7)]
    assert order == [a1, b1, c1, a2, b2, a3, a4]


def test_a_live_lease_is_not_taken_back(store):
    submit(store)
    claim = queue.claim_next(store)
    expire_leases(store)
    queue.renew(store, claim, 0.5)
    assert queue.take_back_expired(store) == []
    assert queue.claim_next(store) is None


def test_a_worker_that_lost_its_lease_changes_nothing_and_its_chunks_are_removed(store):
    job_id = submit(store)
    old = queue.claim_next(store)
    with store.writing() as connection:
        chunks.insert(connection, chunks.of_bytes(f"{old.path}/half", b"staged"))
    expire_leases(store)
    assert queue.take_back_expired(store) == [job_id]
    assert queue.claim_next(store).attempt == 2

    for write, argument in [(queue.renew, 0.9), (queue.fail, "late"), (queue.hand_back, None)]:
        with pytest.raises(queue.LeaseLostError):
            write(store, old, argument)
    job = read_job(store, "default", job_id)
    assert (job["status"], job["progress"], job["error"]) == ("running", 0, None)
    garbage.collect(store)
    with store.reading() as connection:
        assert connection.execute(select(schema.chunks)).all() == []


def test_only_setbacks_use_up_a_jobs_attempts(store):
    job_id = submit(store)
    for setback in [None] * 5 + ["It died."] * 4:
        queue.hand_back(store, queue.claim_next(store), setback)
    job = read_job(store, "default", job_id)
    assert (job["status"], job["attempt"]) == ("failed", 9)
    assert job["error"] == "The job was given up after 4 attempts. It died."


def test_a_postponed_job_waits_its_time(store):
    submit(store)
    queue.hand_back(store, queue.claim_next(store), "The disk was full.", delay=600)
    assert queue.claim_next(store) is None


def test_a_job_ends_once(store):
    job_id = submit(store)
    claim = queue.claim_next(store)
    queue.fail(store, claim, "It failed.")
    with store.writing() as connection:
        queue.cancel(connection, "default", job_id)
    assert read_job(store, "default", job_id)["status"] == "failed"


def test_a_full_queue_refuses_only_its_own_project_even_in_a_race(store):
    def accepted(_):
        try:
            return bool(submit(store))
        except queue.QueueFullError:
            return False

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(accepted, range(70))) == 50
    with store.writing() as connection:
        create_key(connection, "other")
    assert submit(store, "other")


def test_twin_requests_that_race_create_one_job(store):
    with ThreadPoolExecutor(6) as pool:
        ids = set(pool.map(lambda _: submit(store, key="k", seed=1), range(12)))
    with store.reading() as connection:
        assert connection.scalars(select(schema.jobs.c.id)).all() == list(ids)
    with pytest.raises(InvalidInputError, match="different request"):
        submit(store, key="k", seed=2)


def test_a_job_whose_dataset_has_just_gone_is_not_queued(store):
    with pytest.raises(InvalidInputError, match="no dataset"):
        queue.submit(store, Once("default"), "analysis", {}, ["dataset_gone"])
    assert queue.claim_next(store) is None


def test_a_commit_wakes_a_listener(store):
    heard = threading.Semaphore(0)
    listener = Listener(store.channel)
    with listener.subscribed([queue.QUEUED], heard.release), listener:
        assert heard.acquire(timeout=30), "it never began to listen"
        submit(store)
        assert heard.acquire(timeout=30)


def test_a_notice_that_quotes_a_latin_1_file_name_is_stored_as_valid_text(store):
    name = os.fsdecode("Übersicht".encode("latin-1"))
    job_id = queue.submit(store, Once("default"), "import", {}, name=name, notices=[name])
    job = read_job(store, "default", job_id)
    assert job["notices"] == [job["name"]] == ["\N{REPLACEMENT CHARACTER}bersicht"]
    assert InvalidInputError(name).detail == job["name"]
