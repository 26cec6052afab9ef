"""Choose how many attributes the E-step sums out for cohorts of persons (see `dcm.kernels.estep.cohorts`).

A cohort is the persons who gave the same answers to these attributes' items. Summing out r attributes makes each answer
pattern cheaper, but each cohort then needs a pass over all C classes. The choice is the r with the least

    patterns × C / 2^r  +  2.6 × cohorts × C  +  18 × size of the cohorts' table
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dcm.data import MISSING, QMatrix, Responses
from dcm.engines.exact.attribute_split import split_attributes

_FEWEST_CELLS = 1 << 18  # patterns × classes, below which a second encoding costs more than it saves
_FEWEST_KEPT = 4  # at least so many attributes are not summed out
_MOST_COHORTS = 1024  # a group may have so many, so that their tree fits one block
_LARGEST_TABLE = 1 << 19  # the cohorts' table may hold so many doubles
_COHORT_COST, _TABLE_COST = 2.6, 18  # measured costs, relative to one class of one pattern


class Cohorts(NamedTuple):
    """The persons sorted into cohorts, which are sets of persons who gave the same answers to a few items.

    These items are all that need some rarely used attributes, so the E-step sums those attributes out once for each
    cohort, and not for each person.
    """

    summed_bits: int  # how many attributes are summed out
    members: np.ndarray  # the persons by group, and within that by cohort
    ends: np.ndarray


class _Choice(NamedTuple):
    cost: float
    summed_bits: int
    codes: np.ndarray  # a number for each pattern, which is equal within a cohort


def cheapest_cohorts(q: QMatrix, responses: Responses, pattern_of: np.ndarray, bounds: np.ndarray) -> Cohorts | None:
    """Choose how many rare attributes the E-step sums out, and sort the persons by their answers on these.

    Persons who answered the items of these attributes alike form a cohort, and share that sum. The result is None if
    this would not pay. `pattern_of` gives each person's answer pattern, and `bounds` each group's first pattern.
    """
    if responses.log or q.n_attributes <= _FEWEST_KEPT or int(bounds[-1]) << q.n_attributes < _FEWEST_CELLS:
        return None
    person_of = np.zeros(bounds[-1], dtype=np.int64)
    person_of[pattern_of] = np.arange(len(pattern_of))
    best = min(_choices(q, np.asarray(responses.answers), person_of, bounds), key=lambda choice: choice.cost)
    if not best.summed_bits:
        return None
    codes = best.codes.astype(np.min_scalar_type(best.codes.max()))[pattern_of]  # narrow integers sort faster
    return Cohorts(best.summed_bits, np.argsort(codes, kind="stable"), _sizes(codes).cumsum())


def _sizes(codes: np.ndarray) -> np.ndarray:
    """Count how often each code occurs, in ascending order of the codes, leaving out those that never do."""
    counts = np.bincount(codes)
    return counts[counts > 0]


def _choices(q: QMatrix, answers: np.ndarray, person_of: np.ndarray, bounds: np.ndarray) -> Iterator[_Choice]:
    """Yield the E-step's estimated cost if it sums out 0, 1, 2 and more of the least used attributes.

    The sum is made once for each distinct set of answers to these attributes' items, so this stops when such sets
    become too many.
    """
    needs, n_classes, absorbed = q.entries.astype(bool), 1 << q.n_attributes, np.zeros(q.n_items, dtype=bool)
    codes, n_possible = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds)), 1
    most = min(_MOST_COHORTS, len(codes) / (len(bounds) - 1))
    for summed_bits, attribute in enumerate(split_attributes(q, 0).by_use[: _FEWEST_KEPT - 2 : -1]):
        items = np.flatnonzero(needs[:, attribute] & ~absorbed)
        if not len(items):  # summing it out too is free, and stopping here could leave a side without items
            continue
        sizes = _sizes(codes)
        table = min(len(sizes), n_possible) * min(8 << int(needs[absorbed].any(axis=0).sum()), n_classes)
        if table > _LARGEST_TABLE:
            return
        of_cohorts = _COHORT_COST * len(sizes) * n_classes + _TABLE_COST * table if summed_bits else 0
        yield _Choice((sizes + -sizes % 8).sum() * (n_classes >> summed_bits) + of_cohorts, summed_bits, codes)
        if n_possible << len(items) > most:  # the cohorts are too many even if no answer is missing
            return
        for item in items:
            given = answers[:, item][person_of]
            n_answers = 3 if given.max() == MISSING else 2
            codes, n_possible, absorbed[item] = n_answers * codes + given, n_answers * n_possible, True
        if n_possible > most:
            return
