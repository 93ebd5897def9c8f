"""One small study, and a spec for each `associate` method."""

import numpy as np
import pytest

from tests.support.association import label, planted
from tests.support.studies import dataset_of, subject_ids

N = 60
X, Y = planted(N, 80, 4)
GROUP = np.arange(N) % 3
X = X + 2 * np.random.default_rng(1).normal(size=(3, 80))[GROUP]
AGE = np.random.default_rng(2).normal(size=N)
LABELS = {
    "group": [f"g{g}" for g in GROUP],
    "family": [f"f{row // 2}" for row in range(N)],
    "age": AGE,
}
BASE = {"analysis": "associate", "x": {"dataset": "x"}, "permutations": 39, "bootstraps": 20}
WITH_Y, GROUPS = {"y": {"dataset": "y"}}, {"groups": label("group")}
CONFOUNDS = {"confounds": {"dataset": "labels", "columns": ["age"]}}
GROUP_CONFOUND = {"confounds": {"dataset": "labels", "columns": ["group"]}}
METHODS = {
    "pls": WITH_Y,
    "pls in groups": WITH_Y | GROUPS,
    "seed_pls": {"seeds": {"one": ["v0"], "region": ["v7?"]}},
    "task_pls": GROUPS,
    "contrast_pls": GROUPS | {"contrasts": {"trend": [-1, 0, 1], "bend": [1, -2, 1]}},
    "contrast_pls of correlations": WITH_Y | {"contrasts": [[1, 1, 0, 0]]},
    "multiblock_pls": WITH_Y | GROUPS,
    "pls_da": GROUPS,
    "cca": WITH_Y,
    "cca with a ridge": WITH_Y | {"alpha": 100},
    "pca": {},
}
every_method = pytest.mark.parametrize("name", METHODS)


def spec_of(name, **fields):
    return BASE | {"method": name.split()[0]} | METHODS[name] | fields


def datasets(x=X, y=Y, **others):
    return {
        "x": dataset_of(x),
        "y": dataset_of(y, prefix="y"),
        "labels": dataset_of(LABELS),
    } | others


def everything(name):
    held_out = {} if name == "pca" else {"cv": {"splits": 3}}
    return spec_of(name, split_half=2, clusters=label("family"), **CONFOUNDS, **held_out)


def repeated(drop=0):
    ids, condition = np.repeat(subject_ids(20), 3).tolist(), ["pre", "mid", "post"] * 20
    keys = {"ids": ids[drop:], "condition": condition[drop:]}
    group = ["a"] * 24 + ["b"] * 36
    return {
        "x": dataset_of(X[drop:], **keys),
        "labels": dataset_of({"group": group[drop:]}, **keys),
    }
