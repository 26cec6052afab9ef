"""This module crosses a study's factors into combinations of levels."""

import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dcm.messages import listing, suggestion
from dcm.simulation import Scenario
from dcm.simulation.calibration import TABLES
from dcm.simulation.values import is_distribution
from dcm.study.results import COLUMNS, WITH_FACTORS
from dcm.study.spec.study_keys import MAX_CONDITIONS
from dcm.study.spec.study_source import StudyFile
from dcm.study.spec.yaml_text import DottedNumber, SwitchWord, read_value

Label = bool | int | float | str

KEYWORDS = (*Scenario.model_fields, "generator")

# The result files have these columns, which a factor's column would collide with.
_RESERVED = {"condition", "condition_key", "estimator"}.union(*(COLUMNS[name] for name in WITH_FACTORS))


@dataclass(frozen=True)
class Level:
    """A level of a design factor has a label, and sets one or more keywords of the function that draws the data."""

    label: Label
    settings: dict[str, Any]


class Design:
    """This holds the levels of each factor under the study file's key `design`."""

    def __init__(self, factors: dict[str, Any], file: StudyFile) -> None:
        self._file = file
        self.levels = {name: self._levels(name, value) for name, value in factors.items()}
        if math.prod(map(len, self.levels.values())) > MAX_CONDITIONS:
            raise file.error(["design"], f"the lists cross to more than {MAX_CONDITIONS:,} conditions, the limit")

    def combinations(self) -> Iterator[tuple[dict[str, Label], dict[str, Any]]]:
        """Yield for each combination of the factors' levels its label by factor, and the keywords that it sets."""
        for chosen in itertools.product(*self.levels.values()):
            settings: dict[str, Any] = {}
            for name, level in zip(self.levels, chosen, strict=True):
                if twice := settings.keys() & level.settings.keys():
                    raise self._file.error(["design", name], f"{min(twice)} is already set by another factor")
                settings |= level.settings
            yield {name: level.label for name, level in zip(self.levels, chosen, strict=True)}, settings

    def keywords_of(self, factors: list[str], *place: Any) -> set[str]:
        """Check that these names are factors of the design, and return all the keywords that their levels set.

        `place` holds the keys that lead to the names in the study file, for an error message.
        """
        for name in factors:
            if name not in self.levels:
                raise self._file.error(place, f"{name!r} is not a factor. {suggestion(name, list(self.levels))}")
        return {keyword for name in factors for level in self.levels[name] for keyword in level.settings}

    def selection(self, wanted: dict[str, Any], *place: Any) -> dict[str, list[Label]]:
        """Check that `wanted` names factors and some of their levels, and return the labels of those levels."""
        selected: dict[str, list[Label]] = {}
        for name, values in wanted.items():
            self.keywords_of([name], *place, name)
            labels = [level.label for level in self.levels[name]]
            selected[name] = []
            for value in values if isinstance(values, list) else [values]:
                read = read_value(value) if isinstance(value, str) else value
                matching = [x for x in labels if x == value] or [x for x in labels if _is_level(x, read)]
                if not matching:
                    cause = f"{name} has no level {read!r}. Its levels are {listing([_text(x) for x in labels])}"
                    raise self._file.error([*place, name], cause)
                selected[name] += matching
        return selected

    def _levels(self, name: str, value: Any) -> list[Level]:
        """Return a factor's levels from its value in the study file, which is a list, named levels or one value."""
        place = ["design", name]
        if name in _RESERVED:
            raise self._file.error(place, f"{name!r} is a column of the results, and cannot be a factor")
        if isinstance(value, dict) and not is_distribution(value):
            has_bundles = _has_bundles(name, value)
            levels = [
                Level(label, (content or {}) if has_bundles and isinstance(content, dict | None) else {name: content})
                for label, content in value.items()
            ]
        else:
            values = value if isinstance(value, list) else [value]
            # A column of the results has one type.
            plain = all(type(x) in (int, float, DottedNumber) for x in values) or all(type(x) is bool for x in values)
            levels = [Level(x if plain else _text(x), {name: x}) for x in values]
        if not levels:
            raise self._file.error(place, "a factor needs at least one level")
        if len({level.label for level in levels}) < len(levels):
            raise self._file.error(place, "a level is listed twice")
        return levels


def matches(labels: dict[str, Label], selection: dict[str, list[Label]]) -> bool:
    """Say whether a condition with these labels has one of the selected levels of each selected factor."""
    return all(labels[name] in selected for name, selected in selection.items())


def describe(labels: dict[str, Label]) -> str:
    """Return a condition's levels as text, such as "model=dina, n=500"."""
    return ", ".join(f"{name}={label}" for name, label in labels.items())


def _is_level(label: Label, value: Any) -> bool:
    value = value.value if isinstance(value, SwitchWord) and isinstance(label, bool) else value
    return (label == value and isinstance(label, bool) == isinstance(value, bool)) or _text(label) == _text(value)


def _has_bundles(factor: str, levels: dict[Any, Any]) -> bool:
    """Say whether a factor's levels are mappings of keywords to values, rather than values of the factor itself.

    They are where the factor is no keyword of the data generator, or where a level is a mapping that could be no value
    of that keyword. So a factor of the user's own may share its name with a keyword, such as `form`.
    """
    mappings = [content for content in levels.values() if isinstance(content, dict) and not is_distribution(content)]
    return factor not in KEYWORDS or (bool(mappings) and factor not in ("q", *TABLES))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
