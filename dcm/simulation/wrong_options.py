"""This module draws which wrong option a person chooses, once it is settled that the answer is wrong.

Some wrong options are *telling* for a latent group. With coded options, that is the group's ideal option. Otherwise an
item's first wrong option points to the lack of its first attribute, its second to that of the second, and so on.
With d for the keyword `distractors`, a wrong answer falls on option o with the chance

    d · [o is telling] / (the number of telling options) + (1 - d) / (the number of wrong options)

and a group without a telling option chooses evenly.
"""

from string import ascii_uppercase

import numpy as np

from dcm.data import QMatrix, all_profiles
from dcm.data.coding import Coding
from dcm.model.items.option_models import ideal_options


def with_options(coding: Coding, n_options: int) -> Coding:
    """Give every item at least so many options. Where Q has none, they are letters, and the key runs through these."""
    options = []
    for item, own in enumerate(coding.options or [()] * len(coding.items)):
        alphabet = "123456789" if own and own[0].isdecimal() else ascii_uppercase
        known = own or ((alphabet[item % n_options],) if n_options else ())
        spare = [label for label in alphabet if label not in map(str.upper, known)]
        options.append((*known, *spare[: max(n_options - len(known), 0)]))
    return coding.changed(options=options)


def by_the_key(whole: QMatrix, eta: np.ndarray) -> np.ndarray:
    """Give a copy of `eta` in which each item whose options Q describes has only two chances of success.

    Persons who have all attributes of the right option get the item's top chance, and all others its guess. `eta` is
    that of `whole.by_item`, which has one column for each item.
    """
    scored, eta = whole.by_item, eta.copy()
    for item, column in enumerate(whole.coding.chains.starts):
        if described := whole.coding.option_columns.get(column):
            own = eta[scored.offsets[item] : scored.offsets[item + 1]]
            ideal = ideal_options(described.shown, all_profiles(len(scored.required[item])))
            own[:] = np.where(ideal == 0, own[-1], own[0])
    return eta


def distractor_chances(whole: QMatrix, strength: float) -> np.ndarray:
    """Give the true chances of a 1 in the columns of wrong options, in the order that they have in `whole`'s eta."""
    coding, found = whole.coding, [np.zeros(0)]
    for item, (labels, column) in enumerate(zip(coding.options, coding.chains.starts, strict=True)):
        if len(labels) < 3:
            continue
        groups, n_wrong = all_profiles(len(whole.required[column])), len(labels) - 1
        if coded := coding.shown_by_options(item):
            telling = np.equal.outer(np.array([*coded, ""])[ideal_options(tuple(coded.values()), groups)], labels[1:])
        else:
            telling = (1 - groups) @ np.equal.outer(np.arange(groups.shape[1]) % n_wrong, np.arange(n_wrong)) > 0
        n_telling = telling.sum(axis=1, keepdims=True)
        shares = np.where(n_telling, strength * telling / n_telling.clip(1) + (1 - strength) / n_wrong, 1 / n_wrong)
        found.append((shares / shares[:, ::-1].cumsum(axis=1)[:, ::-1])[:, :-1].T.ravel())
    return np.concatenate(found)


def in_distractor(whole: QMatrix) -> np.ndarray:
    """Mark the places in `whole`'s eta that belong to the columns of wrong options."""
    return whole.coding.chains.is_distractor.repeat(np.diff(whole.offsets))


def with_distractors(whole: QMatrix, values: np.ndarray, chances: np.ndarray | None) -> np.ndarray:
    """Spread values for each item's latent groups over the Q `whole`, which has columns for wrong options too.

    Those columns get `chances`, or else a copy of their item's values.
    """
    offsets = whole.by_item.offsets
    spread = np.concatenate([values[offsets[item] : offsets[item + 1]] for item in whole.coding.chains.chain_of])
    if chances is not None:
        spread[in_distractor(whole)] = chances
    return spread
