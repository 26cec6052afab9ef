"""Estimates beside the persons whom they were fitted to. Whatever costs time is computed once, when first needed."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from math import isnan

import numpy as np

from dcm.api.error_sources import ErrorSources
from dcm.api.parts.estimates import Estimates
from dcm.api.parts.link import AnchorLink
from dcm.data import Responses
from dcm.degrees import row_checks
from dcm.degrees.choice import Degrees, Request, degrees_of
from dcm.degrees.person_results import Scorer
from dcm.degrees.rivals import Rivals, examinees_of
from dcm.discovery import q_validation
from dcm.engines import counted_persons
from dcm.engines.counted_persons import thinned_rows
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner
from dcm.engines.sampling.path_sampling import loglik_at
from dcm.engines.survey_design import SamplingDesign, design_of
from dcm.engines.threads import available_cores
from dcm.errors import InputError
from dcm.estimators.base import Estimator, Size
from dcm.inference.analysis import Analysis

# The binary model has learnt from everyone. With so many answers to an item, that adds under 0.001 to its lead.
_COMPARED_ANSWERS = 8000


def counted_only(responses: Responses) -> Responses:
    """Keep the persons who bear on the estimates: those with an answer and a weight above 0."""
    rows = counted_persons.counted_rows(responses)
    return responses if isinstance(rows, slice) else counted_persons.subset(responses, rows)


class FittedSample:
    """The persons of a fit, and all that is computed from them.

    `responses` holds everyone, and `problem` only those who bear on the estimates. A caller that has just solved the
    `problem` passes it on with any `rivals` that it has fitted, so that their work is not done again.
    """

    def __init__(
        self, estimates: Estimates, responses: Responses, problem: Problem | None = None, rivals: Rivals | None = None
    ) -> None:
        self.estimates, self.responses = estimates, responses
        self.model, self.solution, self.options = estimates.model, estimates.solution, estimates.options
        self.problem = problem or Problem(
            self.model, counted_only(responses), self.options.seed, available_cores(), self.options.start
        )
        self.threads, self._rivals = self.problem.threads, rivals

    @cached_property
    def design(self) -> SamplingDesign | None:
        """The clusters, strata or replicate weights, if there are any."""
        return design_of(self.problem.responses)

    @cached_property
    def is_weighted(self) -> bool:
        return counted_persons.is_weighted(self.problem.responses)

    @cached_property
    def analysis(self) -> Analysis:
        """The posteriors and information matrices on which errors, tests and accuracy rest."""
        if not self.options.has_likelihood:
            raise InputError(self._without_likelihood)
        return Analysis(self.problem, self.solution)

    @property
    def _without_likelihood(self) -> str:
        return f"Method {self.options.method} has no likelihood, on which errors, tests and accuracy rest."

    @cached_property
    def errors(self) -> ErrorSources:
        """The sources from which the standard errors can come."""
        return ErrorSources(
            self.model,
            self.solution,
            self.options,
            self.analysis if self.options.has_likelihood else Analysis(self.problem, self.solution),
            is_weighted=self.is_weighted,
            has_design=self.design is not None,
            why_no_analysis=self._without_likelihood,
            trace_summary=self.estimates.trace_summary,
        )

    @cached_property
    def link(self) -> AnchorLink | None:
        """This object tests the `fixed` items for drift and passes on their errors. It is None without such items."""
        given = self.estimates.bank or self.options.fixed  # A file of an earlier release has only the option.
        return None if given is None else AnchorLink(self.estimates, self.problem, given)

    @cached_property
    def row_verdict(self) -> q_validation.RowVerdict:
        """This is the result of validating Q: a suggested row for each item, with posterior probabilities."""
        self.model.q.coding.check_q_can_be_judged()
        responses, degrees, seed = self.problem.responses, self.estimates.degrees, self.options.seed
        if degrees is None:
            return q_validation.validate(responses, self.model.q, seed, self.threads)
        responses = counted_persons.at_effective_size(
            responses.take(thinned_rows(responses, np.inf, row_checks.MOST_ANSWERS, seed))
        )
        weights = counted_persons.weights_of(responses)
        return row_checks.validate(
            Scorer(degrees.model, seed, self.threads), examinees_of(self.model, responses), weights
        )

    @property
    def rivals(self) -> Rivals:
        """This object compares how well binary attributes, continuous skills and one ability predict the answers."""
        if not self.options.has_likelihood:
            raise InputError(self._without_likelihood)
        if self._rivals is None:
            self._rivals = Rivals(self.problem, self.solution.points(self.model))
        return self._rivals

    @cached_property
    def compared(self) -> Rivals:
        """This is the comparison of binary attributes, continuous skills and one ability that the tables show.

        It is `rivals`, except that a large fit with binary attributes makes it on fewer answers.
        """
        rivals, most = self.rivals, counted_persons.persons_needed(self.problem.responses, _COMPARED_ANSWERS)
        if self.estimates.degrees is not None or rivals.problem.responses.n_persons <= most:
            return rivals
        return Rivals(self.problem, rivals.points, most)

    @cached_property
    def degrees(self) -> Degrees:
        """This is the fit's model of continuous skills. If it uses binary attributes, such a model is fitted now."""
        if self.estimates.degrees is not None:
            return self.estimates.degrees
        found = degrees_of(self.problem, Request.of(self.model, "continuous", None, None), self.rivals)
        assert found is not None
        return found

    @cached_property
    def marginal(self) -> tuple[float, float]:
        """The log-likelihood at these estimates, and its Monte Carlo standard error."""
        if not isnan(self.solution.loglik) or not self.options.has_likelihood:
            return self.solution.loglik, 0.0
        return loglik_at(self.problem, self.solution.parameters, self.estimates.population.pi)

    @cached_property
    def members(self) -> np.ndarray:
        """How many persons of each group bear on the estimates."""
        return np.bincount(counted_persons.groups_of(self.problem.responses), minlength=self.model.n_groups)

    @cached_property
    def group_sizes(self) -> np.ndarray:
        """The sum of the weights in each group."""
        counted = self.problem.responses
        return np.bincount(counted_persons.groups_of(counted), counted_persons.weights_of(counted), self.model.n_groups)

    def refitted(self, options: Estimator) -> FittedSample:
        """Fit the same persons with another estimator, whose options are resolved."""
        model = options.model_like(self.model, self.problem.responses.n_persons)
        problem = replace(self.problem, model=model)
        # With covariates most of an iteration is the regressions' M-step, which has one thread. So starts share them.
        runner, shared = Runner().on_threads(problem, 1 if model.covariates is None else problem.threads)
        solution = options.run(shared, runner).upright(model)
        own = self.estimates
        estimates = Estimates(model, solution, options, own.automatic, drift=own.drift, bank=own.bank)
        return FittedSample(estimates, self.responses, problem)

    @cached_property
    def maximiser(self) -> Estimator | None:
        """The estimator that searches for the maximum of the likelihood, where this one asks for such a search."""
        was_automatic = "attributes" in self.estimates.automatic
        asked = self.options.changed(attributes="auto") if was_automatic else self.options
        return asked.maximiser(Size.of(self.model.q, self.problem.responses))

    @cached_property
    def _searched(self) -> FittedSample | None:
        # Caching `self` here would make a reference cycle, and large arrays would wait for the garbage collector.
        return self.refitted(self.maximiser) if self.maximiser else None

    @property
    def best_maximum(self) -> FittedSample:
        """This is the fit behind AIC and BIC: the default method's separate maximum likelihood fit, or else this."""
        return self._searched or self

    @cached_property
    def _search_found_this_solution(self) -> bool:
        return self._searched is not None and self.analysis.is_same_solution(self._searched.analysis)

    @property
    def maximum(self) -> FittedSample:
        """This is the fit that `loglik` and the tests of fit refer to.

        It is the maximum likelihood fit `best_maximum` if that gives the persons about the same probabilities of
        mastery as this fit does, and otherwise this fit.
        """
        return self.best_maximum if self._search_found_this_solution else self
