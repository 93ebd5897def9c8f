"""The specs of the sparse methods."""

from typing import Annotated, Literal

from pydantic import Field

from crossmode.analyses.predict.models import LowRankModel
from crossmode.core.prediction.sparse import SparsePairs, SparseReducedRank
from crossmode.core.prediction.training import Method
from crossmode.core.sparse import peak_bytes

Ridge = Annotated[float, Field(ge=0, le=1e3)]


class SparseModel(LowRankModel):
    penalty: Annotated[float, Field(ge=1e-6, lt=1)] | None = None
    """The ℓ1 penalty, as a share of the least that selects no variable. Left out, it is tuned."""

    def working_bytes(self, n_rows: int, n_features: int, n_targets: int) -> int:
        return peak_bytes(n_rows, n_features, min(n_rows, n_targets))


class SparseRrrModel(SparseModel):
    """Reduced-rank regression on a few variables, which all scores share."""

    method: Literal["sparse_rrr"]
    ridge: Ridge = 0.0
    """Added to the variables' variances, as a share of their mean, to make an elastic net."""

    def solver(self) -> Method:
        return SparseReducedRank(self.rank, self.penalty, self.ridge)


class SparsePlsModel(SparseModel):
    """Partial least squares with a few variables in each component."""

    method: Literal["sparse_pls"]

    def solver(self) -> Method:
        return SparsePairs(canonical=False, rank=self.rank, penalty=self.penalty)


class SparseCcaModel(SparseModel):
    """Canonical correlation analysis with a few variables in each component."""

    method: Literal["sparse_cca"]
    ridge: Ridge | None = None
    """Added to the variables' variances, as a share of their mean. By default p / (n + p)."""

    def solver(self) -> Method:
        return SparsePairs(canonical=True, rank=self.rank, penalty=self.penalty, ridge=self.ridge)
