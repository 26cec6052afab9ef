"""A name that the unsplit `Fit` imports."""

from dcm.inference.errors.sources import ReplicateRefits as Refits

__all__ = ["Refits"]
