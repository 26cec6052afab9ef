"""Names that the unsplit `Fit` imports."""

from dcm.inference.errors.sources import PosteriorDraws as PosteriorErrors
from dcm.inference.errors.statistics import TraceSummary

__all__ = ["PosteriorErrors", "TraceSummary"]
