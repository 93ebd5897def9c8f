"""Slow, obvious versions of the predictors, and small studies to try them on."""

import numpy as np
import pytest

from crossmode.core.confounds import Confounds
from crossmode.core.parallel import Work
from crossmode.core.prediction import direct, downdating, problem, standardised
from crossmode.core.prediction.problem import Problem
from crossmode.core.splits import Split
from crossmode.core.tiles import TiledMatrix
from tests.support.studies import dataset_of, run_job

DENSE = ["auto", "ols", "ridge", "rrr", "cca", "pls", "pls_regression", "pcr"]
METHODS = [*DENSE, "sparse_rrr", "sparse_pls", "sparse_cca"]


def study(n, p, q, seed=0, noise=1.0):
    """Correlated columns in arbitrary units, with a signal of rank 2."""
    random = np.random.default_rng(seed)
    latent = random.normal(size=(n, 2))
    x = random.normal(size=(n, p)) + latent @ random.normal(size=(2, p))
    y = noise * random.normal(size=(n, q)) + latent @ random.normal(size=(2, q))
    return (
        x * random.uniform(0.5, 3, p) + random.normal(size=p),
        y * random.uniform(0.5, 3, q) + random.normal(size=q),
    )


@pytest.fixture(params=["in memory", "in tiles"])
def either_form(request, monkeypatch):
    """Sends small data down the paths of large data too: tiles, and shared sums."""
    if request.param == "in tiles":
        monkeypatch.setattr(problem, "SMALLEST_DOWNDATED_CELLS", 0)
        monkeypatch.setattr(problem, "LARGEST_HELD_CELLS", 0)
        monkeypatch.setattr(direct, "LARGEST_HELD_CELLS", 0)
        monkeypatch.setattr(downdating, "TILE_ROWS", 32)
        monkeypatch.setattr(downdating, "BATCH_ROWS", 48)
        monkeypatch.setattr(standardised, "TILE_CELLS", 1)
        monkeypatch.setattr(standardised, "THINNEST_TILE", 32)


def last_quarter(n):
    return Split.holding_out(np.arange(n) >= 3 * n // 4)


def trial_of(x, y, split, confounds=None, units=None, work=None, **options):
    confounds = np.empty((len(x), 0)) if confounds is None else confounds
    units = np.arange(len(x)) if units is None else units
    whole = Problem(TiledMatrix.of(x), y, Confounds.numeric(confounds), units, **options)
    return whole.prepared([split], work or Work()).prepare_split(split).with_targets(y)


def slow_standardise(values, split, confounds=None, scale=True):
    """Training and test rows standardised, the test rows' baseline, and the columns' units."""
    values = np.where(np.isnan(values), np.nanmean(values[split.train], axis=0), values)
    design = np.ones((len(values), 1))
    if confounds is not None:
        design = np.hstack([design, confounds])
    fitted = design @ np.linalg.lstsq(design[split.train], values[split.train])[0]
    unit = (values - fitted)[split.train].std(axis=0, ddof=1) if scale else 1.0
    z = (values - fitted) / unit
    return z[split.train], z[split.test], fitted[split.test], unit


def slow_predict(solve, x, y, split, confounds=None, scale=True):
    """`solve(z, y)` gives the (p, q) coefficients on standardised rows."""
    z, z_test, _, _ = slow_standardise(x, split, confounds, scale)
    targets, _, baseline, unit = slow_standardise(y, split, confounds, scale)
    return baseline + z_test @ solve(z, targets) * unit


def power(matrix, exponent, most=None):
    """Of a symmetric matrix, on its `most` largest directions and zero on the rest."""
    values, vectors = np.linalg.eigh(matrix)
    kept = np.flatnonzero(values > 1e-10 * values[-1])[::-1][:most]
    return vectors[:, kept] * values[kept] ** exponent @ vectors[:, kept].T


def slow_ridge(z, y, alpha):
    if alpha == 0:
        return np.linalg.pinv(z, rcond=1e-10) @ y
    return np.linalg.solve(z.T @ z + alpha * np.eye(z.shape[1]), z.T @ y)


def slow_rrr(z, y, rank, alpha, whitening):
    from sklearn.covariance import ledoit_wolf

    if whitening == "identity":
        covariance = np.eye(y.shape[1])
    else:
        covariance = ledoit_wolf(y)[0] if whitening == "shrinkage" else y.T @ y
    most = whitening if isinstance(whitening, int) else None
    root, inverse_root = power(covariance, -0.5, most), power(covariance, 0.5, most)
    ridge = slow_ridge(z, y, alpha)
    directions = np.linalg.eigh(root @ y.T @ z @ ridge @ root)[1][:, -rank:]
    return ridge @ root @ directions @ directions.T @ inverse_root


def slow_cca_weights(z, y, rank, alpha, alpha_y=0.0):
    x_whitener = power(z.T @ z + alpha * np.eye(z.shape[1]), -0.5)
    y_whitener = power(y.T @ y + alpha_y * np.eye(y.shape[1]), -0.5)
    left, _, right = np.linalg.svd(x_whitener @ z.T @ y @ y_whitener)
    u, v = x_whitener @ left[:, :rank], y_whitener @ right[:rank].T
    return u / (z @ u).std(axis=0), v / (y @ v).std(axis=0)


def slow_pls_weights(z, y, rank):
    left, _, right = np.linalg.svd(z.T @ y)
    return left[:, :rank], right[:rank].T


def slow_read_out(z, y, weights, readout="regression"):
    u, v = weights
    return u @ (np.linalg.pinv(v) if readout == "rescale" else np.linalg.lstsq(z @ u, y)[0])


def slow_pcr(z, y, rank):
    axes = np.linalg.svd(z, full_matrices=False)[2][:rank].T
    return slow_read_out(z, y, (axes, None))


def predict_job(x, y, methods=DENSE, work=None, others=None, **fields):
    """`methods` are names or whole specs. `others` is the dataset "o", for confounds and labels."""
    spec, datasets = predict_spec(x, y, methods, others, **fields)
    return run_job(spec, work, **datasets)


def predict_spec(x, y, methods=DENSE, others=None, **fields):
    datasets = {"x": dataset_of(x, prefix="x"), "y": dataset_of(y, prefix="y")}
    if others is not None:
        datasets["o"] = dataset_of(others)
    spec = {
        "analysis": "predict",
        "x": {"dataset": "x"},
        "y": {"dataset": "y"},
        "models": methods and [{"method": m} if isinstance(m, str) else m for m in methods],
        "cv": {"splits": 2},
    }
    return spec | fields, datasets


def column(result, table, name):
    return result.tables[table][name].to_numpy()
