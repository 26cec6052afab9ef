"""This module holds the values of a model's parameters."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Parameters:
    """This is one set of values for a model's parameters, such as its estimates or one draw from its posterior."""

    eta: np.ndarray  # The success probabilities of all items' latent groups, as `QMatrix.offsets` lays them out.
    attributes: np.ndarray  # The parameters of the profiles' distribution, with a row for each group of persons.

    def flat(self) -> np.ndarray:
        """Give a copy of all parameters as one vector, which `Model.unflatten` takes apart again."""
        return np.concatenate([self.eta, self.attributes.ravel()])
