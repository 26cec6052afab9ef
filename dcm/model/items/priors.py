"""Beta priors on success probabilities, given for all, by kind, or by item."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from dcm.data import QMatrix
from dcm.errors import InputError

KINDS = ("guess", "slip", "middle")


class PriorRule(NamedTuple):
    """Beta(a, b) on the probabilities of one kind in one item. An empty name stands for all."""

    a: float
    b: float
    kind: str = ""
    item: str = ""

    def __str__(self) -> str:
        what = {"": "each success probability", "middle": "each partial master's chance"}.get(self.kind, self.kind)
        return f"Beta({self.a:g}, {self.b:g}) on {what}" + f" of {self.item}" * bool(self.item)


def prior_rules(prior: Any) -> tuple[PriorRule, ...]:
    """The `prior` keyword as rules, in which the more particular come later."""
    if not isinstance(prior, Mapping):
        return () if prior is None else (PriorRule(*prior),)
    rules = [PriorRule(*prior[kind], kind) for kind in KINDS if kind in prior and not isinstance(prior[kind], Mapping)]  # type: ignore[call-arg]
    for item, own in prior.items():
        if isinstance(own, Mapping):
            rules += [PriorRule(a, b, kind, item) for kind, (a, b) in own.items()]
        elif item not in KINDS:
            rules.append(PriorRule(own[0], own[1], "", item))
    return tuple(rules)


def pseudo_counts(
    rules: Iterable[PriorRule], q: QMatrix, leader: np.ndarray, item_of: np.ndarray, height: np.ndarray
) -> np.ndarray:
    """(2, like eta) right and wrong answers that the rules add. NaN where none applies. Tied items share a rule."""
    counts = np.full((2, len(height)), np.nan)
    kinds = {"": True, "guess": height == 0, "slip": height == 1, "middle": (height > 0) & (height < 1)}
    for rule in rules:
        if rule.kind in q.once.items and not rule.item:
            raise InputError(f"prior: {rule.kind!r} is both a kind and an item. Rename the item.")
        named = leader[q.coding.columns_of(rule.item, "prior")] if rule.item else leader
        in_item = np.isin(leader[item_of], named)
        shapes = (rule.b, rule.a) if rule.kind == "slip" else (rule.a, rule.b)
        counts[:, in_item & kinds[rule.kind]] = np.subtract(shapes, 1.0)[:, None]
    return counts
