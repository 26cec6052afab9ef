"""This module reads YAML as people mean it: names are text, a repeated key is an error, and no value is guessed."""

import re
from collections.abc import Callable
from typing import Any, NoReturn

import yaml

_TAG = "tag:yaml.org,2002:"
_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
_TEXT_KEYS = {"name", "description", "baseline", "lead", "common", "measures", "published"}


class SwitchWord(str):
    """This is an unquoted yes, no, on or off. It means true or false where a switch is expected, and is else text."""

    @property
    def value(self) -> bool:
        """This is true for the words yes and on, and false for no and off."""
        return _SWITCHES[self.lower()]


class DottedNumber(float):
    """This is a number such as 2.000, which may stand for two or for two thousand."""


class Loader(yaml.SafeLoader):
    """This loader knows only text, numbers, true and false, lists and mappings, and refuses what is ambiguous."""

    def construct_document(self, node: yaml.Node) -> Any:
        """Build the study file's values. Names and labels stay text as typed, even if they look like 1.10 or true."""
        return super().construct_document(_with_names_as_text(node, ()))

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Build a dict whose keys are text, and refuse a key that is repeated."""
        if not isinstance(node, yaml.MappingNode):
            _refuse(node, "expected `key: value` lines")
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                _refuse(
                    key, f"the key {key.value!r} is repeated" if isinstance(key.value, str) else "a key must be a name"
                )
            seen.add(key.value)
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep=deep) for key, value in node.value}

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list[Any]:
        """Build a list, and refuse entries such as 1,000 that may be one number or two."""
        values = super().construct_sequence(node, deep)
        pairs = list(zip(node.value, node.value[1:], strict=False))
        tight = [(a, b) for a, b in pairs if b.start_mark.index == a.end_mark.index + 1]
        for a, b in tight:
            digits = "{0,2}" if len(tight) < len(pairs) else "{0}"  # Some people type a list as [50,100].
            if re.fullmatch(rf"[1-9]\d{digits},\d\d\d", text := f"{a.value},{b.value}"):
                _refuse(a, f"{text} may be one number or two. Leave the comma out, or put a space after it")
        return values


def read_value(text: str) -> Any:
    """Return the value that this text would have if it stood without quotes in a study file."""
    loader = Loader("")
    return loader.construct_object(yaml.ScalarNode(loader.resolve(yaml.ScalarNode, text, (True, False)), text))


def _refuse(node: yaml.Node, problem: str) -> NoReturn:
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _with_names_as_text(node: yaml.Node, place: tuple[Any, ...], is_own: bool = False) -> yaml.Node:
    """Return a copy of a node in which names keep their spelling, be it 1.10 or true.

    `place` holds the keys that lead to the node, with None for a list. `is_own` says that a user's function gets it.
    """
    if isinstance(node, yaml.MappingNode):
        is_own = is_own or any(key.value in ("function", "generator") for key, _ in node.value if len(place) in (1, 2))
        pairs = [(key, _with_names_as_text(value, (*place, str(key.value)), is_own)) for key, value in node.value]
        return yaml.MappingNode(node.tag, pairs, node.start_mark, node.end_mark)
    if isinstance(node, yaml.SequenceNode):
        items = [_with_names_as_text(item, (*place, None), is_own) for item in node.value]
        return yaml.SequenceNode(node.tag, items, node.start_mark, node.end_mark)
    if node.tag in _SCALARS and _holds_a_name(place, is_own):
        return yaml.ScalarNode(f"{_TAG}str", node.value, node.start_mark, node.end_mark)
    return node


def _holds_a_name(place: tuple[Any, ...], is_own: bool) -> bool:
    match place:
        case ("exclude", None, _, *rest) | ("estimators", _, "overrides", None, "where", _, *rest):
            return rest in ([], [None])
        case ("estimators", _, "function" | "files", *_) | ("report", "names", _):
            return True
        case ("design" | "estimators", *rest):
            return not is_own and place[-1] is None and "hierarchy" in rest
    return bool(place) and place[0] in _TEXT_KEYS


def _checked(convert: Callable[[str], Any], kind: str) -> Callable[[Loader, yaml.Node], Any]:
    def construct(loader: Loader, node: Any) -> Any:
        try:
            return convert(loader.construct_scalar(node))
        except (ValueError, KeyError):
            _refuse(node, f"{node.value!r:.40} is not {kind}")

    return construct


def _number(text: str) -> float:
    return DottedNumber(text) if re.fullmatch(r"[1-9]\d{0,2}\.000", text) else float(text)


def _truth(text: str) -> bool:
    return ({"true": True, "false": False} | _SWITCHES)[text.lower()]


# This says how each kind of scalar is written and read. A number with a leading zero stays text.
_SCALARS = {
    f"{_TAG}int": (r"[-+]?(0|[1-9][0-9_]{0,30})", _checked(lambda text: int(text.replace("_", "")), "a whole number")),
    f"{_TAG}float": (r"[-+]?(?!0\d)(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", _checked(_number, "a number")),
    f"{_TAG}bool": ("true|True|TRUE|false|False|FALSE", _checked(_truth, "true or false")),
    "switch": ("yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF", _checked(SwitchWord, "yes or no")),
}
Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag in (f"{_TAG}null", f"{_TAG}merge")]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
Loader.yaml_constructors = {
    tag: construct
    for tag, construct in yaml.SafeLoader.yaml_constructors.items()
    if tag is None or tag.removeprefix(_TAG) in ("null", "str", "seq", "map")
}
for _tag, (_pattern, _construct) in _SCALARS.items():
    Loader.add_implicit_resolver(_tag, re.compile(f"(?:{_pattern})$"), None)
    Loader.add_constructor(_tag, _construct)
