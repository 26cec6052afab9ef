"""This module adds the options that persons chose to Q's description of the items, and to the binary responses."""

from dataclasses import replace

import numpy as np

from dcm.data.cell_values import code_of
from dcm.data.coding import Coding
from dcm.data.responses import Responses
from dcm.data.sparse_log import held
from dcm.errors import InputError
from dcm.io.answers.choices import Choices
from dcm.io.answers.item_rules import marks_of
from dcm.limits import SMALLEST_GROUP
from dcm.messages import listing

_EITHER = "|"  # This joins the labels of several right options, as it does in a key.


def with_options_seen(coding: Coding, choices: Choices, learn: bool) -> Coding:
    """Return `coding`, which describes Q's items, with each item's key and the wrong options that persons chose.

    Only items that have options already get them, unless `learn` asks for all items with a key. A wrong answer that
    is longer than two characters and that few persons gave is no option, since it may be free text that shows a person.
    """
    options = list(coding.options or [()] * len(coding.items))
    chosen = choices.chosen.reshape(-1, len(options))
    for item, (labels, right) in enumerate(zip(choices.options, choices.right, strict=True)):
        if not right or not (learn or options[item]):
            continue
        counts = np.bincount(chosen[:, item] + 1, minlength=len(labels) + 1)[1:]
        common = [label for label, n in zip(labels, counts, strict=True) if len(label) <= 2 or n >= SMALLEST_GROUP]
        key = [labels[index] for index in right]
        # The labels of Q come last here, so that its spelling wins.
        coded = coding.coded_options(item)
        spelt = {code_of(label): label for label in (*key, *common, *coded)}
        if coded and (len(key) > 1 or spelt[code_of(key[0])] not in coded):
            raise InputError(
                f"key: {coding.items[item]!r} has the key {listing(key)}, but Q has rows for its options "
                f"{listing(coded)}. The key must be one of these."
            )
        known = [label for own in options[item] for label in own.split(_EITHER) if label]
        every = {code_of(label): spelt.get(code_of(label), label) for label in (*key, *known, *common)}
        wrong = list(every.values())[len(key) :]
        options[item] = (_EITHER.join(every[code_of(label)] for label in key), *wrong)
    return coding.changed(options=options)


def with_option_columns(responses: Responses, coding: Coding, choices: Choices) -> Responses:
    """Add to the responses the binary columns that say which wrong option a person chose on each item.

    Only the options that `coding` lists count. Any other wrong answer is wrong, and says nothing more.
    """
    chosen = choices.chosen.reshape(-1, len(coding.items)).copy()
    for item, own in enumerate(coding.options):
        if not own:
            continue
        key = [choices.options[item][k] for k in choices.right[item]]
        if key and _marks(key) != _marks(own[0].split(_EITHER)):
            raise InputError(
                f"key: {coding.items[item]!r} has the key {listing(key)}, but in the model it has {own[0]!r}."
            )
        index = {code_of(label): 0 for label in key} | {
            code_of(label): place for place, label in enumerate(own) if place
        }
        chosen[:, item] = np.array([*(index.get(code_of(x), -1) for x in choices.options[item]), -1])[chosen[:, item]]
    answers = coding.chains.with_choices(responses.answers, chosen.reshape(choices.chosen.shape))
    return replace(responses, answers=held(answers))


def _marks(labels: list[str]) -> set[object]:
    """Turn an item's right answers into a set that ignores the order of marked options, so "AC" equals "CA"."""
    return {frozenset(marks_of(code)) or code for code in map(code_of, labels)}
