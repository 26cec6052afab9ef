"""The one view of a fit that the package's own code may use beyond the public calls. `parts_of(fit)` gives it."""

from dataclasses import replace
from functools import cached_property
from math import log, nan

import numpy as np

from dcm.api.error_sources import ErrorSources
from dcm.api.parts.estimates import Estimates
from dcm.api.parts.facts import SampleFacts
from dcm.api.parts.sample import FittedSample
from dcm.api.tables.attribute_distribution import PopulationView
from dcm.assessment.linking.inherited_errors import WithInheritedErrors
from dcm.data import Responses
from dcm.data.sparse_log import of_items
from dcm.engines.threads import available_cores
from dcm.errors import InputError
from dcm.inference.errors.sources import ErrorSource
from dcm.model.population import Population

_NO_PERSONS = (
    "This model holds no persons, and this step needs them. It can score new persons. "
    "To keep its own, save the fit with persons=True, or give `dcm fit` --persons."
)


class FitParts:
    """The estimates that are shown, the facts about their sample, and the persons if they are at hand.

    After redaction the `estimates` differ from those of the `persons`, which keep the original ones.
    """

    def __init__(self, estimates: Estimates, facts: SampleFacts, persons: FittedSample | None = None) -> None:
        self.estimates, self.facts, self.persons = estimates, facts, persons
        self.model, self.solution, self.options = estimates.model, estimates.solution, estimates.options
        self.q, self.parameters, self.eta = self.model.q, self.solution.parameters, self.solution.parameters.eta

    @property
    def has_persons(self) -> bool:
        return self.persons is not None

    @property
    def sample(self) -> FittedSample:
        """The persons, for a step that cannot do without them. If they are not at hand, InputError says so."""
        if self.persons is None:
            raise InputError(_NO_PERSONS)
        return self.persons

    @property
    def is_redacted(self) -> bool:
        """This is true if the fit still holds its persons, but shows estimates in which small groups are hidden."""
        return self.persons is not None and self.persons.estimates is not self.estimates

    @property
    def threads(self) -> int:
        return available_cores() if self.persons is None else self.persons.threads

    @property
    def population(self) -> Population:
        return self.estimates.population

    @property
    def pi(self) -> np.ndarray | None:
        """The class probabilities of each group, or None where the classes are too many to list."""
        return self.population.pi

    @property
    def n_on_bound(self) -> int:
        """How many success probabilities lie on a bound."""
        return int(self.model.items.on_bound(self.eta)[self.model.items.counted].sum())

    @property
    def aic(self) -> float:
        return -2 * self.facts.best_loglik + 2 * self.facts.n_parameters

    @property
    def bic(self) -> float:
        return -2 * self.facts.best_loglik + log(self.facts.n_persons or nan) * self.facts.n_parameters

    def on_calibrated_items(self, data: Responses) -> Responses:
        """Leave out the answers to items that no counted person answered, which have only their starting values."""
        calibrated = np.logical_or.reduceat(self.facts.estimable, self.q.offsets[:-1])
        return data if calibrated.all() else replace(data, answers=of_items(data.answers, calibrated, closed_up=False))

    @cached_property
    def groups(self) -> PopulationView:
        """This is each group's distribution of profiles as the tables report it, and which groups are hidden."""
        degrees = self.estimates.degrees
        solution = self.solution if degrees is None else replace(self.solution, rates=degrees.rates)
        return PopulationView(self.estimates.reported_population, solution, self.facts.measured, self.facts.withheld)

    @property
    def binary_groups(self) -> PopulationView:
        """This is each group's population under the binary model, even where the fit uses continuous skills."""
        return PopulationView(self.population, self.solution, self.facts.measured, self.facts.withheld)

    def with_link_error(self, source: ErrorSource) -> ErrorSource:
        """Add to a source of errors those of the fixed items' calibration, where they are known."""
        return _with_link_error(self.facts, source)

    @cached_property
    def errors(self) -> ErrorSources:
        """The sources of the standard errors, which include those of the fixed items' calibration."""
        return self._own_sources if self.estimates.bank is None else _LinkedSources(self._own_sources, self.facts)

    @property
    def _own_sources(self) -> ErrorSources:
        """The sources of the sample's own errors. Without persons, only a sampler's draws remain."""
        if self.persons is None:
            return ErrorSources(
                self.model,
                self.solution,
                self.options,
                None,
                is_weighted=self.facts.is_weighted,
                has_design=self.facts.has_design,
                why_no_analysis=_NO_PERSONS,
                trace_summary=self.estimates.trace_summary,
            )
        return self.persons.errors.with_solution(self.solution, self.model) if self.is_redacted else self.persons.errors


def _with_link_error(facts: SampleFacts, source: ErrorSource) -> ErrorSource:
    return source if facts.link_errors is None else WithInheritedErrors(source, facts.link_errors)


class _LinkedSources(ErrorSources):
    """These sources of standard errors add the error of the fixed items' calibration to those of `own`."""

    def __init__(self, own: ErrorSources, facts: SampleFacts) -> None:
        vars(self).update(vars(own))
        self._facts = facts

    def choose(self, information: str = "auto", empty_classes: str = "held") -> ErrorSource:
        return _with_link_error(self._facts, super().choose(information, empty_classes))
