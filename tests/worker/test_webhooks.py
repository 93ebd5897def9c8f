import base64
import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from pydantic import SecretStr

from crossmode.worker.deliveries import signature
from tests.support.service import eventually
from tests.support.small_study import Study

KEY = bytes(range(32))
SECRET = f"whsec_{base64.b64encode(KEY).decode()}"


@pytest.fixture
def receiver():
    """It answers with each of `statuses` in turn, and keeps the `calls`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            self.server.calls.append((self.path, self.headers, body))
            self.send_response(self.server.statuses.pop(0))
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.url = [], f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def test_the_signature_is_an_hmac_of_the_id_the_time_and_the_body():
    # printf 'msg_1.1700000000.{}' | openssl mac -digest sha256 -macopt hexkey:0001…1f -binary HMAC
    expected = "v1,fhksJF5ElKjlPoT/jtefCO5XjQPvhf7Dhf/8R1ad9yU="
    assert signature(SecretStr(SECRET), "msg_1", 1_700_000_000, "{}") == expected


def test_a_listed_address_is_called_until_it_accepts_and_no_other_is(
    launch, database_url, receiver
):
    server = launch.serve(
        database_url=database_url, webhooks={receiver.url: SECRET}, webhook_retry_seconds=[0.05] * 2
    )
    api, study = server.client, Study.uploaded(server.client)
    refusal = api.post("/v1/jobs", json=study.spec(), params={"webhook": f"{receiver.url}/other"})
    assert (refusal.status_code, refusal.json()["errors"][0]["field"]) == (422, "webhook")

    receiver.statuses = [500, 307, 204]
    job_id = api.submit(study.spec(), webhook=receiver.url)
    eventually(lambda: server.logged(job_id=job_id, message="A webhook was called.", status=204))
    assert [path for path, _, _ in receiver.calls] == ["/hook"] * 3
    assert len({headers["webhook-id"] for _, headers, _ in receiver.calls}) == 1
    _, headers, body = receiver.calls[-1]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.{body}".encode()
    assert base64.b64decode(headers["webhook-signature"][3:]) == hmac.digest(KEY, signed, "sha256")
    assert (json.loads(body)["type"], json.loads(body)["data"]["id"]) == ("job.succeeded", job_id)

    receiver.statuses = [500] * 3
    job_id = api.submit(study.long_spec(), webhook=receiver.url)
    api.post(f"/v1/jobs/{job_id}/cancel")
    eventually(lambda: len(server.logged(job_id=job_id, status=500)) == 3)
    assert json.loads(receiver.calls[-1][2])["type"] == "job.cancelled"
    assert "crossmode_webhooks_pending 0.0" in api.get("/metrics").text
