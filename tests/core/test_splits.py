import numpy as np
import pytest

from crossmode.core.splits import kfold_splits, leave_one_out, shuffle_splits


def test_shuffled_test_sets_have_the_asked_size_and_differ():
    splits = shuffle_splits(np.arange(160), 100, 0.25, seed=0)
    assert {len(split.test) for split in splits} == {40}
    assert len({tuple(split.test) for split in splits}) == 100


def test_a_split_depends_on_the_seed_and_its_number_alone():
    few, many = (shuffle_splits(np.arange(50), count, 0.3, seed=4) for count in (3, 9))
    other = shuffle_splits(np.arange(50), 3, 0.3, seed=5)
    assert [list(s.test) for s in few] == [list(s.test) for s in many[:3]]
    assert [list(s.test) for s in few] != [list(s.test) for s in other]


@pytest.mark.parametrize("seed", range(10))
def test_units_stay_whole_and_folds_cover_each_row_once(seed):
    random = np.random.default_rng(seed)
    units = random.integers(0, random.integers(8, 40), 120) * 3
    strata = random.integers(0, 3, 120) if seed % 2 else None
    folds = kfold_splits(units, 5, seed, repeats=2, strata=strata)
    for split in [*shuffle_splits(units, 10, 0.25, seed, strata), *folds, *leave_one_out(units)]:
        assert not set(units[split.train]) & set(units[split.test])
        assert sorted([*split.train, *split.test]) == list(range(120))
    for repeat in (folds[:5], folds[5:]):
        assert sorted(np.concatenate([split.test for split in repeat])) == list(range(120))


def test_strata_keep_their_share_in_every_test_set():
    strata = np.repeat([0, 1, 2], [80, 12, 8])
    units = np.arange(100)
    for split in shuffle_splits(units, 30, 0.25, 0, strata) + kfold_splits(units, 4, 0, 3, strata):
        assert list(np.bincount(strata[split.test])) == [20, 3, 2]
