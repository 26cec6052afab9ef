"""Turn cells into right, wrong and missing answers, and say why a cell is none of these."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dcm.data import steps
from dcm.data.cell_values import INVALID, MISSING, Code, answer_of, code_of, distinct, encode, is_absent, several, text
from dcm.data.sparse_log import Answers, tally
from dcm.errors import InputError
from dcm.messages import listing

Place = Callable[[int, int], str]  # names a cell by its row and column
Right = frozenset[Code]  # an item's right options; empty where its cells are already 0 and 1

_USUAL_CODE = re.compile(r"-\d+|9*[6-9]|(6|7|8)\1+")  # for no answer: -1, 8, 9, 77, 99, 998
_OPTIONS = ("abcdefghijklmnopqrstuvwxyz", "123456789")
_IF_A_CODE = "If this is a code for no answer, list it in `missing`; if for a wrong one, in `wrong`."
_FEWEST_OPTIONS = 5
_ENOUGH_ANSWERS = 30  # for it to be odd that nobody chose the key


@dataclass(frozen=True)
class Scoring:
    meanings: Mapping[Code, int]  # of the codes in `missing` and `wrong`
    n_steps: np.ndarray | None = None  # of each item; None where the scores are to show them

    @staticmethod
    def of(missing: Any, wrong: Any, keyed: bool, n_steps: np.ndarray | None) -> Scoring:
        absent, failed = ({code_of(c) for c in several(given) if not is_absent(c)} for given in (missing, wrong))
        if not keyed and absent & {0, 1}:
            raise InputError("missing: 0 and 1 are answers, so neither can be a code for no answer.")
        if not keyed and 1 in failed:
            raise InputError("wrong: 1 is a right answer. If another value is, give it as the `key`.")
        if both := absent & failed:
            raise InputError(f"{listing(map(text, both))} cannot be both `missing` and `wrong`.")
        blank: dict[Code, int] = {"": 0} if any(isinstance(c, str) and is_absent(c) for c in several(wrong)) else {}
        return Scoring({**dict.fromkeys(absent, MISSING), **dict.fromkeys(failed, 0), **blank}, n_steps)

    def score(self, cells: np.ndarray, items: np.ndarray, key: Sequence[Right] | None, place: Place) -> np.ndarray:
        """uint8 answers like the 2-D `cells`. `items` broadcasts to them, and gives each cell's index into `key`."""
        graded = self.n_steps is None or self.n_steps.max() > 1
        meanings = {**steps.HIGHER_SCORES, **self.meanings} if graded else self.meanings
        answers = encode(cells, meanings) if key is None else self._by_key(cells, items, key, meanings)
        if graded:
            self._check_scores(answers, items, place)
        if answers.max() >= INVALID and (invalid := answers == INVALID).any():
            row, column = divmod(int(invalid.argmax()), cells.shape[1])
            items = np.broadcast_to(items, cells.shape)
            found, right = cells[row, column], key[items[row, column]] if key else None
            if right:
                cause = _no_option(found, right)
            else:
                scored = bool((answers[items == items[row, column]] < MISSING).any())
                cause = _no_answer(found, cells[invalid], scored, key is not None, graded)
            raise InputError(f"{place(row, column)}: found {text(found)[:60]!r}, {cause}")
        if "" in self.meanings:
            answers[(answers == MISSING) & (encode(cells) == MISSING)] = 0
        return answers

    def _check_scores(self, answers: np.ndarray, items: np.ndarray, place: Place) -> None:
        tops = steps.unbroken_tops(answers, items, items.max() + 1) if self.n_steps is None else self.n_steps
        scores, tops = np.broadcast_arrays(steps.SCORE_OF[answers], tops[items])
        if (beyond := scores > tops).any():
            at = divmod(int(beyond.argmax()), answers.shape[1])
            cause = f"Q gives this item scores up to {tops[at]}."
            if self.n_steps is None:
                cause = "lower scores of this item never occur. If it is a score, give Q a row for each `step`."
            raise InputError(f"{place(*at)}: found '{scores[at]}', but {cause} {_IF_A_CODE}")

    def _by_key(
        self, cells: np.ndarray, items: np.ndarray, key: Sequence[Right], meanings: Mapping[Code, int]
    ) -> np.ndarray:
        import pandas as pd

        indices, values = distinct(cells)
        codes, keys = [code_of(value) for value in values], list(dict.fromkeys(key))
        if clash := [code for right in keys for code in right if code in self.meanings]:
            raise InputError(f"key: {text(clash[0])!r} is a right option, so it cannot be `missing` or `wrong`.")
        both = [c for right in keys for c in right if _marks(c) and not re.fullmatch(r"\w{3,}", str(c))]  # no words
        if both and not any(map(_marks, codes)):
            raise InputError(f"key: nobody marked several options, as in {both[0]!r}. If either is right, write A|C.")
        options = _options(keys, [code for code in codes if code not in self.meanings])
        # Each pair of a key and a value is judged once.
        position = {right: index for index, right in enumerate(keys)}
        key_of = np.array([position[right] for right in key])[items]
        which, pairs = pd.factorize((key_of * len(codes) + indices % len(codes)).ravel())
        met = ((codes[pair % len(codes)], keys[pair // len(codes)]) for pair in pairs.tolist())
        judged = [self._judge(code, right, options) if right else answer_of(code, meanings) for code, right in met]
        return np.array(judged, dtype=np.uint8)[which].reshape(cells.shape)

    def _judge(self, code: Code, right: Right, options: Sequence[str]) -> int:
        if code != code:
            return MISSING
        if code in right or code in self.meanings:
            return self.meanings.get(code, 1)
        if _marks(code) and _marks(code) in map(_marks, right):
            return 1
        for allowed in options:
            if all(len(text(option)) == 1 and text(option) in allowed for option in right):
                marks = re.sub(r"[\s,;|/+]", "", text(code))  # two letters are a double mark
                return 0 if marks and set(marks) <= set(allowed) and (marks.isalpha() or len(marks) == 1) else INVALID
        return INVALID if isinstance(code, float) and all(isinstance(option, str) for option in right) else 0


def _marks(code: Code) -> frozenset[str]:
    """The options of a cell that has several, as in AC or "C, A"."""
    several_marks = isinstance(code, str) and re.fullmatch(r"[a-h]((\W*| or )[a-h])+", code)
    return frozenset(re.findall("[a-h]", str(code))) if several_marks else frozenset()


def _options(keys: Sequence[Right], seen: Sequence[Code]) -> list[str]:
    """The letters and digits that are options: up to the last key or the fifth, and on while the answers have no gap.

    Anything else beside such a key may be a code for no answer. Digits are no options where other numbers are keys.
    """
    right, chosen = {code for codes in keys for code in codes}, set(map(text, seen))
    found = []
    for alphabet in _OPTIONS:
        last = max([_FEWEST_OPTIONS, *(i + 1 for i, option in enumerate(alphabet) if code_of(option) in right)])
        while last < len(alphabet) and {alphabet[last - 1], alphabet[last]} <= chosen:
            last += 1
        found.append(alphabet[:last])
    letters = {code for code in right if isinstance(code, str) and len(code) == 1}
    found[0] = next((pair for pair in ("tf", "yn") if letters <= set(pair)), found[0])
    numbers = {code for code in right if isinstance(code, float)}
    if not numbers <= set(range(10)):
        return found[:1]
    return [found[0], "0" * (0 in numbers or numbers == {1}) + found[1]]


def unchosen_keys(answers: Answers, key: Sequence[Right], names: Sequence[str]) -> tuple[str, ...]:
    """A note on items whose key is probably wrong."""
    given, right = (tally(answers, 0, right).reshape(-1, len(key)).sum(axis=0) for right in (False, True))
    never = (given >= _ENOUGH_ANSWERS) & (right == 0)
    suspect = [names[j] for j in np.flatnonzero(never).tolist() if key[j]]
    return (f"Nobody chose the key's option for {listing(suspect)}. Check the key.",) if suspect else ()


def _no_option(found: Any, right: Right) -> str:
    cause = f"which is no option of an item whose key is {listing(sorted(map(text, right)))}."
    if re.fullmatch("[a-e2-5]", text(found).casefold()):
        return f"{cause} The key must name the options as the answers do."
    scored = " If the item is already scored as 0 and 1, leave it out of the key." if code_of(found) in (0, 1) else ""
    return f"{cause}{scored} {_IF_A_CODE}"


def _no_answer(found: Any, invalid: np.ndarray, scored: bool, keyed: bool, graded: bool) -> str:
    """`scored` says whether the item has any 0 or 1. `missing` is offered only for what cannot be a real answer."""
    codes = {code_of(value) for value in distinct(invalid)[1][:-1]}
    code, others = code_of(found), len(invalid) - 1
    cause = "but an answer is 0, 1 or missing" + (f" ({others} more cells are none of these)." if others else ".")
    if graded and isinstance(code, float):
        return f"but a score is a whole number from 0 to {steps.MAX_SCORE}. Double any half points. {_IF_A_CODE}"
    if keyed and not (isinstance(code, float) and _USUAL_CODE.fullmatch(text(code))):
        return f"{cause} The key has no option for this item."
    if isinstance(code, str):
        if code.startswith("#") and code[-1] in "!?":
            return f"{cause} This is a spreadsheet's error. Mend the formula."
        if not scored or code in ("yes", "no", "y", "right", "wrong", "correct", "incorrect"):
            return f"{cause} These look like unscored options. Give the right ones as `key`, or score them as 0 and 1."
    else:
        # 8 is a score, not a code, where 7, 6 and 5 occur too.
        in_scale = 5 < code < 10 and codes.issuperset(range(5, int(code)))
        if in_scale or not _USUAL_CODE.fullmatch(text(code)):
            return (
                f"{cause} This looks like partial credit, an unscored option or a slip in typing. For scores of "
                "0, 1, 2 and so on, give `partial_credit`. For options, give the right ones as `key`."
            )
    return f"{cause} {_IF_A_CODE}"
