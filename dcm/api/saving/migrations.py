"""Bring the header and the arrays of a saved model from each released format to the next. Both are changed in place."""

from collections.abc import Callable
from math import nan
from typing import Any

import numpy as np

from dcm.data import QMatrix
from dcm.estimators.registry import named

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]


def _from_1(header: Header, arrays: Arrays) -> None:
    """Upgrade a saved model's header from format 1 to format 2, in place.

    Format 1 always held the persons, and every method had the options of all methods.
    """
    options, requested = header["options"], header.pop("requested")
    own = named(options["method"]).model_fields
    options["extend"] = requested["method"] == "auto"
    header["options"] = {name: value for name, value in options.items() if name in own and value is not None}
    header["automatic"] = [name for name in ("method", "attributes") if requested[name] == "auto"]
    header["groups"], header["known"] = header["responses"]["group_names"], {}
    header["n_persons"] = len(arrays["responses.answers"])
    if "responses.weights" in arrays:  # persons who bear on nothing had a share in the weights' scale
        header["solution"]["loglik"] = nan


def _from_2(header: Header, arrays: Arrays) -> None:
    """Upgrade a saved model's header and arrays from format 2 to format 3, in place.

    Format 2 had no named parts, kept the parameters in one vector, and said nothing of its estimator's traits.
    """
    options, known = header["options"], header["known"]
    arrays["q.entries"] = arrays.pop("q")
    q = QMatrix.of(arrays["q.entries"], **header["q"])
    arrays["solution.eta"], arrays["solution.attributes"] = np.split(arrays.pop("parameters"), [q.offsets[-1]])
    if options.get("fixed"):  # it held the population of the fit that it came from, small groups and all
        options["fixed"] |= {"labels": [], "population": []}
    traits = {"maximises": bool(header["solution"]["starts"]), "scores_its_own_way": "solution.scoring" in arrays}
    parts = header["parts"] = {
        "options": {"values": options, "traits": traits, "automatic": header["automatic"]},
        "q": header["q"],
        "groups": {"names": header["groups"], "codes": header.get("group_codes", []), "n_persons": header["n_persons"]},
        "solution": header["solution"],
    }
    parts |= {name: header[name] for name in ("covariates", "responses") if header.get(name)}
    if "responses" not in parts:
        options["start"] = None
        loglik, error = known.pop("marginal")
        at_estimates = nan if known["maximum_attributes"] else loglik
        logliks = {"loglik": loglik, "loglik_mcse": error, "best_loglik": loglik, "loglik_at_estimates": at_estimates}
        parts["facts"] = known | logliks
        for name in [name for name in arrays if name.startswith("known.")]:
            arrays[name.replace("known.", "facts.")] = arrays.pop(name)
        if not known["n_persons"]:  # `from_table` named a method that it never ran
            options["method"] = ""


MIGRATIONS: dict[int, Callable[[Header, Arrays], None]] = {1: _from_1, 2: _from_2}
