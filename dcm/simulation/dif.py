"""This module makes items work differently outside the first group.

An item has the shift d, and a person has the chance p, which lies the share r of the way from the item's lowest chance
to its highest. On the scale of probabilities or of logits,

    uniform DIF      moves p by -d
    nonuniform DIF   moves p by d (1 - 2r), which raises both the guess and the slip
"""

import numpy as np
import scipy

from dcm.data import QMatrix
from dcm.simulation.scenario import Scenario

_BOUND = 0.01  # A shift of probabilities stops this far from 0 and 1.


def item_shifts(scenario: Scenario) -> np.ndarray:
    """Give the size of each item's DIF. Without a table of these, the items with DIF are evenly spread."""
    if scenario.calibration.shifts is not None:
        return scenario.calibration.shifts
    shifts, count = np.zeros(scenario.n_items), max(round(scenario.dif_items * scenario.n_items), 1)
    shifts[np.arange(1, count + 1) * scenario.n_items // count - 1] = scenario.dif
    return shifts


def shifted(scenario: Scenario, chances: np.ndarray, shift: float, ends: tuple[float, float]) -> np.ndarray:
    """Give one item's chances outside the first group. `ends` holds its lowest and its highest chance."""
    change = np.interp(chances, ends, (-shift if scenario.dif_kind == "uniform" else shift, -shift))
    if scenario.has_dif_in_logits:
        return np.asarray(scipy.special.expit(scipy.special.logit(chances) + change))
    return np.asarray(np.clip(chances + change, _BOUND, 1 - _BOUND))


def focal_eta(scenario: Scenario, q: QMatrix, eta: np.ndarray) -> np.ndarray:
    """Give the success probabilities `eta` as DIF changes them for all groups of persons but the first."""
    focal, shifts = eta.copy(), item_shifts(scenario)
    for j in np.flatnonzero(shifts):
        item = focal[q.offsets[j] : q.offsets[j + 1]]
        item[:] = shifted(scenario, item, shifts[j], (item.min(), item.max()))
    return focal
