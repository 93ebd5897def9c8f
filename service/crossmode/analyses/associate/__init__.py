"""Association: which modes of covariation are real, and which variables carry them."""

from crossmode.analyses.associate.spec import Spec

__all__ = ["Spec"]
