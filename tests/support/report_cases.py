"""Small jobs with planted answers, which between them take every path through the report."""

from dataclasses import replace
from functools import cache

import numpy as np

from crossmode.data.geometry import (
    Grid,
    Signals,
    Vertices,
    Voxels,
    infer_geometry,
    voxel_names,
    with_times,
)
from tests.support.studies import dataset_of, run_job, subject_ids

N = 90
AWKWARD = ["<script>alert(1)</script>", "=1+1", "$a_b$", "記憶 память", "W" * 300, "a\\b\n$\\frac{"]
REGIONS = [f"{network}_{number}" for network in ("Vis", "Def", "Mot") for number in (1, 2, 3)]
EDGES = [f"{a}~{b}" for place, a in enumerate(REGIONS) for b in REGIONS[:place]]
# The first axis runs from right to left, as in radiological images.
AFFINE = [[-4, 0, 0, 14], [0, 4, 0, -16], [0, 0, 5, -10], [0, 0, 0, 1]]
GRID = Grid(shape=(8, 9, 5), affine=AFFINE)


def _with_geometry(columns, values, geometry):
    dataset = dataset_of(dict(zip(columns, values.T, strict=True)))
    return replace(dataset, labels=dataset.labels.model_copy(update={"geometry": geometry}))


@cache
def datasets():
    """One trait moves `memory`, `speed`, the Def edges, the voxels at x > 0 and late times."""
    random = np.random.default_rng(0)
    trait = random.normal(size=N)

    def noise(*shape):
        return random.normal(size=(N, *shape))

    def carrying(chosen):
        return noise(len(chosen)) + 1.5 * np.outer(trait, chosen)

    voxels, times = np.argwhere(np.ones(GRID.shape)), with_times(["Fz", "Cz", "Pz"], 12)
    effects = np.repeat([0, 1.5], N)[:, None] * random.normal(size=12)
    scores = {
        "memory": 100 + 15 * (trait + 0.4 * noise()),
        "speed": -trait + 0.7 * noise(),
        "luck": noise(),
        "height": noise(),
        "age": [None, None, *(40 + 10 * noise())[2:]],
        "diagnosis": np.where(trait + 0.3 * noise() > 0, "patient", "control").tolist(),
        "hand": ["left", "right", "both"] * (N // 3),
        "site": [f"site {number // 15}" for number in range(N)],
        "fold": ["train"] * 60 + ["test"] * (N - 60),
    }
    awkward = {name: trait + noise() for name in AWKWARD}
    return {
        "edges": _with_geometry(
            EDGES, carrying([name.count("Def") == 2 for name in EDGES]), infer_geometry(EDGES)
        ),
        "voxels": _with_geometry(
            voxel_names(voxels), carrying(voxels[:, 0] < 3), Voxels(grid=GRID)
        ),
        "signals": _with_geometry(
            times, carrying(np.arange(36) % 12 > 8), Signals(channels=["Fz", "Cz", "Pz"], times=12)
        ),
        "regions": dataset_of(dict(zip(REGIONS, carrying([1] * 3 + [0] * 6).T, strict=True))),
        "noise": dataset_of(noise(8)),
        "scores": dataset_of(scores),
        "atlas": dataset_of({"region": REGIONS, "network": [r[:3] for r in REGIONS]}, ids=None),
        "task": dataset_of(
            np.vstack([noise(12), noise(12)]) + effects,
            subject_ids(N) * 2,
            condition=["rest"] * N + ["task"] * N,
        ),
        "awkward": dataset_of(awkward | {"<b>$g$</b>": AWKWARD * (N // len(AWKWARD))}),
        "awkward_x": dataset_of({f"{name}.": trait + noise() for name in AWKWARD}),
        "surfaces": _with_geometry(
            [f"Cortex{side}_{vertex}" for side in ("Left", "Right") for vertex in range(1, 21)],
            carrying(np.arange(40) >= 30),
            Vertices(structures={"CortexLeft": 21, "CortexRight": 21}),
        ),
    }


def columns(*names, dataset="scores"):
    return {"dataset": dataset, "columns": list(names)}


def label(name, dataset="scores"):
    return {"dataset": dataset, "column": name}


def predict(x="edges", y=("memory", "speed", "luck"), **changes):
    spec = {"analysis": "predict", "x": {"dataset": x}, "y": columns(*y)}
    return spec | {"models": [{"method": "ridge"}], "cv": {"splits": 12}} | changes


def associate(x="edges", y=("memory", "speed", "luck"), **changes):
    spec = {"analysis": "associate", "x": {"dataset": x}, "y": columns(*y) if y else None}
    return spec | {"permutations": 99, "bootstraps": 40} | changes


SWEEP = {"rank": [1, 2, 3], "whitening": ["identity", 2, "full"], "alpha": [1, 100]}
HOSTILE = {
    "name": AWKWARD[0],
    "y": columns(*AWKWARD, dataset="awkward"),
    "colour_by": label("<b>$g$</b>", "awkward"),
}
TASK = {"x": "task", "groups": label("hand"), "conditions": label("condition", "task")}
SPECS = {
    "predict": predict(
        models=[
            {"method": "rrr", "rank": 2, "alpha": 10, "whitening": 2, "sweep": SWEEP},
            {"method": "cca"},
            {"name": "paper", "method": "pls", "rank": 3, "readout": "rescale"},
        ],
        confounds=columns("age"),
        colour_by=label("diagnosis"),
        learning_curve={"sizes": [20, 40, 60]},
    ),
    "predict null": predict("noise", models=[{"method": "ols"}, {"method": "pcr"}]),
    "predict permuted": predict(y=["memory"], permutations=39, clusters=label("site")),
    "predict too few permutations": predict(permutations=5),
    "predict leave one out": predict(cv={"scheme": "leave_one_out"}),
    "predict one test set": predict(cv={"folds": label("fold")}),
    "classify": predict(y=["diagnosis", "hand"], cv={"scheme": "kfold", "splits": 5}),
    "classify leave one out": predict(y=["diagnosis"], cv={"scheme": "leave_one_out"}),
    "predict awkward": predict(models=[{"name": AWKWARD[2], "method": "pls"}]) | HOSTILE,
    "pls": associate(
        networks={"dataset": "atlas"}, cv={}, split_half=5, colour_by=label("diagnosis")
    ),
    "pls null": associate("noise", cv={}),
    "pls untested": associate("signals", y=["memory"], permutations=0, bootstraps=0, cv=None),
    "pls too few permutations": associate(permutations=9, bootstrap_loadings=False),
    "pls rotated": associate(
        "regions", test="rotated", groups=label("hand"), networks={"dataset": "atlas"}
    ),
    "cca": associate("voxels", method="cca", confounds=columns("age")),
    "pca": associate("regions", y=None, method="pca"),
    "pls_da": associate(y=["diagnosis"], method="pls_da", cv={}),
    "seed_pls": associate("regions", y=None, method="seed_pls", seeds=["Vis_1"]),
    "task_pls": associate(y=None, method="task_pls", **TASK),
    "multiblock_pls": associate(y=["memory"], method="multiblock_pls", **TASK),
    "contrast_pls": associate(
        y=None,
        method="contrast_pls",
        contrasts={"hands": [1, 1, -1, -1, 0, 0], "task > rest": [-1, 1] * 3},
        **TASK,
    ),
    "sparse_pls": associate("regions", method="sparse_pls", bootstraps=10, penalty=0.3),
    "pls on surfaces": associate("surfaces", cv=None),
    "pls awkward": associate("awkward_x") | HOSTILE,
}


@cache
def result_of(case):
    return run_job(SPECS[case], **datasets())
