"""Regression problems: public data sets in a folder, scikit-learn's own, and simulations."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

from benchmarks.harness import planted

Problem = Callable[[], tuple[np.ndarray, np.ndarray]]
ABIDE_SCORES = ["AGE_AT_SCAN", "FIQ", "VIQ", "PIQ"]
PIXAR_SCORES = ["Age", "ToM Booklet-Matched", "ToM Booklet-Matched-NOFB", "FB_Composite"]


def public(folder: Path) -> dict[str, Problem]:
    def table(name: str, index: str | int = 0) -> pd.DataFrame:
        separator = "\t" if name.endswith(".tsv") else ","
        return pd.read_csv(folder / name, sep=separator, index_col=index, na_values=[-9999])

    def abide_connectivity() -> tuple[np.ndarray, np.ndarray]:
        with np.load(folder / "abide/connectivity.npz") as file:
            x = pd.DataFrame(file["values"], index=file["ids"].astype(int))
        return _joined(x, table("abide/phenotypes.csv", "SUB_ID")[ABIDE_SCORES])

    def abide_freesurfer() -> tuple[np.ndarray, np.ndarray]:
        names = sorted(path.name for path in (folder / "abide/freesurfer").glob("*.tsv"))
        x = pd.concat([table(f"abide/freesurfer/{name}") for name in names], axis=1)
        return _joined(x, table("abide/phenotypes.csv", "FILE_ID")[ABIDE_SCORES])

    def pair(x: str, y: str, columns: list[str] | slice = slice(None)) -> Problem:
        return lambda: _joined(table(x), table(y).loc[:, columns])

    def students() -> tuple[np.ndarray, np.ndarray]:
        values = pd.read_csv(folder / "textbook/mmreg.csv").to_numpy(float)
        return values[:, 3:], values[:, :3]

    return {
        "abide-connectivity": abide_connectivity,
        "abide-freesurfer": abide_freesurfer,
        "pixar": pair("pixar/connectivity.csv", "pixar/participants.tsv", PIXAR_SCORES),
        "cobre": pair("cobre/connectivity.csv", "cobre/phenotypes.csv", ["Age"]),
        "yeast": pair("textbook/yeast_x.csv", "textbook/yeast_y.csv"),
        "nutrimouse": pair("textbook/nutrimouse_gene.csv", "textbook/nutrimouse_lipid.csv"),
        "mmreg": students,
    }


def _joined(x: pd.DataFrame, y: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Complete rows alone, since the peers take no missing values."""
    ids = x.dropna().index.intersection(y.dropna().index).sort_values()
    return x.loc[ids].to_numpy(float), y.loc[ids].to_numpy(float)


def _digits(n: int) -> tuple[np.ndarray, np.ndarray]:
    """The well-inked pixels of the top of each image predict those of the bottom."""
    pixels = datasets.load_digits().data[:n]
    inked = (pixels > 0).mean(axis=0) > 0.3
    return pixels[:, :32][:, inked[:32]], pixels[:, 32:][:, inked[32:]]


def _tumours() -> tuple[np.ndarray, np.ndarray]:
    values = datasets.load_breast_cancer().data[::4]
    return np.delete(values, range(10, 20), axis=1), values[:, 10:20]


def _diabetes() -> tuple[np.ndarray, np.ndarray]:
    x, y = datasets.load_diabetes(return_X_y=True)
    left, right = np.triu_indices(x.shape[1], 1)
    return np.hstack([x, x[:, left] * x[:, right]]), y[:, None]


def _wine() -> tuple[np.ndarray, np.ndarray]:
    values = datasets.load_wine().data
    return values[:, :8], values[:, 8:]


BUNDLED: dict[str, Problem] = {
    "digits-100": partial(_digits, 100),
    "digits-600": partial(_digits, 600),
    "tumours": _tumours,
    "diabetes": _diabetes,
    "wine": _wine,
}


def simulate(
    n: int,
    p: int,
    q: int,
    r2: float | tuple[float, float] = 0.5,
    active: int | None = None,
    rank: int | None = None,
    factors: int = 10,
    latent: bool = False,
    noise_correlation: float = 0.3,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Correlated features. `r2` is the true model's, or its range over the targets.

    With `latent`, the signal lies along the factors that make the features correlate.
    """
    random = np.random.default_rng(seed)
    loadings = random.normal(size=(factors, p)) / np.sqrt(np.arange(2, factors + 2))[:, None]
    x = random.normal(size=(n, p)) + random.normal(size=(n, factors)) @ loadings
    weights = random.normal(size=(p, rank or q))
    weights[active or p :] = 0
    if latent:
        weights = loadings.T @ (loadings @ weights)
    signal = x @ (weights @ random.normal(size=(rank, q)) if rank else weights)
    share = np.linspace(*np.broadcast_to(r2, 2), q)
    noise = np.sqrt(1 - noise_correlation) * random.normal(size=(n, q))
    noise += np.sqrt(noise_correlation) * random.normal(size=(n, 1))
    return x, signal / signal.std(axis=0) * np.sqrt(share) + noise * np.sqrt(1 - share)


SIMULATED: dict[str, Problem] = {
    "dense-wide": partial(simulate, 160, 1000, 8),
    "dense-tall": partial(simulate, 600, 80, 8, 0.3),
    "dense-square": partial(simulate, 200, 150, 2),
    "dense-uneven": partial(simulate, 200, 500, 6, (0.8, 0.0)),
    "weak-single": partial(simulate, 160, 1000, 1, 0.2, factors=40, latent=True),
    "weak-several": partial(simulate, 160, 1000, 6, 0.15, factors=40, latent=True),
    "planted": partial(planted, 160, 2016, 14),
    "sparse-wide": partial(simulate, 160, 1000, 8, active=10),
    "sparse-tall": partial(simulate, 400, 100, 4, 0.3, active=8),
    "sparse-single": partial(simulate, 160, 500, 1, 0.7, active=6, factors=0),
    "sparse-many": partial(simulate, 240, 600, 6, 0.6, active=60, factors=2),
    "low-rank-wide": partial(simulate, 160, 400, 20, rank=2),
    "low-rank-tall": partial(simulate, 400, 100, 20, 0.3, rank=2),
    "sparse-low-rank": partial(simulate, 160, 400, 15, 0.4, active=20, rank=2),
    "noise": partial(simulate, 120, 300, 5, 0.0),
}
