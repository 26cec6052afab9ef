"""From a study file to a plan. Whatever is wrong with the file is found here, before any work starts."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from dcm.errors import InputError
from dcm.messages import suggestion
from dcm.simulation import Scenario
from dcm.study.measures import catalogue
from dcm.study.spec import fitters
from dcm.study.spec.factors import KEYWORDS, Design, Label, describe, matches
from dcm.study.spec.keys_and_seeds import digest
from dcm.study.spec.plan import Cell, Condition, Plan, condition_key
from dcm.study.spec.published_figures import read_published
from dcm.study.spec.study_keys import MAX_CELLS, MAX_FITS, EstimatorEntry, Precision, Published, Study
from dcm.study.spec.study_source import StudyFile
from dcm.study.spec.yaml_text import SwitchWord
from dcm.study.store.replication_counts import with_decided_counts
from dcm.study.user_code.functions import UserFunction
from dcm.study.user_code.ledger import Ledger

RULE_KEYS = fitters.RULE_KEYS

# What the forecast assumes of a user's generator that has no parameters of these names.
_USUAL_SIZES = {"k": 5, "n_items": 30, "n": 1000, "groups": 1}


def plan_study(path: str | Path, results: str | Path = "results", changes: dict[str, Any] | None = None) -> Plan:
    """Check a study file and spell it out. `changes` replace top-level keys of the file."""
    return with_decided_counts(_Planner(StudyFile(path), changes or {}, Path(results).absolute()).plan())


class _Planner:
    def __init__(self, file: StudyFile, changes: dict[str, Any], results: Path) -> None:
        self.file = file
        self.source = file.path.absolute().parent
        with file.checking(keys=[*Study.model_fields, *Published.model_fields, *Precision.model_fields]):
            self.study = Study.model_validate(file.content | changes)
        file.check_read_as_typed(file.content | changes, self.study)
        self.folder = results / self.study.name
        self.design = Design(self.study.design, file)
        self.find = cache(self._find)
        self._fitters: dict[str, list[fitters.KeyedFitter]] = {}

    def plan(self) -> Plan:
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
        keys = {label: digest([function.code, function.context]) for label, function in measures.items()}
        plan = Plan(
            study=self.study,
            source=self.source,
            folder=self.folder,
            conditions=conditions,
            cells=cells,
            measures=measures,
            measure_ledgers={label: Ledger.open(self.folder, key, self.source) for label, key in keys.items()},
        )
        self._check_names(plan)
        return plan

    def _find(self, reference: str, *files: str) -> UserFunction:
        function = UserFunction.find(reference, self.source, files)
        # Format 1 gave all functions the first module of a name that any of them imported.
        shares = any(len(self._modules.get(x.relative_to(function.path.parent), ())) > 1 for x in function.modules)
        return function.model_copy(update={"is_doubtful": True}) if shares else function

    @cached_property
    def _modules(self) -> dict[Path, set[bytes]]:
        """The contents of the modules that the study's functions import, by their names."""
        references = [entry.function for entry in self.study.estimators.values()]
        references += [level.settings.get("generator") for levels in self.design.levels.values() for level in levels]
        contents: dict[Path, set[bytes]] = {}
        for reference in {str(reference) for reference in references if reference}:
            with suppress(InputError):  # which is reported where the function is named
                function = UserFunction.find(reference, self.source)
                for path in function.modules:
                    contents.setdefault(path.relative_to(function.path.parent), set()).add(path.read_bytes())
        return contents

    def _conditions(self) -> Iterator[Condition]:
        excluded = [self.design.selection(wanted, "exclude", i) for i, wanted in enumerate(self.study.exclude)]
        for labels, settings in self.design.combinations():
            if not any(matches(labels, selection) for selection in excluded):
                with self.file.checking("design", keys=KEYWORDS, within=f"with {describe(labels)}: "):
                    yield self._condition(labels, settings)

    def _condition(self, labels: dict[str, Label], settings: dict[str, Any]) -> Condition:
        reference, scenario = settings.pop("generator", None), None
        fields: dict[str, Any]
        if reference is None:
            scenario = Scenario.model_validate(settings, context={"folder": self.source})
            self.file.check_read_as_typed(settings, scenario, "design")
            fields = {name: getattr(scenario, name) for name in (*_USUAL_SIZES, "steps", "covariates", "occasions")}
            fields |= {"key": condition_key(self.study.seed, scenario.fingerprint()), "generator": None}
        else:
            generator = self.find(str(reference))
            generator.check_keywords(["seed"])
            settings = _own_keywords(generator, settings)
            seed_key = condition_key(self.study.seed, [generator.code, settings])
            content = [seed_key, generator.context, fitters.own_revisions(generator, settings)]
            ledger = Ledger.open(self.folder, digest(content), self.source)
            fields = {
                name: settings[name] if type(settings.get(name)) is int else n for name, n in _USUAL_SIZES.items()
            }
            fields |= {"key": ledger.key, "generator": generator, "generator_seed": seed_key, "ledger": ledger}
        condition = Condition(
            factors=labels, settings=settings, source=self.source, study_seed=self.study.seed, **fields
        )
        condition.__dict__["scenario"] = scenario
        return condition

    def _cells(self, label: str, entry: EstimatorEntry, conditions: list[Condition]) -> Iterator[Cell]:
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
        entry, scenario = self.study.estimators[label], condition.scenario
        if entry.function:
            if (memo := repr((label, options))) not in self._fitters:
                function = self.find(entry.function, *entry.files)
                keywords = _own_keywords(function, options)
                self._fitters[memo] = [fitters.own_fitter(entry, keywords, function, self.folder, self.source)]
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
                measures[label] = self.find(reference)
        return measures

    def _check_names(self, plan: Plan) -> None:
        study = self.study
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
        is_known = catalogue.describe(name).topic != catalogue.OWN_TOPIC or catalogue.own_labels(name, labels)
        if not is_known and not any(entry.function for entry in self.study.estimators.values()):  # which may give any
            raise self.file.error(
                place, f"{name!r} is not a measure. {suggestion(name, [*catalogue.METRICS, *labels])}"
            )


def _own_keywords(function: UserFunction, keywords: dict[str, Any]) -> dict[str, Any]:
    """A function's parameters have no declared type that would tell whether NO is false or Norway."""

    def read(value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return {key: read(each, name) for key, each in value.items()}
        if isinstance(value, list):
            return [read(each, name) for each in value]
        if isinstance(value, SwitchWord) and name not in function.switches:
            raise InputError(f"{name}: {value} may be a switch or text. Write {str(value.value).lower()} or '{value}'.")
        return value.value if isinstance(value, SwitchWord) else float(value) if isinstance(value, float) else value

    function.check_keywords(keywords)
    return {name: read(value, name) for name, value in keywords.items()}
