"""This module does the M-step of the items that have main effects only: A-CDM, LLM and R-RUM.

Given r_α expected right answers out of n_α in each latent group α, it finds the coefficients δ that maximise

    Σ_α r_α log η_α + (n_α - r_α) log(1 - η_α),    where link(η_α) = δ_0 + Σ_k δ_k α_k

with every η within its bounds, and with δ_k ≥ 0 if the item is monotone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dcm import kernels
from dcm.model.items.families import Link


class AdditiveItem(NamedTuple):
    """This describes one item with main effects only (A-CDM, LLM or R-RUM), as the M-step needs it."""

    link: Link
    design: np.ndarray  # It has a row for each possible latent group, and a column for each coefficient.
    positions: np.ndarray  # These are the places of those groups in eta.


class AdditiveStep:
    """This class does the M-step of the items with main effects only (A-CDM, LLM or R-RUM), in one compiled call."""

    def __init__(self, items: Sequence[AdditiveItem], monotone: bool, bound: float) -> None:
        widest = max(item.design.shape[1] for item in items)
        rows, positions, layout, end = [], [], [], 0
        for item in items:
            n_groups, width = item.design.shape
            # Below the design come the rows that pick out each main effect, which must not be negative.
            own = np.vstack([item.design, np.eye(width)[1:]]) if monotone else item.design
            rows.append(np.pad(own, ((0, 0), (0, widest - width))))
            positions.append(np.resize(item.positions, len(own)))
            link = kernels.mstep.main_effects.LINK_CODES[item.link.name]
            layout.append((end, end + n_groups, end + len(own), width, link))
            end += len(own)
        self._problem = np.vstack(rows), np.concatenate(positions), np.array(layout), float(bound)

    def maximise(self, right: np.ndarray, total: np.ndarray, eta: np.ndarray) -> None:
        """Write the additive items' maximum-likelihood success probabilities into `eta`.

        `right` and `total` hold each latent group's expected right answers and all its answers, in the layout of `eta`.
        """
        kernels.mstep.main_effects.maximise_additive(*self._problem, right, total, eta)
