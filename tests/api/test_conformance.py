"""Schemathesis sends the service requests made from its own OpenAPI description."""

import subprocess

from tests.support.service import COMMAND

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]


def test_no_request_gets_a_5xx_or_an_answer_that_the_description_lacks(api, study, job, tmp_path):
    model = job["models"][0]["id"]
    made = api.post(f"/v1/models/{model}/predictions", json={"x": {"dataset": study.x}}).json()
    real = {
        "dataset_id": study.x,
        "job_id": job["id"],
        "model_id": model,
        "prediction_id": made["id"],
    }
    # With real ids, requests get past the 404s. Deleting comes last, and so does not spoil that.
    (tmp_path / "schemathesis.toml").write_text(
        "[parameters]\n" + "".join(f'"path.{name}" = "{value}"\n' for name, value in real.items())
    )
    command = [
        *(COMMAND.with_name("schemathesis"), "run", str(api.base_url.join("/openapi.json"))),
        *("--header", f"Authorization: {api.headers['Authorization']}"),
        *("--checks", ",".join(CHECKS), "--phases", "examples,fuzzing"),
        *("--max-examples", "10", "--seed", "0", "--no-shrink", "--generation-database", "none"),
        *("--suppress-health-check", "all", "--request-timeout", "60"),
    ]
    for methods in ("--exclude-method", "--include-method"):
        done = subprocess.run(
            [*command, methods, "DELETE"], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr
