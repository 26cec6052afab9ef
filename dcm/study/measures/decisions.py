"""This module measures what one fit has decided: its tests, the item models it selected, and the Q it suggested."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dcm.data import QMatrix
from dcm.study.measures.catalogue import LEVEL, UNDER, at_level, own_name
from dcm.study.measures.truth import TrueValues

Measured = Iterator[tuple[str, np.ndarray]]  # Each name comes with values, whose mean is the fit's measure.


class Setting(NamedTuple):
    """This holds the true values and Q-matrices by which a fit's tests, model choices and suggested Q are judged.

    Both Q-matrices are None for a data set that has none.
    """

    truth: TrueValues
    given: QMatrix  # The estimator was given this Q.
    fitted: QMatrix  # Its estimates belong to this Q.
    levels: Sequence[float]  # The study asks for rejection rates at these levels, besides 0.05.


def of_statistics(statistics: list[tuple[str, list[float]]], setting: Setting) -> Measured:
    """Turn a fit's named statistics into measures, and yield each measure's name with its values.

    A name that starts with "p_" holds p-values, which become rejections at each significance level. Any other statistic
    keeps its finite values.
    """
    for name, numbers in statistics:
        values = np.array(numbers, dtype=np.float64)
        if not name.startswith("p_"):
            yield own_name(name), values[np.isfinite(values)]
            continue
        for measure, suffix, tests in _families_of_tests(name[2:], values, setting):
            for level in dict.fromkeys([LEVEL, *setting.levels]):
                yield at_level(measure, level) + suffix, tests[np.isfinite(tests)] < level


def _families_of_tests(test: str, p_values: np.ndarray, setting: Setting) -> Iterator[tuple[str, str, np.ndarray]]:
    """Split one test's p-values into the sets that each get a rejection rate, and yield a name, a suffix and the set.

    DIF tests are split into items with and without true DIF. Other tests of items are given whole, and also by the
    items' true model, which the suffix names.
    """
    is_by_item = setting.given is not None and len(p_values) == setting.given.n_items
    if test == "dif" and is_by_item and (has_dif := setting.truth.has_dif) is not None:
        yield "dif_power", "", p_values[has_dif]
        yield "dif_false_rejection", "", p_values[~has_dif]
        return
    yield f"{test}_rejection", "", p_values
    for model, items in _by_true_model(setting).items() if is_by_item else ():
        yield f"{test}_rejection", UNDER + model, p_values[items]


def of_selected_models(selected: list[str], setting: Setting) -> Measured:
    """Yield for each item whether one of its simplest true models was selected, overall and by that model."""
    models = setting.truth.models
    yield "model_recovery", np.array([selected[j] in models[j] for j in _items_with_a_true_model(setting)])
    for model, items in _by_true_model(setting).items():
        yield f"model_recovery{UNDER}{model}", np.array([selected[j] in models[j] for j in items])


def _items_with_a_true_model(setting: Setting) -> list[int]:
    """Return the items that need several attributes and have the right row of Q, since only there models differ."""
    true = setting.truth.data.q.entries
    items = np.flatnonzero((true.sum(axis=1) > 1) & (true == setting.fitted.entries).all(axis=1)).tolist()
    return [j for j in items if setting.truth.models[j]]


def _by_true_model(setting: Setting) -> dict[str, list[int]]:
    """Map each item model to the items for which it is among the simplest true models.

    The LCDM is left out, since it is G-DINA on another scale.
    """
    items: dict[str, list[int]] = {}
    for j in _items_with_a_true_model(setting):
        for model in sorted(setting.truth.models[j] - {"lcdm"}):
            items.setdefault(model, []).append(j)
    return items


def of_suggested_q(entries: bytes, setting: Setting) -> Measured:
    """Compare the Q that a fit suggests with the true one, and yield each measure's name with a mask of successes.

    The masks say which entries and rows are right, which wrong entries of the given Q were corrected, and which right
    ones were kept.
    """
    true = setting.truth.data.q.entries
    right, was_right = np.frombuffer(entries, dtype=np.uint8).reshape(true.shape) == true, setting.given.entries == true
    yield "q_recovery", right
    yield "q_row_recovery", right.all(axis=1)
    yield "q_errors_corrected", right[~was_right]
    yield "q_entries_kept", right[was_right]


# Each function takes the value of its stored column, and a `Setting`.
BY_COLUMN: dict[str, Callable[..., Measured]] = {
    "statistics": of_statistics,
    "selected_models": of_selected_models,
    "suggested_q": of_suggested_q,
}
