"""Every table of an applied analysis that is defined for a fit, and why the others are not."""

from collections.abc import Callable
from dataclasses import asdict
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which can be limited only once it is loaded.
from threadpoolctl import ThreadpoolController

from dcm.api.fit_result import Fit
from dcm.api.fitted_model import skills_in
from dcm.data import QMatrix, Responses
from dcm.data.sparse_log import indicators, tally
from dcm.degrees.rivals import CONTINUOUS
from dcm.engines.posterior.choice import MOST_ATTRIBUTES_FOR_QUICK_SUMS
from dcm.errors import InputError
from dcm.inference.classification import by_mastery

_MOST_LOGGED_ITEMS = 1000
_LARGE_M2_ITEMS, _LARGE_M2_ATTRIBUTES = 64, 12  # These give about 2,000 moments, and 4,000 classes.
# The cost of these tables grows faster than the number of answers.
_BEYOND_THE_ANSWERS = ("model_fit", "item_fit", "pair_fit", "skill_pair_fit", "select_models", "validate_q", "dif")


class FitTables(NamedTuple):
    """A fit's tables by name, and the reason for each that it lacks. `reasons["se"]` says why it has no errors."""

    tables: dict[str, pd.DataFrame]
    reasons: dict[str, str]


def person_table(responses: Responses, q: QMatrix, mastery: pd.DataFrame) -> pd.DataFrame:
    """Give a row per person, with the answers counted, the EAP profile, and each attribute's probability of mastery.

    Further columns count the answers on each attribute, and name those with none. The profile has a ? for these.
    Where `mastery` comes from `score(flags=True)`, the last two columns say who may have answered at random.
    """
    chances = mastery.iloc[:, : q.n_attributes].to_numpy(float)
    counts, (profiles, tied, _) = _answers_by_attribute(responses, q), by_mastery(chances)
    about: dict[str, Any] = _identity(responses)
    if responses.groups is not None:
        about["group"] = np.array(responses.group_names, dtype=object)[responses.groups]
    about["answered"] = tally(q.coding.chains.first_columns(responses.answers), 1)
    about["score" if q.coding.steps else "right"] = tally(
        q.coding.chains.without_distractors(responses.answers), 1, right=True
    )
    about |= {"profile": q.coding.label_profiles(profiles, counts == 0), "tied": tied}
    about |= {f"answered({name})": column for name, column in zip(q.attributes, counts.T, strict=True)}
    patterns, pattern_of = np.unique(np.ascontiguousarray(counts == 0).view(f"V{q.n_attributes}"), return_inverse=True)
    lacking = np.array(["; ".join(compress(q.attributes, bytes(pattern))) for pattern in patterns], dtype=object)
    about["no_evidence"] = lacking[pattern_of.ravel()]
    about |= {f"P({name})": column for name, column in zip(q.attributes, chances.T, strict=True)}
    return pd.DataFrame(about | {name: own.to_numpy() for name, own in mastery.iloc[:, q.n_attributes :].items()})


def score_table(responses: Responses, q: QMatrix, mastery: pd.DataFrame) -> pd.DataFrame:
    """Give the table that `dcm score` writes, which is `person_table` with the probabilities first.

    Their columns bear the attributes' plain names, unless one of those is also the name of another column.
    """
    table, names = person_table(responses, q, mastery), {f"P({name})": name for name in q.attributes}
    table = table[list(dict.fromkeys([table.columns[0], *names, *table]))]
    taken = {name.casefold() for name in ("id", "row", "group", *table)}
    return table.rename(columns=names) if taken.isdisjoint(map(str.casefold, q.attributes)) else table


def _identity(responses: Responses) -> dict[str, np.ndarray]:
    """Give the column that identifies the persons in a table: their ids, or else their row numbers.

    The row numbers never take the name of a column of the input, since a user might then merge the two tables on it.
    """
    if responses.ids is not None:
        return {"id": responses.ids}
    name = "row"
    while name in responses.unused_columns:
        name += "_"
    return {name: np.arange(1, responses.n_persons + 1) if responses.rows is None else responses.rows}


def _answers_by_attribute(responses: Responses, q: QMatrix) -> np.ndarray:
    entries = (q.entries * ~q.coding.chains.is_distractor[:, None]).astype(np.float32)
    return np.concatenate([given @ entries for given, _ in indicators(responses.answers)]).astype(int)


def _steps() -> dict[str, Callable[[Fit, bool], pd.DataFrame]]:
    """Map the name of each of a fit's tables to the function that makes it.

    Such a function takes the fit, and whether the fit can give standard errors.
    """
    return {
        "anchors": lambda fit, _: _anchors(fit),
        "success_probabilities": lambda fit, se: fit.success_probabilities(se=se),
        "coefficients": lambda fit, se: fit.coefficients(se=se),
        "guess_slip": lambda fit, se: fit.guess_slip(se=se),
        "option_probabilities": lambda fit, se: fit.option_probabilities(se=se),
        "mastery_rates": lambda fit, se: fit.mastery_rate_intervals() if se else fit.mastery_rates(),
        "class_probabilities": lambda fit, _: fit.class_probabilities(),
        "attribute_parameters": lambda fit, se: fit.attribute_parameters(se=se),
        "accuracy": lambda fit, _: fit.accuracy(),
        "model_fit": lambda fit, _: pd.DataFrame([asdict(fit.model_fit())]),
        "item_fit": lambda fit, _: fit.item_fit(),
        "pair_fit": lambda fit, _: fit.pair_fit(),
        "skill_pair_fit": lambda fit, _: _skill_pair_fit(fit),
        "compare_latent": lambda fit, _: fit.compare_latent(),
        "added_value": lambda fit, _: fit.added_value(),
        "cuts": lambda fit, _: fit.cuts(),
        "item_curves": lambda fit, _: fit.item_curves(),
        "select_models": lambda fit, _: fit.select_models(),
        "validate_q": lambda fit, _: fit.validate_q(),
        "covariate_effects": lambda fit, _: fit.covariate_effects(),
        "transitions": lambda fit, _: fit.transitions(),
        "compare_groups": lambda fit, _: fit.compare_groups(),
        "dif": lambda fit, _: fit.dif(),
        "diagnostics": lambda fit, _: fit.diagnostics(),
        "persons": lambda fit, _: person_table(fit.responses, fit.q, fit.mastery()),
    }


def _anchors(fit: Fit) -> pd.DataFrame:
    if not len(table := fit.anchors()):
        raise InputError("No item is fixed.")
    return table


def _skill_pair_fit(fit: Fit) -> pd.DataFrame:
    if fit.latent != CONTINUOUS:
        raise InputError("The attributes are binary.")
    return skills_in(fit).pair_fit


TABLES = tuple(_steps())


def fit_tables(fit: Fit) -> FitTables:
    """Compute all tables of a fit. The fit keeps what is costly, so a second call is quick."""
    return _tables(fit, _steps())


def page_tables(fit: Fit, persons: bool) -> FitTables:
    """Compute the tables that a fit's HTML report shows. The table of single persons is made only under `persons`.

    The attribute distribution is left out, and with many attributes so is the accuracy of MAP.
    """
    unused = ("class_probabilities", "attribute_parameters", *(() if persons else ("persons",)))
    steps = {name: step for name, step in _steps().items() if name not in unused}
    if fit.q.n_attributes > MOST_ATTRIBUTES_FOR_QUICK_SUMS:
        steps["accuracy"] = lambda fit, _: fit.accuracy("eap")
    return _tables(fit, steps)


def _tables(fit: Fit, steps: dict[str, Callable[[Fit, bool], pd.DataFrame]]) -> FitTables:
    result = FitTables({}, {})
    try:
        fit.mastery_rate_intervals()
    except (InputError, MemoryError) as error:
        result.reasons["se"] = _reason(error)
    pools = ThreadpoolController()
    has_large_m2 = fit.q.n_items > _LARGE_M2_ITEMS or fit.q.n_attributes > _LARGE_M2_ATTRIBUTES
    for name, step in steps.items():
        try:
            _check_cost(fit, name)
            # BLAS's threads spin while they wait, and take the cores from ours. Only a large M2 gains from them.
            with pools.limit(limits=None if name == "model_fit" and has_large_m2 else 1):
                result.tables[name] = step(fit, "se" not in result.reasons)
        except (InputError, MemoryError) as error:
            result.reasons[name] = _reason(error)
    return result


def _check_cost(fit: Fit, name: str) -> None:
    if name in _BEYOND_THE_ANSWERS and fit.q.n_items > _MOST_LOGGED_ITEMS and fit.responses.log:
        raise InputError(
            f"For a log of over {_MOST_LOGGED_ITEMS:,} items this takes far longer than the fit, so it is left out. "
            f"In Python, fit.{name.removeprefix('skill_')}() computes it."
        )


def _reason(error: Exception) -> str:
    return "This step needs more memory than there is." if isinstance(error, MemoryError) else str(error)
