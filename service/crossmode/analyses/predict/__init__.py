"""The `predict` analysis: how well can Y be predicted for new subjects, and by which model?"""

from crossmode.analyses.predict.job import design
from crossmode.analyses.predict.new_subjects import apply
from crossmode.analyses.predict.spec import PredictSpec as Spec
from crossmode.analyses.predict.stored import MODEL_TABLES

__all__ = ["MODEL_TABLES", "Spec", "apply", "design"]
