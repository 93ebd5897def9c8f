"""The spec of an association analysis, and the methods that it can name."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, GetPydanticSchema
from pydantic_core.core_schema import literal_schema

from crossmode.analyses.spec import AnalysisSpec, CrossValidation
from crossmode.core.association.cca import Canonical
from crossmode.core.association.pca import Principal
from crossmode.core.association.pls import Centring, Contrasts, Discriminant, Multiblock, Task
from crossmode.core.association.sparse import Sparse
from crossmode.core.association.variant import Variant
from crossmode.data.blocks import DatasetReference, Label


@dataclass(frozen=True)
class Method:
    # It is given those of the spec's fields that have the name of one of its own.
    variant: type[Variant]
    title: str
    # Of the fields that only some methods have: those it may be given, and those it must be.
    takes: tuple[str, ...]
    needs: tuple[str, ...] = ()
    # If not, `y` only decides which rows are used.
    reads_y: bool = True


CELLS = ("groups", "conditions")
RESAMPLING = ("permutation_indices", "bootstrap_indices", "cv", "cv_permutations")
PLS = (*RESAMPLING, *CELLS, "y")
CCA = (*RESAMPLING, "x_reduction", "y_reduction", "alpha", "alpha_y")
SPARSE = ("bootstrap_indices", "cv", *CELLS, "penalty", "y_penalty")
METHODS = {
    "pls": Method(Variant, "behavioural partial least squares", PLS, ("y",)),
    "seed_pls": Method(Variant, "seed partial least squares", (*RESAMPLING, *CELLS), ("seeds",)),
    "task_pls": Method(
        Task, "mean-centred task partial least squares", (*PLS, "centring"), reads_y=False
    ),
    "contrast_pls": Method(Contrasts, "contrast partial least squares", PLS, ("contrasts",)),
    "multiblock_pls": Method(
        Multiblock, "multi-block partial least squares", (*PLS, "centring"), ("y",)
    ),
    "pls_da": Method(
        Discriminant, "partial least squares discriminant analysis", (*RESAMPLING, "y", "groups")
    ),
    "cca": Method(Canonical, "canonical correlation analysis", CCA, ("y",)),
    "sparse_pls": Method(Sparse, "sparse partial least squares", SPARSE, ("y",)),
    "sparse_cca": Method(Sparse, "sparse canonical correlation analysis", SPARSE, ("y",)),
    "pca": Method(
        Principal, "principal component analysis", ("bootstrap_indices", "y"), reads_y=False
    ),
}

MethodName = Annotated[str, GetPydanticSchema(lambda *_: literal_schema([*METHODS]))]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]
Penalty = Annotated[float, Field(ge=0)]
Names = Annotated[list[str], Field(min_length=1)]


class IndexTable(DatasetReference):
    """Row numbers in the order of X's file, with one resample in each column."""

    first_row: Literal[0, 1] | None = None
    """The number of X's first row: 1 from MATLAB or R, 0 from Python. Read from the table."""


class NetworkTable(DatasetReference):
    """An atlas table that gives each region, or each variable of X, a network."""

    region_column: str | None = None
    """The column that names the regions. By default, the one that matches X best."""
    network_column: str | None = None
    """By default, a column called `network` or the like, or else Schaefer's region names."""


class ContrastTable(DatasetReference):
    """One contrast in each numeric column."""


def methods_taking(field: str) -> list[str]:
    """None are named for a field that every method has."""
    return [name for name, method in METHODS.items() if field in method.takes + method.needs]


def _name_methods(schema: dict[str, Any]) -> None:
    """The web form hides a field from the methods that its `x-methods` leaves out."""
    for field, description in schema["properties"].items():
        if users := methods_taking(field):
            description["x-methods"] = users


class AssociateSpec(AnalysisSpec):
    """Which modes of covariation are real, and which variables carry them?"""

    model_config = ConfigDict(json_schema_extra=_name_methods)

    analysis: Literal["associate"]
    method: MethodName = "pls"
    """Behaviour PLS, another member of the PLS family, CCA, or PCA of X alone."""
    groups: Label | None = None
    """Each subject's group. Groups and conditions make the cells of a PLS design."""
    conditions: Label | None = None
    """Each row's condition. Every subject needs a row in every condition."""
    components: Positive | None = None
    """Give weights and bootstraps for the first N. By default, for those that pass the test."""
    permutations: Count = 1000
    """How many null draws test the components. 0 turns the test off."""
    test: Literal["sequential", "same_index", "rotated"] = "sequential"
    """`same_index` and `rotated` reproduce published analyses, and find false components."""
    level: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """A component passes the test when its p-value is at most this."""
    bootstraps: Count = 500
    """How many resamples measure the weights' stability. 0 turns them off."""
    bootstrap_loadings: bool = True
    """Turn off to bootstrap the saliences alone, which is faster and gives no p-values."""
    variable_test: Literal["cross_loading", "loading"] = "cross_loading"
    """What each variable's p-value tests. `loading` reproduces published work, and is liberal."""
    cv: CrossValidation | None = CrossValidation()
    """Correlate the scores of held-out subjects, in 5 folds by default. null turns it off."""
    cv_permutations: Count | None = None
    """The null draws that test `cv`: `permutations`, but at most 200 for the default `cv`."""
    split_half: Count = 0
    """How many times to fit two halves of the subjects and compare their saliences."""
    networks: NetworkTable | None = None
    """Average X's loadings within and between these networks."""
    centring: Centring | None = None
    """What `task_pls` and `multiblock_pls` subtract from the cell means."""
    contrasts: dict[str, list[float]] | list[list[float]] | ContrastTable | None = None
    """For `contrast_pls`: a weight for each cell or, with `y`, for each score in each cell."""
    seeds: Names | dict[str, Names] | None = None
    """For `seed_pls`: columns of X, or named regions whose columns are averaged."""
    x_reduction: Positive | None = None
    """For `cca`: the principal components of X to keep. By default n / 10, if X is too wide."""
    y_reduction: Positive | None = None
    """For `cca`: the principal components of Y to keep."""
    alpha: Penalty | None = None
    """For `cca`: a ridge penalty on X, added to ZᵀZ, in place of the reduction."""
    alpha_y: Penalty | None = None
    """For `cca`: a ridge penalty on Y."""
    penalty: Annotated[float, Field(ge=1e-6, lt=1)] | None = None
    """For the sparse methods: X's ℓ1 penalty, as a share of the least that selects nothing."""
    y_penalty: Annotated[float, Field(ge=0, lt=1)] | None = None
    """For the sparse methods: the same for Y; 0 keeps Y dense. Both are tuned by default."""
    permutation_indices: IndexTable | None = None
    """Your own permutations, such as spatial spins. They replace `permutations`."""
    bootstrap_indices: IndexTable | None = None
    """Your own bootstrap samples. They replace `bootstraps`."""
    bootstrap_includes_sample: bool = False
    """Count the sample itself as one more replicate, as Rotman's behaviour PLS does."""

    @property
    def usual_cv(self) -> bool:
        """Nothing was asked of `cv`, so it may be left out where the data do not allow it."""
        return self.cv == CrossValidation()

    def labels(self) -> dict[str, Label]:
        cells = {"groups": self.groups, "conditions": self.conditions}
        return super().labels() | {field: label for field, label in cells.items() if label}
