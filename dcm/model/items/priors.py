"""This module handles Beta priors on success probabilities, which the user gives for all, by kind, or by item.

A Beta(a, b) prior acts like a - 1 further right answers and b - 1 further wrong ones, which are its *pseudo-counts*.
A prior on the slip is one on 1 - η, so its a and b change places.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from dcm.data import QMatrix
from dcm.errors import InputError

KINDS = ("guess", "slip", "middle")


class PriorRule(NamedTuple):
    """This is a Beta(a, b) prior on one `kind` of an item's probabilities: "guess", "slip" or "middle".

    An empty kind or item stands for all.
    """

    a: float
    b: float
    kind: str = ""
    item: str = ""

    def __str__(self) -> str:
        what = {"": "each success probability", "middle": "each partial master's chance"}.get(self.kind, self.kind)
        where = f" of {self.item}" if self.item else ""
        return f"Beta({self.a:g}, {self.b:g}) on {what}{where}"


def prior_rules(prior: Any) -> tuple[PriorRule, ...]:
    """Turn the `prior` that a user gives to `fit` into Beta priors, each for some kind of probability or item.

    Those for single items come last, so that they override those by kind.
    """
    if not isinstance(prior, Mapping):
        return () if prior is None else (PriorRule(*prior),)
    kinds = [kind for kind in KINDS if kind in prior and not isinstance(prior[kind], Mapping)]
    rules = [PriorRule(prior[kind][0], prior[kind][1], kind) for kind in kinds]
    for item, own in prior.items():
        if isinstance(own, Mapping):
            rules += [PriorRule(a, b, kind, item) for kind, (a, b) in own.items()]
        elif item not in KINDS:
            rules.append(PriorRule(own[0], own[1], "", item))
    return tuple(rules)


def pseudo_counts(
    rules: Iterable[PriorRule], q: QMatrix, leader: np.ndarray, item_of: np.ndarray, height: np.ndarray
) -> np.ndarray:
    """Turn Beta priors into the numbers of right and of wrong answers that they add to each latent group.

    The result has two rows like eta, with NaN where no rule applies. A rule for one item holds for all that are tied to
    it, which have the same `leader`. `item_of` gives each latent group's item, and `height` is 0 for a guess and 1 for
    a slip.
    """
    counts = np.full((2, len(height)), np.nan)
    kinds = {"": True, "guess": height == 0, "slip": height == 1, "middle": (height > 0) & (height < 1)}
    for rule in rules:
        if rule.kind in q.once.items and not rule.item:
            raise InputError(f"prior: {rule.kind!r} is both a kind and an item. Rename the item.")
        named = leader[q.coding.columns_of(rule.item, "prior")] if rule.item else leader
        shapes = (rule.b, rule.a) if rule.kind == "slip" else (rule.a, rule.b)
        counts[:, np.isin(leader[item_of], named) & kinds[rule.kind]] = np.subtract(shapes, 1.0)[:, None]
    return counts
