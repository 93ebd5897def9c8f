"""The fields that every analysis's spec has."""

from typing import Annotated, Literal

from pydantic import Field

from crossmode.data.blocks import Blocks, JoinOptions, Label, StrictModel, as_list


class CrossValidation(StrictModel):
    """How subjects are split into training and test sets. `clusters` always stay whole."""

    scheme: Literal["shuffle", "kfold", "leave_one_out", "custom"] | None = None
    """By default, 100 shuffled splits of 75/25, and 10 folds above 5,000 subjects."""
    splits: Annotated[int, Field(ge=1)] | None = None
    """The number of shuffled splits, or of folds."""
    test_fraction: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The share of subjects in each shuffled test set."""
    repeats: Annotated[int, Field(ge=1)] | None = None
    """How many times `kfold` is repeated, each time with new folds."""
    stratify: Label | None = None
    """Keep this label's proportions in every test set. A categorical Y does so by default."""
    folds: Label | None = None
    """Your own folds: each value of this column is held out in turn."""


class AnalysisSpec(JoinOptions):
    analysis: str
    name: Annotated[str, Field(max_length=200)] | None = None
    """A title for lists and reports."""
    x: Blocks
    """The measurements: connectivity, thickness, voxels, genes."""
    y: Blocks | None = None
    """The scores."""
    confounds: Blocks | None = None
    """Regressed out of X and Y, with coefficients from training rows alone."""
    confound_squares: bool = False
    """Also remove the square of each numeric confound."""
    confound_interactions: bool = False
    """Also remove the product of each pair of confounds."""
    clusters: Label | Annotated[list[Label], Field(min_length=1, max_length=4)] | None = None
    """Which subjects are not independent: one label, or nested ones from the outermost in."""
    colour_by: Label | None = None
    """Colours the figures, and changes no number."""
    missing: Literal["drop", "impute"] | None = None
    """For rows that lack a score or confound. Unset, they are dropped, up to half of all rows."""
    scale: bool = True
    """Divide each column by its standard deviation, after centring it."""
    cv: CrossValidation | None = None
    seed: Annotated[int, Field(ge=0, lt=2**53)] = 0

    def labels(self) -> dict[str, Label]:
        """The columns to join as categories, by field. `conditions` also keys the rows."""
        labels = {f"clusters.{depth}": label for depth, label in enumerate(as_list(self.clusters))}
        others = {
            "colour_by": self.colour_by,
            "cv.stratify": self.cv and self.cv.stratify,
            "cv.folds": self.cv and self.cv.folds,
        }
        return labels | {field: label for field, label in others.items() if label}


class NewSubjects(JoinOptions):
    """Subjects to apply a stored model to. Columns are matched to the model's by name."""

    x: Blocks
    confounds: Blocks | None = None
    """Needed if the model was fitted with confounds."""
    y: Blocks | None = None
    """Their true scores, to validate the model on them."""
    groups: Label | None = None
    """Each subject's group, for an association model that was fitted with groups."""
    conditions: Label | None = None
    """Each row's condition, for an association model that was fitted with conditions."""
    coverage: Annotated[float, Field(gt=0, lt=1)] = 0.9
    """The share of true scores that the prediction intervals should hold."""
