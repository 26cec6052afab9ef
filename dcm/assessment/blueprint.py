"""`Blueprint` holds the constraints on a set of items, and finds sets that meet them.

With x_j = 1 for an item in the set and 0 for any other, every constraint has the form

    lowest ≤ Σ_j amount_j x_j ≤ highest.

No amount is negative. So a set can grow item by item under the upper limits, and only the lower limits need planning.
That is an integer program (van der Linden, 2005), which HiGHS solves through `scipy.optimize.milp`.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import scipy

from dcm.errors import InputError

_SLACK = 1e-6  # A sum of times may pass its limit by this much rounding.
_TRIED_PLACES = 12


class Requirement(NamedTuple):
    """One constraint. Messages call it by its `label`."""

    label: str
    amounts: np.ndarray  # (J,)
    lowest: float
    highest: float


class Shape(NamedTuple):
    """How many forms there are, between which lengths they lie, and how many items any two of them may share."""

    n_forms: int
    shortest: int
    longest: int
    overlap: int = 0  # The required items are in every form, and do not count here.


class Blueprint:
    """The conditions on each set of items. `offered` marks the items that may be chosen at all."""

    def __init__(
        self, conditions: list[Requirement], offered: np.ndarray, required: list[int], times: np.ndarray | None
    ) -> None:
        self.conditions, self.offered, self.required, self.times = conditions, offered, required, times
        self._amounts = np.array([own.amounts for own in conditions], dtype=float).reshape(-1, len(offered))
        self._lowest, self._highest = np.array([own[2:] for own in conditions], dtype=float).reshape(-1, 2).T
        self._rows, self._items = np.nonzero(self._amounts)
        self._values = self._amounts[self._rows, self._items]

    @property
    def costs(self) -> np.ndarray | float:
        """This is each item's answering time plus a little, so that none is free. It is 1 if time is not limited."""
        return 1.0 if self.times is None else self.times + 0.1 * self.times.mean() + _SLACK

    def _used(self, items: Sequence[int]) -> np.ndarray:
        return np.asarray(self._amounts[:, list(items)].sum(axis=1))

    def is_met(self, items: Sequence[int]) -> bool:
        """Tell whether these items meet every condition."""
        used = self._used(items)
        return bool(((used >= self._lowest - _SLACK) & (used <= self._highest + _SLACK)).all())

    def fitting(self, items: Sequence[int]) -> np.ndarray:
        """Give the (J,) mask of the items that could be added to `items` without exceeding a constraint's maximum."""
        fits, room = self.offered.copy(), self._highest - self._used(items) + _SLACK
        fits[self._items[self._values > room[self._rows]]] = False
        fits[list(items)] = False
        return fits

    def needed(self, items: Sequence[int]) -> np.ndarray:
        """Count for each item of the bank how many of the minimums that `items` still miss it would help to meet."""
        return np.asarray((self._used(items) < self._lowest - _SLACK) @ self._amounts)

    def completing(self, items: Sequence[int]) -> np.ndarray:
        """Give the (J,) mask of the items of which any one, added to `items`, makes them meet every constraint."""
        missing = self._lowest - self._used(items) - _SLACK
        return np.asarray(self.fitting(items) & (self._amounts[missing > 0] >= missing[missing > 0, None]).all(axis=0))

    def best_next(self, items: Sequence[int], worth: np.ndarray, room: int) -> int | None:
        """Choose the item of highest `worth` to add to `items`, such that the constraints can still be met.

        At most `room` items may be added, this one included. An item whose worth is −inf is not available. If the
        constraints' minimums are out of reach, the choice brings them nearer. The result is None if no item fits.
        """
        is_available = worth > -np.inf
        if not (fits := self.fitting(items) & is_available).any():
            return None
        best = int(np.where(fits, worth, -np.inf).argmax())
        if self._greedy_plan([*items, best], is_available, room - 1) is not None:
            return best
        if (plan := self._greedy_plan(items, is_available, room)) is not None:
            choices = self._in_or_instead_of(plan, items)
        else:  # The solver plans the worthiest items that complete the test, which is called a shadow test.
            ranks = np.argsort(np.argsort(worth)) / len(worth)
            found = self._solve(Shape(1, 0, len(items) + room), ranks[None], fits, items)
            choices = self.needed(items) > 0 if found is None else np.isin(np.arange(len(fits)), found[0])
        return int(np.where(choices & fits, worth, -np.inf).argmax()) if (choices & fits).any() else best

    def _greedy_plan(self, items: Sequence[int], is_available: np.ndarray, room: int) -> list[int] | None:
        """Look greedily for at most `room` items that, added to `items`, meet every constraint. Failure gives None.

        They come from those that `is_available` marks, the most needed and then the quickest first.
        """
        plan: list[int] = []
        while (missing := self._lowest - self._used(planned := [*items, *plan])).max(initial=0) > _SLACK:
            row = int(missing.argmax())
            members = np.flatnonzero(self._amounts[row] * (self.fitting(planned) & is_available))
            if len(members) < missing[row] or len(plan) + missing[row] > room:
                return None
            times = np.zeros(len(members)) if self.times is None else self.times[members]
            order = np.lexsort((times, -self.needed(planned)[members]))
            plan += members[order[: -(-int(missing[row]) // 2)]].tolist()
        return plan if self.is_met(planned) else None

    def _in_or_instead_of(self, plan: list[int], items: Sequence[int]) -> np.ndarray:
        """Mark the items in `plan`, and those that could replace one of them so that the constraints still hold.

        `plan` lists further items with which the chosen `items` would meet every constraint.
        """
        mask = np.isin(np.arange(len(self.offered)), plan)
        for given_up in plan[-_TRIED_PLACES:]:
            mask |= self.completing([*items, *(item for item in plan if item != given_up)])
        return mask

    def check(self, shape: Shape) -> None:
        """Raise the InputError of `best_forms` if no forms of this shape meet the conditions."""
        if self.conditions or shape.n_forms * shape.shortest > self.offered.sum():
            self.best_forms(shape, np.zeros((shape.n_forms, len(self.offered))))

    def best_forms(self, shape: Shape, worth: np.ndarray) -> list[list[int]]:
        """Find equally long forms that meet every condition, and have the greatest sum of the (forms, J) `worth`.

        If there are none, an InputError names the conditions that contradict each other.
        """
        if (forms := self._solve(shape, worth, self.offered)) is not None:
            return forms
        kept = self.conditions
        for label in dict.fromkeys(own.label for own in kept):
            fewer = [own for own in kept if own.label != label]
            if Blueprint(fewer, self.offered, self.required, None)._solve(shape, 0 * worth, self.offered) is None:
                kept = fewer
        size = f"{shape.longest}" if shape.shortest == shape.longest else f"at most {shape.longest}"
        wanted = f"{size} items" if shape.n_forms == 1 else f"{shape.n_forms} forms of {size} items"
        labels = [
            *dict.fromkeys(own.label for own in kept),
            *([f"overlap={shape.overlap}"] if shape.n_forms > 1 else []),
        ]
        cause = f" under {' together with '.join(labels)}" if labels else ""
        raise InputError(f"The bank's {self.offered.sum()} usable items cannot give {wanted}{cause}.")

    def _solve(
        self, shape: Shape, worth: np.ndarray, is_free: np.ndarray, given: Sequence[int] = ()
    ) -> list[list[int]] | None:
        """Solve the program in which each form has the `given` items and any that `is_free` marks.

        Its unknowns are each form's x, and then for each pair of forms a value per item that is 1 if both have it.
        """
        sparse, n_items, n_forms = scipy.sparse, len(is_free), shape.n_forms
        forms, ones = np.eye(n_forms), np.ones((1, n_items))
        shared = sparse.eye_array(n_items, format="csr")[np.setdiff1d(np.arange(n_items), self.required)]
        pairs = np.array([forms[a] + forms[b] for a, b in combinations(range(n_forms), 2)]).reshape(-1, n_forms)
        n_marks = len(pairs) * shared.shape[0] if shape.overlap else 0
        rows: list[tuple[Any, ...]] = [
            (sparse.kron(forms, self._amounts), np.tile(self._lowest, n_forms), np.tile(self._highest, n_forms)),
            (sparse.kron(forms, ones), shape.shortest, shape.longest),
            (sparse.kron(forms[1:] - forms[0], ones), 0, 0),
        ]
        if not n_marks:
            rows.append((sparse.kron(np.ones((1, n_forms)), shared), 0, 1))
        rows = [(sparse.hstack([own, sparse.csr_array((own.shape[0], n_marks))]), *ends) for own, *ends in rows]
        if n_marks:
            totals = sparse.kron(np.eye(len(pairs)), np.ones((1, shared.shape[0])))
            rows.append((sparse.hstack([sparse.kron(pairs, shared), -sparse.eye_array(n_marks)]), -1, 1))
            rows.append((sparse.hstack([sparse.csr_array((len(pairs), worth.size)), totals]), 0, shape.overlap))
        is_given = np.isin(np.arange(n_items), given)
        found = scipy.optimize.milp(
            np.append(-worth.ravel(), np.zeros(n_marks)),
            integrality=np.arange(worth.size + n_marks) < worth.size,
            bounds=(
                np.append(np.tile(is_given, n_forms), np.zeros(n_marks)),
                np.append(np.tile(is_given | is_free, n_forms), np.ones(n_marks)),
            ),
            constraints=[scipy.optimize.LinearConstraint(*own) for own in rows if own[0].shape[0]],
            options={"mip_rel_gap": 1e-3},
        )
        if found.x is None:
            return None
        return [np.flatnonzero(own > 0.5).tolist() for own in found.x[: worth.size].reshape(worth.shape)]
