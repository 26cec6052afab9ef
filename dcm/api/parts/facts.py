"""The figures about a sample that outlast its persons: a saved model keeps these, and nothing else of the data."""

from dataclasses import dataclass, fields
from math import nan
from typing import Any, Protocol, Self

import numpy as np

from dcm.assessment.linking.deviations import Deviations
from dcm.assessment.linking.drift import AnchorTests


class SampleFacts(Protocol):
    """This interface lists what a fit knows of its sample as a whole, such as its size and log-likelihood.

    `StoredFacts` holds these figures as values, and `LiveFacts` works each out when it is first asked for.
    """

    @property
    def n_persons(self) -> int:
        """How many persons bear on the estimates."""

    @property
    def is_weighted(self) -> bool:
        """Whether the persons' weights differ."""

    @property
    def has_design(self) -> bool:
        """Whether the sample has clusters, strata or replicate weights."""

    @property
    def group_sizes(self) -> np.ndarray:
        """The groups' weighted sizes, in any unit."""

    @property
    def withheld(self) -> np.ndarray:
        """For each group, whether its results are left out because it is too small."""

    @property
    def measured(self) -> np.ndarray:
        """For each group and attribute, whether anyone answered an item that needs the attribute."""

    @property
    def determined(self) -> np.ndarray:
        """For each group and attribute, whether the data determine the mastery rate."""

    @property
    def estimable(self) -> np.ndarray:
        """For each value of eta, whether any answers bear on it."""

    @property
    def loglik(self) -> float:
        """The log-likelihood that `fit.loglik` reports, which is that of the fit `Fit.maximum`."""

    @property
    def loglik_mcse(self) -> float:
        """The Monte Carlo standard error of `loglik`, which is 0 where that is exact."""

    @property
    def loglik_at_estimates(self) -> float:
        """The log-likelihood of the reported estimates themselves."""

    @property
    def best_loglik(self) -> float:
        """The log-likelihood in AIC and BIC. The default method gets it from a separate maximum likelihood fit."""

    @property
    def n_parameters(self) -> int:
        """The number of free parameters that AIC and BIC charge for."""

    @property
    def maximum_attributes(self) -> str:
        """The name of the attribute distribution in the separate fit for AIC and BIC, or "" if there is no such fit."""

    @property
    def notes(self) -> list[str]:
        """What a reader of the estimates should know."""

    @property
    def derived(self) -> dict[str, Any]:
        """The estimates and errors behind the tables of transitions and of covariates' effects."""

    @property
    def anchor_tests(self) -> AnchorTests | None:
        """The tests of the fixed items against their given values, if there are any such items."""

    @property
    def own_errors(self) -> Deviations | None:
        """These are simulated errors of the estimates that are due to sampling these persons, if they are known."""

    @property
    def link_errors(self) -> Deviations | None:
        """These are simulated errors of the estimates that are due to the fixed items' calibration, if known."""

    @property
    def group_dof(self) -> np.ndarray | None:
        """The degrees of freedom of each group's errors under a survey's design, or None without one."""


@dataclass(frozen=True, eq=False, kw_only=True)
class StoredFacts:
    """`SampleFacts` as plain values. The defaults describe a model that was not fitted to any data."""

    n_persons: int = 0
    is_weighted: bool = False
    has_design: bool = False
    group_sizes: np.ndarray
    withheld: np.ndarray
    measured: np.ndarray
    determined: np.ndarray
    estimable: np.ndarray
    loglik: float = nan
    loglik_mcse: float = 0.0
    loglik_at_estimates: float = nan
    best_loglik: float = nan
    n_parameters: int = 0
    maximum_attributes: str = ""
    notes: list[str]
    derived: dict[str, Any]
    anchor_tests: AnchorTests | None = None
    own_errors: Deviations | None = None
    link_errors: Deviations | None = None
    group_dof: np.ndarray | None = None

    @classmethod
    def of(cls, facts: SampleFacts, **changes: Any) -> Self:
        """Copy all the figures, except those that `changes` replaces."""
        kept = {field.name: getattr(facts, field.name) for field in fields(cls) if field.name not in changes}
        return cls(**kept, **changes)
