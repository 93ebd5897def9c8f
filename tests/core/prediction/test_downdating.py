import numpy as np
import pytest

from crossmode.core.confounds import Confounds
from crossmode.core.parallel import Work
from crossmode.core.prediction.problem import Problem
from crossmode.core.splits import Split, kfold_splits, shuffle_splits
from crossmode.core.tiles import TiledMatrix
from tests.support.prediction import study

N, P = 3_000, 100
ROWS = np.arange(N)


def awkward_columns(x, confound):
    x[:, 0] = 7.0
    x[:, 1] = ROWS == 5
    x[:, 2] += 1e6
    x[:, 3] *= 1e-8
    x[::7, 4] = np.nan
    x[11, 5] = 1e9
    x[:, 6] = 3 * confound
    x[:, 7] = confound + 1e-4 * x[:, 7]
    x[:, 8] = np.where(ROWS == 5, 2.0, np.nan)


@pytest.mark.parametrize("awkward", [False, True])
@pytest.mark.parametrize("n_confounds", [0, 2])
@pytest.mark.parametrize(
    "splits",
    [
        kfold_splits(ROWS, 3, seed=0),
        shuffle_splits(ROWS, 2, 0.25, seed=0),
        [Split(ROWS[100:400], ROWS[:100])],
    ],
    ids=["folds", "shuffles", "a small training set"],
)
def test_shared_sums_give_each_training_set_its_own_products(splits, n_confounds, awkward):
    x, y = study(N, P, 3)
    confounds = np.random.default_rng(1).normal(size=(N, 2))
    if awkward:
        awkward_columns(x, confounds[:, 0])
    plain = Problem(TiledMatrix.of(x), y, Confounds.numeric(confounds[:, :n_confounds]), ROWS)
    shared = plain.prepared(splits, Work())
    assert shared.totals
    for split in splits:
        ours, direct = (p.prepare_split(split).with_targets(y).training for p in (shared, plain))
        np.testing.assert_allclose(ours.gram.matrix / N, direct.gram.matrix / N, atol=1e-9)
        np.testing.assert_allclose(ours.cross / N, direct.cross / N, atol=1e-9)


def test_a_huge_score_in_the_test_rows_costs_the_training_rows_no_digit():
    x, y = study(N, P, 3)
    split, wild = Split(ROWS[500:], ROWS[:500]), y.copy()
    wild[:500] *= 1e12
    crosses = [
        Problem.of(x, each).prepared([split], Work()).prepare_split(split).with_targets(each)
        for each in (y, wild)
    ]
    np.testing.assert_allclose(*(trial.training.cross for trial in crosses), atol=1e-8)
