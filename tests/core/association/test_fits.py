"""Each fit against a plain decomposition, on both sides of p = n."""

import numpy as np
import pytest

from crossmode.core.association.cca import Canonical
from crossmode.core.association.pca import Principal
from crossmode.core.association.pls import Contrasts
from tests.support.association import correlations
from tests.support.slow_association import VARIANTS, N, Slow, shapes, whitened_svd, with_confounds


@shapes
@with_confounds
@pytest.mark.parametrize(
    ("name", "groups"),
    [("pls", 1), ("pls", 3), ("covariance", 1), ("covariance", 3), ("task", 3), ("multiblock", 3)],
)
def test_the_fit_is_the_svd_of_r(name, groups, p, n_confounds):
    data = Slow.draw(p, n_confounds, groups)
    v, s, u = np.linalg.svd(data.relation(name), full_matrices=False)
    signs = np.sign(u[np.arange(2), np.abs(u[:2]).argmax(axis=1)])
    found = data.fast(VARIANTS[name]).solution
    np.testing.assert_allclose(found.singular, s[s > 1e-9], rtol=1e-8)
    np.testing.assert_allclose(found.x.salience, u[:2].T * signs, atol=1e-9)
    np.testing.assert_allclose(found.y.salience, v[:, :2] * signs, atol=1e-9)
    z = data.adjusted() if name in ("task", "multiblock") else data.within(data.x, name == "pls")
    np.testing.assert_allclose(found.x_scores, z @ found.x.salience, atol=1e-8)
    if name != "covariance" or groups == 1:
        np.testing.assert_allclose(found.x.loading, correlations(z, found.x_scores), atol=1e-9)


@with_confounds
@pytest.mark.parametrize(
    ("p", "options"),
    [(9, {}), (110, {"x_reduction": 5}), (9, {"alpha": 20}), (110, {"alpha": 300, "alpha_y": 5})],
)
def test_cca_is_the_svd_of_the_whitened_products(p, options, n_confounds):
    data = Slow.draw(p, n_confounds)
    z, y = data.within(data.x), data.within(data.y)
    axes = np.linalg.svd(z)[2][: options.get("x_reduction")].T
    u, s, v = whitened_svd(z @ axes, y, options.get("alpha", 0), options.get("alpha_y", 0))
    found = data.fast(Canonical(**options)).solution
    signs = np.sign((v[:, :2] * found.y.salience).sum(axis=0))
    np.testing.assert_allclose(found.singular, s)
    np.testing.assert_allclose(found.x.salience, axes @ u[:, :2] * signs, atol=1e-8)
    np.testing.assert_allclose(found.y.salience, v[:, :2] * signs, atol=1e-8)


@shapes
def test_pca_is_the_svd_of_standardised_x(p):
    data = Slow.draw(p, 3)
    _, s, u = np.linalg.svd(data.within(data.x), full_matrices=False)
    found = data.fast(Principal()).solution
    np.testing.assert_allclose(found.singular, s[s > 1e-9])
    np.testing.assert_allclose(np.abs(found.x.salience), np.abs(u[:2].T), atol=1e-9)


@shapes
@pytest.mark.parametrize("of_means", [True, False])
def test_contrasts_give_saliences_without_an_svd(of_means, p):
    data = Slow.draw(p, 3, groups=3, q=1)
    matrix = np.array([[1, 0, -1], [1, -1, 0]]).T / np.sqrt(2)
    expected = (data.means() if of_means else data.relation("pls")).T @ matrix
    found = data.fast(Contrasts(matrix=matrix, of_means=of_means)).solution
    np.testing.assert_allclose(found.x.salience, expected, atol=1e-9)
    np.testing.assert_allclose(found.singular, np.linalg.norm(expected, axis=0))


def test_cca_reduces_a_y_that_is_wider_than_it_is_tall():
    data = Slow.draw(9, 3, q=2 * N)
    z, y = data.within(data.x), data.within(data.y)
    _, s, _ = whitened_svd(z, y @ np.linalg.svd(y)[2][:5].T)
    np.testing.assert_allclose(data.fast(Canonical(y_reduction=5)).solution.singular, s)
