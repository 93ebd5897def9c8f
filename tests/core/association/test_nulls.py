"""Null draws against rearranging the rows by hand, on both sides of p = n."""

from dataclasses import replace

import numpy as np
import pytest

from crossmode.core.association import nulls, rearrangement
from crossmode.core.association.algebra import largest_singular_value
from crossmode.core.association.cca import Canonical
from crossmode.core.association.pca import Principal
from crossmode.core.association.pipeline import null_model
from crossmode.core.association.variant import Variant
from crossmode.core.resampling import Dependence
from tests.support.association import residuals
from tests.support.slow_association import (
    EVERY,
    FREE,
    VARIANTS,
    N,
    Slow,
    shapes,
    whitened_svd,
    with_confounds,
)


@pytest.mark.parametrize("variant", [Variant(), VARIANTS["multiblock"], Canonical(alpha=50)])
@pytest.mark.parametrize("unit", [1, 1e-20])
def test_single_precision_leaves_the_nulls_as_they_are(monkeypatch, variant, unit):
    data = Slow.draw(110, 3, groups=1 if isinstance(variant, Canonical) else 2)
    data, families = (
        replace(data, x=data.x * unit),
        Dependence.of(np.arange(N), [np.arange(N) % 40]),
    )
    model = null_model(variant, data.sample(variant), families, 20, seed=0)
    double = data.fast(variant, null_model=model).significance.null
    monkeypatch.setattr(nulls, "SINGLE_PRECISION_FROM", 0)
    single = data.fast(variant, null_model=model).significance.null
    np.testing.assert_allclose(single, double, rtol=1e-5)


@shapes
@with_confounds
def test_the_sequential_null_matches_permuting_and_projecting_by_hand(p, n_confounds):
    data = Slow.draw(p, n_confounds)
    model = null_model(Variant(), data.sample(Variant()), FREE, 40, seed=0)
    found = data.fast(Variant(), null_model=model, level=0.9).significance
    z, y = data.within(data.x), data.within(data.y)

    def rearranged(rest_y, rest_z, *nuisance):
        row_weights = np.square(residuals(z, *nuisance)).sum(axis=1)
        for order in model.draws.take(EVERY):
            moved = residuals(rest_y[order], *nuisance)
            moved *= np.sqrt(row_weights @ rest_y[order] ** 2 / (row_weights @ moved**2))
            yield moved.T @ rest_z / (N - 1)

    r = y.T @ z / (N - 1)
    noise = np.mean([each @ each.T for each in rearranged(y, z, data.confounds)], axis=0)
    v = np.linalg.eigh(r @ r.T - noise)[1][:, ::-1]
    u = r.T @ v
    if p > N:
        _, s, axes = np.linalg.svd(z, full_matrices=False)
        u = axes.T * (1 - np.mean(s**2) / np.maximum(s**2, np.mean(s**2))) @ axes @ u
    for step in range(3):
        rest_y = y - y @ v[:, :step] @ v[:, :step].T
        rest_z = z - z @ u[:, :step] @ np.linalg.pinv(u[:, :step])
        nulls = list(rearranged(rest_y, rest_z, data.confounds, y @ v[:, :step]))
        np.testing.assert_allclose(found.null[:, step], np.linalg.svdvals(nulls)[:, 0])
        observed = np.linalg.norm(rest_y.T @ rest_z / (N - 1), 2)
        assert found.statistic[step] == pytest.approx(observed)


@shapes
@pytest.mark.parametrize("name", ["pls", "multiblock"])
def test_holding_the_products_for_later_steps_leaves_the_nulls_as_they_are(monkeypatch, name, p):
    data, variant = Slow.draw(p, 3, groups=2), VARIANTS[name]
    clustered = Dependence.of(np.arange(N), [np.arange(N) // 24, np.arange(N) // 2])
    model = null_model(variant, data.sample(variant), clustered, 20, seed=0)
    anew = data.fast(variant, null_model=model, level=0.9).significance.null
    monkeypatch.setattr(rearrangement, "FEWEST_ROWS_A_TERM", 0)
    held = data.fast(variant, null_model=model, level=0.9).significance.null
    np.testing.assert_allclose(held, anew, rtol=1e-8)


@shapes
def test_the_same_index_null_is_the_svd_of_each_permutation(p):
    data = Slow.draw(p, 0, groups=2)
    model = null_model(Variant(), data.sample(Variant()), FREE, 20, 0, "same_index")
    found = data.fast(Variant(), null_model=model, test="same_index").significance
    relations = [
        replace(data, y=data.y[order]).relation("pls") for order in model.draws.take(EVERY)
    ]
    np.testing.assert_allclose(found.null, np.linalg.svdvals(relations), rtol=1e-7)


def test_lanczos_finds_the_largest_singular_value_of_large_matrices():
    matrices = np.random.default_rng(0).normal(size=(6, 120, 150))
    matrices[0], matrices[1] = 0, np.outer(matrices[1, :, 0], matrices[1, 0])
    expected = np.linalg.svdvals(matrices)[:, :1]
    np.testing.assert_allclose(largest_singular_value(matrices), expected, rtol=1e-5)


def test_the_null_of_cca_is_wilks_lambda_of_each_permutation():
    data = Slow.draw(9, 3)
    model = null_model(Canonical(), data.sample(Canonical()), FREE, 20, seed=0)
    found = data.fast(Canonical(), null_model=model)
    z, y = data.within(data.x), data.within(data.y)
    permuted = [residuals(y[order], data.confounds) for order in model.draws.take(EVERY)]
    wilks = [np.prod(1 - whitened_svd(z, each)[1] ** 2) for each in permuted]
    np.testing.assert_allclose(found.significance.null[:, 0], -np.log(wilks))


@pytest.mark.parametrize("p", [2, 20, 110, 8 * N])
def test_dealing_out_orders_gives_the_null_of_shuffling_every_column_anew(p):
    data = Slow.draw(p, 0)
    model = null_model(Principal(), data.sample(Principal()), FREE, 150, seed=0)
    ours = data.fast(Principal(), null_model=model).significance.null[:, 0]
    rng, z = np.random.default_rng(0), data.within(data.x)
    theirs = [np.linalg.norm(rng.permuted(z, axis=0), 2) for _ in range(150)]
    assert abs(ours.mean() - np.mean(theirs)) < 0.5 * np.std(theirs)
    assert ours.std() == pytest.approx(np.std(theirs), rel=0.25)


@pytest.mark.parametrize("q", [4, 2 * N])
def test_a_permuted_score_keeps_its_length_as_x_measures_it_within_families(q):
    data, family = Slow.draw(110, 3, q=q), np.arange(N) % 21
    model = null_model(
        Variant(), data.sample(Variant()), Dependence.of(np.arange(N), [family]), 9, 0
    )
    found = data.fast(Variant(), null_model=model, level=0.9).significance
    z, y = data.within(data.x), data.within(data.y)
    metric = z @ z.T * (family[:, None] == family)
    for order, null in zip(model.draws.take(EVERY), found.null[:, 0], strict=True):
        moved = residuals(y[order], data.confounds)
        moved *= np.sqrt(
            np.diag(y[order].T @ metric @ y[order]) / np.diag(moved.T @ metric @ moved)
        )
        assert null == pytest.approx(np.linalg.norm(moved.T @ z / (N - 1), 2), rel=1e-5)
