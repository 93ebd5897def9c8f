import pytest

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


def test_an_upload_of_many_batches_arrives_byte_for_byte(api):
    text = as_csv(X.repeat(12_000, axis=1), [f"v{number}" for number in range(48_000)])
    assert len(text) > 12e6
    assert api.get(f"/v1/datasets/{api.upload(text)}/file").text == text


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
