"""This module finds persons' exact posteriors, from a list of all classes c with their shares π:

    P(c | answers) ∝ π_c Π_j P(x_j | c)

After one more item j, the most probable profile is right with the probability Σ_x max_c P(c | answers) P(x_j = x | c).
"""

from functools import cached_property

import numpy as np
import scipy

from dcm.assessment.beliefs.interface import OfChances, Risk
from dcm.assessment.item_bank import Answered, ItemBank
from dcm.assessment.populations import ProfilePopulation

_GAIN_CELLS = 1_500_000  # This many products are spent on the gains of all items.
_FEWEST_PERSONS, _FEWEST_RIVALS = 256, 4


class ClassTables:
    """This holds each class's chances of all items' outcomes. Calling it with answers gives the exact posteriors."""

    def __init__(self, bank: ItemBank, population: ProfilePopulation) -> None:
        self.profiles, self.log_shares = population.profiles, np.log(population.shares)
        success = bank.eta[bank.q.groups_of(self.profiles)][:, bank.columns]
        self.chances = bank.outcome_chances(success, np.arange(len(bank.names)))  # (C, O, J)
        self.log_chances = np.log(np.maximum(self.chances, 1e-300)).reshape(len(success), -1).T.copy()
        self._values: dict[OfChances, np.ndarray] = {}

    def __call__(self, answered: Answered) -> "ListedBeliefs":
        n, (persons, items, outcomes) = len(answered.outcomes), answered.listed()
        rows = outcomes.astype(np.int64) * self.chances.shape[2] + items
        starts = np.searchsorted(persons, np.arange(n + 1))
        picks = scipy.sparse.csr_array((np.ones(len(rows)), rows, starts), (n, len(self.log_chances)))
        joint = picks @ self.log_chances + self.log_shares
        highest = joint.max(axis=1, keepdims=True)
        joint -= highest
        totals = np.exp(joint, out=joint).sum(axis=1, keepdims=True)
        return ListedBeliefs(self, joint / totals, (np.exp(highest) * totals)[:, 0])

    def values_of(self, function: OfChances) -> np.ndarray:
        """Apply `function` to the outcomes' chances in each class, and cache its (C, any, J) result."""
        if function not in self._values:
            self._values[function] = function(self.chances)
        return self._values[function]

    @cached_property
    def rough_chances(self) -> np.ndarray:
        """These are each class's chances of all outcomes of all items, as (C, O × J) in single precision.

        That precision suffices for comparing the gains of items.
        """
        return self.chances.reshape(len(self.chances), -1).astype(np.float32)


class ListedBeliefs:
    """This class implements `Beliefs` exactly, from the (n, C) posteriors of n persons over all classes."""

    def __init__(self, tables: ClassTables, posteriors: np.ndarray, evidence: np.ndarray) -> None:
        self._tables, self.posteriors = tables, posteriors
        self.evidence = evidence  # This is the (n,) probability of each person's answers.

    @cached_property
    def mastery(self) -> np.ndarray:
        return np.asarray(np.minimum(self.posteriors @ self._tables.profiles.astype(float), 1))

    @cached_property
    def certainty(self) -> np.ndarray:
        return np.asarray(self.posteriors.max(axis=1))

    def mean_of(self, function: OfChances) -> np.ndarray:
        return np.tensordot(self.posteriors, self._tables.values_of(function), 1)

    def at_mode(self) -> np.ndarray:
        return np.asarray(self._tables.chances[self.posteriors.argmax(axis=1)])

    def attribute_gains(self, shares: np.ndarray, risk: Risk) -> np.ndarray:
        tables, chances = self._tables, self._tables.rough_chances
        posteriors, shares = self._in_doubt(shares, tables.profiles.shape[1])
        totals, gains = posteriors @ chances, []
        for is_master in tables.profiles.T.astype(bool):
            masters, before = posteriors[:, is_master] @ chances[is_master], posteriors[:, is_master].sum(axis=1)
            after = (shares @ risk(masters, totals - masters)).reshape(tables.chances.shape[1:]).sum(axis=0)
            gains.append(shares @ risk(before, 1 - before) - after)
        return np.array(gains, dtype=float)

    def profile_errors(self, shares: np.ndarray) -> np.ndarray:
        return np.array([shares @ (1 - self.certainty)])

    def profile_gains(self, shares: np.ndarray) -> np.ndarray:
        # One answer can bring only a few of the most probable classes to the top, so the others are left out.
        chances, (posteriors, shares) = self._tables.rough_chances, self._in_doubt(shares, _FEWEST_RIVALS)
        rivals = np.argsort(-posteriors, axis=1)[
            :, : max(_GAIN_CELLS // chances[0].size // len(shares), _FEWEST_RIVALS)
        ]
        best = np.zeros((len(shares), chances.shape[1]), np.float32)
        for classes in rivals.T:
            np.maximum(best, chances[classes] * posteriors[np.arange(len(classes)), classes, None], out=best)
        after = (shares @ best).reshape(self._tables.chances.shape[1:]).sum(axis=0, dtype=float)
        return np.asarray(after - shares @ posteriors.max(axis=1))[None]

    def _in_doubt(self, shares: np.ndarray, passes: int) -> tuple[np.ndarray, np.ndarray]:
        """Subsample the persons, favouring those whose profile is uncertain, and give their posteriors and weights.

        The weights are their `shares`, corrected for that choice. The more `passes` over all items the caller will
        make, the smaller the subsample is.
        """
        most = max(_GAIN_CELLS // (passes * self._tables.chances[0].size), _FEWEST_PERSONS)
        chances = shares * (1 - self.certainty) + 1e-15 if len(shares) > most else np.ones(len(shares))
        for _ in range(8):  # What a chance has above 1 goes to the others.
            chances = np.minimum(chances * most / chances.sum(), 1)
        order = np.argsort(self.posteriors.argmax(axis=1) + self.certainty)
        rows = order[np.diff(np.floor(chances[order].cumsum() + 0.5), prepend=0) > 0]
        return self.posteriors[rows].astype(np.float32), (shares[rows] / chances[rows]).astype(np.float32)
