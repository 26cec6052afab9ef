"""A checked study, spelt out: its conditions, and a cell for each estimator in each of them."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from dcm.estimators.base import Size
from dcm.simulation import Scenario
from dcm.study.spec.factors import Label
from dcm.study.spec.keys_and_seeds import FORMAT_VERSION, derive_seed, digest
from dcm.study.spec.study_keys import Study
from dcm.study.user_code.functions import UserFunction, edited
from dcm.study.user_code.ledger import Ledger


class Condition(BaseModel):
    """`key` is a digest of all that decides the data sets. With a user's generator the sizes are only guesses."""

    key: str
    generator_seed: str | None = (
        None  # what a generator's seeds come from: `key`, without the files it was seen to read
    )
    ledger: Ledger | None = None
    factors: dict[str, Label]
    settings: dict[str, Any]
    generator: UserFunction | None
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
        if self.generator:
            return None
        scenario = Scenario.model_validate(self.settings, context={"folder": self.source})
        if condition_key(self.study_seed, scenario.fingerprint()) != self.key:
            raise edited("A file that the design names")
        return scenario

    @property
    def size(self) -> Size:
        return Size(
            self.k * self.occasions,
            self.n,
            self.n_items * self.steps * self.occasions,
            self.groups,
            self.covariates,
            self.occasions,
        )

    @property
    def seed_key(self) -> str:
        return self.generator_seed or self.key

    def seed(self, replication: int) -> int:
        return derive_seed(self.seed_key, replication)


class Fitter(BaseModel):
    """One way to fit a data set: `dcm.fit` or a user's function, with these keywords."""

    options: dict[str, Any]
    function: UserFunction | None
    outputs: tuple[str, ...]
    true_q: bool
    learn: str | None = None
    keeps_draws: bool = True
    revisions: dict[str, int] = {}  # of the estimators of dcm that it runs
    ledger: Ledger | None = None


class Cell(BaseModel):
    """One estimator in one condition. `family` is the label in the study file, which may stand for several rules."""

    condition: Condition
    estimator: str
    family: str
    key: str
    replications: int
    fitter: Fitter
    is_open_ended: bool = False  # whether the study's precision decides `replications`

    def seed(self, replication: int) -> int:
        return derive_seed(self.condition.seed(replication), self.fitter.options.get("seed"))


class Plan(BaseModel):
    """`source` is the study file's folder, and `folder` that of the results."""

    format: int = FORMAT_VERSION
    study: Study
    source: Path
    folder: Path
    conditions: list[Condition]
    cells: list[Cell]
    measures: dict[str, UserFunction]
    measure_ledgers: dict[str, Ledger] = {}

    @property
    def factors(self) -> list[str]:
        return list(self.study.design)

    @property
    def estimators(self) -> list[str]:
        return list(dict.fromkeys(cell.estimator for cell in self.cells))

    def cells_by_condition(self) -> list[list[Cell]]:
        """A list for each condition, in their order."""
        cells: dict[tuple[Label, ...], list[Cell]] = {tuple(x.factors.values()): [] for x in self.conditions}
        for cell in self.cells:
            cells[tuple(cell.condition.factors.values())].append(cell)
        return list(cells.values())

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """The plan that the results in `folder` were aggregated by."""
        plan = cls.model_validate_json((Path(folder) / "plan.json").read_bytes())
        return plan.model_copy(update={"folder": Path(folder)})


def condition_key(study_seed: int, content: Any) -> str:
    return digest([study_seed, content])
