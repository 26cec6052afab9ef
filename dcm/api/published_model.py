"""`dcm.from_table`: a model from published values, without any data."""

from math import nan
from typing import Any

import numpy as np

from dcm.api.fit_keywords import checked
from dcm.api.fit_result import Fit
from dcm.api.value_readers import find_column, labels, probabilities, read_table
from dcm.data import QMatrix, all_profiles, permitted, profile_labels, read_hierarchy
from dcm.engines.solution import Solution
from dcm.errors import InputError
from dcm.estimators.base import Size
from dcm.io.q_reader import read_q
from dcm.messages import listing
from dcm.model.parameters import Parameters


def from_table(items: Any, q: Any, *, population: Any = None, model: Any = "gdina", hierarchy: Any = ()) -> Fit:
    """A model that can `score` persons, be saved, and serve as `fixed`.

    `items` is a table or file like `success_probabilities()`, or like `guess_slip()` for DINA and DINO. `population` is
    one like `class_probabilities()`, or like `mastery_rates()` for independent attributes. By default half
    of those who have an attribute's prerequisites master it.
    """
    q = read_q(q)
    attributes, values = read_population(population, q, read_hierarchy(hierarchy, q), "population")
    given = {"fixed": items, "model": model, "hierarchy": hierarchy, "attributes": attributes, "bound": 1e-10}
    options = checked(given | {"method": "emhrm"}).resolved(Size(q.n_attributes, 1, q.n_items))
    built = options.model_for(q, 1, ())
    if not built.items.constraints.fixed.all():
        absent = np.array(q.items)[~built.items.constraints.fixed]
        raise InputError(f"items: the table has no values for {listing(absent)}. Add them, or take them out of Q.")
    eta = built.items.constraints.impose(np.empty(q.offsets[-1]))
    p = values if attributes == "saturated" else values[built.structure.order]
    known = {
        "n_persons": 0,
        "n_parameters": 0,
        "marginal": (nan, 0.0),
        "notes": [],
        "maximum_attributes": "",
        "is_weighted": False,
        "group_sizes": np.ones(1),
    }
    known |= {"estimable": np.ones(len(eta), dtype=bool), "measured": np.ones((1, q.n_attributes), dtype=bool)}
    return Fit(built, Solution(Parameters(eta, p[None]), True, 0), options, known=known)


def read_population(source: Any, q: QMatrix, prerequisites: np.ndarray, option: str) -> tuple[str, np.ndarray]:
    """The structure's name, and its class probabilities or each attribute's logit."""
    if source is None:
        return "independent", np.zeros(q.n_attributes)
    table = read_table(source, option, ("profile", "probability", "attribute", "rate"))
    has_classes = find_column(table, "profile") is not None
    columns = ("profile", "probability") if has_classes else ("attribute", "rate")
    if any(find_column(table, name) is None for name in columns):
        raise InputError(f"{table.source} needs the columns profile and probability, or attribute and rate.")
    names = [name.zfill(q.n_attributes * has_classes) for name in labels(table, columns[0])]
    given = dict(zip(names, probabilities(table, columns[1]), strict=True))
    if len(given) < len(names):
        raise InputError(f"{table.source}: a {columns[0]} has more than one row. Give the rows of one group.")
    if not has_classes:
        if set(given) != set(q.attributes) or prerequisites.any():
            raise InputError(
                f"{table.source}: give a rate for each of {listing(q.attributes)}; under a hierarchy, classes."
            )
        rates = np.clip([given[name] for name in q.attributes], 1e-6, 1 - 1e-6)
        return "independent", np.log(rates / (1 - rates))
    profiles = all_profiles(q.n_attributes)
    if (
        strange := given.keys()
        - profile_labels(profiles[permitted(profiles, prerequisites)])
        - {n for n in given if not given[n]}
    ):
        raise InputError(f"{table.source}: there is no profile {listing(sorted(strange))}.")
    shares = np.array([given.get(label, 0.0) for label in profile_labels(profiles)])
    if abs(shares.sum() - 1) > 0.05:
        raise InputError(f"{table.source}: the probabilities sum to {shares.sum():.3f}, not to 1.")
    return "saturated", shares / shares.sum()
