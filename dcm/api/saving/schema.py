"""What is stored of a model, part by part and field by field. Saved files and a study's rows both hold such a record.

Nothing is stored that is not listed here. A new field needs a default for older records, and any other change needs a
new `VERSION` with a migration. The kernels trust types, shapes and indices, so whatever is read back is checked.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from dcm.api.error_sources import TraceSummary
from dcm.api.parts.absent_estimator import AbsentEstimator, Traits, options_and_traits
from dcm.api.parts.estimates import Estimates
from dcm.api.parts.facts import StoredFacts
from dcm.api.parts.fit_parts import FitParts
from dcm.api.parts.live_facts import parts_with_persons
from dcm.api.parts.sample import FittedSample
from dcm.api.saving import degrees_part, link_parts
from dcm.assessment.linking.drift import AnchorTests
from dcm.data import MISSING, QMatrix, Responses
from dcm.data.sparse_log import Log
from dcm.engines.solution import Solution, Start, traced
from dcm.errors import InputError
from dcm.estimators.base import Estimator
from dcm.estimators.registry import named
from dcm.model.covariates import Covariates, Support
from dcm.model.model import STRUCTURES, Model
from dcm.model.parameters import Parameters

VERSION = 3

Fields = dict[str, Any]  # each is a NumPy array of numbers, or something that JSON can hold
Record = dict[str, Fields]  # by the name of the part

_RUN_FIELDS = ("converged", "iterations", "seconds", "loglik", "objective", "starts", "notes", "burn_in")
_SOLUTION_ARRAYS = ("trace", "draws", "rates", "scoring")


class OptionalPart(NamedTuple):
    """How an optional field of `Estimates` is stored."""

    to_fields: Callable[[Any], Fields]
    from_fields: Callable[[Fields, Model], Any]  # it raises ValueError where the fields do not suit the model


# These facts are records themselves, and each is stored as a part of its own name.
_NESTED_FACTS: dict[str, Callable[[Fields, Model], Any]] = {
    "anchor_tests": link_parts.tests_from,
    "own_errors": link_parts.errors_from,
    "link_errors": link_parts.errors_from,
}

# By the name of the field of `Estimates`, which is also that of the part in a record.
OPTIONAL_PARTS = {
    "trace_summary": OptionalPart(TraceSummary._asdict, lambda stored, _: TraceSummary(**stored)),
    "degrees": OptionalPart(degrees_part.to_fields, degrees_part.from_fields),
    "drift": OptionalPart(AnchorTests._asdict, link_parts.tests_from),
}


def record_of(parts: FitParts) -> Record:
    """Describe a whole model. With persons it holds their data, and without them the facts about their sample."""
    if parts.persons is None:
        facts = {field.name: getattr(parts.facts, field.name) for field in fields(StoredFacts)}
        nested = {name: link_parts.to_fields(own) for name in _NESTED_FACTS if (own := facts.pop(name)) is not None}
        return _specification(parts.estimates) | results_of(parts.estimates) | {"facts": facts} | nested
    estimates = parts.persons.estimates
    return _specification(estimates) | results_of(estimates) | {"responses": _person_fields(parts.persons.responses)}


def parts_from(record: Record) -> FitParts:
    """Rebuild a fitted model from the saved record that `record_of` made, and check it."""
    options = _options(record["options"])
    model = _model(record, options)
    estimates = estimates_from(record, model, options, tuple(record["options"]["automatic"]))
    if "bank" in record:
        estimates = replace(estimates, bank=link_parts.bank_from(record["bank"], model))
    for point in (estimates.solution.parameters, *estimates.solution.points(model)):
        require(((point.eta > 0) & (point.eta < 1)).all(), "eta")
        require(np.isfinite(point.attributes).all(), "attributes")
    if "responses" in record:
        return parts_with_persons(FittedSample(estimates, _responses(record["responses"], model)))
    nested = {name: read(record[name], model) for name, read in _NESTED_FACTS.items() if name in record}
    return FitParts(estimates, _facts(record["facts"] | nested, model))


def results_of(estimates: Estimates) -> Record:
    """Describe what the estimator found. That is all that a study stores, since it knows the options and the data."""
    solution = estimates.solution
    found = {"eta": solution.parameters.eta, "attributes": solution.parameters.attributes}
    found |= {name: getattr(solution, name) for name in _RUN_FIELDS}
    found |= {name: array for name in _SOLUTION_ARRAYS if (array := getattr(solution, name)) is not None}
    present = {name: value for name in OPTIONAL_PARTS if (value := getattr(estimates, name)) is not None}
    return {"solution": found} | {name: OPTIONAL_PARTS[name].to_fields(value) for name, value in present.items()}


def estimates_from(record: Record, model: Model, options: Estimator, automatic: tuple[str, ...]) -> Estimates:
    """Join what `results_of` described to the model and the options under which it was found."""
    stored = dict(record["solution"])
    eta, attributes = stored.pop("eta"), stored.pop("attributes")
    n_eta, n_attribute_parameters = model.q.offsets[-1], model.n_groups * model.structure.size
    require(_has_form(eta, np.float64, n_eta), "eta")
    require(_has_form(attributes.ravel(), np.float64, n_attribute_parameters), "attributes")
    solution = Solution(Parameters(eta.copy(), attributes.reshape(model.n_groups, -1).copy()), **stored)
    solution.starts = [Start(*start) for start in solution.starts]
    require(solution.trace is None or solution.trace.shape[2:] == traced(model).shape, "trace")
    require(solution.draws is None or solution.draws.shape[1:] == (n_eta + n_attribute_parameters,), "draws")
    require(solution.rates is None or solution.rates.shape[1:] == (model.n_groups, model.q.n_attributes), "rates")
    optional = {name: part.from_fields(record[name], model) for name, part in OPTIONAL_PARTS.items() if name in record}
    return Estimates(model, solution, options, automatic, **optional)


def split_arrays(record: Record) -> tuple[Record, dict[str, np.ndarray]]:
    """Separate a record into what JSON can hold, and its arrays under names such as "solution.eta"."""
    plain: Record = {part: {} for part in record}
    arrays = {}
    for part, stored in record.items():
        for name, value in stored.items():
            if isinstance(value, np.ndarray) and value.dtype != object:
                arrays[f"{part}.{name}"] = value
            else:
                plain[part][name] = value
    return plain, arrays


def join_arrays(plain: Record, arrays: dict[str, np.ndarray]) -> Record:
    """Undo `split_arrays`."""
    record = {part: dict(stored) for part, stored in plain.items()}
    for full_name, array in arrays.items():
        part, _, name = full_name.partition(".")
        record.setdefault(part, {})[name] = array
    return record


def require(condition: Any, field: str) -> None:
    """Raise ValueError, naming the stored field, unless the condition holds."""
    if not condition:
        raise ValueError(f"invalid {field}")


def _specification(estimates: Estimates) -> Record:
    """Describe what was asked for: the options, Q, the groups, the covariates and the bank."""
    model, (values, traits) = estimates.model, options_and_traits(estimates.options)
    n_persons = round(model.structure.n_persons * model.n_groups)  # it sets the scale of the priors
    record = {
        "options": {"values": values, "traits": traits._asdict(), "automatic": estimates.automatic},
        "q": model.q.coding.definition,
        "groups": {"names": model.groups, "codes": model.group_codes, "n_persons": n_persons},
    }
    if (covariates := model.covariates) is not None:
        names = ("terms", "references", "centre", "scale", "supports")
        record["covariates"] = {name: getattr(covariates, name) for name in names}
    if estimates.bank is not None:
        record["bank"] = estimates.bank.model_dump()
    return record


def _options(stored: Fields) -> Estimator:
    """Find the estimator. A stand-in serves if its class is not imported, or no longer accepts these options."""
    try:
        return named(stored["values"]["method"])(**stored["values"])
    except (InputError, ValidationError):
        return AbsentEstimator.with_options(stored["values"], Traits(**stored["traits"]))


def _model(record: Record, options: Estimator) -> Model:
    q, groups = QMatrix.of(**record["q"]), record["groups"]
    n_groups = len(groups["names"]) or 1
    STRUCTURES[options.attributes].check_size(q.n_attributes, n_groups)
    covariates = _covariates(record["covariates"], n_groups) if "covariates" in record else None
    model = options.model_for(q, groups["n_persons"], tuple(groups["names"]), covariates)
    return replace(model, group_codes=tuple(groups["codes"]))


def _covariates(stored: Fields, n_groups: int) -> Covariates:
    terms, references = (tuple(map(tuple, stored[name])) for name in ("terms", "references"))
    centre, scale = (np.array(stored[name], dtype=float) for name in ("centre", "scale"))
    supports = tuple(Support(*(np.array(part, dtype=float) for part in own)) for own in stored["supports"])
    require(all(points.shape == (*shares.shape, len(terms)) for points, shares in supports), "covariates")
    require(len(supports) == n_groups and centre.shape == scale.shape == (len(terms),), "covariates")
    return Covariates(terms, references, centre, scale, supports)


def _facts(stored: Fields, model: Model) -> StoredFacts:
    facts, by_attribute = StoredFacts(**stored), (model.n_groups, model.q.n_attributes)
    require(facts.estimable.shape == (model.q.offsets[-1],), "estimable")
    require(facts.group_sizes.shape == facts.withheld.shape == (model.n_groups,), "groups")
    require(facts.measured.shape == facts.determined.shape == by_attribute, "groups")
    return facts


def _person_fields(responses: Responses) -> Fields:
    stored = {field.name: getattr(responses, field.name) for field in fields(responses)}
    if isinstance(log := responses.answers, Log):
        stored |= {"answers": np.array([log.persons, log.items, log.values]), "n_logged": len(log)}
    return stored


def _responses(stored: Fields, model: Model) -> Responses:
    values: Fields = {name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()}
    if isinstance(values["ids"], tuple):
        values["ids"] = np.array(values["ids"], dtype=object)
    values["covariate_terms"] = tuple(map(tuple, values.get("covariate_terms", ())))
    answers, n_items = values["answers"], model.q.n_items
    if n_logged := values.pop("n_logged", 0):
        limits = np.array([[n_logged], [n_items], [MISSING]])
        require(_has_form(answers, np.int64, 3, answers.shape[1]), "answers")
        require(((answers >= 0) & (answers < limits)).all(), "answers")
        values["answers"] = Log.of(answers[0], answers[1], answers[2], (n_logged, n_items))
    else:
        require(_has_form(answers, np.uint8, len(answers), n_items) and answers.max() <= MISSING, "answers")
    data = Responses(**values)
    n, weights, groups = data.n_persons, data.weights, data.groups
    for name, own in vars(data).items():
        require(not isinstance(own, np.ndarray) or len(own) == n, name)
    require(weights is None or (_has_form(weights, np.float64, n) and (weights >= 0).all()), "weights")
    if groups is not None or model.groups:
        require(groups is not None and _has_form(groups, np.int64, n) and data.group_names == model.groups, "groups")
        require(np.isin(data.groups, range(len(model.groups))).all(), "groups")  # type: ignore[arg-type]
    return data


def _has_form(array: np.ndarray, dtype: type, *shape: int) -> bool:
    return array.dtype == dtype and array.shape == shape and array.flags.c_contiguous
