"""This module turns a study file into a plan. Whatever is wrong with the file is found here, before any work starts."""

import itertools
import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from dcm.errors import InputError
from dcm.messages import suggestion
from dcm.simulation import Scenario
from dcm.study.measures import catalogue
from dcm.study.spec import fitters
from dcm.study.spec.factors import KEYWORDS, Design, Label, describe, matches
from dcm.study.spec.function_keys import FunctionKeys
from dcm.study.spec.keys_and_seeds import condition_key
from dcm.study.spec.plan import Cell, Condition, Plan, scenario_key
from dcm.study.spec.published_figures import read_published
from dcm.study.spec.study_keys import MAX_CELLS, MAX_FITS, RULE_KEYS, EstimatorEntry, Precision, Published, Study
from dcm.study.spec.study_source import StudyFile
from dcm.study.spec.yaml_text import SwitchWord
from dcm.study.store.replication_counts import with_decided_counts
from dcm.study.user_code.arguments import estimator_arguments
from dcm.study.user_code.functions import UserFunction

# The forecast assumes these sizes where a user's generator has no parameters of these names.
_USUAL_SIZES = {"k": 5, "n_items": 30, "n": 1000, "groups": 1}


def plan_study(path: str | Path, results: str | Path = "results", changes: dict[str, Any] | None = None) -> Plan:
    """Check a study file and return its plan. This runs none of the user's code, and writes nothing.

    The study's results lie in a folder of its name within `results`. `changes` replace top-level keys of the file.
    """
    return with_decided_counts(_Planner(StudyFile(path), changes or {}, Path(results).absolute()).plan())


class _Planner:
    """This checks one study file and builds its plan. Every error names the line that caused it."""

    def __init__(self, file: StudyFile, changes: dict[str, Any], results: Path) -> None:
        self.file = file
        self.source = file.path.absolute().parent
        with file.checking(keys=[*Study.model_fields, *Published.model_fields, *Precision.model_fields]):
            self.study = Study.model_validate(file.content | changes)
        file.check_read_as_typed(file.content | changes, self.study)
        self.folder = results / self.study.name
        self.design = Design(self.study.design, file)
        self.common = self.design.keywords_of(self.study.common, "common")
        self.keys = FunctionKeys(file.path, self.folder)
        self.find = cache(self._find)
        self._fitters: dict[str, list[fitters.KeyedFitter]] = {}

    def plan(self) -> Plan:
        """Build the study's plan. Where replications run until a target precision, it has their minimum number."""
        conditions = list(self._conditions())
        if not conditions:
            raise self.file.error(["exclude"], "no condition is left")
        by_estimator = [self._cells(label, entry, conditions) for label, entry in self.study.estimators.items()]
        cells = list(itertools.islice(itertools.chain(*by_estimator), MAX_CELLS + 1))
        if len(cells) > MAX_CELLS:
            raise self.file.error(["estimators"], f"conditions × estimators is above the limit of {MAX_CELLS:,}")
        rule = self.study.precision
        fits = sum(rule.max if rule and cell.is_open_ended else cell.replications for cell in cells)
        if not 0 < fits <= MAX_FITS:
            raise self.file.error(["replications"], f"a study may have 1 to {MAX_FITS:,} fits, not {fits:,}")
        measures = self._measures()
        plan = Plan(
            study=self.study,
            source=self.source,
            folder=self.folder,
            conditions=conditions,
            cells=cells,
            measures=measures,
            measure_versions={label: self.keys.of_measure(function) for label, function in measures.items()},
        )
        self._check_names(plan)
        return plan

    def _find(self, reference: str, *files: str) -> UserFunction:
        return UserFunction.find(reference, self.source, files)

    def _conditions(self) -> Iterator[Condition]:
        excluded = [self.design.selection(wanted, "exclude", i) for i, wanted in enumerate(self.study.exclude)]
        for labels, settings in self.design.combinations():
            if not any(matches(labels, selection) for selection in excluded):
                with self.file.checking("design", keys=KEYWORDS, within=f"with {describe(labels)}: "):
                    yield self._condition(labels, settings)

    def _condition(self, labels: dict[str, Label], settings: dict[str, Any]) -> Condition:
        """Return the condition whose levels have these labels and together set these keywords."""
        reference, scenario = settings.pop("generator", None), None
        fields: dict[str, Any]
        if reference is None:
            scenario = Scenario.model_validate(settings, context={"folder": self.source})
            self.file.check_read_as_typed(settings, scenario, "design")
            fields = self._scenario_fields(scenario) | {"settings": settings}
        else:
            fields = self._generator_fields(self.find(str(reference)), settings)
        condition = Condition(
            factors=labels, shares_seeds=bool(self.common), source=self.source, study_seed=self.study.seed, **fields
        )
        condition.__dict__["scenario"] = scenario
        return condition

    def _scenario_fields(self, scenario: Scenario) -> dict[str, Any]:
        """Return the sizes, identifying hash and seed of a condition whose data sets `dcm.simulate` draws."""
        seed = None
        if self.common:
            varying = self.common | ({"k", "n_items"} if self.common & {"q", "from_fit"} else set())
            shared = {name: value for name, value in scenario.fingerprint().items() if name not in varying}
            seed = condition_key(self.study.seed, ["common", shared])
        sizes = {name: getattr(scenario, name) for name in (*_USUAL_SIZES, "steps", "covariates", "occasions")}
        return sizes | {"key": scenario_key(self.study.seed, scenario, seed), "generator": None, "generator_seed": seed}

    def _generator_fields(self, generator: UserFunction, given: dict[str, Any]) -> dict[str, Any]:
        """Return the settings, guessed sizes, identifying hash and seed of a condition with a user's data generator."""
        generator.check_call(["seed", *given], [], "Add it to the design as a factor, or give it a default.")
        settings = _as_keywords(generator, given)
        shared = {name: value for name, value in settings.items() if name not in self.common}
        if "generator" in self.common:
            seed = condition_key(self.study.seed, ["common", shared])
        else:
            seed = self.keys.generator_seed(generator, self.study.seed, shared)
        version = self.keys.of_generator(generator, settings, seed, bool(self.common))
        sizes = {name: settings[name] if type(settings.get(name)) is int else n for name, n in _USUAL_SIZES.items()}
        return sizes | {
            "settings": settings,
            "key": version.key,
            "generator": generator,
            "generator_seed": seed,
            "version": version,
            "trusts_format1": self.keys.format1_code(generator, version, None) is not None,
        }

    def _cells(self, label: str, entry: EstimatorEntry, conditions: list[Condition]) -> Iterator[Cell]:
        """Yield an entry for this estimator in each condition and for each stopping rule, with overrides applied."""
        place = ("estimators", label)
        selections = [
            self.design.selection(override.where, *place, "overrides", i, "where")
            for i, override in enumerate(entry.overrides)
        ]
        for condition in conditions:
            options = dict(entry.model_extra or {})
            count = self.study.replications if entry.replications is None else entry.replications
            for override, selection in zip(entry.overrides, selections, strict=True):
                if matches(condition.factors, selection):
                    options |= override.model_extra or {}
                    count = count if override.replications is None else override.replications
            if count == 0:
                continue
            with self.file.checking(*place):
                keyed = self._keyed(label, options, condition)
            for suffix, key, fitter in keyed:
                yield Cell(
                    condition=condition,
                    estimator=label + suffix,
                    family=label,
                    key=key,
                    replications=count if isinstance(count, int) else count.min,
                    is_open_ended=not isinstance(count, int),
                    fitter=fitter,
                )

    def _keyed(self, label: str, options: dict[str, Any], condition: Condition) -> list[fitters.KeyedFitter]:
        """Return an estimator's checked settings in one condition, one for each stopping rule, each with its hash.

        The result is cached, so that conditions with the same settings are checked only once.
        """
        entry, scenario = self.study.estimators[label], condition.scenario
        if entry.function:
            if (memo := repr((label, options))) not in self._fitters:
                function = self.find(entry.function, *entry.files)
                by_position, by_name = estimator_arguments(function, options)
                supplied = ["seed", *function.positional[: len(by_position)], *by_name]
                function.check_call(options, supplied, "Add it to the estimator as a key, or give it a default.")
                keywords = _as_keywords(function, options)
                version = self.keys.of_estimator(function, keywords, entry.true_q)
                format1_code = self.keys.format1_code(function, version, keywords)
                self._fitters[memo] = [fitters.own_fitter(entry, keywords, function, version, format1_code)]
            return self._fitters[memo]
        options = fitters.with_generating(options, condition)
        sizes = (condition.size, scenario and scenario.q)
        if (memo := repr((label, options, sizes))) not in self._fitters:
            self._fitters[memo] = fitters.fitters_by_rule(
                entry,
                options,
                condition,
                self.study.keep_draws,
                lambda *both: self.file.check_read_as_typed(*both, "estimators", label),
            )
        return self._fitters[memo]

    def _measures(self) -> dict[str, UserFunction]:
        measures = {}
        for label, reference in self.study.measures.items():
            with self.file.checking("measures", label):
                function = measures[label] = self.find(reference)
                function.check_call([], function.positional[:2], "A measure gets only the fit and its data set.")
                if len(function.positional) < 2 and "*" not in function.positional:
                    raise InputError(f"{function.name}() must take two arguments, the fit and its data set.")
        return measures

    def _check_names(self, plan: Plan) -> None:
        """Refuse any name of an estimator, a factor, a measure or a file that the study does not have."""
        study = self.study
        try:
            study.report.check_factors([*study.design, *RULE_KEYS])
        except ValueError as error:
            raise self.file.error(["report", "tables"], str(error)) from error
        if len({(id(cell.condition), cell.estimator) for cell in plan.cells}) < len(plan.cells):
            raise self.file.error(["estimators"], "two estimators, or two stopping rules of one, have the same label")
        if study.baseline is not None and study.baseline not in plan.estimators:
            cause = f"{study.baseline!r} is not an estimator. {suggestion(study.baseline, plan.estimators)}"
            raise self.file.error(["baseline"], cause)
        for name in study.lead:
            self._check_measure(name, "lead")
        for name in study.target:
            self._check_measure(name, "target", name)
            if catalogue.describe(name).ideal not in (0, math.inf):
                raise self.file.error(["target", name], f"{name} is not a measure of which more, or less, is better")
        if study.target and any(condition.generator for condition in plan.conditions):
            raise self.file.error(["target"], "it needs the numbers of persons and items, which a generator hides")
        for name in study.precision.until if study.precision else ():
            self._check_measure(name, "replications", "until", name)
            if name in catalogue.EXTREMES:
                raise self.file.error(["replications", "until", name], f"{name} has no Monte Carlo SE")
        if study.published and not (self.source / study.published.file).is_file():
            raise self.file.error(["published", "file"], f"there is no file {study.published.file}")
        if study.published:
            read_published(plan)

    def _check_measure(self, name: str, *place: str) -> None:
        labels = list(self.study.measures)
        is_known = catalogue.is_built_in(name) or catalogue.own_labels(name, labels)
        may_be_any = any(entry.function for entry in self.study.estimators.values())
        if not is_known and not may_be_any:
            raise self.file.error(
                place, f"{name!r} is not a measure. {suggestion(name, [*catalogue.METRICS, *labels])}"
            )


def _as_keywords(function: UserFunction, keywords: dict[str, Any]) -> dict[str, Any]:
    """Convert values from the study file into the keywords that a user's function is called with.

    An unquoted yes, no, on or off is refused unless the parameter is a boolean, since NO may mean false or Norway.
    """

    def read(value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return {key: read(each, name) for key, each in value.items()}
        if isinstance(value, list):
            return [read(each, name) for each in value]
        if isinstance(value, SwitchWord) and name not in function.switches:
            raise InputError(f"{name}: {value} may be a switch or text. Write {str(value.value).lower()} or '{value}'.")
        return value.value if isinstance(value, SwitchWord) else float(value) if isinstance(value, float) else value

    return {name: read(value, name) for name, value in keywords.items()}
