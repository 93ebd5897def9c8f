"""Held-out scores and split halves against separate fits, on both sides of p = n."""

from dataclasses import replace

import numpy as np

from crossmode.core.association import fold, nulls, validation
from crossmode.core.association.pipeline import null_model
from crossmode.core.association.variant import Variant
from crossmode.core.splits import kfold_splits, shuffle_splits
from tests.support.association import correlations, residuals
from tests.support.slow_association import EVERY, FREE, VARIANTS, N, Slow, shapes, with_confounds


def held_out_correlations(data, split):
    sides = []
    for values in (data.x, data.y):
        design = np.column_stack([np.ones(N), data.confounds])
        values = values - design @ np.linalg.lstsq(design[split.train], values[split.train])[0]
        sides.append(values / values[split.train].std(axis=0))
    z, y = sides
    v, _, u = np.linalg.svd(y[split.train].T @ z[split.train], full_matrices=False)
    return np.diag(correlations(z[split.test] @ u.T, y[split.test] @ v))


@shapes
@with_confounds
def test_held_out_correlations_and_their_null_learn_from_training_rows_alone(p, n_confounds):
    data, splits = Slow.draw(p, n_confounds), kfold_splits(FREE.unit, 3, seed=0)
    model = null_model(Variant(), data.sample(Variant()), FREE, 5, seed=0)
    found = data.fast(Variant(), splits=splits, held_out_model=model).validation
    y = residuals(data.y, data.confounds)
    copies = [data, *(replace(data, y=y[order]) for order in model.draws.take(EVERY))]
    expected = [
        np.mean([held_out_correlations(each, s) for s in splits], axis=0) for each in copies
    ]
    np.testing.assert_allclose([found.correlation, *found.null], expected, atol=1e-8)


def test_of_very_many_components_the_first_are_tested_as_they_would_be_among_all(monkeypatch):
    data, splits = Slow.draw(110, 3, q=20), kfold_splits(FREE.unit, 3, seed=0)
    model = null_model(Variant(), data.sample(Variant()), FREE, 9, seed=0)
    every = data.fast(Variant(), splits=splits, held_out_model=model).validation
    monkeypatch.setattr(validation, "MOST_TESTED", 19)
    monkeypatch.setattr(nulls, "SINGLE_PRECISION_FROM", 0)
    first = data.fast(Variant(), splits=splits, held_out_model=model).validation
    np.testing.assert_allclose(first.null, every.null[:, :10], atol=1e-4)
    np.testing.assert_array_equal(first.correlation, every.correlation)
    assert np.isnan(first.p_value).tolist() == [False] * 10 + [True] * 10


def test_rounding_two_tall_views_leaves_the_held_out_correlations_as_they_are(monkeypatch):
    data, splits = Slow.draw(20, 3, groups=2), kfold_splits(FREE.unit, 3, seed=0)
    double = data.fast(VARIANTS["multiblock"], splits=splits).validation.correlation
    monkeypatch.setattr(fold, "ROUNDED_FROM", 0)
    single = data.fast(VARIANTS["multiblock"], splits=splits).validation.correlation
    assert 0 < np.abs(single - double).max() < 1e-4


@shapes
def test_split_halves_correlate_the_saliences_of_two_separate_fits(p):
    data, halves = Slow.draw(p, 3), shuffle_splits(FREE.unit, 2, 0.5, seed=0)
    found = data.fast(Variant(), halves=halves).reliability
    scaled = replace(data, x=data.within(data.x))
    for split, reliability in zip(halves, found, strict=True):
        parts = [scaled.take(rows) for rows in (split.train, split.test)]
        (v, _, u), (other_v, _, other_u) = (
            np.linalg.svd(part.within(part.y).T @ part.adjusted()) for part in parts
        )
        pairs = (u[:2].T, other_u[:2].T), (v[:, :2], other_v[:, :2])
        np.testing.assert_allclose(reliability, [np.abs(np.diag(correlations(*x))) for x in pairs])
