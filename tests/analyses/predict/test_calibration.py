"""A small, seeded form of benchmarks/calibration/prediction.py."""

from functools import partial

import pytest
from scipy import stats

from benchmarks.calibration.prediction import CASES, World, covers, held_out_r2, mean_over, rejects


@pytest.mark.parametrize("case", ["p-confounds", "p-families", "p-classes"])
def test_permutations_seldom_find_prediction_where_there_is_none(case):
    rejections = 40 * mean_over(partial(rejects, CASES[case][1]), 40)
    assert rejections <= stats.binom.ppf(0.995, 40, 0.05)


def test_permutations_find_a_true_signal():
    assert mean_over(partial(rejects, World(48, 20, signal=1.5, confounds=5)), 10) >= 0.8


@pytest.mark.parametrize("world", [World(400, 60, confounds=3), World(400, 150, family=4)])
def test_confounds_and_families_earn_no_accuracy_once_declared(world):
    assert mean_over(partial(held_out_r2, world, declared=False), 3).min() > 0.05
    declared = mean_over(partial(held_out_r2, world), 15)
    assert declared.max() < 0.01
    # Test sets of 25 families estimate their own mean with an error that R² counts against a model.
    assert declared.min() > (-0.05 if world.family == 1 else -0.08)


def test_intervals_cover_new_subjects():
    coverage, width = mean_over(partial(covers, CASES["coverage-wide"][1]), 20)
    assert 0.87 < coverage < 0.93
    assert width < 0.75
