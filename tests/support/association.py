"""What the tests of association share."""

import numpy as np


def label(name):
    return {"dataset": "labels", "column": name}


def column(table, name):
    """One column of a table by component, as (variables or rows, components)."""
    count = len(table["component"].unique())
    return table[name].to_numpy().reshape(count, -1).T


def residuals(values, *nuisance):
    design = np.column_stack([np.ones(len(values)), *nuisance])
    return values - design @ np.linalg.lstsq(design, values)[0]


def correlations(left, right):
    """(columns of left, columns of right)."""
    return np.corrcoef(left.T, right.T)[: left.shape[1], left.shape[1] :]


def planted(n, p, q, seed=0, components=2):
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(n, components)) * np.linspace(1.3, 0.8, components)
    return [
        rng.normal(size=(n, width)) + latent @ rng.normal(size=(components, width))
        for width in (p, q)
    ]
