"""The errors of a calibration, in a form that later calibrations can inherit and that holds no person.

They are D simulated errors of all its values together, so that a value's variance is the mean of its D squares. A
later fit holds some items at these values. Its own errors are then independent of theirs, and to first order

    error d of the later fit = its own error d + (slopes of its estimates in the anchors) · error d of the anchors.

So errors with the same number belong together along a whole chain of forms. The error of a change between any two
years is the difference of theirs, in which all that the years share cancels.
"""

from typing import NamedTuple, Self

import numpy as np

from dcm.model.model import Model

N_DRAWS = 128


class Deviations(NamedTuple):
    """Simulated errors of a model's values. The last two fields are empty where the attributes are binary."""

    eta: np.ndarray  # (D, like eta)
    rates: np.ndarray  # (D, groups, K)
    curves: np.ndarray  # (D, items, 5) of the items' values where skills come in degrees
    thresholds: np.ndarray  # (D, K)

    @classmethod
    def of_nothing(cls, model: Model, has_degrees: bool) -> Self:
        """Give simulated errors that are all 0. Under `has_degrees`, they cover the model of continuous skills too."""
        q = model.q
        shapes = (
            (q.offsets[-1],),
            (model.n_groups, q.n_attributes),
            (q.once.n_items * has_degrees, 5),
            (q.n_attributes * has_degrees,),
        )
        return cls(*(np.zeros((N_DRAWS, *shape)) for shape in shapes))

    def plus(self, other: "Deviations | None") -> "Deviations":
        """Add errors from an independent source."""
        return self if other is None else Deviations(*map(np.add, self, other))

    def rounded(self) -> "Deviations":
        """Round the errors as a file stores them, so that a saved model gives the very same results."""
        return Deviations(*(own.astype(np.float16).astype(float) for own in self))


def from_draws(draws: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Give (D, ...) errors from any number of a posterior's draws. `order` is a permutation of the numbers below D."""
    chosen = draws[order * len(draws) // N_DRAWS]
    return np.asarray(chosen - chosen.mean(axis=0))


def from_root(root: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give (D, m) errors whose covariance is `root @ root.T`: exactly if few values vary, and otherwise on average."""
    errors, varying = np.zeros((N_DRAWS, len(root))), np.flatnonzero(root.any(axis=1))
    if len(varying) > N_DRAWS:
        return np.asarray(rng.standard_normal((N_DRAWS, root.shape[1])) @ root.T)
    # The symmetric root depends on the covariance alone, and so shows nothing of the values that were left out.
    variances, axes = np.linalg.eigh(root[varying] @ root[varying].T)
    noise = np.linalg.qr(rng.standard_normal((N_DRAWS, len(varying))))[0] * np.sqrt(N_DRAWS)
    errors[:, varying] = noise @ (axes * np.sqrt(variances.clip(0))) @ axes.T
    return errors


def standard_errors(errors: np.ndarray) -> np.ndarray:
    """Give the standard error of each value from its (D, ...) simulated errors."""
    return np.asarray(np.sqrt(np.mean(errors**2, axis=0)))


def stretched(errors: np.ndarray, se: np.ndarray) -> np.ndarray:
    """Scale (D, ...) errors so that they have these standard errors."""
    present = standard_errors(errors)
    return np.asarray(errors * np.divide(se, present, out=np.zeros_like(present), where=present > 1e-12))
