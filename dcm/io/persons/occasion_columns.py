"""Read the column of occasions of a table in which persons recur, and find the order in which the occasions came."""

import re
from itertools import pairwise
from typing import Any

import numpy as np

from dcm.data.cell_values import loose, natural_order, number, several, text
from dcm.errors import InputError
from dcm.io.persons.person_columns import PersonColumn
from dcm.messages import listing, suggestion

MAX_OCCASIONS = 64

_WORDS = ("pre|before|base|start|begin", "mid", "post|after|end|final", "follow|delay|retention")
_ISO_DATE = re.compile(r"\d{4}[-/]\d\d?([-/]\d\d?)?([ T][\d:.]+)?")


def read_occasions(given: PersonColumn, whose: np.ndarray, stated: Any) -> tuple[np.ndarray, tuple[str, ...]]:
    """Give each row's index into the occasions, and the occasions' names in the order of time.

    `whose` numbers each row's person. `stated` is the user's own order of the occasions, or None.
    """
    when, labels = given.units("occasion", "occasions") if stated is None else given.labelled("occasion")
    names = _in_order(given, labels, when, whose) if stated is None else [text(name) for name in several(stated)]
    position = {loose(name): index for index, name in enumerate(names)}
    if len(position) < len(names):
        raise InputError(f"time: two of the occasions {listing(names)} look like one. Spell them alike.")
    for index, label in enumerate(labels):
        if loose(label) not in position:
            raise given.error(
                int(np.argmax(when == index)), f"there is no occasion {label!r}. {suggestion(label, names)}"
            )
    if len(names) < 2:
        raise InputError(f"time: there is only the occasion {names[0]!r}. Leave out `time`.")
    return np.array([position[loose(label)] for label in labels])[when], tuple(names)


def _in_order(given: PersonColumn, labels: list[str], when: np.ndarray, whose: np.ndarray) -> list[str]:
    """Sort the names of test occasions in time: as numbers, as dates, by words such as "pre", or as the rows go."""
    if len(labels) > MAX_OCCASIONS:
        raise InputError(
            f"time: there are {len(labels)} occasions, and the limit is {MAX_OCCASIONS}. "
            "Give a column that names each wave, and not the day on which a person was tested."
        )
    if None not in (numbers := [number(label) for label in labels]):
        return [labels[index] for index in np.argsort(np.array(numbers))]
    if all(map(_ISO_DATE.fullmatch, labels)) or len({re.sub(r"\d+", "#", loose(x), count=1) for x in labels}) == 1:
        return sorted(labels, key=natural_order)
    ranks = [next((i for i, words in enumerate(_WORDS) if re.match(words, loose(x))), -1) for x in labels]
    if min(ranks) >= 0 and len(set(ranks)) == len(ranks):
        return [labels[index] for index in np.argsort(ranks)]
    if ordered := _as_in_the_rows(labels, when, whose):
        return ordered
    raise InputError(
        f"time: nothing in {given.table.source} shows the order of {listing(labels)}. "
        "List them from first to last in `occasions`."
    )


def _as_in_the_rows(labels: list[str], when: np.ndarray, whose: np.ndarray) -> list[str] | None:
    """Give the order of the test occasions that every person's rows follow.

    It is None if there is no such order, or if it is merely alphabetical.
    """
    order = np.argsort(whose, kind="stable")
    follows = (np.diff(whose[order]) == 0) & (np.diff(when[order]) != 0)
    before = np.zeros((len(labels),) * 2, dtype=bool)
    before[when[order][:-1][follows], when[order][1:][follows]] = True
    for between in range(len(labels)):
        before |= np.outer(before[:, between], before[between])
    ranked = np.argsort(before.sum(axis=0)).tolist()
    if before.diagonal().any() or not all(before[a, b] for a, b in pairwise(ranked)):
        return None
    names = [labels[index] for index in ranked]
    folded = [name.casefold() for name in names]
    return None if sorted(folded) in (folded, folded[::-1]) else names


def side_by_side(given: PersonColumn, answers: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """Copy each row of answers to its place in `out`, which has a row for each person at each occasion."""
    if len(np.unique(places)) < len(places):
        row = int(np.setdiff1d(np.arange(len(places)), np.unique(places, return_index=True)[1])[0])
        first = given.table.row(int(np.argmax(places == places[row])))
        raise given.error(row, f"this person's occasion is also in {first}. Each needs one row.")
    out[places] = answers
