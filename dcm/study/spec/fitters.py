"""This module checks an estimator's keywords in one condition, and derives the hash that its fits are stored under."""

import itertools
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from dcm.api import fit_keywords
from dcm.arguments import fault_of
from dcm.errors import InputError
from dcm.estimators import registry
from dcm.estimators.base import Estimator
from dcm.model.options import plain
from dcm.study.measures import learning
from dcm.study.measures.outputs import OUTPUTS, spelt
from dcm.study.spec.keys_and_seeds import derive_seed, digest
from dcm.study.spec.plan import Condition, Fitter
from dcm.study.spec.study_keys import RULE_KEYS, EstimatorEntry
from dcm.study.user_code.functions import UserFunction
from dcm.study.user_code.named_files import file_digest
from dcm.study.user_code.versions import Version

# Under any `latent` but "binary", a fit also rests on the model of continuous skills and on the choice between the
# models. That part has a revision of its own, under this name. Raise it when the numbers of `dcm.degrees` change.
CONTINUOUS_SKILLS, CONTINUOUS_REVISION = "continuous", 1


class KeyedFitter(NamedTuple):
    """This holds an estimator's checked settings, with the hash (`key`) under which its fits are stored.

    `suffix` is the text that its stopping rule adds to its label.
    """

    suffix: str
    key: str
    fitter: Fitter


def revisions(methods: Iterable[str]) -> dict[str, int]:
    """Return the revision number of each estimator that one of these texts would choose as `dcm.fit`'s `method`.

    The number changes whenever the estimator's results do, so that older stored fits are computed again.
    """
    of_default = (*fit_keywords.DEFAULTS, CONTINUOUS_SKILLS)
    names = [name for text in methods for name in (of_default if plain(text) == "auto" else [plain(text)])]
    known = registry.estimators() if names else {}
    found = {name: _revision(known[name]) for name in names if name in known}
    return found | ({CONTINUOUS_SKILLS: CONTINUOUS_REVISION} if CONTINUOUS_SKILLS in names else {})


def check_revisions(fitter: Fitter) -> None:
    """Refuse to fit in a process whose estimators are not those that the run was planned with."""
    if fitter.function:
        is_same = own_revisions(fitter.function.methods, fitter.options) == fitter.revisions
    else:
        is_same = revisions([fit_keywords.checked(fitter.options).name, *fitter.revisions]) == fitter.revisions
    if not is_same:
        raise InputError("dcm, or an estimator, is not the same here as where this run began. Start the run again.")


def _revision(kind: type[Estimator]) -> int:
    """Return a number that changes with an estimator's results. For another package's, any edit of its file counts."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if kind.__module__.startswith("dcm.") or file is None:
        return kind.revision
    return derive_seed(kind.revision, file_digest(Path(file)))


def own_revisions(methods: Sequence[str], keywords: dict[str, Any]) -> dict[str, int]:
    """Return for each of dcm's estimators that a user's function may run a number that changes with its results.

    Their names are looked for in `methods`, which are strings from the function's code, and in its keywords.
    """
    passed_on = [value for value in keywords.values() if isinstance(value, str)] if "auto" in methods else []
    return revisions([*methods, *passed_on])


def own_fitter(
    entry: EstimatorEntry, options: dict[str, Any], function: UserFunction, version: Version, format1_code: str | None
) -> KeyedFitter:
    """Return the settings for running a user's function as an estimator, with the hash that names its stored fits."""
    if entry.learn:
        raise InputError("learn is for dcm's own estimators. Let your function return what dcm.learn_q gives.")
    used = own_revisions(function.methods, options)
    fields = {"options": options, "function": function, "version": version, "format1_code": format1_code}
    return KeyedFitter("", version.key, _fitter(entry, revisions=used, **fields))


def with_generating(options: dict[str, Any], condition: Condition) -> dict[str, Any]:
    """Fill in an estimator's options from the condition that generates the data.

    The generating item model becomes the default model, and `hierarchy: generating` becomes the true hierarchy.
    """
    scenario = condition.scenario
    options = ({"model": scenario.item_models} if scenario else {}) | options
    if options.get("hierarchy") == "generating":
        if scenario is None:
            raise InputError("hierarchy: generating cannot be used with your own generator. List the pairs.")
        options["hierarchy"] = scenario.hierarchy
        if not scenario.hierarchy:
            del options["hierarchy"]
    return options


def fitters_by_rule(
    entry: EstimatorEntry,
    options: dict[str, Any],
    condition: Condition,
    keeps_draws: bool,
    check: Callable[[Any, Any], None],
) -> list[KeyedFitter]:
    """Check the options of one of dcm's estimators, and return its settings for each stopping rule that they list.

    `check` is called with the options before and after validation.

    `keeps_draws` says whether a sampler's draws are stored with each fit.
    """
    listed = {name: options[name] for name in RULE_KEYS if isinstance(options.get(name), list)}
    fitters = []
    for values in itertools.product(*listed.values()):
        rule = options | dict(zip(listed, values, strict=True))
        checked = fit_keywords.checked(rule, condition.source)
        check(rule, checked)
        _check_against(checked, condition)
        stated = checked.model_dump(mode="json", exclude_unset=True)
        parts = [checked.name, checked.resolved(condition.size).name]  # One estimator may hand over to another.
        used = revisions(parts if getattr(checked, "latent", "binary") == "binary" else [*parts, CONTINUOUS_SKILLS])
        # pydantic writes a field that has a serialiser even at its default, which would change every stored key.
        idle = {"method", "fixed"} if checked.fixed is None else {"method"}
        content = checked.model_dump(mode="json", exclude_defaults=True, exclude=idle)
        # Naming the default model differs from fitting the generating one, and `seed: 0` from no seed.
        content |= {name: stated.get(name) for name in ("model", "seed")}
        content |= {"learn": [entry.learn, learning.REVISION]} if entry.learn else {}
        fitter = _fitter(entry, options=stated, function=None, revisions=used, keeps_draws=keeps_draws)
        suffix = "".join(f" {stated[name]}" for name in listed)
        fitters.append(KeyedFitter(suffix, digest([content, entry.true_q, used]), fitter))
    if not fitters:
        raise InputError("a list of criteria or tolerances cannot be empty.")
    return fitters


def _fitter(entry: EstimatorEntry, **fields: Any) -> Fitter:
    return Fitter(outputs=_outputs(entry.outputs), true_q=entry.true_q, learn=entry.learn, **fields)


def _outputs(listed: list[Any]) -> tuple[str, ...]:
    """Check the follow-up analyses that an estimator lists under `outputs`, and return each, with options, as text."""
    chosen: dict[str, str] = {}
    for each in listed:
        for name, given in each.items() if isinstance(each, dict) else [(str(each), None)]:
            if not isinstance(given, dict | None):
                raise InputError(f"outputs: {name} takes options by name, as in {{se: {{information: sandwich}}}}.")
            try:
                text = spelt(name, given or {})
            except ValidationError as error:
                raise InputError(fault_of(error, OUTPUTS[name].takes.model_fields).sentence("outputs", name)) from error
            if chosen.setdefault(name, text) != text:
                raise InputError(f"outputs: {name} is listed twice. Give each choice an estimator; they share fits.")
    return tuple(sorted(chosen.values()))


def _check_against(options: Estimator, condition: Condition) -> None:
    """Refuse item models or a hierarchy that do not suit the condition's Q."""
    scenario = condition.scenario
    if scenario and not isinstance(options.model, str) and len(options.model) != condition.n_items:
        raise InputError(
            f"model takes one name, or one for each of {condition.n_items} items, not {len(options.model)}. "
            "To compare models, give each an estimator of its own."
        )
    if scenario and scenario.fixed_q is not None:
        scenario.fixed_q.coding.prerequisites(options.hierarchy)
