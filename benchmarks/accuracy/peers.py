"""scikit-learn's tuned linear models, each given X and Y standardised on the training rows."""

import hashlib
import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import sklearn
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import MultiTaskElasticNetCV, RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import StandardScaler

from crossmode.core.splits import Split

ALPHAS = np.logspace(-3, 7, 31)
FOLDS = KFold(5, shuffle=True, random_state=0)
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "crossmode", "accuracy")


def _pls(p: int) -> GridSearchCV:
    ranks = [rank for rank in (1, 2, 3, 4, 6, 8, 12) if rank <= p]
    return GridSearchCV(
        PLSRegression(scale=False),
        {"n_components": ranks},
        scoring="neg_mean_squared_error",
        cv=FOLDS,
    )


PEERS: dict[str, Callable[[int], object]] = {
    "RidgeCV": lambda p: RidgeCV(ALPHAS),
    "RidgeCV per target": lambda p: RidgeCV(ALPHAS, alpha_per_target=True),
    "PLSRegression": _pls,
    "MultiTaskElasticNetCV": lambda p: MultiTaskElasticNetCV(
        alphas=15, eps=0.02, tol=1e-3, cv=FOLDS
    ),
}


def peer_r2(name: str, x: np.ndarray, y: np.ndarray, splits: list[Split]) -> float:
    """Each split's result is cached, since the peers take minutes."""
    data = hashlib.sha256(f"{PEERS[name](x.shape[1])!r} {sklearn.__version__}".encode())
    data.update(x.tobytes() + y.tobytes())
    CACHE.mkdir(parents=True, exist_ok=True)
    scores = []
    for split in splits:
        path = CACHE / hashlib.sha256(data.digest() + split.test.tobytes()).hexdigest()
        if not path.exists():
            path.write_text(repr(_held_out_r2(name, x, y, split)))
        scores.append(float(path.read_text()))
    return float(np.mean(scores))


def _held_out_r2(name: str, x: np.ndarray, y: np.ndarray, split: Split) -> float:
    x, y = (StandardScaler().fit(side[split.train]).transform(side) for side in (x, y))
    with warnings.catch_warnings(action="ignore"):
        model = PEERS[name](x.shape[1]).fit(x[split.train], y[split.train])
    observed = y[split.test]
    scores = r2_score(observed, model.predict(x[split.test]), multioutput="raw_values")
    return float(scores[np.ptp(observed, axis=0) > 0].mean())
