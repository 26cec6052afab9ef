"""Define what every estimator offers: its options, the models that it supports, its cost, its warm-up, and `run`."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_serializer

from dcm.data import QMatrix
from dcm.engines.posterior import mastery
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner
from dcm.engines.solution import Solution
from dcm.errors import InputError
from dcm.estimators.size import Size
from dcm.model.covariates import Covariates
from dcm.model.given_values import Values
from dcm.model.items.priors import PriorRule, prior_rules
from dcm.model.model import STRUCTURES, Model, build_model
from dcm.model.options import ModelOptions, plain
from dcm.model.population import Population

ESTIMATORS: dict[str, type[Estimator]] = {}  # the estimators whose modules have been imported so far (see registry)

_PERSONS_PER_CLASS = 25  # with fewer in a group, `auto` does not give each class a probability of its own


class Estimator(ModelOptions):
    """The base class of all estimation methods. Subclass it to add a method of your own.

    A subclass needs a `name` and a method `run`, and declares its own options as pydantic fields.
    `dcm.fit(method=name)` then finds it, checks its options, and builds every table from the `Solution` that `run`
    returns. The other methods and the class variables below have defaults, which a subclass may replace.

    Parameters
    ----------
    seed : int, default 0
        The seed of the starts and draws.
    **options
        The subclass's own options, and those of the model that `dcm.fit` describes, such as `model` and `attributes`.

    Attributes
    ----------
    name : str
        The value of `method` that chooses this estimator.
    revision : int
        Raise this number when the estimates change, so that studies keep old and new fits apart.
    maximises : bool
        Whether the estimates are a maximum of the exact likelihood, times any prior.
    has_likelihood : bool
        Whether the method assumes a likelihood. Errors, tests and accuracy all rest on one.
    learns_priors : bool
        Whether the items' priors are learnt from the test itself.
    takes_covariates : bool
        Whether it can fit attribute distributions that are regressions, which covariates need.
    needs_ordinary_items : bool
        Whether it assumes that mastery raises the chance of a 1 in every column, which is not so for a wrong option.
    own_prior : tuple of PriorRule
        The items' prior where the user's `prior` says nothing.

    Examples
    --------
    This estimator returns one of the random starts as it is.

    >>> import dcm
    >>> class Unmoved(dcm.Estimator):
    ...     name = "unmoved"
    ...     which_start: int = 0
    ...
    ...     def run(self, problem, runner):
    ...         return dcm.Solution(problem.start(self.which_start), converged=True, iterations=0)
    >>> data = dcm.simulate("k3", n=100, seed=1)
    >>> fit = dcm.fit(data.responses, data.q, method="unmoved", which_start=2)
    >>> fit.method, fit.iterations
    ('unmoved', 0)
    """

    name: ClassVar[str]
    revision: ClassVar[int] = 1
    maximises: ClassVar[bool] = False
    has_likelihood: ClassVar[bool] = True
    learns_priors: ClassVar[bool] = False
    takes_covariates: ClassVar[bool] = False
    needs_ordinary_items: ClassVar[bool] = False
    own_prior: ClassVar[tuple[PriorRule, ...]] = ()

    method: str = "auto"
    seed: int = Field(0, ge=0, description="The seed of the starts and draws.")
    drift: Annotated[Literal["free", "keep"], BeforeValidator(plain)] = Field(
        "keep",
        description="free, to estimate anew the fixed items that have drifted, or keep. "
        "It is free unless you name a method.",
    )

    @field_serializer("fixed", mode="wrap")
    def _fixed_as_written(self, fixed: Values | None, write: Callable[[Values | None], Any]) -> Any:
        """Serialise the option `fixed`, without its errors and other extras under drift="keep".

        Only the values then bear on the estimates, so the keys of a study's stored fits must depend on nothing else.
        """
        return write(fixed.bare() if fixed is not None and self.drift == "keep" else fixed)

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        """Register each subclass that has a name of its own. Two modules may not use the same name."""
        if "name" in vars(cls):
            if ESTIMATORS.get(cls.name, cls).__module__ != cls.__module__:
                raise InputError(f"{ESTIMATORS[cls.name].__module__} already has an estimator named {cls.name!r}.")
            ESTIMATORS[cls.name] = cls

    @abstractmethod
    def run(self, problem: Problem, runner: Runner) -> Solution:
        """Estimate the parameters. By now `resolved` has settled every option.

        Parameters
        ----------
        problem : Problem
            The `model`, the `responses`, and `start(number)` and `rng(purpose)`, which depend only on the seed.
        runner : Runner
            `runner.spread(function, items)` runs independent tasks, and `runner.tick(text)` reports progress.

        Returns
        -------
        Solution
        """

    def changed(self, **options: Any) -> Self:
        """Return a copy with other values for some options. The new values are not checked."""
        return self.model_copy(update=options)

    def as_method(self, kind: type[Estimator], **options: Any) -> Estimator:
        """Return an estimator of another kind, with these `options` and those that the user stated for this one.

        An option is left out if the other kind does not have it, or if its value is None.
        """
        stated = {name: getattr(self, name) for name in self.model_fields_set if name in kind.model_fields}
        return kind(**{name: value for name, value in (stated | options).items() if value is not None})

    def resolved(self, size: Size) -> Estimator:
        """Return the estimator with every automatic choice made for data of this size.

        This is where an estimator raises an InputError for what it cannot do, before any work has begun.
        """
        if self.drift == "free" and not self.has_likelihood:
            raise InputError(f"drift: method {self.name} has no likelihood, by which fixed items could be tested.")
        attributes = self.structure_for(size) if self.attributes == "auto" else self.attributes
        wants_regressions = self.takes_covariates and (size.n_covariates or size.has_linked_attributes)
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
        """Name the attribute distribution that `attributes="auto"` stands for at this size."""
        filled = size.k <= 3 or 0 < _PERSONS_PER_CLASS * size.classes <= size.n / size.n_groups
        return "saturated" if filled else "pairwise"

    def model_for(
        self, q: QMatrix, n_persons: int, groups: tuple[str, ...], covariates: Covariates | None = None
    ) -> Model:
        """Build the model that these options describe, for a Q-matrix and a sample's size, groups and covariates."""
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
        if self.needs_ordinary_items and not model.items.is_ordinary.all():
            raise InputError(
                f"Method {self.name} takes only right and wrong answers. For options, use method em or the default."
            )
        return replace(model, covariates=covariates) if covariates else model

    def model_like(self, other: Model, n_persons: int) -> Model:
        """Build this estimator's model for the Q-matrix, the groups and the covariates of another model."""
        return replace(
            self.model_for(other.q, n_persons, other.groups, other.covariates), group_codes=other.group_codes
        )

    def maximiser(self, size: Size) -> Estimator | None:
        """Return the estimator, if any, whose fit supplies this one's log-likelihood and likelihood tests."""
        return None

    def refit(self, problem: Problem, solution: Solution) -> Solution:
        """Fit a resample of the persons. `solution` is the fit of the whole sample, and may serve as a start."""
        return self.run(problem, Runner())

    def mastery(self, problem: Problem, solution: Solution) -> np.ndarray:
        """Return the (N, K) probabilities of mastery for the problem's persons, who need not be those of the fit."""
        model, points = problem.model, solution.points(problem.model)
        exact = self.maximises or mastery.exact_is_cheap(model.q, len(points))
        return mastery.mastery(
            problem, points, exact or any(map(model.structure.has_gaps, solution.parameters.attributes))
        )

    def population(self, model: Model, solution: Solution) -> Population:
        """Return the fitted distribution of profiles, from which the rates and class probabilities are reported."""
        listed = self.maximises or model.q.n_attributes <= model.structure.most_listed
        return Population(model, solution.points(model), listed, self.seed, rate_draws=solution.rates)

    def has_posterior(self, weighted: bool) -> bool:
        """Return whether errors can come from the trace, given whether the sample is weighted."""
        return False

    def notes(self, solution: Solution) -> list[str]:
        """Return the sentences that tell the user how the run ended, if that needs saying."""
        return solution.notes

    def prior_notes(self, model: Model) -> list[str]:
        """Return the sentences that tell the user which priors the fit assumed."""
        return model.structure.notes(sampled=not self.maximises) if self.has_likelihood else []

    def stopping(self) -> str:
        """Describe the stopping rule in a few words, which the summary shows after the number of iterations."""
        return ""

    def seconds(self, size: Size) -> float:
        """Forecast the CPU time of one fit roughly, so that a study can plan its jobs."""
        return 1000 * size.sweep_seconds

    def brief(self) -> Self:
        """Return a copy that stops after very few iterations, which is enough to call every kernel that it needs."""
        least = {"max_iterations": 4, "burn_in": 0, "kept": 4, "starts": 1, "restarts": 0}
        return self.changed(**{name: value for name, value in least.items() if name in type(self).model_fields})

    def warm_up(self, problem: Problem) -> None:
        """Compile or load this estimator's kernels by fitting a tiny problem, so that later fits need not wait."""
        solution = self.brief().run(problem, Runner())
        self.mastery(problem, solution)
