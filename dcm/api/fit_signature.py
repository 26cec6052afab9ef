"""`dcm.fit` with a signature and a docstring that list every keyword.

Both are made when they are asked for, so they cost an import nothing and include a user's own estimators.
Editors run no code, and read `fit_stub.pyi` instead. `python -m dcm.api.fit_signature` writes it anew.
"""

import inspect
from collections.abc import Callable
from pathlib import Path
from textwrap import fill, indent
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Self, Union, get_args, get_origin

from dcm.api import fitting
from dcm.api.fit_keywords import SET_BY_AUTO, option_fields, option_help
from dcm.api.fit_result import Fit
from dcm.api.keyword_groups import grouped
from dcm.estimators.base import Estimator
from dcm.io.reading_keywords import READING_KEYWORDS

STUB = Path(__file__).with_name("fit_stub.pyi")
_INTRODUCTION = "These are the keywords. Parentheses give the defaults, after the methods to which they apply."
_STUB_TEXT = '''\
# Written by `python -m dcm.api.fit_signature`, for editors and type checkers. Do not edit it.
from typing import Any

from dcm.api.fit_result import Fit

def fit(
{parameters}
) -> Fit:
    """{doc}
    """
'''


class _Entry(NamedTuple):
    """One keyword of `dcm.fit`, as its signature and docstring show it."""

    annotation: Any
    default: Any
    text: str


def _scalars(annotation: Any) -> set[Any]:
    """Give the types that an annotation permits, other than None."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return set(map(type, parts))
    if origin in (Annotated, Union, UnionType):
        return set().union(*map(_scalars, parts[:1] if origin is Annotated else parts))
    return {annotation} - {type(None)}


def _annotation(kinds: set[Any]) -> Any:
    """Choose a keyword's annotation. It is Any for a value that may come as a list, a table or a file."""
    return next((kind | None for kind in (bool, int, float, str) if kinds == {kind}), Any)


def _entries() -> dict[str, dict[str, _Entry]]:
    """Give the keywords' entries, by heading and name."""
    # A flag's text names a column, for which Python also takes an array.
    entries = {
        name: _Entry(_annotation({keyword.flag_type} - {str}), None, keyword.help)
        for name, keyword in READING_KEYWORDS.items()
    }
    for name, fields in option_fields().items():
        first, *others = (field.default for field in fields.values())
        has_one_default = name in Estimator.model_fields.keys() - SET_BY_AUTO and all(own == first for own in others)
        entries[name] = _Entry(
            _annotation(set().union(*(_scalars(field.annotation) for field in fields.values()))),
            first if has_one_default else None,
            option_help(name, fields),
        )
    return grouped(entries)


def _bullet(name: str, text: str) -> str:
    return fill(f"- `{name}`: {text}", 116, subsequent_indent="  ", break_on_hyphens=False)


class _Described:
    """A function whose signature and docstring list the keywords that it takes as `**keywords`."""

    def __init__(self, function: Callable[..., Fit]) -> None:
        self.__wrapped__, self.__name__, self.__qualname__ = function, function.__name__, function.__name__

    def __call__(self, *arguments: Any, **keywords: Any) -> Fit:
        return self.__wrapped__(*arguments, **keywords)

    def __get__(self, instance: Any, owner: Any = None) -> Self:
        """Make this object a descriptor, which is how `help` recognises a function."""
        return self

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<function dcm.{self.__name__}>"

    @property
    def __signature__(self) -> inspect.Signature:
        written = inspect.signature(self.__wrapped__)
        responses, q, *running, rest = written.parameters.values()
        listed = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            for entries in _entries().values()
            for name, (annotation, default, _) in entries.items()
        ]
        by_name = {parameter.name: parameter for parameter in (responses, q, *listed, *running, rest)}
        return written.replace(parameters=list(by_name.values()))

    @property
    def __doc__(self) -> str:  # type: ignore[override]
        lists = (
            "\n".join([f"{heading}:", "", *(_bullet(name, entry.text) for name, entry in entries.items())])
            for heading, entries in _entries().items()
        )
        written, heading, examples = (inspect.getdoc(self.__wrapped__) or "").partition("\n\nExamples\n")
        return "\n\n".join([f"{written}\n\nNotes\n-----\n{_INTRODUCTION}", *lists]) + heading + examples


fit = _Described(fitting.fit)


def stub() -> str:
    """Give the text that `fit_stub.pyi` should hold."""
    responses, q, *keywords = (str(one).replace("'", '"') for one in inspect.signature(fit).parameters.values())
    parameters = "\n".join(f"    {line}," for line in (responses, q, "*", *keywords))
    return _STUB_TEXT.format(parameters=parameters, doc=indent(fit.__doc__, "    ").strip())


if __name__ == "__main__":
    STUB.write_text(stub(), "utf-8")
