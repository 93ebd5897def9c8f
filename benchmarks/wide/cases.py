"""A job spec for each method and option."""

import csv
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Service, planted
from benchmarks.wide import PREDICT_PERMUTATIONS, SPLITS

Spec = dict[str, Any]
FIVE_FOLDS = {"scheme": "kfold", "splits": 5}


def cases(analysis: str, service: Service, shape: tuple[int, int, int]) -> dict[str, Spec]:
    n, _, q = shape
    x, y = planted(*shape, seed=n)
    random = np.random.default_rng(n)
    people = {
        "id": [f"s{row:06d}" for row in range(n)],
        "age": random.uniform(20, 70, n),
        "site": [f"site{site}" for site in random.integers(6, size=n)],
        "family": [f"family{row // 2}" for row in range(n)],
        "group": np.where(y[:, 0] > np.median(y[:, 0]), "high", "low"),
    }
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
        csv.writer(file).writerows([people, *zip(*people.values(), strict=True)])
        file.flush()
        labels = service.upload_file(Path(file.name))
    gappy = [np.where(random.random(each.shape) < 0.03, np.nan, each) for each in (x, y)]
    group = labels | {"column": "group"}
    base = {"analysis": analysis, "x": service.upload(x, "x"), "y": service.upload(y, "y")}
    options: dict[str, Spec] = {
        "confounds": {"confounds": labels | {"columns": ["age", "site"]}},
        "clusters": {"clusters": labels | {"column": "family"}},
        "imputation": {
            "x": service.upload(gappy[0], "x"),
            "y": service.upload(gappy[1], "y"),
            "missing": "impute",
        },
    }
    if analysis == "associate":
        methods: dict[str, Spec] = {
            **{name: {} for name in ("pls", "cca", "sparse_pls", "sparse_cca")},
            "pca": {"y": None},
            "seed_pls": {"y": None, "seeds": ["x1", "x2", "x3"]},
            **{name: {"y": None, "groups": group} for name in ("task_pls", "pls_da")},
            "contrast_pls": {"y": None, "groups": group, "contrasts": [[1, -1]]},
            "multiblock_pls": {"groups": group},
        }
        methods = {name: {"method": name, **fields} for name, fields in methods.items()}
        options |= {
            "groups": {"groups": group},
            "cv": {"cv": FIVE_FOLDS},
            "split_half": {"split_half": 20},
        }
        return {name: base | fields for name, fields in (methods | options).items()}
    base |= {"cv": {"scheme": "kfold", "splits": SPLITS}, "models": [{"method": "rrr"}]}
    names = [
        "ols",
        "ridge",
        "rrr",
        "cca",
        "pls",
        "pls_regression",
        "pcr",
        "auto",
        "sparse_rrr",
        "sparse_pls",
        "sparse_cca",
    ]
    options |= {
        "rank_normal": {"rank_normal": True},
        "classes": {"y": labels | {"columns": ["group"]}},
        "sweep": {"models": [{"method": "rrr", "sweep": {"rank": list(range(1, q + 1))}}]},
        "permutations": {"permutations": PREDICT_PERMUTATIONS},
        "learning_curve": {"learning_curve": {}},
    }
    methods = {name: {"models": [{"method": name}]} for name in names}
    return {name: base | fields for name, fields in (methods | options).items()}
