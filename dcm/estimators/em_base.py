"""What the estimators share that run exact EM."""

from dcm.estimators.base import Climber as EmEstimator

__all__ = ["EmEstimator"]
