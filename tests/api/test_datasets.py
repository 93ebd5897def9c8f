import httpx
import pytest

from tests.support.service import eventually
from tests.support.small_study import FEATURES, X, as_csv, rows_of

TABLE = "subject,age,site\n001,30,A\n002,,B\n003,50,A\n"
FILE = {"file": ("t.csv", TABLE)}


def folders(server):
    return set((server.home / "datasets").iterdir())


def test_an_upload_is_described_and_can_be_fetched_as_it_was_sent(api):
    answer = api.post("/v1/datasets", files={"file": ("C:\\lab\\mémoire.csv", TABLE)})
    made = answer.json()
    assert answer.status_code == 201
    assert (made["n_rows"], made["n_columns"], made["id_column"]) == (3, 2, "subject")
    assert made["files"] == {"file": {"name": "mémoire.csv", "size": len(TABLE)}}
    place = answer.headers["Location"]
    assert api.get(place).json() == made

    original = api.get(f"{place}/file")
    assert original.text == TABLE
    assert original.headers["Content-Disposition"].endswith("UTF-8''m%C3%A9moire.csv")
    assert [row["subject"] for row in rows_of(api.get(f"{place}/preview"))] == ["001", "002", "003"]
    (age,) = api.get(f"{place}/columns?format=json&search=AG").json()["items"]
    assert (age["n_missing"], age["minimum"], age["maximum"]) == (1, 30, 50)


@pytest.fixture(scope="module")
def large():
    """A table that is read as it arrives. Row r holds r.25 in each of its 1,000 columns."""
    header = ",".join(["id", *(f"v{column}" for column in range(1000))])
    rows = (f"s{row}" + f",{row}.25" * 1000 for row in range(2000))
    return "\n".join([header, *rows, ""])


def form_of(text):
    request = httpx.Request("POST", "/", files={"file": ("t.csv", text)})
    return request.read(), {key: request.headers[key] for key in ("Content-Type", "Content-Length")}


def last_column(api, made):
    (column,) = api.get(f"/v1/datasets/{made['id']}/columns?format=json&search=v999").json()[
        "items"
    ]
    return made["n_rows"], column["n_missing"], column["minimum"], column["maximum"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_large_upload_arrives_byte_for_byte_and_reads_as_a_stored_file_does(api, large, line_end):
    text = large.replace("\n", line_end)
    made = api.post("/v1/datasets", files={"file": ("t.csv", text)}).json()
    assert last_column(api, made) == (2000, 0, 0.25, 1999.25)
    assert api.get(f"/v1/datasets/{made['id']}/file").text == text
    assert api.post(f"/v1/datasets/{made['id']}/reread", json={}).json()["digest"] == made["digest"]


def test_options_that_follow_a_large_file_apply_to_it(api, large):
    parts = [("file", ("t.csv", large)), ("options", (None, '{"missing_values": [0.25]}'))]
    made = api.post("/v1/datasets", files=parts).json()
    assert last_column(api, made) == (2000, 1, 1.25, 1999.25)


def test_a_fault_in_a_large_file_is_reported_by_its_line(api, keyed_server, large):
    before = folders(keyed_server)
    answer = api.post("/v1/datasets", files={"file": ("t.csv", large.replace("s900,", "s900,1,"))})
    assert (answer.status_code, "Line 902 " in answer.json()["detail"]) == (422, True)
    assert folders(keyed_server) == before


def test_stalled_uploads_hold_up_no_other_and_end_up_whole(api, large):
    body, headers = form_of(large)

    def stalling(others):
        yield body[:9_000_000]
        assert (upload(others - 1) if others else api.post("/v1/datasets", files=FILE)).is_success
        yield body[9_000_000:]

    def upload(others):
        answer = api.post("/v1/datasets", content=stalling(others), headers=headers)
        assert last_column(api, answer.json()) == (2000, 0, 0.25, 1999.25)
        return answer

    # Four are as many as may be read at once.
    upload(others=3)


def test_a_large_upload_that_breaks_off_leaves_nothing(api, keyed_server, large):
    before = folders(keyed_server)
    body, headers = form_of(large)

    def breaking():
        yield body[:9_000_000]
        eventually(lambda: folders(keyed_server) != before)
        raise InterruptedError

    with pytest.raises((InterruptedError, httpx.TransportError)):
        api.post("/v1/datasets", content=breaking(), headers=headers)
    eventually(lambda: folders(keyed_server) == before)
    assert api.get("/v1/datasets").json()["items"] == []


def test_a_dataset_is_read_again_with_other_options_and_outlives_the_first(api):
    first = api.upload(TABLE)
    again = api.post(f"/v1/datasets/{first}/reread", json={"options": {"missing_values": [50]}})
    assert again.status_code == 201
    api.delete(f"/v1/datasets/{first}").raise_for_status()
    place = again.headers["Location"]
    assert rows_of(api.get(f"{place}/preview"))[2]["age"] == ""
    assert api.get(f"{place}/file").text == TABLE


@pytest.mark.parametrize(
    ("request_", "status", "said"),
    [
        ({"files": {"file": ("t.csv", b"")}}, 422, "empty"),
        ({"files": {"data": ("t.csv", TABLE)}}, 422, "'data'"),
        ({"files": [*FILE.items(), *FILE.items()]}, 422, "repeated"),
        ({"files": {"options": (None, "{}")}}, 422, "-F file=@PATH"),
        ({"files": {"file": (None, "t.csv")}}, 422, "-F file=@PATH"),
        ({"files": FILE, "data": {"options": "{id_column"}}, 422, "not valid JSON"),
        ({"files": FILE, "data": {"options": '{"idcolumn": "a"}'}}, 422, "options.idcolumn"),
        ({"files": FILE, "data": {"options": '{"id_column": "nope"}'}}, 422, "nope"),
        ({"content": TABLE}, 415, "multipart/form-data"),
        (
            {
                "content": '--b\r\nContent-Disposition: form-data; name="file"; filename="t.csv"'
                f"\r\n\r\n{TABLE}",
                "headers": {"Content-Type": "multipart/form-data; boundary=b"},
            },
            400,
            "cut short",
        ),
    ],
)
def test_a_bad_upload_names_its_cause_and_leaves_nothing(api, keyed_server, request_, status, said):
    before = folders(keyed_server)
    answer = api.post("/v1/datasets", **request_)
    assert (answer.status_code, answer.json()["status"]) == (status, status)
    assert said in answer.json()["detail"]
    assert folders(keyed_server) == before
    assert api.get("/v1/datasets").json()["items"] == []


def test_pages_list_every_dataset_once_and_newest_first(api):
    ids = [api.upload(as_csv(X + shift, FEATURES)) for shift in range(3)]
    first = api.get("/v1/datasets?limit=2").json()
    second = api.get("/v1/datasets", params={"limit": 2, "cursor": first["next_cursor"]}).json()
    assert [item["id"] for item in first["items"] + second["items"]] == ids[::-1]
    assert second["next_cursor"] is None


def test_an_upload_sent_again_with_its_idempotency_key_makes_one_dataset(api, keyed_server):
    key = {"Idempotency-Key": "once"}
    first = api.post("/v1/datasets", files=FILE, headers=key)
    before = folders(keyed_server)
    again = api.post("/v1/datasets", files=FILE, headers=key)
    other = api.post("/v1/datasets", files={"file": ("t.csv", TABLE + "004,1,B\n")}, headers=key)
    assert (again.status_code, again.json()) == (201, first.json())
    assert other.status_code == 422
    assert folders(keyed_server) == before


def test_a_dataset_is_kept_while_a_job_needs_it_and_then_leaves_the_disk(api, keyed_server, study):
    job_id = api.submit(study.long_spec())
    refusal = api.delete(f"/v1/datasets/{study.x}")
    api.post(f"/v1/jobs/{job_id}/cancel")
    assert (refusal.status_code, job_id in refusal.json()["detail"]) == (409, True)
    assert api.delete(f"/v1/datasets/{study.x}").status_code == 204
    assert api.get(f"/v1/datasets/{study.x}").status_code == 404
    assert not (keyed_server.home / "datasets" / study.x).exists()
