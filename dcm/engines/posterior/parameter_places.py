"""Where each parameter stands in an information matrix."""

from collections.abc import Iterable

import numpy as np

from dcm.errors import InputError

MAX_PARAMETERS = 8000


class ParameterPlaces:
    """The order of all parameters: first the items', which all groups have `shared`, and then each group's own."""

    def __init__(self, shared: int, sizes: Iterable[int]) -> None:
        self.shared, self._ends = shared, np.cumsum([shared, *sizes]).tolist()
        self.size = self._ends[-1]
        if self.size > MAX_PARAMETERS:
            raise InputError(f"The information matrix would have {self.size} rows, and the limit is {MAX_PARAMETERS}.")

    def own(self, group: int) -> slice:
        """Return the places of a group's attribute distribution."""
        return slice(*self._ends[group : group + 2])

    def of_group(self, group: int) -> np.ndarray:
        """Return the places of all parameters on which a group's answers depend: the items', and then its own."""
        return np.r_[: self.shared, self.own(group)]

    def add(self, joint: np.ndarray, group: int, matrix: np.ndarray) -> None:
        """Add a matrix over one group's parameters, in the order of `of_group`, to the `joint` one over all."""
        parts = (slice(self.shared),) * 2, (self.own(group), slice(self.shared, None))
        for rows, own_rows in parts:
            for columns, own_columns in parts:
                joint[rows, columns] += matrix[own_rows, own_columns]
