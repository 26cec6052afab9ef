"""This module lists a model's distinct success probabilities, and their derivatives by the free parameters.

A *cell* is a set of an item's possible latent groups to which its model gives one probability, so a DINA item has two.
The parameters of inference are the probabilities of a free item's cells, and the coefficients δ of an additive item:

    ∂η / ∂δ = slope(η) · design

A fixed item has no parameters, and tied items share those of their leader.
"""

import numpy as np
import scipy

from dcm.model.items.items import Items


class Cells:
    """This class lists the items' distinct success probabilities in `eta`, called cells, and their derivatives.

    Attributes
    ----------
    of_group : ndarray like eta
        The cell of each latent group, or -1 if the group is impossible.
    item, eta : ndarray by cell
        The item to which each cell belongs, and its probability.
    offsets : ndarray of shape (J + 1,)
        The bounds of each item's cells.
    item_of_parameter : ndarray by parameter
        The item to which each parameter belongs.
    are_parameters : bool
        Whether the cells' probabilities are themselves the parameters.
    bend : ndarray by cell
        The curvature η″ / η′² of the inverse link. It is 0 where a cell's probability is free.
    """

    def __init__(self, items: Items, eta: np.ndarray) -> None:
        self.items = items
        self.of_group = np.where(items.possible, items.cell_of, -1)
        self.item = items.item_of[items.counted]
        self.offsets = np.searchsorted(self.item, np.arange(items.q.n_items + 1))
        self.eta = eta[items.counted]
        self.n_parameters, constraints = items.n_parameters, items.constraints
        self.item_of_parameter = np.repeat(np.arange(items.q.n_items), items.sizes * constraints.free)
        self.are_parameters = not items.additive and not constraints.any
        self.bend = np.zeros(len(self.eta))
        if not self.are_parameters:
            blocks = [np.eye(size) for size in np.diff(self.offsets)]
            for j in items.additive:
                p, slope = self.eta[self.of_item(j)], items.models[j].link.slope
                blocks[j] = slope(p)[:, None] * items.designs[j]
                self.bend[self.of_item(j)] = (slope(p + 1e-6) - slope(p - 1e-6)) / 2e-6 / slope(p)
            unconstrained = scipy.sparse.csr_array(scipy.sparse.block_diag(blocks))
            leaders = items.cell_of[constraints.source[items.counted]]
            self._jacobian = unconstrained[leaders][:, np.repeat(constraints.free, items.sizes)]
            self._jacobian.eliminate_zeros()

    def of_item(self, j: int) -> slice:
        """Give the slice that picks item j's entries from an array over all items' distinct success probabilities."""
        return slice(self.offsets[j], self.offsets[j + 1])

    def by_group(self, values: np.ndarray) -> np.ndarray:
        """Spread a value for each distinct success probability over the latent groups that share it.

        The result has the layout of eta, with NaN for the groups that a hierarchy rules out.
        """
        return np.append(values, np.nan)[self.of_group]

    def summed(self, values: np.ndarray) -> np.ndarray:
        """Sum an array like eta over the latent groups that share each distinct success probability."""
        return np.bincount(self.of_group + 1, values, len(self.eta) + 1)[1:]

    def to_parameters(self, by_cells: np.ndarray) -> np.ndarray:
        """Turn derivatives by the distinct success probabilities (first axis) into those by the free parameters."""
        return by_cells if self.are_parameters else self._jacobian.T @ by_cells

    def from_parameters(self, moves: np.ndarray) -> np.ndarray:
        """Turn small changes of the free parameters (first axis) into those of the distinct success probabilities."""
        return moves if self.are_parameters else self._jacobian @ moves
