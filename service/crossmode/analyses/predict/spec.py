"""The spec of a `predict` job."""

from typing import Annotated, Literal

from pydantic import Field

from crossmode.analyses.predict import models, sparse
from crossmode.analyses.spec import AnalysisSpec, CrossValidation
from crossmode.data.blocks import Blocks, StrictModel

Model = Annotated[
    models.AutoModel
    | models.OlsModel
    | models.RidgeModel
    | models.RrrModel
    | models.CcaModel
    | models.PlsModel
    | models.PlsRegressionModel
    | models.PcrModel
    | sparse.SparseRrrModel
    | sparse.SparsePlsModel
    | sparse.SparseCcaModel,
    Field(discriminator="method"),
]


def default_models() -> list[Model]:
    return [
        models.AutoModel(method="auto"),
        models.RrrModel(method="rrr"),
        models.CcaModel(method="cca"),
        models.PlsModel(method="pls"),
    ]


class LearningCurve(StrictModel):
    """Refit every model on subsamples of each training set."""

    sizes: Annotated[list[models.Count], Field(min_length=1, max_length=50)] | None = None
    """Numbers of training rows. By default, up to six, ending with the whole training set."""


class PredictSpec(AnalysisSpec):
    """How well can Y be predicted for new subjects, and by which model?"""

    analysis: Literal["predict"]
    y: Blocks
    """The scores to predict. A categorical column is classified."""
    models: Annotated[list[Model], Field(min_length=1, max_length=50)] | None = None
    """The models to compare, on the same splits. By default auto, rrr, cca and pls."""
    cv: CrossValidation | None = None
    """Unless set, 100 shuffled splits of 75/25, or 10 folds above 5,000 subjects."""
    rank_normal: bool = False
    """Fit each score's normal scores, as learned on the training rows, in place of its values."""
    permutations: Annotated[int, Field(ge=0)] = 0
    """Test each target's accuracy against this many permutations of Y, each tuned afresh."""
    learning_curve: LearningCurve | None = None
    """Accuracy and the stability of the weights, against the number of training subjects."""
