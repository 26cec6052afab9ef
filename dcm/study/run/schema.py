"""This module puts the JSON schema of study files together, from the classes that validate them."""

from typing import Any

from dcm.api.fit_keywords import options_schema
from dcm.simulation import Scenario
from dcm.study.measures.outputs import OUTPUTS
from dcm.study.spec.study_keys import RULE_KEYS, Study

Schema = dict[str, Any]


def study_schema() -> Schema:
    """Return the schema with which an editor completes and checks a study file."""
    schema, scenario, options = Study.model_json_schema(), Scenario.model_json_schema(), options_schema()
    definitions = schema["$defs"] | scenario.pop("$defs", {}) | options.pop("$defs", {})

    generator = {"type": "string", "description": "Your own generator, as file.py:name"}
    keywords = scenario["properties"] | {"generator": generator}
    bundle = {"type": ["object", "null"], "properties": keywords}
    schema["properties"]["design"] |= {
        "properties": {name: _or(value, _list(value), _named(value)) for name, value in keywords.items()},
        # Any other factor has named levels, unless a generator of one's own takes it.
        "if": {"required": ["generator"]},
        "else": {"properties": dict.fromkeys(keywords, True), "additionalProperties": _named(bundle)},
    }

    fit = options["properties"]
    for name in RULE_KEYS:
        fit[name] = _or(fit[name], _list(fit[name]))
    fit["hierarchy"] = _or(fit["hierarchy"], {"const": "generating"})
    estimator = definitions["EstimatorEntry"]
    takes = {name: output.takes.model_json_schema() for name, output in OUTPUTS.items()}
    with_options = {"type": "object", "properties": takes, "additionalProperties": False}
    estimator["properties"]["outputs"]["items"] = _or({"enum": list(OUTPUTS)}, with_options)
    known = fit | dict.fromkeys(estimator["properties"], True)
    estimator |= {"if": {"required": ["function"]}, "else": {"properties": known, "additionalProperties": False}}
    return schema | {"$schema": "https://json-schema.org/draft/2020-12/schema", "$defs": definitions}


def _or(first: Schema, *others: Schema) -> Schema:
    return {"description": first.get("description", ""), "anyOf": [first, *others]}


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item, "minItems": 1}


def _named(level: Schema) -> Schema:
    return {"type": "object", "additionalProperties": level}
