"""Score all cells of a table, item by item, and refuse the first one that its item cannot score."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from dcm.data import steps
from dcm.data.cell_values import (
    INVALID,
    MISSING,
    Cells,
    Code,
    DeclaredMissing,
    code_of,
    distinct,
    encode,
    loose,
    text,
    texts,
)
from dcm.errors import InputError
from dcm.io.answers.item_rules import IF_A_CODE, ItemRule, Right, Verdict, marks_of
from dcm.io.answers.stated_codes import (
    ELSE,
    EMPTY,
    StatedCode,
    by_code,
    named_items,
    read_letter_orders,
    read_stated_codes,
)
from dcm.messages import listing

_SAMPLE_ROWS = 500  # This many rows are enough to show in which order a key was typed.
_ENOUGH_ANSWERS = 30  # From this many answers on, it is odd that nobody gave a certain one.


class ItemCells(NamedTuple):
    """This holds the raw answers in a table that are to be scored, with the item of each and the key of each row.

    Attributes
    ----------
    cells
        A 2-D array, with a row for each row of the table.
    items
        Each cell's index among Q's items. Its shape is (columns,) for a wide table, and (rows, 1) for a long one.
    namings
        The ways to name all of Q's items: as Q does, and perhaps as the table does.
    order
        All of Q's items in the order of the table's columns, which a range such as T1:T5 follows.
    place
        A function that names a cell for a message, from its row and column in `cells`.
    keys
        For each version of the test, the right options of every item.
    versions
        Each row's index into `keys`, or None where the test has one version.
    """

    cells: Cells
    items: np.ndarray
    namings: Sequence[Sequence[str]]
    order: Sequence[int]
    place: Callable[[int, int], str]
    keys: Sequence[Sequence[Right]] = ()
    versions: np.ndarray | None = None


class JudgedItem(NamedTuple):
    """This holds one item's raw answers in one version of the test, and how each distinct value was scored.

    A verdict is the value's entry in the array of answers, or else a text that says why it cannot be scored.
    """

    item: int
    rule: ItemRule
    where: tuple[Any, Any]  # This picks the item's cells out of all cells.
    indices: np.ndarray  # These give each cell's place among the `values`.
    values: list[Any]
    verdicts: list[Verdict]

    def codes(self, *verdicts: int) -> list[Code]:
        """List the values among the item's raw answers that were given one of these scores."""
        return [code_of(value) for value, own in zip(self.values, self.verdicts, strict=True) if own in verdicts]

    def count_answered(self) -> int:
        return int(np.array([verdict != MISSING for verdict in self.verdicts])[self.indices].sum())


class Scored(NamedTuple):
    """This holds the scores that a table's raw answers were given, and how each item's values were scored."""

    answers: np.ndarray  # This is uint8 in the shape of the cells, with the values that `dcm.data.steps` describes.
    judged: list[JudgedItem]  # This is empty where the cells held nothing but 0, 1 and missing values.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class TableScoring:
    """This class scores a table's raw answers under the options `missing`, `wrong`, `scores` and `letter_order`.

    Attributes
    ----------
    top_scores
        The highest score of each item, or None where the answers are to show it.
    takes_points
        Whether the numbers from 2 up are scores as they stand.
    is_whole_sample
        Whether a stated code that occurs nowhere is worth a note. It is not when a few new persons are scored.
    other_columns
        The names of columns that are no items. `missing` may state codes for them too, which covariates use.
    """

    stated: Sequence[StatedCode]
    letter_orders: Sequence[tuple[str | None, str]]
    top_scores: np.ndarray | None
    takes_points: bool
    is_whole_sample: bool
    other_columns: Collection[str] = ()

    @staticmethod
    def of(options: Mapping[str, Any], top_scores: np.ndarray, may_grow: bool, is_whole_sample: bool) -> TableScoring:
        """Prepare to score answers under the user's reading `options`, where Q allows the items these `top_scores`.

        Under `may_grow`, the options may allow higher scores, provided that Q itself has no partial credit.
        `is_whole_sample` is false where only some new persons are scored, so that unused codes are no surprise.
        """
        stated, has_steps = read_stated_codes(options), bool(top_scores.max() > 1)
        partial_credit = bool(may_grow and options.get("partial_credit"))
        grows = may_grow and not has_steps and (partial_credit or any(own.answer > INVALID for own in stated))
        orders = read_letter_orders(options.get("letter_order"))
        return TableScoring(stated, orders, None if grows else top_scores, has_steps or partial_credit, is_whole_sample)

    def score(self, given: ItemCells) -> Scored:
        """Score a table's raw answers by their keys and the user's codes, and refuse any that cannot be scored."""
        all_keys = frozenset().union(*chain.from_iterable(given.keys))
        if not (all_keys or self.stated or self.takes_points or self.letter_orders):
            answers = encode(given.cells)
            if answers.max() < INVALID:
                return Scored(answers, [])
        rule_of = self._rules(given, all_keys)
        answers, judged = np.empty(given.cells.shape, dtype=np.uint8), []
        for item, version, where in _cells_by_item(given):
            indices, values = distinct(given.cells[where])
            rule = rule_of(item, version)
            verdicts = rule.judge(values)
            answers[where] = np.array([INVALID if isinstance(own, str) else own for own in verdicts], np.uint8)[indices]
            judged.append(
                JudgedItem(item, rule, where, indices.astype(np.min_scalar_type(-len(values))), values, verdicts)
            )
        _check_several_marks(judged, self.is_whole_sample)
        if answers.max() > INVALID:
            self._check_top_scores(answers, given)
        if (answers == INVALID).any():
            raise _refusal(answers, judged, given)
        names = given.namings[-1]
        return Scored(answers, judged, (*_notes_on_items(judged, names), *self._notes_on_codes(judged, names)))

    def _rules(self, given: ItemCells, all_keys: Right) -> Callable[[int, int], ItemRule]:
        """Return a function that gives the rule of an item in a version of the test."""
        shared = by_code(own for own in self.stated if own.items is None)
        by_item: dict[int, list[StatedCode]] = defaultdict(list)
        for own in self._stated_for_items():
            for item in named_items(own.option, own.items, given.namings, given.order) if own.items is not None else ():
                by_item[item].append(own)
        orders: dict[int, str] = {}
        for wanted, order in self.letter_orders:
            items = (
                range(len(given.namings[0]))
                if wanted is None
                else named_items("letter_order", wanted, given.namings, given.order)
            )
            orders |= dict.fromkeys(items, order)
        if not all_keys and not any(own.option == "scores" for own in self.stated):
            _check_plain_item(shared)
        some_without_key = not all(right for key in given.keys for right in key)

        def rule_of(item: int, version: int) -> ItemRule:
            right, own = given.keys[version][item], by_code(by_item.get(item, ()))
            if right:
                stated = _stated_beside_key(shared, own, right, given.namings[0][item], some_without_key)
            else:
                stated = _stated_without_key(shared, own)
            return ItemRule(right, stated, self.takes_points, orders.get(item), all_keys)

        return rule_of

    def _stated_for_items(self) -> list[StatedCode]:
        """List what the user said that codes mean, leaving out missing codes for columns that are no items."""
        others = set(map(loose, self.other_columns))
        return [
            own for own in self.stated if not (own.option == "missing" and own.items and loose(own.items) in others)
        ]

    def _check_top_scores(self, answers: np.ndarray, given: ItemCells) -> None:
        """Refuse a score above its item's highest in Q.

        Where the data decide the highest scores, one is refused if some lower score never occurs, since it may be a
        code.
        """
        tops = self.top_scores
        if tops is None:
            tops = steps.unbroken_tops(answers, given.items, given.items.max() + 1)
        scores, tops = np.broadcast_arrays(steps.SCORE_OF[answers], tops[given.items])
        if (beyond := scores > tops).any():
            at = divmod(int(beyond.argmax()), answers.shape[1])
            found, cause = text(given.cells[at]), f"Q gives this item scores up to {tops[at]}."
            if self.top_scores is None:
                cause = (
                    f"lower scores of this item never occur. Say what it counts with `scores`: {found}=1 if the item "
                    "is all or nothing, or 20=2,10=1 for codes of two digits. If the lower scores are only rare, give "
                    "Q a row for each `step`."
                )
            raise InputError(f"{given.place(*at)}: found {found!r}, but {cause} {IF_A_CODE}")

    def _notes_on_codes(self, judged: Sequence[JudgedItem], names: Sequence[str]) -> Iterator[str]:
        """Yield notes on the user's codes that occur in no answer, and on items where nobody has partial credit."""
        if not self.is_whole_sample:
            return
        seen = {_stored_code(value) for own in judged for value in own.values} | {EMPTY, ELSE}
        for option in ("missing", "wrong", "scores"):
            stated = (own.code for own in self._stated_for_items() if own.option == option)
            if unseen := [text(code) for code in dict.fromkeys(stated) if code not in seen]:
                yield f"`{option}` lists {listing(unseen)}, which no answer has."
        if self.top_scores is not None:
            all_or_nothing = [
                names[own.item]
                for own in judged
                if self.top_scores[own.item] > 1
                and set(own.verdicts) - {0, MISSING} == {steps.HIGHER_SCORES[self.top_scores[own.item]]}
                and own.count_answered() >= _ENOUGH_ANSWERS
            ]
            if all_or_nothing:
                yield (
                    f"Nobody has partial credit on {listing(all_or_nothing)}, so later steps cannot be estimated. "
                    "If they are all or nothing, give each one row in Q, and count their points as 1 with `scores`."
                )


def check_key_order(given: ItemCells, right: Sequence[Right]) -> None:
    """Refuse a key without names if the answers fit it far better in the order of the columns than in Q's order."""
    if given.items.ndim == 2 or list(given.order) == sorted(given.order):
        return
    indices, values = distinct(given.cells[:_SAMPLE_ROWS])
    codes, place_of_item = [code_of(value) for value in values], np.argsort(given.order)
    in_q_order, in_column_order = (
        sum(codes[index] in right[place] for column, place in zip(indices.T, places, strict=True) for index in column)
        for places in (given.items, place_of_item[given.items])
    )
    # The margin is about four standard errors of the difference between two such counts.
    if in_column_order - in_q_order > 4 * (in_column_order + in_q_order) ** 0.5:
        raise InputError(
            f"key: it has no names, so it goes by the order of Q's rows, in which {in_q_order:,} of the first answers "
            f"are right. In the order of the columns, {in_column_order:,} are. Name the items in the key."
        )


def _cells_by_item(given: ItemCells) -> Iterator[tuple[int, int, tuple[Any, Any]]]:
    """Yield each item and version of the test, with the index that picks their raw answers out of the table."""
    if given.items.ndim == 2:
        pairs = given.items[:, 0] * len(given.keys) + (0 if given.versions is None else given.versions)
        for pair, rows in _positions_by_value(pairs):
            yield *divmod(pair, len(given.keys)), (rows[:, None], [0])
        return
    rows_by_version: list[tuple[int, Any]] = [(0, slice(None))]
    if given.versions is not None:
        rows_by_version = [(version, rows[:, None]) for version, rows in _positions_by_value(given.versions)]
    for item, columns in _positions_by_value(given.items):
        yield from ((item, version, (rows, columns)) for version, rows in rows_by_version)


def _positions_by_value(values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    order = np.argsort(values, kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(values[order])) + 1):
        yield int(values[positions[0]]), positions


def _stored_code(value: Any) -> Code:
    """Return the code that the file stores in a cell, even if it declares that code as missing."""
    return value.code if isinstance(value, DeclaredMissing) else code_of(value)


def _check_plain_item(stated: Mapping[Code, StatedCode]) -> None:
    """Refuse the user's codes if they declare 0 or 1 missing, or 1 wrong, for an item that is scored 0 and 1."""
    if any(code in stated and stated[code].option == "missing" for code in (0, 1)):
        raise InputError("missing: 0 and 1 are answers, so neither can be a code for no answer.")
    if 1 in stated and stated[1].option == "wrong":
        raise InputError("wrong: 1 is a right answer. If another value is, give it as the `key`, or in `scores`.")


def _stated_without_key(shared: Mapping[Code, StatedCode], own: Mapping[Code, StatedCode]) -> dict[Code, int]:
    """Map each value that the user has explained to its score, for an item that has no answer key.

    The item's `own` explanations take precedence over those `shared` by all items.
    """
    stated = {**shared, **own}
    answers = {code: statement.answer for code, statement in stated.items()}
    if not any(statement.option == "scores" for statement in stated.values()):
        _check_plain_item(own)
        return {code: answer for code, answer in answers.items() if code not in (0, 1)}
    if ELSE in stated and stated[ELSE].option == "scores":  # This makes the list of scores complete.
        return dict.fromkeys([0.0, 1.0, *steps.HIGHER_SCORES], answers[ELSE]) | answers
    return answers


def _stated_beside_key(
    shared: Mapping[Code, StatedCode], own: Mapping[Code, StatedCode], right: Right, item: str, some_without_key: bool
) -> dict[Code, int]:
    """Map each value that the user has explained to its score, for an item that has an answer key.

    The item's `own` explanations take precedence over those `shared` by all items. A shared `wrong` code does not apply
    to this item's `right` option, and under `some_without_key` the shared `scores` are left to the items without a key.
    """
    spared = {"wrong": right, "scores": shared.keys() if some_without_key else (), "missing": ()}
    stated = {code: statement for code, statement in shared.items() if code not in spared[statement.option]} | dict(own)
    for code in right & stated.keys():
        if (option := stated[code].option) != "scores":
            raise InputError(
                f"key: {text(code)!r} is the right option of {item!r}, so it cannot be `{option}` there. Name the "
                f"items in which it is a code, as in {option}={{'FIRST:LAST': {text(code)!r}}} or "
                f"--{option} FIRST:LAST={text(code)}."
            )
    return {code: statement.answer for code, statement in stated.items()}


def _check_several_marks(judged: Sequence[JudgedItem], is_whole_sample: bool) -> None:
    """Refuse a key such as "A, C" if nobody marked several options, since it probably means that either is right.

    A few new persons may well all have marked one option. So without `is_whole_sample`, this takes many answers.
    """
    keyed = [own for own in judged if own.rule.right]
    has_marks = [any(marks_of(code_of(value)) for value in own.values) for own in keyed]
    for own, own_has_marks in zip(keyed, has_marks, strict=True):
        if not own_has_marks and ((is_whole_sample and not any(has_marks)) or own.count_answered() >= _ENOUGH_ANSWERS):
            for key in own.rule.right:
                if marks_of(key) and not re.search(r"\w{3,}", text(key)):  # A longer run of letters may be a word.
                    raise InputError(
                        f"key: nobody marked several options, as in {key!r}. If either is right, write A|C."
                    )


def _refusal(answers: np.ndarray, judged: Sequence[JudgedItem], given: ItemCells) -> InputError:
    """Explain the first cell that cannot be scored, and list the other such values so that one rerun settles all."""
    invalid = answers == INVALID
    row, column = divmod(int(invalid.argmax()), answers.shape[1])
    (found,), item = texts(given.cells[row : row + 1, column]), np.broadcast_to(given.items, answers.shape)[row, column]
    causes = [
        (own.item, text(value), verdict)
        for own in judged
        for value, verdict in zip(own.values, own.verdicts, strict=True)
        if isinstance(verdict, str)
    ]
    cause = next(cause for own_item, value, cause in causes if (own_item, value) == (item, found))
    message = f"{given.place(row, column)}: found {found[:60]!r}, {cause}"
    if (count := int(invalid.sum())) > 1:
        values = Counter(value for _, value, _ in causes)
        message += (
            f" In all, {count:,} cells cannot be scored; they hold {listing(v for v, _ in values.most_common())}."
        )
    return InputError(message)


def _notes_on_items(judged: Sequence[JudgedItem], names: Sequence[str]) -> Iterator[str]:
    """Point out keys that nobody chose, and digits that might be codes although they were read as options."""
    keyed = [own for own in judged if own.rule.right]
    unchosen = [own for own in keyed if set(own.verdicts) <= {0, MISSING} and own.count_answered() >= _ENOUGH_ANSWERS]
    if unchosen:
        yield f"Nobody chose the key's option for {listing({names[own.item]: 0 for own in unchosen})}. Check the key."
    doubtful = [(own.item, code) for own in keyed for code in own.codes(0) if own.rule.is_doubtful_option(code)]
    if doubtful:
        yield (
            f"{listing(sorted({text(code) for _, code in doubtful}))} counted as a wrong option of "
            f"{listing({names[item]: 0 for item, _ in doubtful})}, since the key has such options elsewhere. "
            "If it is a code for no answer there, give `missing` by item."
        )
