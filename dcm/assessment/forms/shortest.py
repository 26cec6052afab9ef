"""Find the shortest forms that reach a target accuracy on every attribute, or say what the bank lacks for them."""

from itertools import cycle

import numpy as np

from dcm.assessment.forms.accuracy import form_accuracy
from dcm.assessment.forms.goals import EveryAttribute, WholeProfile, attribute_errors
from dcm.assessment.forms.search import Forms, FormSearch
from dcm.errors import InputError

_MOST_LACKING = 200
_MOST_CHECKS = 8
_MARGIN = 5e-4  # An attribute that fell short is aimed this much higher than its shortfall.


class OutOfReach(InputError):
    """The bank cannot reach a target. `lacking` gives by attribute how many more items it needs, or None if unknown."""

    def __init__(self, message: str, lacking: dict[str, int | None] | None = None) -> None:
        super().__init__(message)
        self.lacking = lacking or {}


def shortest_forms(search: FormSearch, targets: np.ndarray) -> Forms:
    """Find the shortest forms whose reported accuracy reaches the (K,) `targets`, or raise `OutOfReach`.

    The search judges a form on fewer simulated persons than the reported accuracy rests on, and perhaps approximately.
    So its own targets are shifted by the difference between the two, until the reported accuracy is high enough.
    """
    goal, everything = EveryAttribute(1 - targets), np.flatnonzero(search.blueprint.offered).tolist()
    if not search.is_reached([everything], goal):
        _refuse_if_short(search, [everything], targets, f"With all {len(everything)} usable items")
    forms: Forms = [search.blueprint.required] * search.shape.n_forms
    for check in range(_MOST_CHECKS):
        forms = _reaching(search, forms, goal)
        if check < 2:
            forms = _shortened(search, forms, goal)
        stated = np.array([_stated_errors(search, form) for form in forms])
        is_short = (stated > 1 - targets).any(axis=0)
        limits = (
            1 - targets + (np.array([attribute_errors(*search.beliefs(own)) for own in forms]) - stated).min(axis=0)
        )
        if not is_short.any() and (check or (limits - goal.limits).max() < 4 * _MARGIN):
            return forms
        if is_short.any() and not search.is_reached(forms, goal) and check:
            break
        goal = EveryAttribute(np.minimum(limits - _MARGIN * is_short * (check + 1), goal.limits if check else 1))
    _refuse_if_short(search, forms, targets, f"In the best form that was found, of {len(forms[0])} items")
    return forms


def _stated_errors(search: FormSearch, form: list[int]) -> np.ndarray:
    return np.asarray(1 - form_accuracy(search.bank, form, "eap")["accuracy"].to_numpy()[:-1])


def _reaching(search: FormSearch, forms: Forms, goal: EveryAttribute) -> Forms:
    """Lengthen the forms until they reach the goal, or until they can get no further."""
    length = -1
    while len(forms[0]) > length:
        length = len(forms[0])
        forms = search.repair(search.grow(forms, goal, search.blueprint.costs), goal)
        if search.is_reached(forms, goal):
            break
        if search.is_reached(forms := search.balance(search.improve(forms, goal), goal), goal):
            break
    return forms


def _shortened(search: FormSearch, forms: Forms, goal: EveryAttribute) -> Forms:
    """Drop items for as long as swaps let the forms still reach the goal."""
    step = max(len(forms[0]) // 16, 1) if search.is_reached(forms, goal) else 0
    while step and (length := len(forms[0]) - step) >= max(len(search.blueprint.required), 1):
        if (shorter := _of_length(search, forms, goal, length)) is None:
            step //= 2
        else:
            forms = shorter
    return forms


def _of_length(search: FormSearch, forms: Forms, goal: EveryAttribute, length: int) -> Forms | None:
    """Cut the forms to this length, and give them if they can be brought to reach the goal.

    Where single swaps get stuck, swaps toward accurate whole profiles often lead out. They are tried if they are cheap.
    """
    try:
        cut = search.repair([form[:length] for form in forms], goal, length)
    except InputError:  # The constraints need more items.
        return None
    for attempt in range(2 if search.batch == 1 else 1):
        found = search.improve(search.improve(cut, WholeProfile()) if attempt else cut, goal)
        if search.is_reached(found, goal) or search.is_reached(found := search.balance(found, goal), goal):
            return found
    return None


def _refuse_if_short(search: FormSearch, forms: Forms, targets: np.ndarray, occasion: str) -> None:
    """Raise `OutOfReach` if a form's stated accuracy misses a target. `occasion` opens the sentence that says so."""
    stated = np.array([_stated_errors(search, form) for form in forms])
    if not (stated > 1 - targets).any():
        return
    counts = sum(_lacking(search, form, own, 1 - targets) for form, own in zip(forms, stated, strict=True))
    lacking, findings = {}, []
    for k in np.flatnonzero(counts):
        name, count = search.bank.q.attributes[k], np.asarray(counts)[k]
        lacking[name] = int(count) if count < np.inf else None
        need = f"lacks {lacking[name]} more item{'' if count == 1 else 's'}"
        if count == np.inf:
            is_measured = (search.bank.measures[:, k] & search.blueprint.offered).any()
            need = f"lacks more than {_MOST_LACKING} items" if is_measured else "has no usable item"
        findings.append(f"{name!r} reaches {1 - stated[:, k].max():.3f} of {targets[k]:g} and {need}")
    raise OutOfReach(
        f"accuracy: the target is out of reach. {occasion}, {'; '.join(findings)}. "
        "The counts take further items to be like those that the attribute has.",
        lacking,
    )


def _lacking(search: FormSearch, form: list[int], stated: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Estimate for each attribute how many more items a form needs for its error rate to fall to the limit.

    `stated` holds the present error rates. The further items are taken to be copies of the bank's items for that
    attribute. The count is infinite where these would not do.
    """
    bank, longer = search.bank, list(form)
    own_items = [np.flatnonzero(needs & search.blueprint.offered).tolist() for needs in bank.measures.T]
    supplies, is_short = list(map(cycle, own_items)), stated > limits
    counts = np.where(is_short & np.array([not own for own in own_items]), np.inf, 0)
    scale = stated / np.maximum(attribute_errors(*search.beliefs(form)), 1e-12)
    while len(short := np.flatnonzero(is_short & (counts < _MOST_LACKING))):
        for k in short:
            for _ in range(step := max(int(counts[k]) // 8, 1)):
                longer.append(next(supplies[k]) + len(bank.names) * (len(longer) + 1))
            counts[k] += step
        is_short &= attribute_errors(*search.beliefs(longer)) * scale > limits
    return np.where(is_short, np.inf, counts)
