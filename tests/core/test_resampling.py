from collections import Counter

import numpy as np
import pytest

from crossmode.core.resampling import Bootstraps, Dependence, Permutations, SignFlips

EVERY = slice(None)
FAMILY = np.repeat(np.arange(12), [1, 2, 3] * 4)
SITE = FAMILY // 6
NESTED = Dependence.of(np.arange(24), [SITE, FAMILY])


def test_subjects_stay_in_their_site_and_families_move_whole():
    orders = Permutations.of(NESTED, 200, seed=0).take(EVERY)
    sizes = np.bincount(FAMILY)[FAMILY]
    for order in orders:
        assert sorted(order) == list(range(24))
        assert (SITE[order] == SITE).all()
        assert (sizes[order] == sizes).all()
        assert len(set(zip(FAMILY, FAMILY[order], strict=True))) == 12
    assert (FAMILY[orders] != FAMILY).any()


def test_one_label_of_large_clusters_is_a_site_even_if_their_sizes_are_equal():
    site = np.arange(60) // 20
    orders = Permutations.of(Dependence.of(np.arange(60), [site]), 50, seed=0).take(EVERY)
    assert (site[orders] == site).all()


def test_a_subject_moves_with_all_their_conditions_and_stays_in_their_group():
    subject, condition = np.divmod(np.arange(36), 3)
    cells = subject % 2 * 3 + condition
    orders = Permutations.of(Dependence.of(subject), 50, 0, cells).take(EVERY)
    assert (cells[orders] == cells).all()
    assert (np.ptp(subject[orders].reshape(50, 12, 3), axis=2) == 0).all()


@pytest.mark.parametrize(
    ("dependence", "options", "distinct"),
    [
        (Dependence.of(np.arange(5)), {}, 120),
        (Dependence.of(np.arange(6)), {"cells": np.arange(6) % 2}, 36),
        (Dependence.of(np.arange(6), [np.arange(6) // 2]), {}, 48),
        (Dependence.of(np.arange(6) // 3), {"within_subject": True}, 72),
    ],
)
def test_few_permutations_are_each_made_once_without_the_identity(dependence, options, distinct):
    orders = Permutations.of(dependence, 1000, seed=0, **options).take(EVERY)
    identity = tuple(range(orders.shape[1]))
    assert len(orders) == len({*map(tuple, orders)} - {identity}) == distinct - 1


def test_random_permutations_are_uniform_over_those_allowed():
    permutations = Permutations.of(Dependence.of(np.arange(6), [np.arange(6) // 2]), 10, seed=0)
    seen = Counter(map(tuple, permutations.random(np.random.default_rng(0), 48_000)))
    assert len(seen) == 48
    assert 880 < min(seen.values()) <= max(seen.values()) < 1120


def test_a_family_shares_one_sign_and_few_flips_are_enumerated():
    signs = SignFlips.of(NESTED, 5000, seed=0).take(EVERY)
    assert len(signs) == len({*map(tuple, signs)} - {(1.0,) * 24}) == 2**12 - 1
    assert (signs == signs[:, np.searchsorted(FAMILY, FAMILY)]).all()


def test_bootstraps_draw_whole_families_within_groups():
    group = FAMILY % 2
    counts = Bootstraps.of(NESTED, 2000, 0, group).counts(EVERY)
    by_family = counts[:, np.searchsorted(FAMILY, np.arange(12))]
    assert (counts == by_family[:, FAMILY]).all()
    assert (by_family[:, ::2].sum(axis=1) == 6).all()
    np.testing.assert_allclose(by_family.mean(axis=0), 1, atol=0.08)


def test_a_draw_depends_on_its_number_and_not_on_its_batch():
    free = Dependence.of(np.arange(40))
    for take in (
        Permutations.of(free, 30, seed=1).take,
        SignFlips.of(free, 30, seed=1).take,
        Bootstraps.of(free, 30, seed=1).counts,
    ):
        assert (take(EVERY)[10:20] == take(slice(10, 20))).all()
        assert len({*map(tuple, take(EVERY))}) == 30
