"""Everything that a project has stored, as the API gives it."""

import hashlib


def _items(api):
    for kind in ("datasets", "jobs", "models", "predictions"):
        for item in api.get(f"/v1/{kind}").json()["items"]:
            yield f"/v1/{kind}/{item['id']}"


def table_paths(api):
    for path in _items(api):
        if path.startswith("/v1/datasets"):
            yield from (f"{path}/{part}" for part in ("columns", "preview", "file"))
        else:
            yield from (f"{path}/tables/{name}" for name in api.get(path).json()["tables"])


def contents(api):
    """A digest of each answer, by its path."""
    return {
        path: hashlib.sha256(api.get(path).raise_for_status().content).hexdigest()
        for path in ("/v1/metrics", *_items(api), *table_paths(api))
    }
