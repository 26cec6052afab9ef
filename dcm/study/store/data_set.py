"""This module defines a study's data set, and makes one from whatever a user's generator has returned."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dcm.data import MISSING, QMatrix, Responses
from dcm.errors import InputError
from dcm.io.q_reader import read_q
from dcm.io.response_reader import read_data
from dcm.simulation import SimulatedData, as_data
from dcm.study.store.named_arrays import checked_arrays

_WHOSE = "The generator's"
_NEED_NO_Q = ("responses", "profiles", "group", "weights")


@dataclass(frozen=True, eq=False, repr=False)
class DataSet(SimulatedData):
    """This is one data set of a study, as an estimator's parameter `truth` and a measure's `data` receive it.

    It has all that `dcm.simulate` returns, and the generator's own arrays in the dicts `extra` and `truth`. Where the
    generator gave no answers or no Q, `responses` or `q` is None. `data["speed"]` is short for `data.truth["speed"]`.
    """

    extra: dict[str, np.ndarray] = field(default_factory=dict)
    truth: dict[str, np.ndarray] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<DataSet: extra {list(self.extra)}, truth {list(self.truth)}>"

    def __getitem__(self, name: str) -> np.ndarray:
        return self.truth[name]

    @property
    def has_answers_and_q(self) -> bool:
        """This is true if the data set has both answers and a Q, as dcm's own estimators and most measures need."""
        return self.responses is not None and self.q is not None

    @property
    def has_graded_profiles(self) -> bool:
        """This is true if the true profiles are not binary or have no Q, so that they are scored like any parameter."""
        return self.profiles is None and "profiles" in self.truth

    def for_user(self) -> "DataSet":
        """Return the data set as a user's function gets it, with `profiles` filled in even if these are not binary."""
        return replace(self, profiles=self.truth["profiles"]) if self.has_graded_profiles else self


def from_generator(result: Any) -> DataSet:
    """Check the result of a user's data generator, a dict or what `dcm.simulate` gives, and return it as a data set."""
    if isinstance(result, SimulatedData):
        own: Any = {name: getattr(result, name, {}) for name in ("extra", "truth")}
        standard = SimulatedData(**{name: getattr(result, name) for name in SimulatedData.__dataclass_fields__})
        return DataSet(**vars(as_data(standard)), **own)
    if not isinstance(result, Mapping) or all(result.get(name) is None for name in ("responses", "extra", "truth")):
        raise InputError("A generator must return dcm.simulate's result, or a dict with responses, extra or truth.")
    given = {name: value for name, value in result.items() if value is not None}
    extra = checked_arrays(given.pop("extra", None), f"{_WHOSE} extra", numbers_only=False)
    truth = checked_arrays(given.pop("truth", None), f"{_WHOSE} truth", numbers_only=True)
    is_scored, lacking = given.pop("partial_credit", False), {"responses", "q"} - given.keys()
    if "profiles" in given:
        profiles = checked_arrays({"profiles": given["profiles"]}, f"{_WHOSE} dict", numbers_only=True)
        if lacking or not np.isin(profiles["profiles"], (0, 1)).all():
            truth |= profiles
            del given["profiles"]
    if lacking:
        return _without_answers_or_q(given, is_scored, extra, truth)
    q = read_q(given["q"])
    if is_scored and not isinstance(given["responses"], Responses):
        about = {name: given.pop(name, None) for name in ("group", "weights")}
        given["responses"], given["q"] = read_data(given["responses"], q, partial_credit=True, **about)
        if "fitted_q" in given:
            given["fitted_q"] = read_data(result["responses"], given["fitted_q"], partial_credit=True)[1]
    else:
        given["responses"] = _with_blanks(given["responses"], q)
    return DataSet(**vars(as_data(given)), extra=extra, truth=truth)


def _with_blanks(answers: Any, q: QMatrix | None) -> Any:
    """Treat the code 2 as a missing answer if a user's generator has returned dcm's own array `responses.answers`.

    Such an array is known by its type, uint8. In any other array a 2 could as well be a score, and is refused unless Q
    has items with several score steps.
    """
    if not isinstance(answers, np.ndarray) or answers.dtype.kind not in "uif" or not (answers == MISSING).any():
        return answers
    has_steps = q is not None and not q.coding.is_plain
    if answers.dtype == np.uint8 and answers.max() == MISSING:
        if not has_steps:
            return np.where(answers == MISSING, np.nan, answers)
        if q is not None and answers.shape[1:] == (q.n_items,):
            return Responses(np.ascontiguousarray(answers))
    if has_steps:
        return answers
    raise InputError(
        f"{_WHOSE} responses hold a 2. If these are scores, return partial_credit: True too. "
        "If it marks a missing answer, use NaN, or keep the type uint8 that responses.answers has."
    )


def _without_answers_or_q(
    given: dict[str, Any], is_scored: bool, extra: dict[str, np.ndarray], truth: dict[str, np.ndarray]
) -> DataSet:
    """Build a data set from the dict that a user's generator returned, where that lacks `responses`, `q` or both.

    `is_scored` says that the study asks for partial credit, which is refused here.
    """
    if needless := [name for name in given if name not in (_NEED_NO_Q if "responses" in given else ("q",))]:
        raise InputError(
            f"The generator returned {needless[0]!r}, which needs both responses and q, if dcm knows it at all. "
            "Put arrays of your own into the dicts extra and truth."
        )
    if is_scored:
        raise InputError("Under partial_credit the generator must return q too. Without a Q, put scores into extra.")
    q: Any = read_q(given["q"]) if "q" in given else None
    responses: Any = None
    if "responses" in given:
        any_q = np.ones((np.shape(given["responses"])[-1], 1), dtype=np.uint8)
        about = {name: given.get(name) for name in ("group", "weights")}
        responses = read_data(_with_blanks(given["responses"], None), any_q, **about)[0]
    return DataSet(responses, q, q, extra=extra, truth=truth)
