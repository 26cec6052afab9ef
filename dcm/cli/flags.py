"""The flags that mirror the keywords of `dcm.fit`. They follow from the estimators' fields and the reading keywords."""

import inspect
import re
from collections.abc import Callable, Iterable
from functools import cache, wraps
from itertools import pairwise
from typing import Annotated, Any, get_args

import typer

from dcm.api.keyword_groups import OF_SOME_METHODS, grouped
from dcm.errors import InputError
from dcm.io.reading_keywords import READING_KEYWORDS, Keyword

Command = Callable[..., None]

FLAG_SETS = ("Data", "Model", "Estimation", OF_SOME_METHODS)  # A command takes its flags in these sets.

# Options that the command line spells in a way of its own.
_SPELT = {
    "fixed": Keyword(list[str], "A saved model or a table, whose items keep their values. Repeat it for more."),
    "hierarchy": Keyword(list[str], "PREREQUISITE:DEPENDENT, or a chain A1:A2:A3. Repeat it for more."),
    "tied": Keyword(list[str], "Items that share their probabilities, as in I1:I9. Repeat it for more."),
    "prior": Keyword(tuple[float, float], "a and b of a Beta prior on every success probability."),
    "cuts": Keyword(list[str], "The share of right answers from which a person is a master: 0.7, or A1=0.7,A2=0.6."),
    "prior_for": Keyword(list[str], "A Beta prior by kind or item: guess=5,25 or I3=2,2 or I3:slip=5,25. Repeat it."),
}
_RUNNING = {
    "threads": Keyword(int, "Cores for one large fit; all by default."),
    "workers": Keyword(int, "Spread starts or chains over this many processes."),
    "client": Keyword(str, "Spread them over the Dask cluster of this scheduler file."),
}


def _leaves(annotation: Any) -> list[Any]:
    """List the plain types that occur anywhere in an annotation."""
    return [leaf for part in get_args(annotation) for leaf in _leaves(part)] or [annotation]


def _flag_type(fields: dict[str, Any]) -> type:
    """Choose the type of an option's flag, from the option's field in each method that has it."""
    kinds = [leaf for field in fields.values() for leaf in _leaves(field.annotation)]
    return next((kind for kind in (bool, int, float) if kind in kinds), str)


@cache
def _flag_sets() -> dict[str, dict[str, Keyword]]:
    """Return the command line's flags by name, in sets such as "Data", "Model" and "Estimation".

    They have no defaults, since a flag that is not given is not passed on.
    """
    from dcm.api.fit_keywords import option_fields, option_help
    from dcm.estimators.base import Estimator
    from dcm.model.options import ModelOptions

    flags = {name: Keyword(_flag_type(fields), option_help(name, fields)) for name, fields in option_fields().items()}
    return {
        "Data": {
            name: Keyword(kind, f"{text} Join them by commas." if kind == list[str] else text)
            for name, (kind, text) in READING_KEYWORDS.items()
        },
        "Model": {name: flags[name] for name in (*ModelOptions.model_fields, "drift", "latent")} | _SPELT,
        "Estimation": {"method": flags["method"], "seed": flags["seed"]} | _RUNNING,
        OF_SOME_METHODS: {name: flag for name, flag in flags.items() if name not in {*Estimator.model_fields, *_SPELT}},
    }


def panels() -> dict[str, dict[str, Keyword]]:
    """List the flags of each panel of `--help`."""
    return grouped({name: flag for flags in _flag_sets().values() for name, flag in flags.items()})


def _flags(wanted: Iterable[str], methods: Iterable[str], without: Iterable[str]) -> list[inspect.Parameter]:
    """Declare the flags of the `wanted` sets and of the `methods`, except those named in `without`."""
    from dcm.estimators.registry import named

    taken = {name for method in methods for name in named(method).model_fields}
    taken |= {name for one in wanted for name in _flag_sets()[one]}
    return [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, typer.Option(help=text, rich_help_panel=panel, show_default=False)],
        )
        for panel, keywords in panels().items()
        for name, (kind, text) in keywords.items()
        if name in taken and name not in without
    ]


def with_flags(*wanted: str, methods: Iterable[str] = (), without: Iterable[str] = ()) -> Callable[[Command], Command]:
    """Give a command these sets of flags, and these methods' options. Its `**keywords` get those that were given.

    The estimators take a moment to load, so a command has its flags only once its `add_flags` has been called.
    """

    def decorate(command: Command) -> Command:
        @wraps(command, assigned=("__name__", "__doc__"))
        def run(**given: Any) -> None:
            keywords = {name: _keyword(name, value) for name, value in given.items() if value is not None}
            if "prior_for" in keywords:
                keywords["prior"] = _priors(keywords.pop("prior_for"), keywords.get("prior"))
            command(**keywords)

        def declare(flags: list[inspect.Parameter]) -> None:
            parameters = [*list(inspect.signature(command).parameters.values())[:-1], *flags]
            run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
            run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}

        declare([])
        run.add_flags = lambda: declare(_flags(wanted, methods, without))  # type: ignore[attr-defined]
        return run

    return decorate


def split_commas(values: Iterable[str]) -> list[str]:
    """Give the parts of a flag's values, whether the flag was repeated or they were joined by commas."""
    return [part.strip() for value in values for part in value.split(",")]


def _keyword(name: str, value: Any) -> Any:
    """Turn the value of a flag into that of the keyword of `dcm.fit`."""
    if name == "model" and "," in value:
        return split_commas([value])
    if name in READING_KEYWORDS and isinstance(value, list):
        return split_commas(value)
    if name == "hierarchy":
        return [
            pair for chain in split_commas(value) for pair in pairwise(_chain(name, chain, "PREREQUISITE:DEPENDENT"))
        ]
    if name == "tied":
        return [_chain(name, chain, "ITEM:ITEM") for chain in split_commas(value)]
    return _cuts(split_commas(value)) if name == "cuts" else value


def _cuts(parts: list[str]) -> Any:
    """Build the keyword `cuts` from one number, from a number for each attribute, or from pairs such as A1=0.7."""
    pairs = [part.rpartition("=") for part in parts]
    if not any(sign for _, sign, _ in pairs):
        return parts[0] if len(parts) == 1 else parts
    if not all(name for name, _, _ in pairs):
        raise InputError(f"--cuts: expected 0.7, or A1=0.7,A2=0.6 with a name for each, not {','.join(parts)!r}.")
    return {name.strip(): cut for name, _, cut in pairs}


def _chain(flag: str, chain: str, form: str) -> list[str]:
    names = re.split(r"\s*(?:->|>|:)\s*", chain)
    if len(names) < 2:
        raise InputError(f"--{flag}: expected {form}, not {chain!r}.")
    return names


def _priors(rules: list[str], common: Any) -> dict[str, Any]:
    """Build the keyword `prior` from the `rules` of --prior-for, and the `common` pair of --prior if there is one."""
    from dcm.model.items.priors import KINDS

    priors: dict[str, Any] = {} if common is None else dict.fromkeys(KINDS, common)
    for rule in rules:
        if not (match := re.fullmatch(rf"(.+?)(?::({'|'.join(KINDS)}))?=([\d.]+), *([\d.]+)", rule.strip())):
            raise InputError(f"--prior-for: expected guess=5,25 or ITEM=2,2 or ITEM:slip=5,25, not {rule!r}.")
        name, kind, *shapes = match.groups()
        earlier = priors.get(name, {})
        by_kind = earlier if isinstance(earlier, dict) else dict.fromkeys(KINDS, earlier)
        priors[name] = by_kind | {kind: shapes} if kind else shapes
    return priors
