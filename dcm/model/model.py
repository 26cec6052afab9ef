"""A model is items and a structure. Each group of persons has its own parameters of the structure."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from dcm.data import QMatrix, Responses
from dcm.model.covariates import Covariates
from dcm.model.given_values import Values
from dcm.model.items.families import ITEM_MODELS
from dcm.model.items.items import Items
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
    q: QMatrix
    items: Items
    structure: Structure
    groups: tuple[str, ...] = ()
    covariates: Covariates | None = None
    group_codes: tuple[str, ...] = ()  # like groups, where those are SPSS's or Stata's labels of these

    @property
    def prerequisites(self) -> np.ndarray:
        return self.structure.prerequisites

    @property
    def n_groups(self) -> int:
        return len(self.groups) or 1

    @property
    def n_parameters(self) -> int:
        return self.items.n_parameters + self.n_groups * self.structure.n_free

    @property
    def listing_cost(self) -> float:
        """Of a group's `class_probabilities`, in the units of Structure.cost."""
        return self.structure.cost * (1 if self.covariates is None else len(self.covariates.supports[0].shares))

    def unflatten(self, theta: np.ndarray) -> Parameters:
        """Views of a flat vector."""
        size = len(self.items.item_of)
        return Parameters(theta[:size], theta[size:].reshape(-1, self.structure.size))

    def structure_of(self, group: int) -> Structure:
        """Over the group's distribution of any covariates."""
        return self.structure if self.covariates is None else self.structure.among(self.covariates.supports[group])

    def covariates_of(self, responses: Responses) -> np.ndarray:
        """(N, D) standardised."""
        return np.zeros((responses.n_persons, 0)) if self.covariates is None else self.covariates.values(responses)

    def over(self, responses: Responses) -> "Model":
        """For a population like these persons."""
        return self if self.covariates is None else replace(self, covariates=self.covariates.over(responses))

    def class_probabilities(self, parameters: Parameters) -> np.ndarray:
        """(groups, C)"""
        return np.array([self.structure_of(g).class_probabilities(p) for g, p in enumerate(parameters.attributes)])

    def overlay(self, parameters: Parameters, values: Values, option: str) -> Parameters:
        """With given values in place of these. A population is taken only from the same structure and groups."""
        given = self.items.bounded(values.eta(self.q, self.items.models, self.prerequisites, option))
        eta = self.items.constraints.impose(np.where(np.isnan(given), parameters.eta, given))
        if len(values.population) != self.n_groups or values.labels != self.structure.signature():
            return Parameters(eta, parameters.attributes)
        # Not quite all the way, since EM could never fill an empty class.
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
    """Models are never changed once built, so equal arguments share one. Under `learnt`, samplers learn the priors."""
    names = (models,) * q.n_items if isinstance(models, str) else q.coding.for_each_column(models, "model")
    families, prerequisites = [ITEM_MODELS[name] for name in names], q.coding.prerequisites(hierarchy)
    held = None if fixed is None else fixed.eta(q, families, prerequisites, "fixed")
    items = Items(q, families, prerequisites, monotone, bound, prior, held, tied, learnt)
    kind = (_WITH_LEARNT_PRIORS if learnt else STRUCTURES)[attributes]
    return Model(q, items, kind(q, prerequisites, n_persons / (len(groups) or 1), covariates), groups)
