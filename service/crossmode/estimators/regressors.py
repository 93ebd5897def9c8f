"""One estimator for each method. docs/specs/predict.md says what the parameters mean."""
# ruff: noqa: N803 (scikit-learn calls the features X)

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from crossmode.analyses.predict.models import Whitening
from crossmode.core.prediction.components import Readout
from crossmode.estimators.linear import LinearRegressor, LowRankRegressor


class AutoRegressor(LinearRegressor):
    """A weighted average of linear fits, which is itself one matrix of coefficients."""

    method = "auto"


@dataclass(repr=False, eq=False)
class Ridge(LinearRegressor):
    """Least squares with a penalty on the squared weights: one, or one for each target."""

    method = "ridge"
    alpha: float | Sequence[float] | None = None
    per_target: bool = False


@dataclass(repr=False, eq=False)
class ReducedRankRegression(LowRankRegressor):
    """Reduced-rank regression, with a ridge penalty."""

    method = "rrr"
    alpha: float | None = None
    whitening: Whitening | None = None


@dataclass(repr=False, eq=False)
class PLS(LowRankRegressor):
    """Partial least squares, by one SVD of the covariances of X with y."""

    method = "pls"
    readout: Readout = "regression"


@dataclass(repr=False, eq=False)
class CCA(LowRankRegressor):
    """Canonical correlation analysis, with a ridge penalty."""

    method = "cca"
    alpha: float | None = None
    alpha_y: float | None = None
    readout: Readout = "regression"

    def fit_transform(
        self, X: ArrayLike, y: ArrayLike, confounds: Any = None, clusters: ArrayLike | None = None
    ) -> Any:
        """Both sides' scores, as scikit-learn's CCA gives."""
        return self.fit(X, y, confounds, clusters).transform(X, y, confounds)


class PLSRegression(LowRankRegressor):
    """Partial least squares with deflation."""

    method = "pls_regression"
    fit_transform = CCA.fit_transform


class PCR(LowRankRegressor):
    """Least squares on the first principal components of X."""

    method = "pcr"


@dataclass(repr=False, eq=False)
class SparsePLS(LowRankRegressor):
    """Partial least squares with a few variables in each component."""

    method = "sparse_pls"
    penalty: float | None = None


@dataclass(repr=False, eq=False)
class SparseCCA(LowRankRegressor):
    """Canonical correlation analysis with a few variables in each component."""

    method = "sparse_cca"
    penalty: float | None = None
    ridge: float | None = None


@dataclass(repr=False, eq=False)
class SparseRRR(LowRankRegressor):
    """Reduced-rank regression on a few variables, which all targets share."""

    method = "sparse_rrr"
    penalty: float | None = None
    ridge: float = 0.0


REGRESSORS: dict[str, type[LinearRegressor]] = {
    kind.method: kind for kind in (AutoRegressor, Ridge, *LowRankRegressor.__subclasses__())
}
