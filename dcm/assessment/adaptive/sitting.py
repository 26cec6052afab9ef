"""`Sitting` is one person's way through an adaptive test. Its whole state is a short JSON text."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError

from dcm.arguments import fault_of
from dcm.assessment.adaptive.selection import END, Selector
from dcm.assessment.item_bank import NO_ANSWER, Answered, Scorer
from dcm.data.cell_values import code_of, is_absent
from dcm.errors import InputError
from dcm.messages import listing


class Examiner(NamedTuple):
    """This holds what one person's sitting needs of its adaptive test: the means to choose items and to score."""

    selector: Selector
    score: Scorer
    show_next: Callable[[Answered, int], int]  # It chooses and counts the next item of the sitting with that number.
    fingerprint: str  # It is the same for two tests only if they have the same items, attributes and settings.


class _Stored(BaseModel):
    """The content of a sitting's JSON text. Any change to these fields needs a new `format`."""

    model_config = ConfigDict(extra="forbid")

    format: Literal[1]
    test: str
    number: NonNegativeInt
    answers: list[tuple[str, int | str | None]]
    shown: str | None  # This item waits for its answer.
    ended: bool


class Sitting:
    """One person's adaptive test. `AdaptiveTest.start` and `AdaptiveTest.resume` make one.

    Attributes
    ----------
    number : int
        How many sittings of its test had started before it.

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate("k3", n=300, seed=1)
    >>> test = dcm.fit(data.responses, data.q, method="em").adaptive(max_items=6)
    >>> sitting = test.start()
    >>> while (item := sitting.next_item()) is not None:
    ...     sitting.answer(item, 1)
    ...     sitting = test.resume(sitting.to_json())
    >>> len(sitting.answers), (sitting.mastery() > 0.5).tolist()
    (6, [True, True, True])
    """

    def __init__(self, examiner: Examiner, number: int) -> None:
        self._examiner, self._bank, self.number = examiner, examiner.selector.bank, number
        self._outcomes: dict[int, int] = {}
        self._next: int | None = None  # This is the item that was shown and not yet answered, or END.

    def __repr__(self) -> str:
        return f"<Sitting with {len(self._outcomes)} answers{', ended' if self._next == END else ''}>"

    @property
    def _answered(self) -> Answered:
        return Answered(*(np.array([list(own)], dtype=np.int64) for own in (self._outcomes, self._outcomes.values())))

    @property
    def answers(self) -> dict[str, int | str | None]:
        """The score or the chosen option of each item so far, in their order. It is None for one that was skipped."""
        return {
            self._bank.names[item]: None if outcome == NO_ANSWER else self._scores_of(item)[outcome]
            for item, outcome in self._outcomes.items()
        }

    @property
    def certainty(self) -> float:
        """The probability of the most probable profile, which is what `stop` is compared with."""
        return float(self._examiner.selector.believe(self._answered).certainty[0])

    @property
    def meets_constraints(self) -> bool:
        """Whether the items so far meet the constraints. Under a tight cap on exposure, an ended sitting may not."""
        return self._examiner.selector.blueprint.is_met(list(self._outcomes))

    def _scores_of(self, item: int) -> tuple[int | str, ...]:
        """Give the answers that an item can take, as the user writes them: its options' labels, or else its scores."""
        options = self._bank.q.coding.options
        return options[item] if options and options[item] else tuple(range(self._bank.n_outcomes[item]))

    def next_item(self) -> str | None:
        """Give the item to show, or None if the test is over. It stays the same until it is answered.

        Examples
        --------
        >>> import dcm, pandas as pd
        >>> items = pd.DataFrame({"item": ["I1", "I2"], "guess": [0.3, 0.1], "slip": [0.3, 0.1]})
        >>> dcm.from_table(items, [[1], [1]]).adaptive(max_items=2).start().next_item()
        'I2'
        """
        if self._next is None:
            self._next = self._examiner.show_next(self._answered, self.number)
        return None if self._next == END else self._bank.names[self._next]

    def answer(self, item: str, score: Any) -> None:
        """Take the person's answer to an item.

        Parameters
        ----------
        item : str
            The item that `next_item` gave. While none is waiting, it may be any that the person has not had.
        score : int, str or None
            It is 0 or 1, the points under partial credit, or the label of the chosen option where the model has
            options. None skips the item, which then counts toward the length but says nothing of mastery.

        Examples
        --------
        >>> import dcm, pandas as pd
        >>> items = pd.DataFrame({"item": ["I1", "I2"], "guess": [0.3, 0.1], "slip": [0.3, 0.1]})
        >>> sitting = dcm.from_table(items, [[1], [1]]).adaptive(max_items=2).start()
        >>> sitting.answer(sitting.next_item(), 1)
        >>> sitting.answers
        {'I2': 1}
        """
        if item is None or self._next == END:
            raise InputError("This sitting is over, so it takes no more answers.")
        [own] = self._bank.find([item], "item")
        if own in self._outcomes:
            raise InputError(f"item: {item!r} has been answered already.")
        if self._next not in (None, own):
            raise InputError(f"item: the sitting waits for the answer to {self.next_item()!r}, not to {item!r}.")
        self._outcomes[own], self._next = self._outcome_of(own, score), None

    def _outcome_of(self, item: int, score: Any) -> int:
        scores = self._scores_of(item)
        if type(score) in (int, str) and score in scores:
            return scores.index(score)
        if score is None or is_absent(score):
            return NO_ANSWER
        codes = list(map(code_of, scores))
        if (code := code_of(score)) not in codes:
            raise InputError(f"score: item {self._bank.names[item]!r} takes {listing(scores)}, not {score!r}.")
        return codes.index(code)

    def mastery(self) -> pd.Series:
        """Give the probability of mastering each attribute, as the model's `score` would for the answers so far.

        Examples
        --------
        >>> import dcm, pandas as pd
        >>> items = pd.DataFrame({"item": ["I1", "I2"], "guess": [0.3, 0.1], "slip": [0.3, 0.1]})
        >>> sitting = dcm.from_table(items, [[1], [1]]).adaptive(max_items=2).start()
        >>> sitting.answer("I2", 1)
        >>> sitting.mastery().round(2).to_dict()
        {'A1': 0.9}
        """
        found = self._examiner.score(self._bank.as_log(self._answered))[0]
        return pd.Series(found, list(self._bank.q.attributes), name="mastery")

    def to_json(self) -> str:
        """Write the sitting as a text that `AdaptiveTest.resume` reads. It holds the answers, so keep it on the server.

        Examples
        --------
        >>> import dcm, json, pandas as pd
        >>> items = pd.DataFrame({"item": ["I1", "I2"], "guess": [0.3, 0.1], "slip": [0.3, 0.1]})
        >>> sitting = dcm.from_table(items, [[1], [1]]).adaptive(max_items=2).start()
        >>> sitting.answer("I2", 1)
        >>> json.loads(sitting.to_json())["answers"]
        [['I2', 1]]
        """
        return _Stored(
            format=1,
            test=self._examiner.fingerprint,
            number=self.number,
            answers=list(self.answers.items()),
            shown=None if self._next is None else self.next_item(),
            ended=self._next == END,
        ).model_dump_json()


def resumed(examiner: Examiner, text: Any) -> Sitting:
    """Build the sitting that `Sitting.to_json` wrote. The text may have been parsed into a dict already."""
    try:
        stored = _Stored.model_validate_json(text) if isinstance(text, str | bytes) else _Stored.model_validate(text)
    except ValidationError as error:
        raise InputError(fault_of(error).sentence("This is no saved sitting")) from None
    if stored.test != examiner.fingerprint:
        raise InputError("This sitting belongs to another test. Resume it with the same model and the same settings.")
    sitting = Sitting(examiner, stored.number)
    for item, score in stored.answers:
        sitting.answer(item, score)
    if stored.ended:
        sitting._next = END
    elif stored.shown is not None:
        [sitting._next] = sitting._bank.find([stored.shown], "shown")
    return sitting
