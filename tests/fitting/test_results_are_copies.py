"""No result shares memory with the fit, so changing one changes no later result."""

import inspect
from contextlib import suppress
from copy import deepcopy
from dataclasses import is_dataclass

import numpy as np
import pandas as pd
import pytest

import dcm

THE_FITS_OWN = {"q", "model", "options", "solution", "responses", "maximum"}
NOT_TABLES = {"save", "report", "charts", "mesa_plot", "without_persons", "without_small_groups", "suggested_q"}


def arrays_in(result):
    """The very memory of a result, which pandas 3 shows only as read-only views."""
    if isinstance(result, pd.DataFrame):
        ids = [np.asarray(result.index.array)] if result.index.name == "id" else []
        return [*ids, *(np.asarray(column.array) for _, column in result.items())]
    if is_dataclass(result) or isinstance(result, tuple):
        parts = result if isinstance(result, tuple) else vars(result).values()
        return [array for part in parts for array in arrays_in(part)]
    return [result] if isinstance(result, np.ndarray) else []


def results_of(fit, answers):
    results = {}
    for name in sorted({name for name in dir(dcm.Fit) if name[0] != "_"} - THE_FITS_OWN - NOT_TABLES):
        with suppress(dcm.InputError):
            member = getattr(fit, name)
            arguments = {"score": [answers], "bootstrap": [2], "form_accuracy": [["I1", "I2"]]}.get(name, [])
            results[name] = member(*arguments) if inspect.ismethod(member) else member
    return results


@pytest.mark.parametrize("options", [{"kept": 20}, {"method": "em", "group": ["a", "b"] * 60}])
def test_overwriting_every_result_and_the_input_changes_nothing(options):
    data = dcm.simulate([[1, 0], [0, 1], [1, 1]] * 3, n=120, seed=1)
    answers, ids = np.array(data.responses.answers), np.arange(120)
    fit = dcm.fit(answers, data.q, id=ids, **options)
    first = results_of(fit, data.responses)
    before = deepcopy({name: arrays_in(result) for name, result in first.items()})
    for array in [answers, ids, *(array for result in first.values() for array in arrays_in(result))]:
        if array.dtype.kind in "biuf":
            with suppress(ValueError):  # memory that cannot be made writeable is safe
                array.flags.writeable = True
                array[...] = 0
    first["notes"].clear()
    assert len(before) > 30 and not first["mastery"].to_numpy().any() and fit.notes
    for name, result in results_of(fit, data.responses).items():
        for array, earlier in zip(arrays_in(result), before[name], strict=True):
            pd.testing.assert_series_equal(pd.Series(array.ravel()), pd.Series(earlier.ravel()), obj=name)
