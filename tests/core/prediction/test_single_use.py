from dataclasses import replace

import numpy as np
import pytest

from crossmode.core.confounds import Confounds
from crossmode.core.prediction import problem
from crossmode.core.prediction.canonical import Canonical
from crossmode.core.prediction.model import fit
from crossmode.core.prediction.partial import PartialRegression, PartialSvd
from crossmode.core.prediction.principal_components import PrincipalComponents
from crossmode.core.prediction.problem import Problem
from crossmode.core.prediction.reduced_rank import ReducedRank
from crossmode.core.prediction.ridge import Ridge
from tests.support import prediction as slow

# Large enough to be decomposed in part.
SHAPES = [(170, 400), (170, 170), (171, 170), (400, 170)]


SLOW = {
    Ridge(30.0): lambda z, y: slow.slow_ridge(z, y, 30),
    Ridge(0.01): lambda z, y: slow.slow_ridge(z, y, 0.01),
    Ridge((1.0, 30.0, 900.0)): lambda z, y: np.column_stack(
        [slow.slow_ridge(z, each, alpha) for each, alpha in zip(y.T, (1, 30, 900), strict=True)]
    ),
    ReducedRank(2, 30.0, "full"): lambda z, y: slow.slow_rrr(z, y, 2, 30, "full"),
    Canonical(2, 30.0): lambda z, y: slow.slow_read_out(z, y, slow.slow_cca_weights(z, y, 2, 30)),
    PartialSvd(2): lambda z, y: slow.slow_read_out(z, y, slow.slow_pls_weights(z, y, 2)),
    PrincipalComponents(2): lambda z, y: slow.slow_pcr(z, y, 2),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_single_fit_gives_the_textbook_coefficients(shape):
    x, y = slow.study(*shape, 3)
    z, targets = ((side - side.mean(axis=0)) / side.std(axis=0, ddof=1) for side in (x, y))
    for method, solve in SLOW.items():
        found = fit(Problem.of(x, y), method).standardised_coefficients
        np.testing.assert_allclose(found, solve(z, targets), atol=1e-8, err_msg=repr(method))


@pytest.mark.parametrize("copies", [2, 3])
def test_principal_components_of_equal_variance_are_all_found(copies):
    block, _ = slow.study(90, 60, 3)
    x = np.kron(np.eye(copies), block - block.mean(axis=0))
    y = np.random.default_rng(0).normal(size=(len(x), 3))
    z, targets = ((side - side.mean(axis=0)) / side.std(axis=0, ddof=1) for side in (x, y))
    found = fit(Problem.of(x, y), PrincipalComponents(copies)).standardised_coefficients
    np.testing.assert_allclose(found, slow.slow_pcr(z, targets, copies), atol=1e-8)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "flaw",
    ["repeated rows", "low rank", "constant X", "constant Y", "collinear Y", "gaps", "units"],
)
def test_awkward_data_give_what_the_whole_decomposition_gives(shape, flaw, monkeypatch):
    x, y = slow.study(*shape, 3)
    match flaw:
        case "repeated rows":
            x[80:160] = x[:80]
        case "low rank":
            x = x[:, :1] * x[0]
        case "constant X":
            x[:] = 3
        case "constant Y":
            y[:] = 3
        case "collinear Y":
            y[:, 2] = y[:, 0] - y[:, 1]
        case "gaps":
            x[::7, ::5] = np.nan
        case "units":
            x[:, 0] *= 300
    confounds = Confounds.numeric(np.random.default_rng(1).normal(size=(len(x), 2)))
    data = replace(Problem.of(x, y, scale=flaw != "units"), confounds=confounds)
    methods = [*SLOW, PartialRegression(2), ReducedRank()]
    found = [fit(data, method) for method in methods]
    monkeypatch.setattr(problem, "LARGEST_SINGLE_USE_CELLS", 0)
    for method, model in zip(methods, found, strict=True):
        expected = fit(data, method)
        np.testing.assert_allclose(
            model.coefficients, expected.coefficients, 1e-5, 1e-7, err_msg=repr(method)
        )
        assert model.parameters.get("rank") == expected.parameters.get("rank"), method
