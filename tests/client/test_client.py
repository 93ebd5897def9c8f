import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import pandas as pd
import pytest

from crossmode.client import (
    AccessError,
    Client,
    InvalidInputError,
    JobFailedError,
    NotFoundError,
    UnavailableError,
)
from tests.support.small_study import Study

QUICK = {"models": [{"method": "ols"}], "cv": {"splits": 3}}


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture
def exact():
    """Y is exactly 2a − b + 5."""
    ids = pd.Index([f"{number:03d}" for number in range(30)], name="who")
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), ids, ["a", "b"])
    return x, (2 * x.a - x.b + 5).rename("score")


def test_frames_go_in_and_come_back_joined_by_their_index(client, exact):
    x, y = exact
    job = client.predict(x, y.sample(frac=1, random_state=0), **QUICK).wait()
    assert job.table("summary").r2.item() == pytest.approx(1)
    coefficients = job.model("ols").table().set_index("variable").coefficient
    assert coefficients[["a", "b"]].tolist() == pytest.approx([2, -1])
    predicted = job.model().predict(x.iloc[:3, ::-1]).table().set_index("id").predicted
    assert predicted.to_dict() == pytest.approx(y.iloc[:3].to_dict())
    assert client.metrics(job=job.id).target.tolist() == ["score"]


def test_arrays_join_by_position(client, exact):
    x, y = exact
    job = client.predict(x.to_numpy(), y.to_numpy(), **QUICK).wait()
    assert job.table("summary").r2.item() == pytest.approx(1)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda frame: frame,
        lambda frame: frame.iloc[::-1],
        lambda frame: frame.set_index("participant_id"),
        lambda frame: frame.set_index("participant_id", drop=False),
        lambda frame: frame.set_index("participant_id").rename_axis(None),
        lambda frame: frame.astype({"site": "category", "age": "Int64"}),
    ],
)
def test_a_mixed_frame_reads_the_same_however_it_is_indexed(client, arrange):
    frame = pd.DataFrame({"participant_id": ["01", "02"], "site": ["x", None], "age": [30, None]})
    rows = client.upload(arrange(frame)).preview().to_numpy(na_value=None).tolist()
    assert sorted(rows) in ([["01", "x", age], ["02", None, None]] for age in (30, "30"))


def test_datasets_give_blocks_and_labels(client, example):
    people = client.upload(example["participants"])
    plan = client.dry_run(
        {
            "analysis": "predict",
            "x": example["connectivity"],
            "y": people["reasoning"],
            "confounds": people[["age", "group"]],
            "clusters": people["site"],
        }
    )
    assert (plan["targets"], plan["confounds"]) == (["reasoning"], ["age", "group"])
    assert (plan["n_subjects"], plan["n_left_out"]) == (80, 20)
    assert people.id in [dataset.id for dataset in client.datasets()]


def test_pandas_gives_labels_and_network_tables_too(client, example, tmp_path):
    people = pd.read_csv(example["participants"], index_col=0)
    regions = pd.read_csv(example["regions"])
    job = client.associate(
        example["connectivity"],
        people[["reasoning", "anxiety"]],
        colour_by=people.group[::-1],
        clusters=[people.site],
        networks=regions,
        permutations=0,
        bootstraps=0,
    ).wait()
    scores = job.table("scores")
    assert scores.colour_by.tolist() == people.group[scores.id].tolist()
    assert set(job.table("network_weights").network_a) == set(regions.network)
    assert "networks-1" in job.figures()
    path = job.save_weights(tmp_path / "map.csv", measure="salience", fdr=None)
    saliences = job.table("x_weights").set_index("variable").salience
    found = pd.read_csv(path, index_col=0).loc["Motor_1", "Visual_2"]
    assert found == pytest.approx(saliences["Motor_1~Visual_2"])


def test_errors_have_types_and_name_the_field(client, server, exact):
    x, y = exact
    with pytest.raises(InvalidInputError, match="no column 'scor'") as refusal:
        client.predict(x, client.upload(y)["scor"])
    assert refusal.value.field == "y.columns"
    with pytest.raises(NotFoundError):
        client.job("no/such?job")
    with pytest.raises(AccessError):
        Client(server.url, key="wrong").datasets()


def test_waiting_can_time_out_and_tells_of_a_cancellation(client, server):
    job = client.submit(Study.uploaded(server.client).long_spec())
    with pytest.raises(TimeoutError, match=r"still (queued|running)"):
        job.wait(timeout=0.1)
    with pytest.raises(JobFailedError, match="cancelled"):
        job.cancel().wait()


def test_a_service_that_stays_away_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(UnavailableError, match=url):
            Client(url, retry_seconds=0.2).jobs()


def test_a_request_whose_answer_is_lost_is_repeated_and_acts_once(api, exact):
    forwarded = []

    class LosesEveryOtherAnswer(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            headers = {k: v for k, v in self.headers.items() if k != "Host"}
            answer = httpx.post(api.base_url.join(self.path), content=body, headers=headers)
            forwarded.append(self.path)
            if len(forwarded) % 2 == 0:
                self.send_response(answer.status_code)
                self.end_headers()
                self.wfile.write(answer.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), LosesEveryOtherAnswer) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        key = api.headers["Authorization"].removeprefix("Bearer ")
        Client(f"http://127.0.0.1:{proxy.server_port}", key).predict(*exact, **QUICK)
        proxy.shutdown()
    assert forwarded == ["/v1/datasets"] * 4 + ["/v1/jobs"] * 2
    assert [len(api.get(path).json()["items"]) for path in ("/v1/datasets", "/v1/jobs")] == [2, 1]


def test_a_service_on_this_machine_is_never_reached_through_a_proxy(server, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{unused.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        assert Client(server.url, retry_seconds=0).connection.get("/healthz") == {"status": "ok"}


@pytest.mark.parametrize(
    ("url", "key"), [("localhost:8000", None), ("http://localhost:port", None), (None, "cm_ab…")]
)
def test_a_mistyped_address_or_key_is_explained(url, key):
    with pytest.raises(InvalidInputError, match="The key" if key else "The address"):
        Client(url, key)
