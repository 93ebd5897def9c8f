"""A small, seeded part of benchmarks/calibration."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.calibration.association import (
    CASES,
    LEVEL,
    components,
    held_out,
    tied_variables,
    variables,
)
from benchmarks.calibration.association_worlds import World
from crossmode.execution.threads import single_threaded_blas

DATASETS = 50
# A valid test has more false alarms than this less than once in 300 seeds.
MOST_FALSE = stats.binom.ppf(0.997, DATASETS, LEVEL)


def simulate(measure, world, true, count=DATASETS):
    with single_threaded_blas():
        return np.array([measure(world, number, true) for number in range(count)], dtype=float)


@pytest.mark.parametrize(
    "name",
    [
        "pls, groups, conditions, confounds",
        "pls, very wide, general factor in Y",
        "pls, sites, families",
        "pls_da, wide, confounds, families",
        "task, within_condition, confounds",
        "contrasts of means, confounds, families",
        "multiblock, groups, confounds",
        "cca, reduced, 10 confounds",
        "ridge cca, wide, confounds, families",
        "pca, confounds",
    ],
)
def test_the_true_component_is_found_and_a_false_one_rarely(name):
    false, found = simulate(components, CASES[f"components: {name}"].world, 1).T
    assert false.sum() <= MOST_FALSE
    assert found.mean() > 0.7


def test_a_strong_component_among_correlated_columns_does_not_come_back_as_a_second_one():
    world = World("pls", n=400, correlated=True, strength=1.5)
    assert simulate(components, world, 1)[:, 0].sum() <= MOST_FALSE


def test_families_and_confounds_alone_make_no_principal_component():
    world = CASES["components: pca, wide, confounds, families"].world
    assert simulate(components, world, 0)[:, 0].sum() <= MOST_FALSE


def test_held_out_scores_are_rarely_significant_without_an_association():
    world = CASES["held out: pls_da, wide, confounds"].world
    assert simulate(held_out, world, 0).sum() <= MOST_FALSE


def test_few_discoveries_among_variables_and_networks_are_false():
    shares = simulate(variables, CASES["variables: pls, correlated"].world, 1, 25).mean(axis=0)
    assert shares[::2].max() <= 0.075
    assert shares[1::2].min() > 0.8


def test_the_joint_test_of_tied_components_finds_their_variables_and_few_others():
    world = CASES["tied: pls, two of similar strength"].world
    shares = np.nanmean(simulate(tied_variables, world, 2, 25), axis=0)
    assert shares[::2].max() <= 0.075
    assert shares[1::2].min() > 0.9
