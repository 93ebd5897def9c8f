"""Association: which modes of covariation are real, and which variables carry them."""

from crossmode.analyses.associate.model import MODEL_TABLES, apply
from crossmode.analyses.associate.planning import design
from crossmode.analyses.associate.spec import AssociateSpec as Spec

__all__ = ["MODEL_TABLES", "Spec", "apply", "design"]
