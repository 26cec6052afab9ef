"""Assemble forms from a bank, and describe what was found."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dcm.arguments import fraction
from dcm.assessment.blueprint import Blueprint, Shape
from dcm.assessment.checks import real_number, whole_number
from dcm.assessment.constraints import read_blueprint
from dcm.assessment.forms.accuracy import form_accuracy
from dcm.assessment.forms.goals import WholeProfile
from dcm.assessment.forms.search import Forms, FormSearch
from dcm.assessment.forms.shortest import shortest_forms
from dcm.assessment.item_bank import ItemBank
from dcm.errors import InputError
from dcm.messages import suggestion

_CURVE_POINTS = 8


class Assembly:
    """The forms that `FittedModel.assemble` found.

    Attributes
    ----------
    forms : list of lists of str
        The items of each form, in the order of the bank.
    targets : dict or None
        The accuracy that each attribute was to reach, if any was asked for.

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate("k3", n=300, seed=1)
    >>> found = dcm.fit(data.responses, data.q, method="em").assemble(length=6, forms=2)
    >>> [len(form) for form in found.forms], found.accuracy.shape
    ([6, 6], (8, 6))
    """

    def __init__(self, bank: ItemBank, blueprint: Blueprint, forms: Forms, targets: np.ndarray | None) -> None:
        self._bank, self._blueprint, self._forms = bank, blueprint, [sorted(form) for form in forms]
        self.forms = [[bank.names[item] for item in form] for form in self._forms]
        self.targets = None if targets is None else dict(zip(bank.q.attributes, targets.tolist(), strict=True))

    def __repr__(self) -> str:
        return f"<Assembly of {len(self.forms)} form(s) of {len(self.forms[0])} items>"

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """The tables of `form_accuracy`, one below the other, with each form's number in the column `form`."""
        tables = {number: form_accuracy(self._bank, form) for number, form in enumerate(self._forms, 1)}
        return pd.concat(tables, names=["form"]).reset_index(level=0).reset_index(drop=True)

    def to_frame(self) -> pd.DataFrame:
        """Give a row for each item of each form, with the attributes that it needs, and its time under `max_time`.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> dcm.fit(data.responses, data.q, method="em").assemble(length=6).to_frame().columns.tolist()
        ['form', 'item', 'attributes']
        """
        bank, items = self._bank, np.concatenate(self._forms)
        names = np.array(bank.q.attributes, dtype=object)
        table = pd.DataFrame({"form": np.arange(len(self.forms)).repeat(len(self.forms[0])) + 1})
        table["item"] = [bank.names[item] for item in items]
        table["attributes"] = [" | ".join(names[needs]) for needs in bank.measures[items]]
        return table if self._blueprint.times is None else table.assign(time=self._blueprint.times[items])

    def by_length(self) -> pd.DataFrame:
        """Give the accuracy of single forms of several lengths, up to twice that of these forms.

        Those forms are built item by item, without swaps or constraints. So they show the trend, and may lie a little
        below what `assemble` finds for the same length.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> dcm.fit(data.responses, data.q, method="em").assemble(length=2).by_length()["length"].unique().tolist()
        [1, 2, 3, 4]
        """
        free = Blueprint([], self._blueprint.offered, [], None)
        grown = FormSearch(self._bank, free, Shape(1, 1, 2 * len(self.forms[0]))).grow([[]], WholeProfile())[0]
        lengths = np.unique(np.ceil(np.linspace(0, len(grown), _CURVE_POINTS + 1)[1:]).astype(int))
        tables = {
            length: form_accuracy(self._bank, grown[:length], "eap", is_sketch=True) for length in lengths.tolist()
        }
        table = pd.concat(tables, names=["length"]).reset_index(level=0).reset_index(drop=True)
        return table[["length", "attribute", "accuracy"]]


def assemble(
    bank: ItemBank, length: int | None, accuracy: Any, n_forms: int, overlap: int, constraints: dict[str, Any]
) -> Assembly:
    """Check the arguments of `FittedModel.assemble`, and search for the forms."""
    if length is None and accuracy is None:
        raise InputError("Give the length of a form, or the accuracy that it must reach on every attribute.")
    blueprint, targets = read_blueprint(bank, constraints), None if accuracy is None else _targets(bank, accuracy)
    longest = int(blueprint.offered.sum()) if length is None else whole_number("length", length)
    shortest = longest if targets is None else 1
    shape = Shape(whole_number("forms", n_forms), shortest, longest, whole_number("overlap", overlap, 0))
    blueprint.check(shape)
    search = FormSearch(bank, blueprint, shape)
    return Assembly(
        bank, blueprint, _best_forms(search) if targets is None else shortest_forms(search, targets), targets
    )


def _best_forms(search: FormSearch) -> Forms:
    """Find the most accurate forms of one length. Under a limit on time, a second start prefers quick items."""
    goal, blueprint = WholeProfile(), search.blueprint
    costs = [1.0] if blueprint.times is None else [1.0, blueprint.costs]
    starts = [search.repair(search.grow([blueprint.required] * search.shape.n_forms, goal, own), goal) for own in costs]

    def best_of(found: list[Forms]) -> Forms:
        return found[0] if len(found) == 1 else min(found, key=lambda own: max(search.loss(form, goal) for form in own))

    # With many attributes the swaps take long, so only the better start gets them.
    improved = [search.improve(forms, goal) for forms in (starts if search.batch == 1 else [best_of(starts)])]
    return search.balance(best_of(improved), goal)


def _targets(bank: ItemBank, accuracy: Any) -> np.ndarray:
    """Give each attribute's target. One that a mapping leaves out has none, which is a target of 0."""
    names = bank.q.attributes
    given = accuracy if isinstance(accuracy, Mapping) else dict.fromkeys(names, accuracy)
    for name, target in given.items():
        if name not in names:
            raise InputError(f"accuracy: there is no attribute {name!r}. {suggestion(str(name), names)}")
        fraction("accuracy", real_number("accuracy", target))
    return np.array([given.get(name, 0.0) for name in names], dtype=float)
