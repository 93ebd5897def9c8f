"""Everything that a project has stored, as the API gives it."""

import hashlib


def contents(api):
    """A digest of each answer, by its path."""
    paths = ["/v1/metrics"]
    for kind in ("datasets", "jobs", "models", "predictions"):
        for item in api.get(f"/v1/{kind}").json()["items"]:
            path = f"/v1/{kind}/{item['id']}"
            tables = api.get(path).json().get("tables", [])
            parts = ["columns", "preview", "file"] if kind == "datasets" else []
            paths += [path, *(f"{path}/{part}" for part in parts + [f"tables/{t}" for t in tables])]
    return {
        path: hashlib.sha256(api.get(path).raise_for_status().content).hexdigest() for path in paths
    }
