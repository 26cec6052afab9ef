"""The costly intermediate results of one fit's analysis, each computed once, when a step first needs it."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
import pandas as pd

from dcm.arguments import choice
from dcm.data import Responses
from dcm.data.sparse_log import tally
from dcm.engines import counted_persons
from dcm.engines.posterior.drawn import Drawn
from dcm.engines.posterior.enumerated import Enumerated
from dcm.engines.posterior.interface import Posterior
from dcm.engines.posterior.mastery import lists_classes
from dcm.engines.problem import Problem
from dcm.engines.solution import Solution
from dcm.inference import classification
from dcm.inference.checks import m2, person_fit, pvaf, wald
from dcm.inference.checks import pair_fit as pairs
from dcm.inference.checks.design_effects import misfit_effect
from dcm.inference.checks.dif import dif_table
from dcm.inference.checks.smoothed_estimates import steadied
from dcm.inference.errors.information_matrix import KINDS, Covariance, covariance, one_step
from dcm.inference.errors.person_scores import AFFORDABLE
from dcm.limits import MAX_ENUMERATED_ATTRIBUTES

_MOST_ATTRIBUTES_FOR_QUICK_SCORES = 10
_MOST_CHECKED_PARAMETERS = 1500
_NO_ANSWERS = 1e-4


class Analysis:
    def __init__(self, problem: Problem, solution: Solution) -> None:
        self.problem, self.solution, self.model = problem, solution, problem.model
        self._engine = (
            Enumerated if self.model.q.n_attributes <= MAX_ENUMERATED_ATTRIBUTES and lists_classes(problem) else Drawn
        )
        self._covariances: dict[tuple[str, str], Covariance] = {}
        self._dif_tables: dict[tuple[str, float, tuple[int, ...]], pd.DataFrame] = {}

    @cached_property
    def posterior(self) -> Posterior:
        """At the estimates."""
        return self._engine(self.problem, self.solution.parameters)

    @cached_property
    def predictive(self) -> Posterior:
        """With the parameters' uncertainty, where the estimator gives draws of them."""
        if self.solution.draws is None:
            return self.posterior
        return self._engine(self.problem, self.solution.parameters, self.solution.points(self.model))

    @cached_property
    def scored(self) -> Posterior:
        """For information matrices, which draws give sooner. They cannot cross the empty classes that EM leaves."""
        return Drawn(self.problem, self.solution.parameters) if self._draws_are_quicker else self.posterior

    @property
    def _draws_are_quicker(self) -> bool:
        if self.model.covariates is not None:  # the scores over listed classes know only a group's distribution
            return True
        is_large = self._engine is Enumerated and self.model.q.n_attributes > _MOST_ATTRIBUTES_FOR_QUICK_SCORES
        return is_large and not any(map(self.model.structure.has_gaps, self.solution.parameters.attributes))

    @cached_property
    def _steady(self) -> Posterior:
        """For tests of single items. Where classes are too many for EM, a sampler's mean is steady enough."""
        if self._engine is Drawn:
            return self.posterior
        engine = Drawn if self._draws_are_quicker else Enumerated
        return engine(self.problem, steadied(self.problem, self.solution.parameters))

    @cached_property
    def _one_step(self) -> Covariance:
        return one_step(self._steady)

    def covariance(self, information: str = "auto", empty_classes: str = "held") -> Covariance:
        key = choice("information", information, KINDS), empty_classes
        if key not in self._covariances:
            found = covariance(self.scored, *key)
            self._covariances[key] = self._covariances[found.kind, empty_classes] = found
        return self._covariances[key]

    @cached_property
    def _checked_covariance(self) -> Covariance | None:
        """What shows where a maximum is not unique. A posterior needs none, and a large fit does not wait for it."""
        size, k = self.model.n_parameters, self.model.q.n_attributes
        is_small = size <= _MOST_CHECKED_PARAMETERS and self.problem.responses.n_persons * size**2 <= AFFORDABLE
        if self.solution.rates is None and is_small and k <= _MOST_ATTRIBUTES_FOR_QUICK_SCORES:
            return self.covariance()
        return None

    @cached_property
    def determined(self) -> np.ndarray:
        """(G, K) whether the data determine a group's mastery rate."""
        measured = counted_persons.measured(self.problem.responses, self.model.q)
        found = self._checked_covariance
        if found is None:
            return measured
        in_one_cluster = False if found.design is None else found.design.group_dof[:, None] == 0
        return measured & (~np.isnan(found.rate_root).any(axis=2) | in_one_cluster)

    def undetermined(self, mastery: np.ndarray) -> np.ndarray:
        """(K,) the attributes for whose (N, K) mastery no accuracy can be claimed."""
        unknown, found = np.asarray(~self.determined.any(axis=0)), self._checked_covariance
        return unknown if found is None else unknown | classification.copies_an_item(self.posterior, found, mastery)

    @cached_property
    def pair_fit(self) -> pairs.PairFit:
        return pairs.PairFit(self.posterior, misfit_effect(self.posterior))

    @cached_property
    def model_fit(self) -> m2.ModelFit:
        return m2.model_fit(self.posterior, self.pair_fit)

    def wald(self, models: Sequence[str] | None, information: str, adjustment: str) -> pd.DataFrame:
        if choice("information", information, KINDS) == "auto":
            return wald.wald_table(self._steady, lambda: self._one_step, wald.at_the_model, models, adjustment)
        find = partial(self.covariance, information)
        return wald.wald_table(self.posterior, find, wald.at_the_estimates, models, adjustment)

    @cached_property
    def candidates(self) -> pvaf.Candidates:
        pvaf.check_one_occasion(self.model.q)
        return pvaf.candidates(self.posterior)

    def person_fit(self, responses: Responses, alpha: float) -> pd.DataFrame:
        return person_fit.person_table(self.scored, responses, alpha)

    def dif(self, adjustment: str, alpha: float, left_out: tuple[int, ...] = ()) -> pd.DataFrame:
        if (key := (adjustment, alpha, left_out)) not in self._dif_tables:
            self._dif_tables[key] = dif_table(self._steady, *key)
        return self._dif_tables[key].copy()


def estimable(problem: Problem, eta: np.ndarray, pi: np.ndarray | None) -> np.ndarray:
    """Like eta: false where a probability rests on no expected answers, so that it is only a leftover start."""
    items, offsets = problem.model.items, problem.model.q.offsets
    if pi is None:
        answers = tally(problem.responses.answers, 0)[items.item_of]
    else:
        answers = problem.likelihood.expect(eta, pi.repeat(list(map(len, problem.likelihood.covariates)) or 1, 0)).total
    cells = items.cell_of[items.constraints.source]
    enough = (np.bincount(cells, answers)[cells] > _NO_ANSWERS) | items.constraints.fixed[items.item_of]
    for j in items.additive:  # the design fills in their empty groups
        enough[offsets[j] : offsets[j + 1]] = enough[offsets[j] : offsets[j + 1]].any()
    return enough
