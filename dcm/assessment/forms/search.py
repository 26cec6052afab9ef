"""The steps of the search for forms, which judge every form on the same made-up persons.

    grow       The forms take turns to add the item that most lowers a smooth bound on their errors.
    repair     The integer program of `Blueprint` changes as few items as the constraints need.
    improve    Each item gives way to the one that lowers the goal's loss most, until none does.
    balance    The best and the worst form trade items, for as long as that helps the worst.

With many attributes, one look at the persons serves a batch of items that have no attribute in common.
"""

from itertools import combinations

import numpy as np

from dcm.assessment.beliefs.choice import MOST_CLASSES, believer_for
from dcm.assessment.beliefs.interface import Beliefs, smooth_risk
from dcm.assessment.beliefs.listed import ClassTables
from dcm.assessment.blueprint import Blueprint, Shape
from dcm.assessment.forms.goals import Goal, WholeProfile
from dcm.assessment.forms.trial import Trial, distinct_patterns
from dcm.assessment.item_bank import ItemBank

Forms = list[list[int]]

_MOST_LISTED_CELLS = 60_000  # This limits classes × items, above which exact gains take too long.
_LISTED_CELLS, _FEWEST_LISTED, _MOST_LISTED = 1 << 21, 4096, 32_768  # These give the persons, from persons × classes.
_PROPAGATED_CELLS, _FEWEST_PROPAGATED, _MOST_PROPAGATED = 20_000, 400, 2048  # These do, from persons × attributes.
_MOST_PASSES, _MOST_PASSES_IN_BATCHES = 4, 2
_MOST_TRADES, _TRIED_TRADES = 12, 6
_NEGLIGIBLE = 2e-5


class FormSearch:
    """The search for forms of one `shape` in one bank."""

    def __init__(self, bank: ItemBank, blueprint: Blueprint, shape: Shape) -> None:
        self.bank, self.blueprint, self.shape, k = bank, blueprint, shape, bank.q.n_attributes
        self._believer = believer_for(bank, min(MOST_CLASSES, max(_MOST_LISTED_CELLS / len(bank.names), 64)))
        if isinstance(self._believer, ClassTables):
            self.batch, n = 1, np.clip(_LISTED_CELLS // len(self._believer.profiles), _FEWEST_LISTED, _MOST_LISTED)
        else:
            self.batch, n = max(k // 3, 1), np.clip(_PROPAGATED_CELLS // k, _FEWEST_PROPAGATED, _MOST_PROPAGATED)
        self._trial = Trial(bank, int(n), (33,))

    def beliefs(self, form: list[int]) -> tuple[Beliefs, np.ndarray]:
        """Give the posteriors after each distinct pattern of simulated answers to the form, and its frequency."""
        patterns, pattern_of = distinct_patterns(self._trial.answers(form))
        return self._believer(patterns), np.bincount(pattern_of) / len(pattern_of)

    def loss(self, form: list[int], goal: Goal) -> float:
        """Give the goal's loss for one form."""
        return float(goal.loss(goal.errors(*self.beliefs(form))))

    def is_reached(self, forms: Forms, goal: Goal) -> bool:
        """Tell whether every form meets the `goal` for accuracy, so that no attribute needs more items."""
        return not any(goal.wanting(*self.beliefs(form)).any() for form in forms)

    def _shareable(self, form: list[int], others: Forms) -> np.ndarray:
        """Give the (J,) mask of the items that the form can take without sharing too many with another."""
        mask, own = np.ones(len(self.bank.names), dtype=bool), set(form) - set(self.blueprint.required)
        for other in others:
            if len(own.intersection(other)) >= self.shape.overlap:
                mask[other] = False
        mask[self.blueprint.required] = True
        return mask

    def _worth(self, form: list[int], goal: Goal) -> np.ndarray:
        """Give for each item how much adding it to the form would lower a smooth bound on wrong calls.

        Only the attributes that have not yet reached the `goal` count.
        """
        beliefs, shares = self.beliefs(form)
        wanting = goal.wanting(beliefs, shares)
        return (
            wanting @ beliefs.attribute_gains(shares, smooth_risk) if wanting.any() else np.zeros(len(self.bank.names))
        )

    def grow(self, forms: Forms, goal: Goal, costs: np.ndarray | float = 1.0) -> Forms:
        """Return the forms with items added greedily, each chosen for its gain in accuracy divided by its cost.

        A form stops growing when it has the greatest length allowed, meets the `goal`, or finds no item that helps.
        """
        forms = [list(form) for form in forms]
        growing = [number for number, form in enumerate(forms) if len(form) < self.shape.longest]
        while growing:
            worths, before = {number: self._worth(forms[number], goal) for number in growing}, list(map(len, forms))
            for _ in range(max(self.batch, max(before) // 16)):
                growing.reverse()  # The form that chose last chooses first.
                for number in growing:
                    form, worth = forms[number], worths[number]
                    allowed = self.blueprint.fitting(form) & self._shareable(form, _others(forms, number))
                    allowed &= worth > _NEGLIGIBLE
                    if allowed.any() and len(form) < self.shape.longest:
                        form.append(int(np.where(allowed, worth / costs, 0).argmax()))
                        worth[self.bank.measures[:, self.bank.measures[form[-1]]].any(axis=1)] = 0
            growing = [number for number in growing if before[number] < len(forms[number]) < self.shape.longest]
        return forms

    def repair(self, forms: Forms, goal: Goal, length: int | None = None) -> Forms:
        """Change as few of the forms' items as possible so that they meet all constraints, and return the new forms.

        They get this `length`, or without one the shortest length that lets them keep their items.
        """
        shape = self.shape if length is None else self.shape._replace(shortest=length, longest=length)
        lengths = set(map(len, forms))
        is_shaped = len(lengths) == 1 and shape.shortest <= min(lengths) <= shape.longest
        if is_shaped and all(map(self.blueprint.is_met, forms)):
            return forms
        worth = np.array([self._worth(form, goal) for form in forms])
        worth = 0.05 * worth / (worth.max() + 1e-12) - 0.1 / len(forms)
        for own, form in zip(worth, forms, strict=True):
            own[form] = np.linspace(1.2, 1, len(form))  # The items that a form took first matter most to it.
        found = self.blueprint.best_forms(shape, np.minimum(worth, np.where(worth < 1, -1e-3, 2)))
        return [sorted(form, key=lambda item: -own[item]) for own, form in zip(worth, found, strict=True)]

    def improve(self, forms: Forms, goal: Goal) -> Forms:
        """Swap items of the forms for others of the bank. The forms must meet the constraints, and still do after."""
        forms = [list(form) for form in forms]
        for number, form in enumerate(forms):
            others, settled = _others(forms, number), set(self.blueprint.required)
            for _ in range(_MOST_PASSES if self.batch == 1 else _MOST_PASSES_IN_BATCHES):
                for places in self._batches(form):
                    if settled.issuperset(form[place] for place in places):
                        continue
                    if self._swap(form, places, others, goal):
                        settled = set(self.blueprint.required)
                    settled.update(form[place] for place in places)
        return forms

    def _batches(self, form: list[int]) -> Forms:
        """Split the places of a form into batches, within which no two items have an attribute in common."""
        batches: list[tuple[list[int], np.ndarray]] = []
        for place, needs in enumerate(self.bank.measures[form]):
            open_ones = (own for own in batches if len(own[0]) < self.batch and not (own[1] & needs).any())
            if (batch := next(open_ones, None)) is None:
                batches.append(batch := ([], np.zeros_like(needs)))
            batch[0].append(place)
            batch[1][needs] = True
        return [places for places, _ in batches]

    def _swap(self, form: list[int], places: list[int], others: Forms, goal: Goal) -> bool:
        """Replace the form's items at these `places` by better ones from the bank, and tell whether any changed.

        `others` are the other forms, with which this one may share only so many items.
        """
        beliefs, shares = self.beliefs([item for place, item in enumerate(form) if place not in places])
        errors, gains, changed = goal.errors(beliefs, shares), goal.gains(beliefs, shares).T, False
        for place in places:
            rest, beside = form[:place] + form[place + 1 :], [form[own] for own in places if own != place]
            losses = goal.loss(errors - gains[beside].sum(axis=0) - gains)
            allowed = self.blueprint.completing(rest) & self._shareable(rest, others)
            allowed &= ~self.bank.measures[:, self.bank.measures[beside].any(axis=0)].any(axis=1)
            allowed &= losses < losses[form[place]] - _NEGLIGIBLE
            if allowed.any():
                form[place], changed = int(np.where(allowed, losses, np.inf).argmin()), True
        return changed

    def balance(self, forms: Forms, goal: Goal) -> Forms:
        """Trade items that need the same attributes between the worst form and the best, to lower the worst loss."""
        forms, losses = list(forms), [self.loss(form, goal) for form in forms] if len(forms) > 1 else [0.0]
        for _ in range(max(_MOST_TRADES // self.batch, 2)):
            worst, best = int(np.argmax(losses)), int(np.argmin(losses))
            if losses[worst] - losses[best] <= 0.02 * losses[worst]:
                break
            for traded in self._trades(forms, worst, best):
                after = [self.loss(traded[number], goal) for number in (worst, best)]
                if max(after) < losses[worst] - _NEGLIGIBLE:
                    forms, (losses[worst], losses[best]) = traded, after
                    break
            else:
                break
        return forms

    def _trades(self, forms: Forms, worst: int, best: int) -> list[Forms]:
        """List a few versions of the forms in which the `worst` has exchanged one item for a better one of the `best`.

        The two items need the same attributes. The exchanges that gain the worst form most come first.
        """
        worth, measures, trades = self._worth([], WholeProfile()), self.bank.measures, []
        pairs = [
            (given, taken)
            for given in set(forms[worst]) - set(forms[best])
            for taken in set(forms[best]) - set(forms[worst])
            if worth[taken] > worth[given] and (measures[given] == measures[taken]).all()
        ]
        for given, taken in sorted(pairs, key=lambda pair: worth[pair[0]] - worth[pair[1]]):
            traded = list(forms)
            traded[worst] = [taken if item == given else item for item in forms[worst]]
            traded[best] = [given if item == taken else item for item in forms[best]]
            shared = (set(a) & set(b) for a, b in combinations(traded, 2))
            if all(len(own) - len(self.blueprint.required) <= self.shape.overlap for own in shared) and all(
                self.blueprint.is_met(traded[number]) for number in (worst, best)
            ):
                trades.append(traded)
        return trades[:: -(-len(trades) // _TRIED_TRADES) or 1]


def _others(forms: Forms, number: int) -> Forms:
    return forms[:number] + forms[number + 1 :]
