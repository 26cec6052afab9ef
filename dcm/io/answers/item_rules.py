"""Decide what each value in one item's cells scores, or why it cannot be scored.

A value that is neither right nor plainly a wrong answer may be a code for no answer, so it is never counted as wrong
by default. What is plainly an answer depends on the item's own key: another letter beside a letter, another word
beside a word.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

from dcm.data.cell_values import MISSING, Code, DeclaredMissing, code_of, number, text
from dcm.data.steps import HIGHER_SCORES, MAX_SCORE
from dcm.io.answers.stated_codes import ELSE, EMPTY
from dcm.messages import listing

Right = frozenset[Code]  # These are an item's right options. The set is empty where its cells are already scores.
Verdict = int | str  # A verdict is the value for the array of answers, or else the reason for refusing the cell.

IF_A_CODE = "If this is a code for no answer, list it in `missing`; if for a wrong one, in `wrong`."
USUAL_CODE = re.compile(r"-\d+|9*[6-9]|(6|7|8)\1+")  # Testing systems write -1, 8, 9, 77, 99 or 998 for no answer.
# Among answers that may be any number, only these are suspected of being codes.
_CODE_AMONG_NUMBERS = re.compile(r"-?([89]|9+[5-9]|66+|77+|88+)|-[17]")
WORDS_FOR_NO_ANSWER = re.compile(
    r"\W*(omit(ted)?|skip(ped)?|blank|empty|miss(ing)?|absent|unanswered|n\W+a|invalid|mult(iple)?|timed? ?out"
    r"|no[t ]\W*(answer|respon|reach|administer|attempt|present|seen|shown|applicable)\w*)\W*|#[\w/]+[!?]"
)
POINTS_OUT_OF = re.compile(r"([\d.,]+) */ *([\d.,]+)")
_DIGITS = "123456789"
_FEWEST_OPTIONS = 5


@dataclass(frozen=True)
class ItemRule:
    """This holds one item's key and the user's codes, by which the values in its column of a table are scored.

    Attributes
    ----------
    stated
        The answer for each code that the user has explained.
    takes_points
        Whether the numbers from 2 up are scores as they stand, as they are under partial credit.
    letter_order
        Whether the order within an answer such as CAB "matters" or is "ignored". None if the user has not said.
    all_keys
        The right options of the whole test.
    """

    right: Right
    stated: Mapping[Code, int]
    takes_points: bool
    letter_order: str | None
    all_keys: Right

    def judge(self, values: Sequence[Any]) -> list[Verdict]:
        """Score each of the distinct values found among an item's answers.

        The result for a value is its entry in the array of answers, or else a text that says why it cannot be scored.
        """
        codes = [code_of(value) for value in values]
        seen = {code for code in codes if code == code}
        options = self._options({text(code) for code in seen if self.stated.get(code) != MISSING})
        # An unlisted 1 is in doubt where a listed code scores 1 too, and likewise for higher scores.
        listed_scores = {self.stated[code] for code in seen if code in self.stated} - {0, MISSING}
        verdicts: list[Verdict] = []
        for value, code in zip(values, codes, strict=True):
            if isinstance(value, DeclaredMissing) and value.code in self.stated:
                verdict: Verdict = self.stated[value.code]
            elif code != code:
                verdict = self.stated.get(EMPTY, MISSING)
            elif code in self.stated:
                verdict = self.stated[code]
            elif (reordered := self._by_marks(code)) is not None:
                verdict = reordered
            else:
                verdict = self._by_key(code, options) if self.right else self._as_score(code, seen, listed_scores)
                verdict = self.stated.get(ELSE, verdict) if isinstance(verdict, str) else verdict
            verdicts.append(verdict)
        return verdicts

    def is_option(self, code: Code) -> bool:
        """Tell whether a value among an item's answers is one of its options.

        It is not if the user declared it missing or wrong, or if it marks two options at once.
        """
        is_double_mark = self._has_lettered_options and len(text(code)) > 1
        return bool(self.right) and code == code and self.stated.get(code, 1) not in (0, MISSING) and not is_double_mark

    def is_doubtful_option(self, code: Code) -> bool:
        """Tell whether a digit among this item's answers may be a code for no answer, though it is read as an option.

        That is a digit above the item's key and the usual options, or a 0 where the key is not 1.
        """
        if not (self._has_lettered_options and isinstance(code, float)) or code in self.right or code in self.stated:
            return False
        digits = [key for key in self.right if isinstance(key, float)]
        return code > max(_FEWEST_OPTIONS, *digits, 0) or (code == 0 and 1 not in self.right)

    @property
    def _has_lettered_options(self) -> bool:
        """This is true if the item has a key, and its right options are single letters or digits."""
        keys = [text(key) for key in self.right]
        return bool(keys) and all(len(key) == 1 and key in f"0{_DIGITS}{ascii_lowercase}" for key in keys)

    def _options(self, seen: Collection[str]) -> str | None:
        """List the letters or digits that are options of this item. The result is None if it takes free answers.

        The options run up to the key or the fifth, and on from there while the answers leave no gap.
        """
        if not self._has_lettered_options:
            return None
        keys = {text(key) for key in self.right}
        if keys <= set("tf") and "t" in {*keys, *seen} and len(set("abcde").intersection(seen)) < 3:
            return "tf"
        if keys <= set("yn") and len(set("abcde").intersection(seen)) < 3:
            return "yn"
        if not all(map(str.isdecimal, keys)):
            return _without_gap(ascii_lowercase, keys, seen)
        # A 6 after five options may as well be a code, so it also needs some item of the test whose key is that high.
        numbers = {key for key in self.all_keys if isinstance(key, float) and key in range(10)}
        digits = _without_gap(_DIGITS, keys, seen)[: max(_FEWEST_OPTIONS, int(max(numbers)))]
        is_scored = keys == {"1"} and (numbers == {1} or set(seen) <= {"0", "1", *map(text, self.stated)})
        return f"0{digits}" if 0 in numbers or is_scored else digits

    def _by_marks(self, code: Code) -> Verdict | None:
        """Score an answer that marks the same options as the key in another spelling or order, such as "C, A" for AC.

        Any other answer gives None. If the order differs and the user has not said whether that matters, the result is
        a text that asks them to.
        """
        if code in self.right or not self.right or not isinstance(code, str):
            return None
        marks = marks_of(code)
        keys = [
            marks_of(key) for key in self.right if not re.search(r"[-+*^=<]", text(key))
        ]  # A key like a+b is a formula.
        if marks and marks in keys:
            return 1
        # Letters past H are taken for a word, unless the key has them in alphabetical order, as in AJ.
        is_reordered = code.isalpha() and len(set(code)) == len(code) and "".join(sorted(code)) in self.right
        if not is_reordered and not (marks and sorted(marks) in map(sorted, keys)):
            return None
        if self.letter_order is not None:
            return int(self.letter_order == "ignored")
        return (
            "which is the key in another order. Give `letter_order` as matters, for an item that asks for an order, or "
            "as ignored, for one that asks for several marks. It may go by item, as in T1=matters."
        )

    def _by_key(self, code: Code, options: str | None) -> Verdict:
        if code in self.right:
            return 1
        if options is not None:
            marks = re.sub(r"[\s,;|/+]", "", text(code))  # Two letters are a double mark.
            is_answer = bool(marks) and set(marks) <= set(options) and (marks.isalpha() or len(marks) == 1)
        elif isinstance(code, float):
            has_numbers = any(re.search(r"\d", text(key)) for key in self.right)
            is_answer = has_numbers and not _CODE_AMONG_NUMBERS.fullmatch(text(code))
        else:
            has_signs = any(not re.search(r"\w", text(key)) for key in self.right)  # The options may be <, = and >.
            is_answer = (has_signs or bool(re.search(r"[^\W_]", code))) and not WORDS_FOR_NO_ANSWER.fullmatch(code)
        return 0 if is_answer else self._why_no_option(code, options)

    def _why_no_option(self, code: Code, options: str | None) -> str:
        keys = listing(sorted(map(text, self.right)))
        if options is None:
            return f"which may be a code and no answer to an item whose key is {keys}. {IF_A_CODE}"
        cause = f"which is no option of an item whose key is {keys}."
        if re.fullmatch("[a-e2-5]", text(code)):
            return f"{cause} The key must name the options as the answers do."
        if code in (0, 1):
            return f"{cause} If the item is already scored as 0 and 1, leave it out of the key. {IF_A_CODE}"
        return f"{cause} {IF_A_CODE} With wrong='else', every such value is wrong."

    def _as_score(self, code: Code, seen: Collection[Code], listed_scores: Collection[int]) -> Verdict:
        """Score one answer to an item without a key, or return a text that says why it cannot be scored.

        The answer should be a number, or points such as "1.00 / 1".
        """
        points = code
        if isinstance(code, str) and (out_of := POINTS_OUT_OF.fullmatch(code)):
            got, possible = number(out_of[1]), number(out_of[2])
            if got is not None and possible and got <= possible and (self.takes_points or got in (0, possible)):
                points = got if self.takes_points else got / possible
        answer = int(points) if points in (0, 1) else HIGHER_SCORES.get(points) if self.takes_points else None
        if answer is None:
            return self._why_no_score(code, seen)
        if answer in listed_scores:
            return "and `scores` gives that score to another code of this item. Say in `scores` what this one counts."
        return answer

    def _why_no_score(self, code: Code, seen: Collection[Code]) -> str:
        """Give the end of an error message, with the likeliest reason why a value is no valid score of its item.

        It advises the option `missing` only for a value that cannot be a real answer.
        """
        cause = "but an answer is 0, 1 or missing."
        is_usual_code = isinstance(code, float) and bool(USUAL_CODE.fullmatch(text(code)))
        to_scores = "For codes or points, say what each counts with `scores`, as in 20=2,10=1,70=0."
        if self.takes_points and isinstance(code, float):
            return f"but a score is a whole number from 0 to {MAX_SCORE}. {to_scores} {IF_A_CODE}"
        if not is_usual_code and any(self.stated.get(other, 0) not in (0, MISSING) for other in seen):
            return "and `scores` does not say what it counts. Add it there, or add else=0 for all other values."
        if self.all_keys and not is_usual_code:
            return f"{cause} The key has no option for this item."
        if isinstance(code, str) and not POINTS_OUT_OF.fullmatch(code):
            if code.startswith("#") and code[-1] in "!?":
                return f"{cause} This is a spreadsheet's error. Mend the formula."
            if not (0 in seen or 1 in seen) or code in ("yes", "no", "y", "right", "wrong", "correct", "incorrect"):
                return f"{cause} These look like unscored options. Give the right ones as `key`, or give `scores`."
            return f"{cause} {IF_A_CODE}"
        # An 8 is a score and no code where 7, 6 and 5 occur too.
        in_scale = isinstance(code, float) and 5 < code < 10 and all(lower in seen for lower in range(5, int(code)))
        if is_usual_code and not in_scale:
            return f"{cause} {IF_A_CODE}"
        return (
            f"{cause} This looks like partial credit, an unscored option or a slip in typing. For scores of 0, 1, 2 "
            f"and so on, give `partial_credit`. For options, give the right ones as `key`. {to_scores}"
        )


def marks_of(code: Code) -> tuple[str, ...]:
    """Split an answer that marks several options, such as AC, "C, A" or "red; blue". Any other gives an empty tuple."""
    if not isinstance(code, str):
        return ()
    if re.fullmatch(r"[a-h]((\W*| or )[a-h])+", code):
        return tuple(re.findall("[a-h]", code))
    parts = re.split(r"\s+" if re.fullmatch(r"\w(\s+\w)+", code) else r"\s*[,;]\s*", code.rstrip(",;"))
    return tuple(parts) if len(parts) > 1 else ()


def _without_gap(alphabet: str, keys: Collection[str], seen: Collection[str]) -> str:
    last = max([_FEWEST_OPTIONS, *(alphabet.find(key) + 1 for key in keys)])
    while last < len(alphabet) and alphabet[last - 1] in seen and alphabet[last] in seen:
        last += 1
    return alphabet[:last]
