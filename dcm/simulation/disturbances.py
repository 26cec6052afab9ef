"""This module adds what moves a person's answers besides the attributes: an ability, testlets and random responding.

Person i has a general ability u_i and an effect v_it for each testlet t. All are independent and standard normal. Where
the attributes alone would give item j of testlet t the chance p_ij, the person succeeds with

    σ(logit p_ij + ability · u_i + testlet_effect · v_it)

A random responder succeeds with `random_chance` on every item, whatever the attributes are.
"""

import numpy as np
import scipy

from dcm.data import QMatrix
from dcm.simulation.population import normal_grid
from dcm.simulation.scenario import Scenario
from dcm.simulation.streams import Streams


def _testlet_loadings(scenario: Scenario, q: QMatrix) -> np.ndarray:
    """Give the (testlets, items) standard deviations that each testlet adds to each item's logit."""
    if not scenario.testlet_effect:
        return np.zeros((0, q.n_items))
    if scenario.testlets == "attributes":
        members = q.entries.T * (q.entries.sum(axis=1) == 1)
    else:
        given = scenario.testlets
        numbers = np.arange(q.n_items) * given // q.n_items + 1 if isinstance(given, int) else np.array(given)
        members = np.equal.outer(np.unique(numbers[numbers > 0]), numbers)
    return np.asarray(scenario.testlet_effect * members, dtype=float)


def averaged(scenario: Scenario, q: QMatrix, eta: np.ndarray) -> np.ndarray:
    """Give each latent group's chance of success, averaged over its members' abilities and testlet effects."""
    if not (scenario.ability or scenario.testlet_effect):
        return eta
    spread = np.sqrt(scenario.ability**2 + (_testlet_loadings(scenario, q) ** 2).sum(axis=0)).repeat(np.diff(q.offsets))
    nodes, weights = normal_grid(spread.max(), 1)
    return np.asarray(scipy.special.expit(scipy.special.logit(eta)[:, None] + spread[:, None] * nodes) @ weights)


class Disturbances:
    """This holds the disturbances of one sample. A person keeps the same ones on all occasions."""

    def __init__(self, scenario: Scenario, q: QMatrix, streams: Streams) -> None:
        self._chance = scenario.random_chance
        self._loadings = _testlet_loadings(scenario, q)
        n_testlets = len(self._loadings)
        self._factors = streams.normal("testlets", n_testlets) if n_testlets else np.zeros((scenario.n, 0))
        if scenario.ability:
            self._loadings = np.vstack([self._loadings, np.full(q.n_items, scenario.ability)])
            self._factors = np.hstack([self._factors, streams.normal("ability", 1)])
        self.is_random = None
        if scenario.random_responders:
            self.is_random = streams.uniform("random responders", 1)[:, 0] < scenario.random_responders

    def applied(self, chances: np.ndarray, rows: slice) -> np.ndarray:
        """Give the chances of the persons in `rows`, from the chances that their attributes alone would give."""
        if len(self._loadings):
            chances = scipy.special.expit(scipy.special.logit(chances) + self._factors[rows] @ self._loadings)
        return chances if self.is_random is None else np.where(self.is_random[rows, None], self._chance, chances)
