import numpy as np
import pytest
from scipy import stats

from crossmode.core.confounds import ConfoundCoding, Confounds, confound_basis
from crossmode.core.standardise import Standardiser, standardise
from crossmode.core.statistics import benjamini_hochberg, paired_correlation, permutation_p
from crossmode.core.tiles import Part, TiledMatrix


@pytest.mark.parametrize(("offset", "spread"), [(0, 1), (1e6, 1), (0, 1e-8)])
def test_columns_become_z_scores_at_any_magnitude(offset, spread):
    values = np.random.default_rng(0).normal(size=(30, 4))
    found = standardise(offset + spread * values)
    np.testing.assert_allclose(found, stats.zscore(values, ddof=1), atol=1e-8)


def test_constant_empty_and_fully_explained_columns_become_zeros():
    age = np.random.default_rng(0).normal(40, 9, size=(30, 1))
    values = np.hstack([np.full((30, 1), 0.1), np.full((30, 1), np.nan), 3 * age + 1])
    assert not standardise(values, confound_basis(Confounds.numeric(age))).any()


def test_confounds_are_removed_as_least_squares_on_training_rows_would():
    random = np.random.default_rng(1)
    raw, values = random.normal(size=(40, 2)), random.normal(size=(40, 5))
    confounds = Confounds.numeric(raw).expanded(squares=True, interactions=True)
    train = np.arange(30)
    basis = ConfoundCoding.fit(confounds.take(train)).basis(confounds)
    fitted, _ = Standardiser.fit_apply(values[train], basis[train], scale=False)
    design = np.column_stack([np.ones(40), raw, raw**2, raw.prod(axis=1)])
    expected = values - design @ np.linalg.lstsq(design[train], values[train])[0]
    np.testing.assert_allclose(fitted.apply(values, basis), expected, atol=1e-10)


def test_a_level_that_training_lacks_gets_the_subject_weighted_mean_effect():
    site = np.array([0, 0, 0, 1, 2])
    confounds = Confounds(np.eye(3)[site], np.zeros(3, int), np.arange(3), np.empty((0, 2), int))
    coding = ConfoundCoding.fit(confounds.take(np.arange(4)))
    basis = coding.basis(confounds)
    fitted, _ = Standardiser.fit_apply(np.array([[1.0], [2], [3], [10]]), basis[:4])
    np.testing.assert_allclose(fitted.baseline(basis)[:, 0], [2, 2, 2, 10, 4])
    assert list(coding.unseen(confounds)) == [4]


def test_small_statistics_match_scipy():
    random = np.random.default_rng(2)
    left, right, p = random.normal(size=(20, 3)), random.normal(size=(20, 3)), random.random(50)
    np.testing.assert_allclose(paired_correlation(left, right), stats.pearsonr(left, right)[0])
    q = benjamini_hochberg(np.append(p, np.nan))
    np.testing.assert_allclose(q, np.append(stats.false_discovery_control(p), np.nan))
    assert permutation_p(np.array(2.0), np.array([1.0, 2.0, 3.0, 0.0])) == 3 / 5


@pytest.mark.parametrize("seed", range(5))
def test_tiles_equal_the_same_cells_of_the_joined_matrix(seed):
    random = np.random.default_rng(seed)
    stored = [random.normal(size=(12, width)).astype(np.float32) for width in (5, 9)]
    parts = [Part(s, random.permutation(12)[:8], random.permutation(s.shape[1])) for s in stored]
    whole = np.hstack([part.values[part.rows][:, part.columns] for part in parts])
    rows, columns = random.permutation(8)[:5], np.sort(random.permutation(14)[:6])
    matrix = TiledMatrix(parts, has_missing=False)
    np.testing.assert_array_equal(matrix.read(rows, columns), whole[rows][:, columns])
    np.testing.assert_array_equal(matrix.read(columns=slice(3, 7)), whole[:, 3:7])
