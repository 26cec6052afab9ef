"""Recover which option each person chose, for models of what wrong options tell."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dcm.data.cell_values import INVALID, MISSING, Code, code_of, natural_order, text
from dcm.data.sparse_log import Answers
from dcm.errors import InputError
from dcm.io.answers.table_scoring import Scored

_FIRST_OPTION = INVALID + 1  # Options travel through the same uint8 arrays as answers, above those values.
_MOST_OPTIONS = 256 - _FIRST_OPTION


class Choices(NamedTuple):
    """This holds the option that each person chose on each item, in Q's order. An item without a key has no options.

    Attributes
    ----------
    chosen
        An int16 array (persons, occasions × items) of indices into the item's options. It holds -1 for no answer, for
        a code in `wrong` and for a double mark.
    options
        For each item, the options that occur and those of the key, as the user typed them.
    right
        For each item, the indices of its right options.
    """

    chosen: np.ndarray
    options: tuple[tuple[str, ...], ...]
    right: tuple[tuple[int, ...], ...]


def read_choices(scored: Scored, n_items: int, arrange: Callable[[np.ndarray], Answers]) -> Choices:
    """Find which option each person chose on each item, from a table that has been scored by its key.

    `arrange` turns an array in the shape of the table's cells into one of persons by occasions and items.
    """
    if len({own.item for own in scored.judged}) < len(scored.judged):
        raise InputError(
            "version: a letter stands for different options in different versions, so options cannot be modelled. "
            "Recode the answers to the letters of one version."
        )
    cells = np.full(scored.answers.shape, MISSING, dtype=np.uint8)
    options: list[tuple[str, ...]] = [()] * n_items
    right: list[tuple[int, ...]] = [()] * n_items
    for own in scored.judged:
        typed: dict[Code, str] = {}
        for value in filter(lambda value: own.rule.is_option(code_of(value)), own.values):
            typed.setdefault(code_of(value), text(value))
        in_capitals = all(label == label.upper() for label in typed.values())
        typed = {key: text(key).upper() if in_capitals else text(key) for key in own.rule.right} | typed
        if len(typed) > _MOST_OPTIONS:
            raise InputError(f"An item has {len(typed):,} different answers, which are too many to be its options.")
        position = {code: index for index, code in enumerate(sorted(typed, key=lambda code: natural_order(text(code))))}
        by_value = [
            _FIRST_OPTION + position[c] if (c := code_of(value)) in position else MISSING for value in own.values
        ]
        cells[own.where] = np.array(by_value, dtype=np.uint8)[own.indices]
        options[own.item] = tuple(typed[code] for code in position)
        right_codes = {*own.rule.right, *own.codes(1)}
        right[own.item] = tuple(index for code, index in position.items() if code in right_codes)
    chosen = np.asarray(arrange(cells)).astype(np.int16) - _FIRST_OPTION
    return Choices(chosen.clip(-1), tuple(options), tuple(right))
