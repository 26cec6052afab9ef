"""`dcm.from_table`: a model from published values, without any data."""

from typing import Any

import numpy as np

from dcm.api.fit_keywords import checked
from dcm.api.fit_result import Fit
from dcm.api.parts.absent_estimator import AbsentEstimator
from dcm.api.parts.estimates import Estimates
from dcm.api.parts.facts import StoredFacts
from dcm.api.parts.fit_parts import FitParts
from dcm.api.value_readers import find_column, labels, probabilities, read_table
from dcm.data import QMatrix, all_profiles, permitted
from dcm.engines.solution import Solution
from dcm.errors import InputError
from dcm.io.q_reader import read_q
from dcm.messages import listing
from dcm.model.parameters import Parameters
from dcm.model.structure.saturated import Saturated


def from_table(items: Any, q: Any, *, population: Any = None, model: Any = "gdina", hierarchy: Any = ()) -> Fit:
    """Build a model from published values. It can score persons, be saved and serve as `fixed`, but has no `method`.

    Parameters
    ----------
    items : path or data frame
        A table like that of `success_probabilities()`, or for DINA and DINO like that of `guess_slip()`.
    q : path, data frame, array or str
        Which attributes each item needs. Every item must have values in `items`.
    population : path or data frame, optional
        A table like that of `class_probabilities()`, or for independent attributes like that of `mastery_rates()`.
        By default half of those who have an attribute's prerequisites master it.
    model : str or list of str
        The item model, or one for each item.
    hierarchy : list of pairs
        Each pair names a prerequisite and an attribute that depends on it.

    Examples
    --------
    >>> import dcm, pandas as pd
    >>> items = pd.DataFrame({"item": ["I1", "I2"], "guess": [0.1, 0.2], "slip": [0.1, 0.2]})
    >>> dcm.from_table(items, [[1, 0], [0, 1]]).score([[1, 0]]).round(2)
        A1   A2
    0  0.9  0.2
    """
    q = read_q(q)
    attributes, values = read_population(population, q, q.coding.prerequisites(hierarchy), "population")
    given = checked({"fixed": items, "model": model, "hierarchy": hierarchy, "attributes": attributes, "bound": 1e-10})
    options = given.as_method(AbsentEstimator, method="", drift="keep")
    built = options.model_for(q, 1, ())
    if not built.items.constraints.fixed.all():
        absent = np.array(q.items)[~built.items.constraints.fixed]
        raise InputError(f"items: the table has no values for {listing(absent)}. Add them, or take them out of Q.")
    eta = built.items.constraints.impose(np.empty(q.offsets[-1]))
    distribution = values if attributes == "saturated" else values[built.structure.order]
    solution = Solution(Parameters(eta, distribution[None]), converged=True, iterations=0)
    known = np.ones((1, q.n_attributes), dtype=bool)
    facts = StoredFacts(
        group_sizes=np.ones(1),
        withheld=np.zeros(1, dtype=bool),
        measured=known,
        determined=known,
        estimable=np.ones(len(eta), dtype=bool),
        notes=[],
        derived={},
    )
    return Fit(FitParts(Estimates(built, solution, options), facts))


def read_population(source: Any, q: QMatrix, prerequisites: np.ndarray, option: str) -> tuple[str, np.ndarray]:
    """Read a table of class probabilities or of mastery rates, and return a distribution's name and parameters.

    Class probabilities give "saturated" and themselves, and rates give "independent" and their logits. Without a table,
    every rate is one half. `option` is the keyword that an error message blames.
    """
    if source is None:
        return "independent", np.zeros(q.n_attributes)
    table = read_table(source, option, ("profile", "probability", "attribute", "rate"))
    has_classes = find_column(table, "profile") is not None
    columns = ("profile", "probability") if has_classes else ("attribute", "rate")
    if any(find_column(table, name) is None for name in columns):
        raise InputError(f"{table.source} needs the columns profile and probability, or attribute and rate.")
    n_digits = len(q.coding.attributes) * q.coding.n_occasions if has_classes else 0
    names = [name.zfill(n_digits) for name in labels(table, columns[0])]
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
    Saturated.check_size(q.n_attributes, 1)
    profiles = all_profiles(q.n_attributes)
    possible = set(q.coding.label_profiles(profiles[permitted(profiles, prerequisites)]))
    if strange := {name for name, share in given.items() if share and name not in possible}:
        raise InputError(f"{table.source}: there is no profile {listing(sorted(strange))}.")
    shares = np.array([given.get(label, 0.0) for label in q.coding.label_profiles(profiles)])
    if abs(shares.sum() - 1) > 0.05:
        raise InputError(f"{table.source}: the probabilities sum to {shares.sum():.3f}, not to 1.")
    return "saturated", shares / shares.sum()
