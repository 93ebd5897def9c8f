import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from crossmode import estimators
from crossmode.analyses.model_file import write_model
from crossmode.errors import InvalidInputError
from crossmode.estimators.regressors import REGRESSORS
from tests.support.studies import dataset_of, run_job

CONFOUNDS = ["age", "site"]


def study(n, p, seed):
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"s{row:03d}" for row in range(n)], name="id")
    x = pd.DataFrame(rng.normal(size=(n, p)), ids).add_prefix("edge")
    age = rng.uniform(20, 60, n)
    columns = {
        "memory": x.edge0 + x.edge1 + 0.05 * age + rng.normal(size=n),
        "speed": x.edge1 - x.edge2 + rng.normal(size=n),
        "diagnosis": pd.cut(x.edge0, [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"]),
        "age": age,
        "site": rng.choice(["Oslo", "Lima", "Pune"], n),
        "family": [f"f{row // 2}" for row in range(n)],
    }
    x.iloc[1, 3] = np.nan
    return x, pd.DataFrame(columns)


class Served:
    """A job on the real service, with what each of its models predicts for new subjects."""

    def __init__(self, client, targets, p, code=None, **fields):
        self.client = client
        (self.x, self.scores), (self.new_x, self.new_scores) = study(60, p, 0), study(15, p, 1)
        options = {"missing_values": [code]} if code else {}
        self.x, self.new_x = (x.fillna(code or np.nan) for x in (self.x, self.new_x))
        scores = self.upload(self.scores)
        spec = {
            "analysis": "predict",
            "x": self.upload(self.x, **options),
            "y": scores | {"columns": targets},
            "confounds": scores | {"columns": CONFOUNDS},
            "clusters": scores | {"column": "family"},
            "cv": {"scheme": "kfold", "splits": 2},
            "seed": 3,
        }
        self.models = {model["name"]: model["id"] for model in client.run(spec | fields)["models"]}
        self.request = {"x": self.upload(self.new_x), "confounds": self.upload(self.new_scores)}

    def upload(self, frame, **options):
        return {"dataset": self.client.upload(frame.to_csv(), "table.csv", **options)}

    def file(self, name):
        response = self.client.get(f"/v1/models/{self.models[name]}/file")
        return io.BytesIO(response.raise_for_status().content)

    def table(self, name, table="predictions"):
        created = self.client.post(f"/v1/models/{self.models[name]}/predictions", json=self.request)
        path = f"/v1/predictions/{created.raise_for_status().json()['id']}/tables/{table}"
        return pd.read_csv(io.StringIO(self.client.get(path).raise_for_status().text))

    def predictions(self, name):
        return self.table(name).predicted.to_numpy().reshape(len(self.new_x), -1)


@pytest.mark.parametrize("p", [10, 90])
def test_fitted_and_loaded_estimators_predict_as_the_service_does(server, p):
    models = [{"method": method} for method in (*REGRESSORS, "ols")]
    served = Served(server.client, ["memory", "speed"], p, models=models)
    # Other orders of the columns, and columns that the model does not use.
    new_x, confounds = served.new_x.iloc[:, ::-1].assign(note="text"), served.new_scores
    for method in served.models:
        expected, loaded = served.predictions(method), estimators.load(served.file(method))
        assert loaded.predict(new_x, confounds) == pytest.approx(expected, abs=1e-10)
        assert loaded.target_names_ == ["memory", "speed"]
        fresh = REGRESSORS[method](seed=3) if method in REGRESSORS else clone(loaded)
        assert fresh.get_params() == loaded.get_params()
        scores = served.scores
        fresh.fit(served.x, scores[["memory", "speed"]], scores[CONFOUNDS], scores.family)
        assert fresh.predict(new_x, confounds) == pytest.approx(expected, abs=1e-7)


def test_a_loaded_model_keeps_transforms_and_missing_codes(server):
    options = {"rank_normal": True, "confound_squares": True, "confound_interactions": True}
    served = Served(server.client, ["memory"], 10, -77, models=[{"method": "ridge"}], **options)
    predicted = estimators.load(served.file("ridge")).predict(served.new_x, served.new_scores)
    assert predicted == pytest.approx(served.predictions("ridge")[:, 0])


def test_classes_are_the_services(server):
    served = Served(server.client, ["diagnosis"], 10, models=[{"method": "pls"}])
    expected, scores = list(served.table("pls", "classes").predicted), served.scores
    loaded = estimators.load(served.file("pls"))
    fresh = clone(loaded).fit(served.x, scores.diagnosis, scores[CONFOUNDS], scores.family)
    assert len(set(expected)) > 1
    for classifier in (loaded, fresh):
        assert list(classifier.predict(served.new_x, served.new_scores)) == expected


def model_file(spec):
    x, y = np.hsplit(np.random.default_rng(0).normal(size=(30, 6)), [4])
    spec = {"x": {"dataset": "x"}, "y": {"dataset": "y"}, **spec}
    result = run_job(spec, x=dataset_of(x), y=dataset_of(y))
    return write_model(result.models[0], result.provenance)


def test_the_file_needs_only_numpy_and_json():
    content = model_file({"analysis": "predict", "models": [{"method": "ridge", "alpha": 2}]})
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        header = json.loads(arrays["header"].item())
        x = np.random.default_rng(1).normal(size=(5, 4))
        z = (x - arrays["x_mean"]) * arrays["x_weight"]
        by_hand = z @ arrays["x_weights"] @ arrays["loadings"] / arrays["y_weight"]
        by_hand += arrays["y_mean"]
    frame, loaded = pd.DataFrame(x).add_prefix("v"), estimators.load(io.BytesIO(content))
    assert header["card"]["inputs"]["x"]["variables"] == list(frame)
    assert loaded.predict(frame) == pytest.approx(by_hand)
    with pytest.raises(InvalidInputError, match=r"lacks 1 column.*'v2'"):
        loaded.predict(frame.drop(columns="v2"))


def test_other_files_are_refused(tmp_path):
    association = model_file({"analysis": "associate", "permutations": 0, "bootstraps": 0})
    np.savez(tmp_path / "other.npz", values=np.ones(3))
    np.save(tmp_path / "array.npy", np.ones(3))
    others = [path.read_bytes() for path in tmp_path.iterdir()]
    for content in (b"", b"id,x\n", association[:-50], *others):
        with pytest.raises(InvalidInputError, match="not a crossmode model file"):
            estimators.load(io.BytesIO(content))
    with pytest.raises(InvalidInputError, match="predict nothing"):
        estimators.load(io.BytesIO(association))
