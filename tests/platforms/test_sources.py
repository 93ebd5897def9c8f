import json

import pytest

from crossmode.errors import InvalidInputError
from crossmode.settings import read_settings
from tests.support.platforms import TOKEN
from tests.support.service import Api

CLINIC = {"kind": "redcap", "source": "clinic"}


def test_a_project_sees_only_its_sources_and_no_address(lab):
    listed = lab.api.get("/v1/sources").json()["items"]
    assert listed[0] == {"name": "clinic", "kind": "redcap", "description": "Memory clinic"}
    assert "private" not in [source["name"] for source in listed]
    with Api(lab.server.url, lab.server.create_key("other")) as other:
        assert other.get("/v1/sources").json()["items"][-1]["name"] == "private"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"kind": "folder", "source": "private", "path": "."}, "no source named 'private'"),
        ({"kind": "redcap", "source": "share"}, "of kind 'folder'"),
        (CLINIC | {"url": "any"}, "url"),
        (CLINIC | {"options": {"transposed": True}}, "transposed"),
    ],
)
def test_a_request_that_cannot_work_is_refused_at_once(lab, body, message):
    answer = lab.api.post("/v1/imports", json=body)
    assert answer.status_code == 422
    assert message in answer.json()["detail"]


def test_a_read_only_key_cannot_import(lab):
    with Api(lab.server.url, lab.server.create_key("lab", read_only=True)) as reader:
        assert reader.post("/v1/imports", json=CLINIC).status_code == 403


def test_a_repeated_request_makes_one_job(lab):
    headers = {"Idempotency-Key": "once"}
    first, second = (lab.api.post("/v1/imports", json=CLINIC, headers=headers) for _ in "12")
    assert (
        first.headers["location"] == second.headers["location"] == f"/v1/jobs/{first.json()['id']}"
    )
    assert lab.api.job(first.json()["id"], wait=100)["status"] == "succeeded"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"url": "http://redcap.invalid/api/"}, "unencrypted"),
        ({"url": f"https://me:{TOKEN}@redcap.invalid/"}, "no user name"),
        ({"url": "https://redcap.invalid/", "tokn": TOKEN}, "Extra inputs"),
    ],
)
def test_an_unsafe_source_stops_the_start_without_showing_its_token(monkeypatch, source, message):
    sources = {"clinic": {"kind": "redcap", "token": TOKEN} | source}
    monkeypatch.setenv("CROSSMODE_SOURCES", json.dumps(sources))
    with pytest.raises(InvalidInputError, match=message) as refusal:
        read_settings()
    assert TOKEN not in refusal.value.detail
