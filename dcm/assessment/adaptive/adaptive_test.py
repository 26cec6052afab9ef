"""`AdaptiveTest` starts, resumes and replays sittings, and counts how often each item is shown."""

import hashlib
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from dcm.arguments import choice, fraction
from dcm.assessment.adaptive.exposure import Exposure
from dcm.assessment.adaptive.replay import Replay, replay
from dcm.assessment.adaptive.rules import OTHER_NAMES, RULES
from dcm.assessment.adaptive.selection import END, Selector
from dcm.assessment.adaptive.sitting import Examiner, Sitting, resumed
from dcm.assessment.blueprint import Blueprint, Requirement, Shape
from dcm.assessment.checks import real_number, whole_number
from dcm.assessment.constraints import read_blueprint
from dcm.assessment.item_bank import Answered, ItemBank, Scorer
from dcm.errors import InputError
from dcm.io.response_reader import read_responses


class AdaptiveTest:
    """An adaptive test, as `FittedModel.adaptive` makes it. Several threads may share one.

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate("k3", n=300, seed=1)
    >>> dcm.fit(data.responses, data.q, method="em").adaptive(rule="jsd", max_items=12, stop=0.9)
    <AdaptiveTest by jsd: at most 12 of 40 items>
    """

    def __init__(self, selector: Selector, max_exposure: float, score: Scorer) -> None:
        self._selector, self._lock = selector, Lock()
        self._exposure = Exposure(max_exposure, np.zeros(len(selector.bank.names), dtype=np.int64))
        self._examiner = Examiner(selector, score, self._show_next, _fingerprint(selector))

    def __repr__(self) -> str:
        own = self._selector
        return f"<AdaptiveTest by {own.rule}: at most {own.max_items} of {own.blueprint.offered.sum()} items>"

    def start(self) -> Sitting:
        """Begin the sitting of one more person.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> dcm.fit(data.responses, data.q, method="em").adaptive(max_items=6).start()
        <Sitting with 0 answers>
        """
        with self._lock:
            self._exposure.n_sittings += 1
            return Sitting(self._examiner, self._exposure.n_sittings - 1)

    def resume(self, saved: str) -> Sitting:
        """Go on with a sitting, in this process or in another that made the same test.

        Parameters
        ----------
        saved : str
            What the sitting's `to_json` gave.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> test = dcm.fit(data.responses, data.q, method="em").adaptive(max_items=6)
        >>> test.resume(test.start().to_json())
        <Sitting with 0 answers>
        """
        sitting = resumed(self._examiner, saved)
        with self._lock:  # The sitting may have started in another process, whose count this one has not been given.
            self._exposure.n_sittings = max(self._exposure.n_sittings, sitting.number + 1)
        return sitting

    def _show_next(self, answered: Answered, number: int) -> int:
        with self._lock:
            item = int(self._selector.next_items(answered, [number], self._exposure.open_items())[0])
            if item != END:
                self._exposure.counts[item] += 1
        return item

    @property
    def usage(self) -> dict[str, Any]:
        """The number of `sittings` so far, and how often each of the `items` was shown, in a form that JSON can hold.

        The cap on exposure rests on these counts. Store them, and assign them to the test of a later process.
        """
        with self._lock:
            counts = zip(self._selector.bank.names, self._exposure.counts.tolist(), strict=True)
            return {"sittings": self._exposure.n_sittings, "items": {name: count for name, count in counts if count}}

    @usage.setter
    def usage(self, stored: dict[str, Any]) -> None:
        if (
            not isinstance(stored, dict)
            or set(stored) != {"sittings", "items"}
            or not isinstance(stored["items"], dict)
        ):
            raise InputError("usage: give the dict that another test's usage gave, with its sittings and its items.")
        counts, items = np.zeros_like(self._exposure.counts), self._selector.bank.find(stored["items"], "usage", False)
        counts[items] = [whole_number(f"usage of {name!r}", count, 0) for name, count in stored["items"].items()]
        with self._lock:
            self._exposure = Exposure(self._exposure.cap, counts, whole_number("usage", stored["sittings"], 0))

    def replay(self, responses: Any, **reading: Any) -> Replay:
        """Run everyone on their stored answers, in the order of the rows. This does not change `usage`.

        Parameters
        ----------
        responses : path, data frame or array
            The answers. A person gets only items to which they have one.
        **reading
            The keywords of `dcm.fit` that say how to read data, such as `id` and `missing`.

        Returns
        -------
        Replay
            It has each person's `items` and `mastery`, a table of the `persons`, and each item's `exposure`.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> found = dcm.fit(data.responses, data.q, method="em").adaptive(max_items=6).replay(data.responses)
        >>> len(found.items[0]), found.mastery.shape
        (6, (300, 3))
        """
        data = read_responses(responses, self._selector.bank.q, short_form=True, **reading)
        return replay(self._selector, self._exposure.cap, self._examiner.score, data)


class AdaptiveSettings(NamedTuple):
    """The arguments of `FittedModel.adaptive` other than the constraints, as the user gave them."""

    rule: str
    max_items: int | None
    stop: float | None
    max_exposure: float | None
    min_items: int
    seed: int


def adaptive_test(
    bank: ItemBank, score: Scorer, settings: AdaptiveSettings, constraints: dict[str, Any]
) -> AdaptiveTest:
    """Check the arguments of `FittedModel.adaptive`, and make the test. `score` gives the persons' results."""
    rule, max_items, stop, max_exposure, min_items, seed = settings
    if max_items is None and stop is None:
        raise InputError("Say when a test ends: give max_items, or the certainty at which to stop, or both.")
    blueprint = read_blueprint(bank, constraints)
    n_offered = int(blueprint.offered.sum())
    longest = n_offered if max_items is None else min(whole_number("max_items", max_items), n_offered)
    if whole_number("min_items", min_items, 0) > longest:
        raise InputError(f"min_items: a test has at most {longest} items, so it cannot have {min_items}.")
    blueprint.check(Shape(1, min_items, longest))
    cap = 1.0 if max_exposure is None else real_number("max_exposure", max_exposure)
    certainty = np.inf if stop is None else fraction("stop", real_number("stop", stop))
    rule = choice("rule", OTHER_NAMES.get(str(rule).lower(), rule), RULES)
    selector = Selector(bank, blueprint, rule, min_items, longest, certainty, whole_number("seed", seed, 0))
    if cap != 1:
        _check_cap(fraction("max_exposure", cap), blueprint, selector.sure_length)
    selector.prepare()
    return AdaptiveTest(selector, cap, score)


def _check_cap(cap: float, blueprint: Blueprint, length: int) -> None:
    """Refuse a `cap` on item exposure that leaves too few items for the test's `length` or for its constraints."""
    if blueprint.required:
        raise InputError("max_exposure: a required item is shown to everybody, so it cannot be capped.")
    for label, members, lowest, _ in [Requirement("a test", blueprint.offered, length, np.inf), *blueprint.conditions]:
        if lowest > cap * (n_items := np.count_nonzero(members * blueprint.offered)) + 1e-9:
            raise InputError(
                f"max_exposure: {label} needs {lowest:g} of {n_items} usable items, so some item is shown to at least "
                f"{lowest / n_items:.3g} of the persons, which is above {cap:g}."
            )


def _fingerprint(selector: Selector) -> str:
    """Digest the items and the settings. The estimates are left out, since they vary a little by machine."""
    coding, blueprint = selector.bank.q.coding, selector.blueprint
    settings = selector.rule, selector.min_items, selector.max_items, selector.stop, selector.seed
    conditions = [(np.asarray(own.amounts, float).tolist(), *map(float, own[2:])) for own in blueprint.conditions]
    content = coding.column_names, coding.binary_attributes, coding.options, settings, conditions
    arrays = coding.column_entries.tobytes() + blueprint.offered.tobytes()
    return hashlib.sha256(repr(content).encode() + arrays).hexdigest()[:16]
