"""This module keeps the costly intermediate results of one fit's analysis. Each is computed when first needed."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from dcm.arguments import choice
from dcm.data import Responses
from dcm.data.sparse_log import tally
from dcm.engines import counted_persons
from dcm.engines.posterior.choice import (
    MOST_ATTRIBUTES_FOR_QUICK_SUMS,
    exact_posterior,
    posterior_by,
    scores_need_draws,
    sums_are_affordable,
)
from dcm.engines.posterior.interface import Posterior
from dcm.engines.problem import Problem
from dcm.engines.solution import Solution
from dcm.inference import classification
from dcm.inference.checks import m2, person_fit, pvaf, wald
from dcm.inference.checks import pair_fit as pairs
from dcm.inference.checks.design_effects import misfit_effect
from dcm.inference.checks.dif import dif_table
from dcm.inference.checks.smoothed_estimates import smoothed_estimates
from dcm.inference.errors.information_matrix import KINDS, Covariance, covariance, one_step
from dcm.inference.errors.person_scores import AFFORDABLE
from dcm.model.parameters import Parameters
from dcm.model.population import Population, spaced

_MOST_CHECKED_PARAMETERS = 1500
_NO_ANSWERS = 1e-4  # A probability with fewer expected answers than this rests on none.
_MOST_LOGLIKS, _MOST_SUMMED_CELLS = 3e7, 5e9  # These limit persons × draws, and persons × draws × classes.
_FEWEST_DRAWS = 64
_MATCHING_STEPS = 40
_COUNTED_ANSWERS, _COUNTED_CELLS = 100_000, 10**8  # So many answers to an item are counted, or else persons × classes.
_SAME_MASTERY = 0.1  # Two solutions are the same up to this mean gap in an attribute's mastery probabilities.


class PersonLogliks(NamedTuple):
    """This holds each person's log-likelihood at some of a sampler's draws of the parameters."""

    points: Sequence[Parameters]
    blocks: list[tuple[np.ndarray, np.ndarray]]  # Each has n persons and their (n, points) log-likelihoods.
    weights: np.ndarray  # These are the N persons' weights, as the sampler counted them.


class Analysis:
    """This class gives the posteriors, covariances and tests of one fitted model. Each is computed when first used."""

    def __init__(self, problem: Problem, solution: Solution) -> None:
        self.problem, self.solution, self.model = problem, solution, problem.model
        self._covariances: dict[tuple[str, str], Covariance] = {}
        self._dif_tables: dict[tuple[str, float, tuple[int, ...]], pd.DataFrame] = {}

    @cached_property
    def posterior(self) -> Posterior:
        """These are the persons' posteriors over the profiles, at the estimated parameters."""
        return exact_posterior(self.problem, self.solution.parameters)

    @cached_property
    def predictive(self) -> Posterior:
        """These are the persons' posteriors, averaged over the draws of the parameters if the estimator gives any."""
        if self.solution.draws is None:
            return self.posterior
        return exact_posterior(self.problem, self.solution.parameters, self.solution.points(self.model))

    @cached_property
    def tested(self) -> Posterior:
        """These are the persons' posteriors that the tests of fit use, under the reported attribute distribution.

        A sampler reports the mean of its draws' populations. Where the draws lie far apart, the mean of their
        regression coefficients gives another one, so the coefficients are first fitted to the reported population.
        """
        model, point = self.model, self.solution.parameters
        is_regression = not model.structure.n_shares and model.covariates is None
        if self.solution.draws is None or not is_regression or model.structure.k > MOST_ATTRIBUTES_FOR_QUICK_SUMS:
            return self.posterior
        pi, structure = Population(model, self.solution.points(model), listed=True).pi, model.structure.unpooled()
        assert pi is not None
        attributes = point.attributes
        for _ in range(_MATCHING_STEPS):
            attributes = np.array(list(map(structure.maximise, attributes, pi * structure.n_persons)))
        return exact_posterior(self.problem, Parameters(point.eta, attributes))

    @cached_property
    def _counted_rows(self) -> np.ndarray:
        """These are the persons whose answers are counted by class: everyone, or a random sample of very many."""
        q, responses = self.model.q, self.problem.responses
        per_item = max(_COUNTED_ANSWERS, _COUNTED_CELLS >> q.n_attributes)
        needed = counted_persons.persons_needed(responses, per_item)
        return counted_persons.thinned_rows(responses, needed, np.inf, self.problem.seed)

    @cached_property
    def counted(self) -> Posterior:
        """This is `posterior` for the persons whose answers are counted by class, as PVAF needs."""
        return self.posterior.of_sample(self._counted_rows)

    @cached_property
    def counted_for_tests(self) -> Posterior:
        """This is `tested` for the persons whose answers are counted by class, as an item's RMSD needs."""
        return self.counted if self.tested is self.posterior else self.tested.of_sample(self._counted_rows)

    @cached_property
    def _scores_need_draws(self) -> bool:
        return scores_need_draws(self.problem, self.solution.parameters)

    @cached_property
    def _scored(self) -> Posterior:
        """These are the persons' posteriors from which log-likelihood gradients and information matrices come."""
        return posterior_by(True, self.problem, self.solution.parameters) if self._scores_need_draws else self.posterior

    @cached_property
    def _smoothed(self) -> Posterior:
        """These are the persons' posteriors at slightly smoothed estimates, at which single items are tested.

        Where the classes are too many for the smoothing's EM steps, the estimates themselves are used.
        """
        if not sums_are_affordable(self.problem):
            return self.posterior
        point = smoothed_estimates(self.problem, self.solution.parameters)
        return posterior_by(self._scores_need_draws, self.problem, point)

    @cached_property
    def _one_step(self) -> Covariance:
        return one_step(self._smoothed)

    def covariance(self, information: str = "auto", empty_classes: str = "held") -> Covariance:
        """Return the sampling covariance of the estimates, from one kind of information matrix."""
        key = choice("information", information, KINDS), empty_classes
        if key not in self._covariances:
            found = covariance(self._scored, *key)
            self._covariances[key] = self._covariances[found.kind, empty_classes] = found
        return self._covariances[key]

    @cached_property
    def person_logliks(self) -> PersonLogliks:
        """These are the persons' log-likelihoods at as many of the sampler's draws as can be computed quickly."""
        n, structure = self.problem.responses.n_persons, self.model.structure
        # Class probabilities have no scores by draws, so they need the sums.
        posterior = self.posterior if structure.n_shares else self._scored
        n_classes = 1 << structure.k if structure.n_shares or not self._scores_need_draws else 1
        affordable = max(min(_MOST_LOGLIKS / n, _MOST_SUMMED_CELLS / n / n_classes), _FEWEST_DRAWS)
        points = spaced(self.solution.points(self.model), affordable)
        weights = posterior.weights / counted_persons.kish_factor(posterior.weights)
        return PersonLogliks(points, list(posterior.logliks_at(points)), weights)

    @cached_property
    def _checked_covariance(self) -> Covariance | None:
        """This is the estimates' covariance, used to find the parameters that the data leave undetermined.

        It is None for a sampler's fit, which needs no such check, and for a model that is too large.
        """
        size, k = self.model.n_parameters, self.model.q.n_attributes
        is_small = size <= _MOST_CHECKED_PARAMETERS and self.problem.responses.n_persons * size**2 <= AFFORDABLE
        if self.solution.rates is None and is_small and k <= MOST_ATTRIBUTES_FOR_QUICK_SUMS:
            return self.covariance()
        return None

    @cached_property
    def determined(self) -> np.ndarray:
        """This (groups, K) mask says whether the data determine each group's mastery rate of each attribute."""
        measured = counted_persons.measured(self.problem.responses, self.model.q)
        found = self._checked_covariance
        return measured if found is None else measured & ~np.isnan(found.rate_root).any(axis=2)

    def undetermined(self, mastery: np.ndarray, responses: Responses) -> np.ndarray:
        """Mark the attributes for which no accuracy of classification can be claimed.

        Either the data determine no group's rate of such an attribute, or the (N, K) `mastery` of the persons with
        these `responses` only copies one item.
        """
        unknown, found = np.asarray(~self.determined.any(axis=0)), self._checked_covariance
        if found is None:
            return unknown
        return unknown | classification.copies_an_item(self.posterior, found, mastery, responses)

    def is_same_solution(self, other: "Analysis") -> bool:
        """Say whether another fit of the same persons gives them about the same mastery probabilities.

        If it does not, its attributes mean something else, and its tests say little about this fit. Both fits must
        have few enough classes for EM.
        """
        ours, theirs = (
            own.problem.likelihood.mastery(point.eta, own.problem.likelihood.priors(own.model, point))
            for own, point in ((self, self.solution.parameters), (other, other.solution.parameters))
        )
        gaps = np.average(np.abs(ours - theirs), axis=0, weights=self.problem.responses.weights)
        asked = counted_persons.measured(self.problem.responses, self.model.q).any(axis=0)
        return bool((gaps[asked] <= _SAME_MASTERY).all())

    @cached_property
    def pair_fit(self) -> pairs.PairFit:
        """This compares the observed with the expected answers to all pairs of items."""
        return pairs.PairFit(self.tested, misfit_effect(self.tested))

    @cached_property
    def model_fit(self) -> m2.ModelFit:
        """This is the M2 test of the whole model, with RMSEA2 and SRMSR."""
        return m2.model_fit(self.tested, self.pair_fit)

    def wald(self, models: Sequence[str] | None, information: str, adjustment: str) -> pd.DataFrame:
        """Test simpler models for each saturated item. Naming an `information` gives the textbook test."""
        if choice("information", information, KINDS) == "auto":
            return wald.wald_table(self._smoothed, lambda: self._one_step, wald.at_the_model, models, adjustment)
        find = partial(self.covariance, information)
        return wald.wald_table(self.posterior, find, wald.at_the_estimates, models, adjustment)

    @cached_property
    def candidates(self) -> pvaf.Candidates:
        """These are the rows of Q that are tried for each item, with the share of its variance that each explains."""
        return pvaf.candidates(self.counted)

    def person_fit(self, responses: Responses, alpha: float) -> pd.DataFrame:
        """Test each of these persons for answers that no profile explains."""
        return person_fit.person_table(self._scored, responses, alpha)

    def dif(self, adjustment: str, alpha: float, left_out: tuple[int, ...] = ()) -> pd.DataFrame:
        """Test each item for DIF between the groups of persons, ignoring the groups whose numbers are in `left_out`."""
        if (key := (adjustment, alpha, left_out)) not in self._dif_tables:
            self._dif_tables[key] = dif_table(self._smoothed, *key)
        return self._dif_tables[key].copy()


def estimable(problem: Problem, eta: np.ndarray, pi: np.ndarray | None) -> np.ndarray:
    """Return a mask like eta that is false where a probability rests on no answers, and so is only a leftover start.

    Given the class probabilities `pi`, each latent group is judged by its expected answers, and otherwise each item.
    """
    items, offsets = problem.model.items, problem.model.q.offsets
    if pi is None:
        answers = tally(problem.responses.answers, 0)[items.item_of]
    else:
        answers = problem.likelihood.expect(eta, pi.repeat(list(map(len, problem.likelihood.covariates)) or 1, 0)).total
    cells = items.cell_of[items.constraints.source]
    enough = (np.bincount(cells, answers)[cells] > _NO_ANSWERS) | items.constraints.fixed[items.item_of]
    for j in items.additive:  # Their main effects fill in the latent groups that are empty.
        enough[offsets[j] : offsets[j + 1]] = enough[offsets[j] : offsets[j + 1]].any()
    return enough
