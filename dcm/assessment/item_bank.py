"""`ItemBank` holds calibrated items and their population in one form, whether the skills are binary or continuous.

A column of answers sees each attribute k that it needs to a degree d_k, which depends on the bin that the person's
attribute is in. With g running over the column's latent groups, its chance of a 1 is

    p = Σ_g eta_g Π_k d_k^g_k (1 − d_k)^(1 − g_k).

Under binary attributes the degrees are 0 and 1, so that p is simply the eta of the person's group.

The values are means over the calibration's error. A person meets each item once, and the errors of different items are
nearly independent. So the probability of some answers, averaged over those errors, is the one at the mean values.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dcm.assessment.populations import NormalPopulation, ProfilePopulation
from dcm.data import MISSING, QMatrix, all_profiles
from dcm.data.sparse_log import Log, counting_up
from dcm.errors import InputError
from dcm.messages import listing, suggestion

NO_ANSWER = -1


class Answered(NamedTuple):
    """The answers of n persons to m items each. An outcome of `NO_ANSWER` says nothing, whatever its item is."""

    items: np.ndarray  # (n, m), or (m,) if everyone had the same items
    outcomes: np.ndarray  # (n, m)

    def listed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the person, the item and the outcome of each answer, in the order of the persons."""
        given = self.outcomes != NO_ANSWER
        return np.nonzero(given)[0], np.broadcast_to(self.items, given.shape)[given], self.outcomes[given]

    def of_persons(self, rows: np.ndarray | slice) -> "Answered":
        """Keep only the persons that `rows` picks."""
        return Answered(self.items if self.items.ndim == 1 else self.items[rows], self.outcomes[rows])


class ItemGroup(NamedTuple):
    """The J' items that need r attributes each. Their *cells* are the 2^r ways to have or to lack those attributes."""

    items: np.ndarray  # (J',)
    attributes: np.ndarray  # (r, J')
    eta: np.ndarray  # (2^r, O − 1, J') the chance of a 1 in each of an item's columns, in each cell
    needs: np.ndarray  # (r, O − 1, J') the row of `ItemBank.degrees` for each attribute and column


Scorer = Callable[[Log], np.ndarray]  # It gives the (n, K) probabilities of mastery for answers in binary columns.


@dataclass(frozen=True, eq=False)
class ItemBank:
    """Calibrated items, with the population that they are meant for."""

    q: QMatrix
    eta: np.ndarray
    degrees: np.ndarray  # This has a row for each 1 in Q, column by column, with the degree in each of the L bins.
    is_calibrated: np.ndarray  # (J,) Items that nobody answered are never chosen.
    population: ProfilePopulation | NormalPopulation
    score: Scorer  # This is the model's own way to score persons, under the values of this bank.

    @property
    def names(self) -> tuple[str, ...]:
        """These are the names of the J items. In a bank of several occasions, they repeat for each occasion."""
        return self.q.coding.items * self.q.coding.n_occasions

    @property
    def is_binary(self) -> bool:
        """Whether each attribute is either mastered or not, without degrees between."""
        return isinstance(self.population, ProfilePopulation)

    @cached_property
    def measures(self) -> np.ndarray:
        """The (J, K) mask of the attributes that some column of each item needs."""
        return np.logical_or.reduceat(self.q.entries > 0, self.q.coding.chains.starts)

    @cached_property
    def first_need(self) -> np.ndarray:
        """These bounds give each column of answers its rows in `degrees`, which has a row for each 1 in Q.

        Column j has the rows from `first_need[j]` up to `first_need[j + 1]`, one for each attribute that it needs.
        """
        return np.append(0, self.q.entries.sum(axis=1, dtype=np.int64).cumsum())

    @cached_property
    def needed(self) -> np.ndarray:
        """This array gives the attribute of each 1 in Q, row by row, which is also the order of `degrees`."""
        return np.nonzero(self.q.entries)[1]

    @cached_property
    def n_outcomes(self) -> np.ndarray:
        """The (J,) number of each item's possible outcomes."""
        return self.q.coding.chains.lengths + 1

    @cached_property
    def columns(self) -> np.ndarray:
        """This (O − 1, J) array lists the binary columns that code each item, which has up to O outcomes.

        An item with fewer columns repeats its last one.
        """
        chains = self.q.coding.chains
        return chains.starts + np.minimum(np.arange(chains.lengths.max())[:, None], chains.lengths - 1)

    @cached_property
    def _has_options(self) -> np.ndarray:
        return np.broadcast_to(self.q.coding.chains.of_options, len(self.names))

    @cached_property
    def _index(self) -> dict[str, int]:
        return {name: item for item, name in enumerate(self.names)}

    def find(self, names: Iterable[object], keyword: str, calibrated: bool = True) -> list[int]:
        """Give the numbers of the named items, which must be `calibrated` if so asked. Faults name the `keyword`."""
        items: dict[int, None] = {}
        for name in map(str, [names] if isinstance(names, str) else names):
            if name not in self._index:
                raise InputError(f"{keyword}: the model has no item {name!r}. {suggestion(name, self.names)}")
            if self._index[name] in items:
                raise InputError(f"{keyword}: item {name!r} is named twice.")
            items[self._index[name]] = None
        if unknown := [self.names[item] for item in items if calibrated and not self.is_calibrated[item]]:
            raise InputError(f"{keyword}: nobody answered {listing(unknown)} in the calibration, so leave them out.")
        return list(items)

    def outcome_chances(self, success: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Turn the (..., O − 1, J') chances of a 1 in the `columns` of some items into (..., O, J') of outcomes."""
        chances = np.empty((*success.shape[:-2], success.shape[-2] + 1, len(items)), success.dtype)
        chances[..., 0, :] = 1
        for place in range(success.shape[-2]):
            goes_on = np.where(self._has_options[items], 1 - success[..., place, :], success[..., place, :])
            chances[..., place + 1, :] = chances[..., place, :] * goes_on * (place + 1 < self.n_outcomes[items])
            chances[..., place, :] -= chances[..., place + 1, :]
        return chances

    def chances_of(self, item: int, bins: np.ndarray) -> np.ndarray:
        """Give the (n, O) chances of one item's outcomes, for persons whose attributes lie in these (n, K) bins."""
        success = np.empty((len(bins), len(self.columns), 1))
        for place, column in enumerate(self.columns[:, item]):
            needs = range(self.first_need[column], self.first_need[column + 1])
            degrees = np.array([self.degrees[need, bins[:, self.needed[need]]] for need in needs])
            success[:, place, 0] = self.eta[self.q.offsets[column] : self.q.offsets[column + 1]] @ cell_shares(degrees)
        return self.outcome_chances(success, np.array([item]))[..., 0]

    def in_columns(self, answered: Answered) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Recode answers to items into the model's binary columns, as three arrays: person, column, and 0 or 1."""
        persons, items, outcomes = answered.listed()
        chains = self.q.coding.chains
        counts = np.minimum(outcomes + 1, chains.lengths[items])
        columns = counting_up(chains.starts[items], counts)
        goes_on = chains.place[columns] < outcomes.repeat(counts)
        return persons.repeat(counts), columns, (goes_on != self._has_options[items].repeat(counts)).view(np.uint8)

    def as_log(self, answered: Answered) -> Log:
        """Write the answers as the binary columns that a model scores."""
        return Log.of(*self.in_columns(answered), (len(answered.outcomes), self.q.n_items))

    def outcomes_in(self, answers: np.ndarray) -> np.ndarray:
        """Turn (n, columns) binary answers into (n, J) outcomes. A wrong option that is not known is no answer."""
        chains = self.q.coding.chains
        outcomes = np.where(self._has_options, chains.choices(answers), np.nan_to_num(chains.scores(answers)))
        return np.where(answers[:, chains.starts] == MISSING, NO_ANSWER, outcomes).astype(np.int64)

    @cached_property
    def groups(self) -> list[ItemGroup]:
        """All items, in groups by the number of attributes that they need."""
        sizes, groups = self.measures.sum(axis=1), []
        for size in np.unique(sizes):
            items = np.flatnonzero(sizes == size)
            attributes, columns = np.nonzero(self.measures[items])[1].reshape(-1, size).T, self.columns[:, items]
            is_needed = self.q.entries[columns, attributes[:, None]].astype(np.int64)
            ranks = np.maximum(is_needed.cumsum(axis=0) - 1, 0)
            places = self.q.offsets[columns] + np.tensordot(all_profiles(size), is_needed << ranks, 1)
            groups.append(ItemGroup(items, attributes, self.eta[places], self.first_need[columns] + ranks))
        return groups


def cell_shares(chances: np.ndarray) -> np.ndarray:
    """Give the probabilities of all 2^r ways to have or lack r independent attributes, from their chances.

    The first axis runs over the attributes in `chances`, and over those ways in the result.
    """
    shares = np.ones((1 << len(chances), *chances.shape[1:]), chances.dtype)
    for rank, chance in enumerate(chances):
        shares[1 << rank : 2 << rank] = shares[: 1 << rank] * chance
        shares[: 1 << rank] *= 1 - chance
    return shares
