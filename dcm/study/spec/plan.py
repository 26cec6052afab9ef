"""A plan is a checked study that has been spelt out: its conditions, and a cell for each estimator in each of them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from dcm.estimators.base import Size
from dcm.simulation import Scenario
from dcm.study.spec.factors import Label
from dcm.study.spec.keys_and_seeds import FORMAT_VERSION, condition_key, derive_seed
from dcm.study.spec.study_keys import Study
from dcm.study.user_code.functions import UserFunction, edited
from dcm.study.user_code.versions import Version


class Condition(BaseModel):
    """A condition is one combination of the design's levels. With a user's generator, its sizes are only guesses."""

    key: str  # This is a digest of all that decides the data sets, and names their folder in the store.
    generator_seed: str | None = None  # The seeds are derived from this where they are not derived from `key`.
    shares_seeds: bool = False  # This is true where the study has `common` factors.
    factors: dict[str, Label]
    settings: dict[str, Any]
    generator: UserFunction | None
    version: Version | None = None  # This is the version of the user's generator.
    trusts_format1: bool = True  # If not, the rows that dcm 0.1 stored for the user's generator are ignored.
    source: Path
    study_seed: int
    k: int
    n_items: int
    n: int
    groups: int = 1
    steps: int = 1
    covariates: int = 0
    occasions: int = 1

    @cached_property
    def scenario(self) -> Scenario | None:
        """This holds the checked keywords of `dcm.simulate`, and is None under a user's generator."""
        if self.generator:
            return None
        scenario = Scenario.model_validate(self.settings, context={"folder": self.source})
        if scenario_key(self.study_seed, scenario, self.generator_seed) != self.key:
            raise edited("A file that the design names")
        return scenario

    @property
    def size(self) -> Size:
        """This is the size of one data set, from which estimators forecast their cost."""
        k, n_items = self.k * self.occasions, self.n_items * self.steps * self.occasions
        return Size(k, self.n, n_items, self.groups, self.covariates, has_linked_attributes=self.occasions > 1)

    @property
    def seed_key(self) -> str:
        """The seeds of all the condition's data sets are derived from this text."""
        return self.generator_seed or self.key

    def seed(self, replication: int) -> int:
        """Return the seed from which this condition's data set is drawn in the given replication."""
        return derive_seed(self.seed_key, replication)

    def earlier_versions(self) -> list[Condition]:
        """Return copies of this condition that point to the data sets stored before recent edits of its generator."""
        keys = self.version.earlier if self.version else ()
        return [self.model_copy(update={"key": key, "trusts_format1": False}) for key in keys]


class Fitter(BaseModel):
    """A fitter is one way to fit a data set: `dcm.fit` or a user's function, with the keywords in `options`."""

    options: dict[str, Any]
    function: UserFunction | None
    version: Version | None = None  # This is the version of the user's function.
    format1_code: str | None = None  # dcm 0.1 made the key of the user's function from this digest.
    outputs: tuple[str, ...]
    true_q: bool
    learn: str | None = None
    keeps_draws: bool = True
    revisions: dict[str, int] = {}  # For each of dcm's estimators that it runs, this number changes with its results.


class Cell(BaseModel):
    """A cell is one estimator in one condition.

    `family` is the estimator's label in the study file. Where that lists stopping rules, `estimator` adds the rule.
    """

    condition: Condition
    estimator: str
    family: str
    key: str
    replications: int
    fitter: Fitter
    is_open_ended: bool = False  # If so, the study's `until` decides `replications`.

    def seed(self, replication: int) -> int:
        """Return the seed with which this estimator fits the data set of the given replication."""
        return derive_seed(self.condition.seed(replication), self.fitter.options.get("seed"))


class Plan(BaseModel):
    """This is a checked study with all its conditions, and in `cells` every pair of a condition and an estimator.

    `source` is the study file's folder, and `folder` that of the results.
    """

    format: int = FORMAT_VERSION
    study: Study
    source: Path
    folder: Path
    conditions: list[Condition]
    cells: list[Cell]
    measures: dict[str, UserFunction]
    measure_versions: dict[str, Version] = {}

    @property
    def factors(self) -> list[str]:
        """These are the names of the design's factors."""
        return list(self.study.design)

    @property
    def estimators(self) -> list[str]:
        """These are the estimators' labels, with one for each listed stopping rule."""
        return list(dict.fromkeys(cell.estimator for cell in self.cells))

    def cells_by_condition(self) -> list[list[Cell]]:
        """Group the study's pairs of condition and estimator by condition, in the order of `conditions`."""
        cells: dict[tuple[Label, ...], list[Cell]] = {tuple(x.factors.values()): [] for x in self.conditions}
        for cell in self.cells:
            cells[tuple(cell.condition.factors.values())].append(cell)
        return list(cells.values())

    def user_functions(self) -> Iterator[tuple[UserFunction, Version | None]]:
        """Yield a user's generator, estimator or measure each time the study uses it, with the state of its files.

        That state is None in plans that an earlier dcm saved.
        """
        yield from ((x.generator, x.version) for x in self.conditions if x.generator)
        yield from ((x.fitter.function, x.fitter.version) for x in self.cells if x.fitter.function)
        yield from ((function, self.measure_versions.get(label)) for label, function in self.measures.items())

    def user_files(self) -> list[Path]:
        """Return the files of all users' functions, with their modules and the input files that they name."""
        files: set[Path] = set()
        for function, version in self.user_functions():
            files.update(function.own_files, (self.source / name for name in (version.inputs if version else ())))
        return sorted(files)

    def moved(self, source: Path, folder: Path) -> Self:
        """Return this plan for a study whose files now lie in `source`, and whose results lie in `folder`."""

        def rerooted(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: rerooted(each) for name, each in value.items()}
            if isinstance(value, list | tuple):
                return type(value)(map(rerooted, value))
            if isinstance(value, Path) and value.is_relative_to(self.source):
                return source / value.relative_to(self.source)
            return value

        plan = self.model_validate(rerooted(self.model_dump()) | {"folder": folder})
        for _, version in plan.user_functions():
            if version:
                version.folder = folder.joinpath(*version.folder.parts[-4:])
        return plan

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Return the plan from which the result files in `folder` were made."""
        plan = cls.model_validate_json((Path(folder) / "plan.json").read_bytes())
        return plan.model_copy(update={"folder": Path(folder)})


def scenario_key(study_seed: int, scenario: Scenario, common_seed: str | None) -> str:
    """Return the hash that identifies the data sets which `dcm.simulate` draws with the settings in `scenario`.

    `common_seed` is given where several conditions share their random numbers, and then changes the hash.
    """
    return condition_key(study_seed, [scenario.fingerprint(), common_seed] if common_seed else scenario.fingerprint())
