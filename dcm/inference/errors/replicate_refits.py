"""Errors from replicate weights: the model is fitted again under each, starting from the full sample's estimates."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dcm.cluster import Map
from dcm.data import Responses
from dcm.engines.counted_persons import reweighted
from dcm.engines.problem import Problem
from dcm.engines.solution import Solution
from dcm.engines.survey_design import Replicates
from dcm.inference.analysis import Analysis
from dcm.inference.errors.information_matrix import Covariance
from dcm.model.covariates import Covariates
from dcm.model.model import Model
from dcm.model.parameters import Parameters

if TYPE_CHECKING:
    from dcm.estimators.base import Estimator

_BATCH = 5


class Refit(NamedTuple):
    covariates: Covariates | None  # as they are distributed under its weights
    parameters: Parameters
    rates: np.ndarray  # (G, K)
    converged: bool

    def model(self, full: Model) -> Model:
        return replace(full, covariates=self.covariates)


def refit(options: Estimator, problem: Problem, solution: Solution, responses: Responses) -> Refit:
    model = problem.model.over(responses)
    again = options.refit(replace(problem, model=model, responses=responses, threads=1), solution).upright(model)
    return Refit(model.covariates, again.parameters, options.population(model, again).rates(), again.converged)


def _batch(options: Estimator, problem: Problem, solution: Solution, factors: np.ndarray) -> list[Refit]:
    return [refit(options, problem, solution, reweighted(problem.responses, own)) for own in factors.T]


class Refits:
    def __init__(
        self, options: Estimator, problem: Problem, solution: Solution, design: Replicates, spread: Map
    ) -> None:
        self.design, self.model, self.parameters = design, problem.model, solution.parameters
        self.rates = options.population(problem.model, solution).rates()
        bare = replace(problem, responses=replace(problem.responses, replicates=None))
        batches = np.array_split(design.factors, -(-design.n_rows // _BATCH), axis=1)
        self.fits = [own for batch in spread(partial(_batch, options, bare, solution), batches) for own in batch]

    def root(self, values: list[np.ndarray], full: np.ndarray) -> np.ndarray:
        """Of the covariance of an estimate, with a last axis for the replicates."""
        return np.moveaxis(self.design.deviations(np.array(values) - full), 0, -1)

    def covariance(self, analysis: Analysis) -> Covariance:
        """What the data do not determine stays put in every refit, so the information must show where that is."""
        counted, full, linearised = self.model.items.counted, self.parameters, analysis.covariance("outer_product")
        root = self.root([own.parameters.eta[counted] for own in self.fits], full.eta[counted])
        rate_root = self.root([own.rates for own in self.fits], self.rates)
        errors = np.linalg.norm(self.root([own.parameters.attributes for own in self.fits], full.attributes), axis=2)
        rate_root[self.design.group_dof == 0] = errors[self.design.group_dof == 0] = np.nan
        rate_root[np.isnan(linearised.rate_root).any(axis=2)] = np.nan
        return replace(linearised, root=root, rate_root=rate_root, attribute_se=errors, kind="refits")
