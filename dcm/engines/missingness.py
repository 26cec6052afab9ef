"""Does it depend on persons' success which of their answers are missing? This needs the answers and Q alone.

A person's success is the mean, over the items answered, of the answer less the item's share of right answers in the
person's group. It is taken over all items, and over each attribute's. Where answers are missing by chance or by
booklet, it is unrelated to whether any one item was answered, and to how many were. Each such relation is tested by

    z = Σ_n s_n d_n / √(Σ_n s_n² d_n²),    with s a person's success, and d their answering less its mean.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy

from dcm.data import QMatrix, Responses
from dcm.data.sparse_log import indicators, of_persons, tally
from dcm.engines.counted_persons import members_by_group

_LEVEL = 0.005  # of each of the two tests


class Missingness(NamedTuple):
    """How many answers are missing, and whether that depends on success."""

    share: float = 0.0  # of all answers
    follows_success: bool = False  # It does so where earlier answers decide which items a person gets.
    lean: float = 0.0  # the correlation of success with the number of missing answers, if it is beyond chance


def centred_answers(responses: Responses) -> Iterator[tuple[Any, Any, np.ndarray]]:
    """Yield, for blocks of persons, the answers less their group's means, and 1 where an answer is given.

    The third value is the (J,) shares of the block's group who answered each item.
    """
    for members in filter(len, members_by_group(responses)):
        answers = responses.log or responses.answers
        answers = answers if len(members) == responses.n_persons else of_persons(answers, members)
        counts = tally(answers, 0)
        means = (tally(answers, 0, right=True) / np.maximum(counts, 1)).astype(np.float32)
        for given, right in indicators(answers):
            yield right - given * means, given, counts / len(members)


def missingness(q: QMatrix, responses: Responses) -> Missingness:
    """Say how many answers are missing, and whether that depends on success.

    The later steps or options of an item that a person did answer never count as missing.
    """
    chains = q.coding.chains
    if not (share := 1 - float(tally(responses.answers, 0)[chains.is_start].mean()) / responses.n_persons):
        return Missingness()
    if chains.any_long:
        responses = replace(responses, answers=chains.with_unreached(responses.answers))
    scales = np.column_stack([np.ones(q.n_items), q.entries]).astype(np.float32)
    sums, squares = np.zeros((2, q.n_items + 1, scales.shape[1]))
    lengths = np.zeros(2)
    for centred, given, shares in centred_answers(responses):
        success = (centred @ scales / np.maximum(given @ scales, 1)).astype(float)
        # The first rows take d as whether one item was answered. The last takes it as how many were.
        excess, shares = (given.sum(axis=1) - shares.sum()).round(3), shares[:, None]
        sums += np.vstack([given.T @ success - shares * success.sum(axis=0), excess @ success])
        of_items = (1 - 2 * shares) * (given.T @ success**2) + shares**2 * (success**2).sum(axis=0)
        squares += np.vstack([of_items * (shares < 1), excess**2 @ success**2])
        lengths += excess @ excess, success[:, 0] @ success[:, 0]
    p_values = 2 * scipy.special.ndtr(-np.abs(sums) / np.sqrt(squares + 1e-6))
    lean = -float(sums[-1, 0] / np.sqrt(lengths.prod())) if p_values[-1, 0] < _LEVEL else 0.0
    by_item = p_values.min() * max(np.count_nonzero(squares), 1) < _LEVEL
    return Missingness(share, bool(lean or by_item), lean)


def share_in_words(share: float) -> str:
    """Write a share as a percentage that can open a sentence, and that is never 0.0%."""
    return f"{share:.1%}" if share >= 0.001 else "Under 0.1%"


def omission_notes(found: Missingness) -> list[str]:
    """Return a warning if persons with more missing answers do better or worse on their other items."""
    if not found.lean:
        return []
    return [
        f"Persons with more missing answers do {'worse' if found.lean < 0 else 'better'} on the items that they "
        f"answered (correlation {found.lean:.2f}), so answers are not missing by chance. The estimates and tests allow "
        "for that where earlier answers decided which items were given. Where omissions depend on the attributes "
        "themselves, as when weaker persons do not reach the last items, they can be biased."
    ]
