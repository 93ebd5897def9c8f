import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from crossmode.core.confounds import Confounds, confound_basis
from crossmode.core.prediction.targets import filled


@pytest.mark.parametrize("n_sites", [3, 25])
def test_a_gap_takes_the_confounds_fit_to_the_rows_that_have_the_score(n_sites):
    random = np.random.default_rng(n_sites)
    site = np.arange(100) % n_sites
    basis = confound_basis(
        Confounds.numeric(np.column_stack([random.normal(size=100), np.eye(n_sites)[site]]))
    )
    y = 50 + site[:, None] + random.normal(size=(100, 4))
    y[random.random(100) < 0.1, 0] = y[random.random(100) < 0.5, 1] = y[site == 1, 2] = np.nan
    for column, found in zip(y.T, filled(y.copy(), basis).T, strict=True):
        seen = ~np.isnan(column)
        expected = LinearRegression().fit(basis[seen], column[seen]).predict(basis)
        np.testing.assert_allclose(found, np.where(seen, column, expected))
