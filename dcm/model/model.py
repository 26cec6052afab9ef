"""This module defines a whole model, which joins the items to a distribution of profiles.

The answers y of a person in group g have the probability

    P(y) = Σ_α π_g(α) Π_j η_j(α)^y_j (1 - η_j(α))^(1 - y_j)

where α runs over the profiles and j over the items that were answered. `Items` describes η, which all groups share,
and a `Structure` describes π, of which each group has its own parameters. A new structure is listed in `STRUCTURES`.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from dcm.data import QMatrix, Responses
from dcm.model.covariates import Covariates
from dcm.model.given_values import Values
from dcm.model.items.families import ITEM_MODELS
from dcm.model.items.items import Items
from dcm.model.items.option_models import option_model
from dcm.model.items.priors import PriorRule
from dcm.model.parameters import Parameters
from dcm.model.structure.base import Structure
from dcm.model.structure.regression import Combined, HigherOrder, Independent, Pairwise
from dcm.model.structure.saturated import Saturated
from dcm.model.structure.shrunk import Shrunk

STRUCTURES: dict[str, type[Structure]] = {
    kind.name: kind for kind in (Saturated, Independent, HigherOrder, Pairwise, Combined)
}
_WITH_LEARNT_PRIORS = STRUCTURES | {Shrunk.name: Shrunk}


@dataclass(frozen=True, eq=False)
class Model:
    """This is the form of a model: its Q, items and distribution of profiles, without parameter values or persons."""

    q: QMatrix
    items: Items
    structure: Structure
    groups: tuple[str, ...] = ()
    covariates: Covariates | None = None
    group_codes: tuple[str, ...] = ()  # These are the groups' codes, where `groups` holds labels of SPSS or Stata.

    @property
    def prerequisites(self) -> np.ndarray:
        """This (K, K) matrix is true at [a, b] where attribute a is a prerequisite of b."""
        return self.structure.prerequisites

    @property
    def n_groups(self) -> int:
        """This is the number of groups of persons, which is 1 if the user gave none."""
        return len(self.groups) or 1

    @property
    def n_parameters(self) -> int:
        """This is the number of free parameters, of the items and of all groups' distributions of profiles."""
        return self.items.n_parameters + self.n_groups * self.structure.n_free

    @property
    def listing_cost(self) -> float:
        """This is a rough count of the operations needed to compute one group's 2^K class probabilities."""
        return self.structure.cost * (1 if self.covariates is None else len(self.covariates.supports[0].shares))

    def unflatten(self, theta: np.ndarray) -> Parameters:
        """Split one vector of all parameters into the items' probabilities and each group's attribute parameters.

        The result shares the vector's memory.
        """
        size = len(self.items.item_of)
        return Parameters(theta[:size], theta[size:].reshape(-1, self.structure.size))

    def structure_of(self, group: int) -> Structure:
        """Give the family of profile distributions for one group, averaged over its covariates if the model has any."""
        return self.structure if self.covariates is None else self.structure.among(self.covariates.supports[group])

    def covariates_of(self, responses: Responses) -> np.ndarray:
        """Give the (N, D) standardised covariates of these persons. D is 0 if the model has none."""
        return np.zeros((responses.n_persons, 0)) if self.covariates is None else self.covariates.values(responses)

    def over(self, responses: Responses) -> "Model":
        """Give the same model for a population whose covariates are distributed like those of these persons."""
        return self if self.covariates is None else replace(self, covariates=self.covariates.over(responses))

    def class_probabilities(self, parameters: Parameters) -> np.ndarray:
        """Give the probability of each of the 2^K classes under these parameters, with a row for each group."""
        return np.array([self.structure_of(g).class_probabilities(p) for g, p in enumerate(parameters.attributes)])

    def overlay(self, parameters: Parameters, values: Values, option: str) -> Parameters:
        """Give a copy of `parameters` in which the user's `values` replace those that they cover.

        The distribution of profiles is replaced only if the values come from the same family of distributions and
        number of groups. `option` is the keyword that an error message blames.
        """
        given = self.items.bounded(values.eta(self.q, self.items.models, self.prerequisites, option))
        eta = self.items.constraints.impose(np.where(np.isnan(given), parameters.eta, given))
        if len(values.population) != self.n_groups or values.labels != self.structure.signature():
            return Parameters(eta, parameters.attributes)
        # The values are not taken quite whole, since EM could never fill a class that starts empty.
        return Parameters(eta, parameters.attributes + (1 - 1e-9) * (values.population - parameters.attributes))


@lru_cache(maxsize=32)
def build_model(
    q: QMatrix,
    models: str | tuple[str, ...] = "gdina",
    attributes: str = "saturated",
    *,
    n_persons: int = 1000,
    groups: tuple[str, ...] = (),
    hierarchy: tuple[tuple[str, str], ...] = (),
    monotone: bool = True,
    bound: float = 1e-4,
    prior: tuple[PriorRule, ...] = (),
    fixed: Values | None = None,
    tied: tuple[tuple[str, ...], ...] = (),
    learnt: bool = False,
    covariates: tuple[str, ...] = (),
) -> Model:
    """Build a model from Q and the modelling keywords of `dcm.fit`. Equal arguments share one unchanging model.

    `models` names one item model, or one for each item, and `attributes` names the distribution of profiles.
    `n_persons` sets the scale of that distribution's prior, and `covariates` names its predictors. Under `learnt`, the
    samplers learn the priors of the items and of the classes from the data.
    """
    names = (models,) * q.n_items if isinstance(models, str) else q.coding.for_each_column(models, "model")
    of_options, prerequisites = q.coding.option_columns, q.coding.prerequisites(hierarchy)
    families = [option_model(of_options[j]) if j in of_options else ITEM_MODELS[name] for j, name in enumerate(names)]
    held = None if fixed is None else fixed.eta(q, families, prerequisites, "fixed")
    items = Items(q, families, prerequisites, monotone, bound, prior, held, tied, learnt)
    kind = (_WITH_LEARNT_PRIORS if learnt else STRUCTURES)[attributes]
    return Model(q, items, kind(q, prerequisites, n_persons / (len(groups) or 1), covariates), groups)
