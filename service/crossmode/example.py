"""A made-up study to try crossmode on: connectivity and scores that share three hidden traits."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from crossmode.core.arrays import Floats

NETWORKS = ("Visual", "Motor", "Attention", "Salience", "Control", "Default")
REGIONS_PER_NETWORK = 8
SITES = ("north", "east", "south")
# For each score: its mean, its spread, and how much of each trait it holds.
SCORES = {
    "reasoning": (100, 15, (0.8, 0, 0)),
    "vocabulary": (100, 15, (0.7, 0, 0)),
    "working_memory": (10, 3, (0.7, -0.2, 0)),
    "processing_speed": (50, 10, (0.5, 0, -0.3)),
    "anxiety": (50, 10, (0, 0.8, 0)),
    "depression": (50, 10, (-0.2, 0.7, 0)),
    "sleep_problems": (20, 5, (0, 0.6, 0.2)),
    "impulsivity": (60, 10, (-0.2, 0, 0.7)),
    "risk_taking": (30, 6, (0, -0.2, 0.7)),
    "grip_strength": (35, 8, (0, 0, 0)),
}
# For each trait: the pairs of networks whose edges it moves, and which way.
EFFECTS = (
    {("Control", "Control"): 1, ("Control", "Attention"): 1, ("Default", "Control"): -1},
    {("Default", "Default"): 1, ("Default", "Salience"): 1},
    {("Motor", "Motor"): -1, ("Salience", "Motor"): 1},
)


def write_example(folder: Path, n_subjects: int = 240, seed: int = 0) -> dict[str, Path]:
    """Write connectivity, participants, regions and new_subjects as CSV; return each path."""
    random = np.random.default_rng(seed)
    n_rows = n_subjects + 20
    ids = [f"sub-{number:03d}" for number in range(1, n_rows + 1)]
    traits = random.normal(size=(n_rows, len(EFFECTS)))
    age, site = random.uniform(18, 65, n_rows), random.integers(len(SITES), size=n_rows)
    ageing = (age - age.mean()) / age.std()
    network = np.repeat(NETWORKS, REGIONS_PER_NETWORK)
    regions = [f"{name}_{i % REGIONS_PER_NETWORK + 1}" for i, name in enumerate(network)]

    left, right = np.tril_indices(len(regions), k=-1)
    pairs = list(zip(network[left], network[right], strict=True))
    patterns = np.array([[effects.get(pair, 0) for pair in pairs] for effects in EFFECTS])
    edges = random.normal(size=(n_rows, len(pairs))) + 0.3 * traits @ patterns
    edges += 0.15 * np.outer(ageing, random.normal(size=len(pairs)))
    edges += 0.2 * random.normal(size=(len(SITES), len(pairs)))[site]
    edges = np.tanh(0.15 * edges + np.where(network[left] == network[right], 0.5, 0.05)).round(4)
    names = [f"{regions[a]}~{regions[b]}" for a, b in zip(left, right, strict=True)]
    connectivity = pa.table([ids, *edges.T], names=["participant_id", *names])

    participants = pa.table(
        {
            "participant_id": ids,
            "age": age.round(1),
            "site": [SITES[index] for index in site],
            "group": np.where(
                traits[:, 1] + random.normal(0, 0.5, n_rows) > 0.3, "patient", "control"
            ),
            **_scores(traits, ageing, random),
        }
    )
    tables = {
        "connectivity": connectivity[:n_subjects],
        "participants": participants,
        "regions": pa.table({"region": regions, "network": network}),
        "new_subjects": connectivity[n_subjects:],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        csv.write_csv(table, folder / f"{name}.csv")
    return {name: folder / f"{name}.csv" for name in tables}


def example_specs(datasets: dict[str, str]) -> dict[str, dict[str, Any]]:
    """Both analyses of the example, given the id of each of its datasets by stem."""
    participants = {"dataset": datasets["participants"]}
    data = {
        "x": {"dataset": datasets["connectivity"]},
        "y": participants | {"columns": list(SCORES)},
        "confounds": participants | {"columns": ["age", "site"]},
        "colour_by": participants | {"column": "group"},
    }
    return {
        "predict": {"analysis": "predict", "name": "Example: predicting scores", **data},
        "associate": {
            "analysis": "associate",
            "name": "Example: brain-behaviour modes",
            "method": "pls",
            "networks": {"dataset": datasets["regions"]},
            **data,
        },
    }


def _scores(traits: Floats, ageing: Floats, random: np.random.Generator) -> dict[str, Floats]:
    scores = {}
    for name, (mean, spread, shares) in SCORES.items():
        noise = np.sqrt(1 - np.square(shares).sum()) * random.normal(size=len(traits))
        scores[name] = (mean + spread * (traits @ shares + noise - 0.2 * ageing)).round(1)
    return scores
