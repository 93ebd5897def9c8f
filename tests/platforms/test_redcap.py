import threading

import pytest

from crossmode.execution.children import TICK_SECONDS
from tests.support.platforms import TOKEN, Answer, page
from tests.support.service import eventually

CLINIC = {"kind": "redcap", "source": "clinic"}


def is_batch(request):
    return bool(request.listed("records"))


def test_records_come_in_batches_keyed_by_id_and_event(lab):
    dataset = lab.imported(**CLINIC)
    assert dataset.keys["id"] == [f"00{person}" for person in range(1, 8) for _ in "ab"]
    assert dataset.keys["session"][:2] == ["baseline_arm_1", "later_arm_1"]
    assert dataset.cells("score") == [
        f"{person}{visit}" for person in range(1, 8) for visit in "01"
    ]
    assert [len(each.listed("records")) for each in filter(is_batch, lab.redcap.requests)] == [
        3,
        3,
        1,
    ]


def test_the_kept_file_is_no_spreadsheet_and_has_no_identifier(lab):
    answer = lab.api.get(f"/v1/datasets/{lab.imported(**CLINIC).id}/file")
    assert 'filename="clinic.json"' in answer.headers["content-disposition"]
    assert (len(answer.json()), "surname" in answer.json()[0]) == (14, False)


def test_identifiers_come_only_when_they_are_named(lab):
    dataset = lab.imported(**CLINIC)
    assert dataset.columns == ["note", "score"]
    assert "left out: 'surname'" in dataset.notices
    assert lab.imported(**CLINIC, fields=["surname"]).columns == ["surname"]


def test_forms_events_and_a_filter_narrow_the_export_and_keep_the_id(lab):
    request = {"forms": ["cognition"], "events": ["later_arm_1"], "filter_logic": "[score] > 55"}
    dataset = lab.imported(**CLINIC, **request)
    assert (dataset.keys["id"], dataset.values.tolist()) == (["006", "007"], [[61], [71]])
    assert "no record" in lab.error(**CLINIC, filter_logic="[score] > 99")


def test_hashed_ids_are_exported_in_one_request(lab):
    lab.redcap.hashes_ids = True
    assert len(lab.imported(**CLINIC).values) == 14
    assert not any(map(is_batch, lab.redcap.requests))


def test_faults_that_pass_are_sat_out_and_repeat_no_row(lab):
    cut_short = Answer("[{", headers={"Content-Length": 999})
    lab.redcap.fail_next(Answer("", 429, {"Retry-After": "0"}), cut_short, when=is_batch)
    assert len(lab.imported(**CLINIC).values) == 14


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (Answer("", 503), "status 503, at the last of 3 tries"),
        (Answer({"error": f"Bad token {TOKEN.lower()} here"}, 400), "Bad token … here"),
        (Answer(f"ERROR: Not {TOKEN}"), "refused the request: Not …"),
        (Answer("<hash><error>No such event</error></hash>", 400), "No such event"),
        (Answer("The hostname (db) / username (rc) / password (XX) combination"), "not data"),
        (page(200), "not data"),
        (Answer([]), "other records than it had listed"),
    ],
)
def test_a_failed_batch_fails_the_import_and_says_why(lab, answer, message):
    lab.redcap.fault = lambda request: answer if "004" in request.listed("records") else None
    assert message in lab.error(**CLINIC)


def test_a_refused_token_or_field_is_not_tried_again(lab):
    assert "refused the source's token" in lab.error(kind="redcap", source="stale")
    assert len(lab.redcap.requests) == 1
    assert "not valid: iq" in lab.error(**CLINIC, fields=["iq"])


def test_a_redirect_never_carries_the_token_on(lab):
    lab.redcap.fail_next(Answer("", 307, {"Location": lab.elsewhere.url}))
    assert "redirect" in lab.error(**CLINIC)


def test_a_silent_server_times_out(lab):
    over = threading.Event()
    lab.redcap.fault = lambda request: over.wait(60) and None
    error = lab.error(kind="redcap", source="impatient")
    over.set()
    assert "silent for 0.1 s" in error


def test_an_import_shows_its_progress_and_can_be_cancelled(lab):
    over = threading.Event()

    def slow_then_stuck(request):
        # Progress is passed on once a tick, so the second batch must take longer than that.
        waits = {"004": 2 * TICK_SECONDS, "007": 60}
        over.wait(waits.get(request.values.get("records[0]"), 0))

    lab.redcap.fault = slow_then_stuck
    job_id = lab.submit(**CLINIC)
    assert eventually(lambda: lab.api.job(job_id)["progress"] > 0.5)
    cancelled = lab.api.post(f"/v1/jobs/{job_id}/cancel").json()
    over.set()
    assert (cancelled["status"], cancelled["dataset"]) == ("cancelled", None)
