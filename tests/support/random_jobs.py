"""Seeded random specs over all analyses, methods and options, on awkward data."""

import random

import numpy as np

from tests.support.studies import dataset_of, subject_ids

SCORES = ["score0", "score1", "score2"]
RANKED = ["rrr", "cca", "pls", "pls_regression", "pcr", "sparse_rrr", "sparse_pls", "sparse_cca"]
ASSOCIATIONS = [
    *("pls", "seed_pls", "task_pls", "contrast_pls", "multiblock_pls"),
    *("pls_da", "cca", "sparse_pls", "sparse_cca", "pca"),
]


def label(column):
    return {"dataset": "people", "column": column}


def block(columns):
    return {"dataset": "people", "columns": list(columns)}


class Draw(random.Random):
    def chance(self, share):
        return self.random() < share

    def some(self, share=0.3, **choices):
        """Each field with this chance, at one of its values."""
        return {name: self.choice(values) for name, values in choices.items() if self.chance(share)}


def random_job(seed):
    """A spec, and the datasets that it names."""
    draw = Draw(seed)
    repeats = draw.choice([1, 1, 1, 2])
    datasets = _awkward_data(draw, np.random.default_rng(seed), repeats)
    scores = [name for name in datasets["people"].columns if name.startswith("score")]
    spec = {"x": {"dataset": "brain"}, "y": block(scores), "seed": seed}
    spec |= draw.some(
        confounds=[block(["age"]), block(["age", "months", "site"]), block(["site", "same"])],
        clusters=[label("family"), label("site"), [label("site"), label("family")]],
        missing=["drop", "impute"],
    )
    spec |= draw.some(
        0.15,
        scale=[False],
        confound_squares=[True],
        confound_interactions=[True],
        colour_by=[label("class")],
    )
    own = _prediction(draw) if seed % 2 else _association(draw, repeats, len(scores))
    return {name: value for name, value in (spec | own).items() if value is not None}, datasets


def _awkward_data(draw, random, repeats):
    subjects = draw.choice([12, 24, 24, 40, 64])
    n, regions, q = subjects * repeats, draw.choice([2, 3, 5, 9, 14]), draw.choice([1, 2, 3, 5, 30])
    edges = [f"r{a}~r{b}" for a in range(regions) for b in range(a)]
    latent = random.normal(size=(n, 2)) * draw.choice([0, 1, 1, 100])
    x, y = (
        random.normal(size=(n, w)) + latent @ random.normal(size=(2, w)) for w in (len(edges), q)
    )
    subject = np.arange(n) // repeats
    age = random.uniform(8, 60, subjects)[subject]
    for values in (x, y):
        quirks = {
            "constant": lambda: 3.3,
            "all but one constant": lambda: np.arange(n) == 5,
            "duplicate": lambda values=values: values[:, 0],
            "explained by age": lambda: 2 * age,
            "far from zero": lambda: 1e6 + random.normal(size=n),
            "tiny": lambda: 1e-8 * random.normal(size=n),
            "binary": lambda: random.integers(2, size=n),
            "gaps": lambda: np.where(random.random(n) < 0.15, np.nan, random.normal(size=n)),
        }
        for quirk in quirks.values():
            if draw.chance(0.15):
                values[:, draw.randrange(values.shape[1])] = quirk()
    ids = [subject_ids(subjects)[index] for index in subject]
    keys = {"session": [f"visit{row % repeats}" for row in range(n)]} if repeats > 1 else {}
    rare = draw.chance(0.3) * (subject < 2)
    people = {f"score{index}": y[:, index] for index in range(q)} | {
        "age": np.where((subject == 7) & draw.chance(0.3), np.nan, age),
        "months": 12 * age,
        "same": np.ones(n),
        "site": np.where(
            rare, "rare", [f"site{3 * index // subjects}" for index in subject]
        ).tolist(),
        "family": [f"family{index // 2}" for index in subject],
        "group": [f"group{index // 2 % 2}" for index in subject],
        "class": np.where(
            rare, "<rare>", random.choice(["$a_b$", "=1+1"], subjects)[subject]
        ).tolist(),
        "fold": [f"fold{index // 4 % 3}" for index in subject],
    }
    atlas = {
        "region": [f"r{a}" for a in range(regions)],
        "network": [f"n{a % 3}" for a in range(regions)],
    }
    return {
        "brain": dataset_of(dict(zip(edges, x.T, strict=True)), ids, **keys),
        "people": dataset_of(people, ids, **keys),
        "atlas": dataset_of(atlas, None),
    }


def _splits(draw):
    return draw.choice(
        [
            {"splits": 3},
            {"splits": 1},
            {"splits": 3, "test_fraction": 0.1},
            {"scheme": "kfold", "splits": 3},
            {"scheme": "kfold", "splits": 2, "repeats": 2, "stratify": label("class")},
            {"scheme": "leave_one_out"},
            {"folds": label("fold")},
        ]
    )


def _prediction(draw):
    cv = _splits(draw)
    # Leave-one-out makes many splits, and permutations repeat them all.
    costly = {} if "leave_one_out" in cv.values() else {"permutations": [3], "learning_curve": [{}]}
    methods = draw.sample(["auto", "ols", "ridge", *RANKED], draw.choice([1, 2]))
    return {
        "analysis": "predict",
        "models": [_model(draw, method) for method in methods],
        "cv": cv,
        **draw.some(
            0.15, rank_normal=[True], y=[block(["class"]), block(["class", "score0"])], **costly
        ),
    }


def _model(draw, method):
    choices = {"rank": [1, 1, 2, 3]} if method in RANKED else {}
    choices |= {"alpha": [0, 1e-3, 10, 1e9]} if method in ("ridge", "rrr", "cca") else {}
    choices |= {"whitening": ["identity", "full", "shrinkage", 1, 2]} if method == "rrr" else {}
    if choices:
        swept = draw.choice(sorted(choices))
        choices["sweep"] = [{swept: choices[swept][:3]}]
    choices |= {"readout": ["rescale"]} if method in ("cca", "pls") else {}
    choices |= {"per_target": [True]} if method == "ridge" else {}
    choices |= {"penalty": [0.05, 0.9]} if method.startswith("sparse") else {}
    return {"method": method, **draw.some(**choices)}


def _association(draw, repeats, n_scores):
    method = draw.choice(ASSOCIATIONS)
    spec = {"analysis": "associate", "method": method, "permutations": 39, "bootstraps": 12}
    spec |= draw.some(
        networks=[{"dataset": "atlas"}], cv=[_splits(draw)] if method != "pca" else [None]
    )
    spec |= draw.some(
        0.12,
        permutations=[0],
        bootstraps=[0],
        components=[1, 2],
        test=["same_index", "rotated"] if method[:3] not in ("pca", "spa") else [None],
        variable_test=["loading"],
        bootstrap_loadings=[False],
        split_half=[2],
    )
    of_means = method in ("task_pls", "contrast_pls", "multiblock_pls")
    if method not in ("cca", "pca", "pls_da"):
        if repeats > 1 and draw.chance(0.8):
            spec["conditions"] = label("session")
        if draw.chance(0.4) or (of_means and "conditions" not in spec):
            spec["groups"] = label("group")
    cells = (1 + ("groups" in spec)) * (1 + ("conditions" in spec))
    contrast = [1, -1] * (cells // 2)
    return spec | {
        "seed_pls": {"y": None, "seeds": draw.choice([["r1~r0"], {"seed": ["r2~*"]}])},
        "task_pls": {"y": None, **draw.some(centring=["grand", "within_condition", "interaction"])},
        "contrast_pls": draw.choice(
            [
                {"y": None, "contrasts": [contrast]},
                {"contrasts": {"c": np.repeat(contrast, n_scores).tolist()}},
            ]
        ),
        "pls_da": draw.choice([{"y": block(["class"])}, {"y": None, "groups": label("class")}]),
        "cca": draw.some(x_reduction=[1, 3], y_reduction=[1, 2], alpha=[1, 100], alpha_y=[1]),
        "sparse_pls": draw.some(penalty=[0.1, 0.8], y_penalty=[0, 0.5]),
        "pca": {"y": None},
    }.get(method, {})
