"""The spec of each method. To add one, subclass `ModelSpec` and list it in spec.py."""

from abc import abstractmethod
from itertools import product
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field

from crossmode.core.prediction.auto import Auto
from crossmode.core.prediction.canonical import Canonical
from crossmode.core.prediction.components import Readout
from crossmode.core.prediction.partial import PartialRegression, PartialSvd
from crossmode.core.prediction.principal_components import PrincipalComponents
from crossmode.core.prediction.reduced_rank import ReducedRank
from crossmode.core.prediction.ridge import Ridge
from crossmode.core.prediction.training import Method
from crossmode.data.blocks import StrictModel

Count = Annotated[int, Field(ge=1)]
Penalty = Annotated[float, Field(ge=0, le=1e100)]
Whitening = Literal["identity", "full", "shrinkage"] | Count


class Sweep(StrictModel):
    """A grid that is scored on the outer splits, to draw. It never informs a model's tuning."""

    rank: Annotated[list[Count], Field(min_length=1, max_length=1_000)] | None = None
    """The ranks to try."""
    whitening: Annotated[list[Whitening], Field(min_length=1, max_length=1_000)] | None = None
    """The whitenings to try."""
    alpha: Annotated[list[Penalty], Field(min_length=1, max_length=1_000)] | None = None
    """The penalties to try."""

    @property
    def axes(self) -> dict[str, list[Any]]:
        return {name: list(dict.fromkeys(values)) for name, values in self if values}

    def cells(self) -> list[dict[str, Any]]:
        axes = self.axes
        return [dict(zip(axes, cell, strict=True)) for cell in product(*axes.values())]


class ModelSpec(StrictModel):
    method: str
    name: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    """Its name in the tables. By default, the method."""
    # Whether it works along the principal axes of X.
    decomposes: ClassVar[bool] = True

    @abstractmethod
    def solver(self) -> Method: ...

    def filled(self) -> Self:
        return self.model_copy(update={"name": self.label})

    @property
    def label(self) -> str:
        return self.name or self.method

    @property
    def needs_inner_folds(self) -> bool:
        """Whether it tunes what leave-one-out residuals cannot."""
        return True

    def working_bytes(self, n_rows: int, n_features: int, n_targets: int) -> int:
        """The memory that one fit takes, beyond its training set's."""
        return 0


class SweptModel(ModelSpec):
    sweep: Sweep | None = None
    """Also score this model with other values of its parameters, in every combination."""


class LowRankModel(SweptModel):
    rank: Count | None = None
    """The number of components. Left out, it is tuned, down to 0 if X predicts nothing."""

    def most_components(self, n_features: int, n_targets: int) -> int:
        return min(n_features, n_targets)

    @property
    def needs_inner_folds(self) -> bool:
        return self.rank is None


class AutoModel(ModelSpec):
    """A weighted average of ridge, low-rank and sparse fits: usually the most accurate."""

    method: Literal["auto"]

    def solver(self) -> Method:
        return Auto()


class OlsModel(ModelSpec):
    """Least squares, with the smallest weights if several fit equally well."""

    method: Literal["ols"]

    @property
    def needs_inner_folds(self) -> bool:
        return False

    def solver(self) -> Method:
        return Ridge(alpha=0.0)


class RidgeModel(SweptModel):
    """Least squares with a penalty on the squared weights."""

    method: Literal["ridge"]
    alpha: Penalty | Annotated[list[Penalty], Field(min_length=1)] | None = None
    """The penalty, or one for each target. Left out, it is tuned."""
    per_target: bool = False
    """Tune a penalty for each target, in place of one for all."""

    @property
    def needs_inner_folds(self) -> bool:
        return False

    def solver(self) -> Method:
        alpha = tuple(self.alpha) if isinstance(self.alpha, list) else self.alpha
        return Ridge(alpha, self.per_target)


class RrrModel(LowRankModel):
    """Reduced-rank regression, with a ridge penalty."""

    method: Literal["rrr"]
    alpha: Penalty | None = None
    """The ridge penalty. Left out, it is tuned."""
    whitening: Whitening | None = None
    """The metric on Y; a number whitens that many of its largest directions and drops the rest.
    Left out, it is tuned along with the rank, and is `identity` if the rank is given."""

    def filled(self) -> Self:
        return super().filled().model_copy(update={"whitening": self._whitening})

    @property
    def _whitening(self) -> Whitening | None:
        return self.whitening or (None if self.rank is None else "identity")

    def solver(self) -> Method:
        return ReducedRank(self.rank, self.alpha, self._whitening)


class CcaModel(LowRankModel):
    """Canonical correlation analysis, with a ridge penalty."""

    method: Literal["cca"]
    alpha: Penalty | None = None
    """The ridge penalty on the X side. Left out, it is tuned."""
    alpha_y: Penalty | None = None
    """The penalty on the Y side. Left out, it is 0 unless there are as many scores as rows."""
    readout: Readout = "regression"
    """Regress Y on the X scores, or `rescale` as in Rahim et al. (2017), which is uncalibrated."""

    @property
    def needs_inner_folds(self) -> bool:
        return self.rank is None or self.alpha is None

    def solver(self) -> Method:
        return Canonical(self.rank, self.alpha, self.alpha_y, self.readout)


class PlsModel(LowRankModel):
    """Partial least squares, by one SVD of the covariances of X with Y."""

    decomposes = False
    method: Literal["pls"]
    readout: Readout = "regression"
    """Regress Y on the X scores, or `rescale` as in Rahim et al. (2017), which is uncalibrated."""

    def solver(self) -> Method:
        return PartialSvd(self.rank, self.readout)


class PlsRegressionModel(LowRankModel):
    """Partial least squares with deflation, as in scikit-learn's PLSRegression."""

    decomposes = False
    method: Literal["pls_regression"]

    def most_components(self, n_features: int, n_targets: int) -> int:
        return n_features

    def solver(self) -> Method:
        return PartialRegression(self.rank)


class PcrModel(LowRankModel):
    """Least squares on the first principal components of X."""

    method: Literal["pcr"]

    def most_components(self, n_features: int, n_targets: int) -> int:
        return n_features

    def solver(self) -> Method:
        return PrincipalComponents(self.rank)
