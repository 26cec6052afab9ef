"""What an estimator is: its own options, what it supports, its cost, its warm-up, and `run`."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from dcm.data import QMatrix
from dcm.engines.exact.em_run import EmRun, EmTasks
from dcm.engines.exact.stopping_rules import Criterion, Rule
from dcm.engines.posterior import mastery
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner, no_tick
from dcm.engines.solution import Solution
from dcm.errors import InputError
from dcm.estimators.option_types import Iterations, Tolerance
from dcm.estimators.size import Size, refuse_many_classes
from dcm.model.covariates import Covariates
from dcm.model.items.priors import PriorRule, prior_rules
from dcm.model.model import STRUCTURES, Model, build_model
from dcm.model.options import ModelOptions
from dcm.model.population import Population

ESTIMATORS: dict[str, type[Estimator]] = {}  # those whose classes exist so far; see registry

_PERSONS_PER_CLASS = 25


class Estimator(ModelOptions):
    """Subclass it with a `name`, your options as pydantic fields, and `run`. `dcm.fit(method=name)` then finds it."""

    name: ClassVar[str]
    revision: ClassVar[int] = 1  # raise it when the numbers change, so that studies keep old and new fits apart
    maximises: ClassVar[bool] = False  # the estimates are a maximum of the exact likelihood, with any prior
    has_likelihood: ClassVar[bool] = True  # errors, tests and accuracy all rest on one
    learns_priors: ClassVar[bool] = False
    takes_covariates: ClassVar[bool] = False  # it can fit regressions, which linked attributes use too
    own_prior: ClassVar[tuple[PriorRule, ...]] = ()  # where `prior` is silent

    method: str = "auto"
    seed: int = Field(0, ge=0, description="Of the starts and draws.")

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        if "name" in vars(cls):
            if ESTIMATORS.get(cls.name, cls).__module__ != cls.__module__:
                raise InputError(f"{ESTIMATORS[cls.name].__module__} already has an estimator named {cls.name!r}.")
            ESTIMATORS[cls.name] = cls

    @abstractmethod
    def run(self, problem: Problem, runner: Runner) -> Solution:
        """`problem` holds the model, the sample and the starts. The options are resolved."""

    def changed(self, **options: Any) -> Self:
        return self.model_copy(update=options)

    def as_method(self, kind: type[Estimator], **options: Any) -> Estimator:
        """Another estimator, with those of the stated options that it has too."""
        stated = {name: getattr(self, name) for name in self.model_fields_set if name in kind.model_fields}
        return kind(**{name: value for name, value in (stated | options).items() if value is not None})

    def resolved(self, size: Size) -> Estimator:
        """The estimator with every choice made. It refuses here, before any work, what it cannot do."""
        attributes = self.structure_for(size) if self.attributes == "auto" else self.attributes
        wants_regressions = self.takes_covariates and (
            size.n_covariates or size.n_occasions > 1 or size.has_linked_attributes
        )
        if self.attributes == "auto" and attributes == "saturated" and wants_regressions:
            attributes = "pairwise"
        if size.n_covariates and not (self.takes_covariates and STRUCTURES[attributes].takes_covariates):
            which = f"{attributes} attributes have" if self.takes_covariates else f"method {self.name} fits"
            raise InputError(
                f"covariates enter a regression for each attribute, and {which} no such regressions. "
                f"Leave out `{'attributes' if self.takes_covariates else 'method'}`, or give a category as `group`."
            )
        STRUCTURES[attributes].check_size(size.k, size.n_groups)
        return self.changed(method=self.name, attributes=attributes)

    def structure_for(self, size: Size) -> str:
        filled = size.k <= 3 or 0 < _PERSONS_PER_CLASS * size.classes <= size.n / size.n_groups
        return "saturated" if filled else "pairwise"

    def model_for(
        self, q: QMatrix, n_persons: int, groups: tuple[str, ...], covariates: Covariates | None = None
    ) -> Model:
        model = build_model(
            q,
            self.model,
            self.attributes,
            n_persons=n_persons,
            groups=groups,
            hierarchy=self.hierarchy,
            monotone=self.monotone,
            bound=self.bound,
            prior=self.own_prior + prior_rules(self.prior),
            fixed=self.fixed,
            tied=self.tied,
            learnt=self.learns_priors,
            covariates=covariates.names if covariates else (),
        )
        return replace(model, covariates=covariates) if covariates else model

    def model_like(self, other: Model, n_persons: int) -> Model:
        """This estimator's model for the Q, groups and covariates of another."""
        return replace(
            self.model_for(other.q, n_persons, other.groups, other.covariates), group_codes=other.group_codes
        )

    def maximiser(self, size: Size) -> Estimator | None:
        """Another estimator, whose fit gives this one's log-likelihood and likelihood tests."""
        return None

    def refit(self, problem: Problem, solution: Solution) -> Solution:
        """The fit of a resample, given that of the sample."""
        return self.run(problem, Runner())

    def mastery(self, problem: Problem, solution: Solution) -> np.ndarray:
        """(N, K) probabilities, for the fit's own persons or for new ones."""
        model, points = problem.model, solution.points(problem.model)
        exact = self.maximises or mastery.exact_is_cheap(model.q, len(points))
        return mastery.mastery(
            problem, points, exact or any(map(model.structure.has_gaps, solution.parameters.attributes))
        )

    def population(self, model: Model, solution: Solution) -> Population:
        listed = self.maximises or model.q.n_attributes <= model.structure.most_listed
        return Population(model, solution.points(model), listed, self.seed, rate_draws=solution.rates)

    def has_posterior(self, weighted: bool) -> bool:
        """Whether the spread of its trace is that of the estimates, so that errors can come from it."""
        return False

    def notes(self, solution: Solution) -> list[str]:
        """What a reader should know of how it ended."""
        return solution.notes

    def prior_notes(self, model: Model) -> list[str]:
        return model.structure.notes(sampled=not self.maximises) if self.has_likelihood else []

    def stopping(self) -> str:
        """How it stopped, in a few words for the summary."""
        return ""

    def seconds(self, size: Size) -> float:
        """A rough forecast of one fit's CPU time."""
        return 1000 * size.sweep_seconds

    def brief(self) -> Self:
        """Options under which a tiny fit soon meets every kernel that this one needs."""
        least = {"max_iterations": 4, "burn_in": 0, "kept": 4, "starts": 1, "restarts": 0}
        return self.changed(**{name: value for name, value in least.items() if name in type(self).model_fields})

    def warm_up(self, problem: Problem) -> None:
        """Compile or load the kernels, on a tiny problem."""
        solution = self.brief().run(problem, Runner())
        self.mastery(problem, solution)


class Climber(Estimator):
    """EM, whose one trajectory can serve several stopping rules."""

    maximises = takes_covariates = True

    criterion: Criterion = "comp"
    tolerance: Tolerance = 1e-8
    max_iterations: Iterations = 50_000
    accelerate: bool = Field(True, description="Extrapolate with SQUAREM.")

    @property
    def rule(self) -> Rule:
        return Rule(self.criterion, self.tolerance)

    def tasks(self, problem: Problem) -> EmTasks:
        return EmTasks(problem, self.max_iterations, self.accelerate)

    @abstractmethod
    def run_rules(self, problem: Problem, rules: Sequence[Rule], runner: Runner) -> dict[Rule, Solution]: ...

    def run(self, problem: Problem, runner: Runner) -> Solution:
        return self.run_rules(problem, [self.rule], runner)[self.rule]

    def resolved(self, size: Size) -> Estimator:
        refuse_many_classes(self.name, size)
        return super().resolved(size)

    def refit(self, problem: Problem, solution: Solution) -> Solution:
        return self.tasks(problem).from_point([self.rule], no_tick, solution.parameters)[self.rule]

    def notes(self, solution: Solution) -> list[str]:
        stopped = f"EM did not converge in {solution.iterations} iterations. Raise max_iterations."
        return solution.notes if solution.converged else [stopped, *solution.notes]

    def stopping(self) -> str:
        return f"rule {self.criterion}, tolerance {self.tolerance:g}"

    def seconds(self, size: Size) -> float:
        """Of one start."""
        return 500 * (7.5e-10 * size.cells + size.n * (5e-8 if size.n_covariates else 3e-10) * size.classes)

    def warm_up(self, problem: Problem) -> None:
        super().warm_up(problem)
        # Large data take the same steps one by one, from Python.
        run = EmRun(problem.model, problem.likelihood, problem.start(0), self.accelerate)
        run.iterate_in_python(np.zeros((1, 4)), 1)
