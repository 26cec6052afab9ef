"""Turn the keywords of `dcm.fit` into a checked estimator. Importing this module loads no kernel."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dcm.arguments import fault_of
from dcm.errors import OptionError
from dcm.estimators.base import Estimator
from dcm.estimators.registry import DEFAULTS, estimators, named
from dcm.io.reading_keywords import READING_KEYWORDS
from dcm.model.options import plain

RUNNING_KEYWORDS = ("threads", "workers", "client", "progress")
SET_BY_AUTO = {"latent", "drift"}  # Their defaults depend on whether a method is named.
_READ_AS_VALUES = {"fixed", "start"}


def option_fields() -> dict[str, dict[str, Any]]:
    """Give, for each option, its pydantic field in every method that has it."""
    fields: dict[str, dict[str, Any]] = {}
    for method, kind in estimators().items():
        for name, field in kind.model_fields.items():
            fields.setdefault(name, {})[method] = field
    return fields


def option_help(name: str, fields: Mapping[str, Any]) -> str:
    """Describe an option, and name the methods that have it with their defaults. `fields` holds its field by method."""
    if name == "method":
        return f"auto (the default), {', '.join(fields)}."
    is_shared = name in Estimator.model_fields
    by_default: dict[str, list[str]] = {}
    for method, field in fields.items():
        default = field.get_default(call_default_factory=True)
        by_default.setdefault("" if default is None or default == () else str(default), []).append(method)
    defaults = [
        f"{', '.join([] if is_shared and len(methods) * 2 > len(fields) else methods)} {default}".strip()
        for default, methods in by_default.items()
    ]
    text = next((field.description for field in fields.values() if field.description), "")
    stated = "; ".join(filter(None, defaults))
    return f"{text} ({stated})" if stated and name not in SET_BY_AUTO else text


def options_schema() -> dict[str, Any]:
    """Give the JSON schema of the options of all methods together."""
    properties: dict[str, Any] = {}
    for kind in estimators().values():
        properties = kind.model_json_schema()["properties"] | properties
    for name in _READ_AS_VALUES:
        properties[name] = {"type": "string", "description": properties[name]["description"]}
    return {"properties": properties | {"method": {"enum": ["auto", *estimators()]}}}


def checked(keywords: Mapping[str, Any], folder: Path = Path()) -> Estimator:
    """Build the estimator that the keywords ask for. None stands for a default, and files are sought in `folder`."""
    given = {name: value for name, value in keywords.items() if value is not None}
    method = given["method"] = plain(str(given.get("method", "auto")))
    kinds = [named(name) for name in (DEFAULTS if method == "auto" else [method])]
    kind = next((kind for kind in kinds[:-1] if _takes(kind, given)), kinds[-1])
    fields = kind.model_fields
    for name in keywords.keys() - fields.keys():
        _check_harmless(name, given.pop(name, None), kind, method)
    if "latent" in fields and (method == "auto" or "cuts" in given):
        given.setdefault("latent", "auto")
    if method == "auto" and "fixed" in given:
        given.setdefault("drift", "free")
    for name in _READ_AS_VALUES & given.keys():
        from dcm.api.value_readers import read_values

        given[name] = read_values(given[name], name, folder)
    try:
        return kind(**given)
    except ValidationError as error:
        raise _explained(error, kind) from None


def _takes(kind: type[Estimator], given: dict[str, Any]) -> bool:
    """Tell whether an estimator has every given option, apart from other methods' options left at their defaults."""
    foreign = given.keys() - kind.model_fields.keys()
    return all(given[name] == field.default for name in foreign for field in option_fields().get(name, {}).values())


def used_by(method: str, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Drop from the keywords the options that only other methods have."""
    foreign = option_fields().keys() - named(method).model_fields.keys()
    return {name: value for name, value in keywords.items() if name not in foreign}


def _check_harmless(name: str, value: Any, kind: type[Estimator], method: str) -> None:
    """Refuse a misspelt keyword, and one that would have no effect under the method."""
    fields = option_fields()
    if name not in fields:
        raise OptionError(f"There is no option {name!r}. Did you mean {_nearest(name, fields)!r}?", name)
    defaults = [field.default for field in fields[name].values() if field.default is not None]
    if value is not None and (not defaults or any(value != default for default in defaults)):
        own = ", ".join(option for option in kind.model_fields if option not in Estimator.model_fields)
        chosen = f"{kind.name} (which these options select)" if method == "auto" else method
        cause = f"{name} has no effect under method {chosen}, only under {', '.join(fields[name])}. Leave it out."
        raise OptionError(f"{cause} This method's options are {own}." if own and method != "auto" else cause, name)


def _nearest(name: str, options: Iterable[str]) -> str:
    return get_close_matches(name, [*options, *READING_KEYWORDS, *RUNNING_KEYWORDS], 1, 0)[0]


def _explained(error: ValidationError, kind: type[Estimator]) -> OptionError:
    """Turn pydantic's findings into one sentence about the keyword at fault."""
    fault = fault_of(error)
    name = str(fault.place[0]) if fault.place else kind.name
    examples = getattr(kind.model_fields.get(name), "examples", None)
    cause = f"expected {examples[0]}, not {fault.wrong_type}" if examples and fault.wrong_type else fault.cause
    return OptionError(fault._replace(place=(name,), cause=cause).sentence(), name)
